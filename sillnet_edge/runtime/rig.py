"""Opens the sources that `run` was given, each with its own recogniser, on one engine."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.feed import Feed, open_for
from sillnet_edge.runtime.outputs.saving import for_camera
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.sources.addresses import without_secrets
from sillnet_edge.runtime.sources.choice import check_source
from sillnet_edge.runtime.sources.modes import CameraOptions

_MOST_SOURCES = 16


class Rig:
    def __init__(
        self,
        sources: Sequence[str],
        camera: str | None,
        serials: Sequence[str],
        resolution: str | None = None,
        fps: int | None = None,
        record: Path | None = None,
    ) -> None:
        """It checks what it can before an engine is built, which can take minutes."""
        if len(set(serials)) < len(serials) or len(serials) + len(sources) > _MOST_SOURCES:
            raise InputError(f"give each --serial once, and at most {_MOST_SOURCES} sources")
        wanted: list[tuple[str | None, str | None, str | None]]
        wanted = [(None, camera or "d435i", serial) for serial in serials]
        wanted += [(source, None if serials else camera, None) for source in sources]
        wanted = wanted or [(None, camera, None)]
        self._sources = []
        for place, (source, kind, serial) in enumerate(wanted):
            own = for_camera(record, place, len(wanted)) if record and kind else None
            options = CameraOptions(serial, resolution, fps, own, one_of=len(wanted))
            check_source(source, kind, options)
            self._sources.append((source, kind, options))

    def open(
        self,
        stack: ExitStack,
        model: Path,
        engine: Mapping[str, Any],
        each: Mapping[str, Sequence[str] | None],
        every: Mapping[str, Any],
    ) -> list[Feed]:
        """All three are a Recognizer's options. `each` has one value for all, or one a source."""
        count, given = len(self._sources), {name: values for name, values in each.items() if values}
        for name, values in given.items():
            if len(values) not in (1, count):
                raise InputError(f"give --{name} once, or once for each source ({count})")
        recognizers: list[Recognizer] = []
        for place in range(count):
            own = {
                name: value
                for name, v in given.items()
                if (value := v[place % len(v)]) or count == 1
            }
            shared = recognizers[0] if place else model
            options = {**own, **every, **({} if place else engine)}
            recognizers.append(stack.enter_context(Recognizer(shared, **options)))
        return [self._feed(stack, *pair) for pair in enumerate(recognizers)]

    def reopen(self, stack: ExitStack, feed: Feed) -> Feed:
        """A file, from its start."""
        return self._feed(stack, feed.camera, feed.recognizer)

    def _feed(self, stack: ExitStack, place: int, recognizer: Recognizer) -> Feed:
        # Two streams of one recorder differ only in their paths, which may hold passwords.
        names = [source and without_secrets(source) for source, *_ in self._sources]
        is_repeat = names[place] and names[place] in names[:place]
        source = stack.enter_context(open_for(recognizer, *self._sources[place]))
        return Feed(recognizer, source, place, f" ({place + 1})" if is_repeat else "")
