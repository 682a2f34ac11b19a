"""Keeps systemd's watchdog fed while the loop turns. Outside systemd it does nothing."""

import time

from sdnotify import SystemdNotifier

from sillnet_edge.runtime.outputs.interface import Output, Update

_INTERVAL_SECONDS = 1.0


class Watchdog(Output):
    def __init__(self) -> None:
        self._systemd = SystemdNotifier()
        self._due: float | None = None

    def send(self, update: Update) -> None:
        if self._due is None:
            # The watchdog starts at READY. By the first result, every engine has been built.
            self._systemd.notify("READY=1")
            self._due = 0.0
        self.idle()

    def idle(self) -> None:
        """A loop that waits for its camera is healthy: a restart would not bring the cable back."""
        if self._due is not None and time.monotonic() >= self._due:
            self._systemd.notify("WATCHDOG=1")
            self._due = time.monotonic() + _INTERVAL_SECONDS
