"""Results on stdout: JSON lines, or lines for a person."""

import json
import os
import shutil
import sys

from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.recognition.results import Reading
from sillnet_edge.support.names import printable

_CLEAR_LINE = "\r\x1b[K"


def _write(text: str) -> None:
    """Past Python's buffer, whose lock a stalled reader would leave held when the process exits."""
    data = text.encode(sys.stdout.encoding, "backslashreplace")
    while data:
        data = data[os.write(sys.stdout.fileno(), data) :]


def describe(reading: Reading) -> str:
    name = reading.label or f"unknown ({reading.reason})"
    distance = f" at {reading.position[2]:.2f} m" if reading.position else ""
    return f"{name} {reading.score:.2f}{distance}"


class JsonLines(Output):
    def send(self, update: Update) -> None:
        _write(json.dumps(update.as_json()) + "\n")


class ReadableLines(Output):
    """A line for each picture. For a stream: its events, and on a terminal a line that updates."""

    def __init__(self, sequential: bool) -> None:
        self._sequential = sequential
        self._in_place = sequential and sys.stdout.isatty()
        self._shown: list[str] | None = None

    def send(self, update: Update) -> None:
        objects = update.result.objects
        seen = ", ".join(map(describe, objects)) or "nothing found"
        if not self._sequential:
            notes = "".join(f" ({event})" for event in update.result.events)
            _write(f"{printable(update.frame.source)}: {seen}{notes}\n")
            return
        clear = _CLEAR_LINE if self._in_place else ""
        text = "".join(f"{clear}frame {update.number}: {event}\n" for event in update.result.events)
        status = f"frame {update.number}, {update.fps:.0f} fps, {update.result.latency_ms:.1f} ms: {seen}"
        labels = sorted(reading.label for reading in objects if reading.label)
        if self._in_place:
            text += clear + status[: shutil.get_terminal_size().columns - 1]
        elif labels != self._shown:
            text += status + "\n"
        self._shown = labels
        _write(text)

    def close(self) -> None:
        if self._in_place:
            _write("\n")
