"""Results on stdout: JSON lines, or lines for a person."""

import json
import os
import shutil
import sys
from collections.abc import Sequence

from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.results import Counts, Reading, Result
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


def _listed(counts: Counts) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "nothing"


def describe_zones(result: Result) -> list[str]:
    lines = [f"{zone} holds {_listed(counts)}" for zone, counts in (result.counts or {}).items()]
    cause = {"missing": result.missing, "extra": result.extra}.get(result.kit or "")
    return lines + [f"kit {result.kit}" + (f": {_listed(cause)}" if cause else "")] * bool(
        result.kit
    )


class ReadableLines(Output):
    """A line for each picture. For a stream: its events, and on a terminal a line that updates."""

    def __init__(self, sequential: Sequence[bool]) -> None:
        """For each source, whether its frames follow from one another."""
        self._sequential = sequential
        self._in_place = list(sequential) == [True] and sys.stdout.isatty()
        self._labels: dict[int, list[str]] = {}
        self._zones: dict[int, list[str]] = {}

    def send(self, update: Update) -> None:
        result, camera, source = update.result, update.camera, printable(update.frame.source)
        seen = ", ".join(map(describe, result.objects)) or "nothing found"
        seen += ", and more than can be looked at" * result.truncated
        zones, news = describe_zones(result), list(map(str, result.events))
        if not self._sequential[camera]:
            _write(f"{source}: {seen}{''.join(f' ({note})' for note in news + zones)}\n")
            return
        clear = _CLEAR_LINE * self._in_place
        where = f"{source}, " * (len(self._sequential) > 1) + f"frame {update.number}"
        news += [line for line in zones if line not in self._zones.get(camera, ())]
        text = "".join(f"{clear}{where}: {line}\n" for line in news)
        status = f"{where}, {update.fps:.0f} fps, {result.latency_ms:.1f} ms: {seen}"
        labels = sorted(reading.label for reading in result.objects if reading.label)
        if self._in_place:
            text += clear + status[: shutil.get_terminal_size().columns - 1]
        elif labels != self._labels.get(camera) and update.is_fresh:
            text += status + "\n"
        self._labels[camera], self._zones[camera] = labels, zones
        _write(text)

    def close(self) -> None:
        if self._in_place:
            _write("\n")
