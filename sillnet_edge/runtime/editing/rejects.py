"""Finds what a model still names in whole frames, so that those things can be taught as unknown."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from sillnet_edge.data.examples import Example, photo_example, source_name
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.recognition.engine import Engine
from sillnet_edge.runtime.recognition.stream import Stream
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.vision.io import read_rgb

logger = logging.getLogger(__name__)

_A_CROP = 0.5  # of the picture: a find this large is the picture itself, which is taught anyway


def named_within(model: Model, pictures: Sequence[Path | Pixels]) -> Iterator[Example]:
    trim = kinds.of(model.manifest).trim
    with Engine(model, "cpu") as engine:
        stream = Stream(engine)
        for picture in track(pictures, "Looking through the things to reject"):
            rgb = read_rgb(picture) if isinstance(picture, Path) else picture
            source = source_name(picture) if isinstance(picture, Path) else ""
            for found in stream.look(rgb):
                box, match = found.box, found.match
                if match.label and box.area < _A_CROP * rgb.shape[0] * rgb.shape[1]:
                    logger.info(
                        "Rejecting what passed for %r at %s in %s",
                        *(match.label, box.as_option(), source or "a picture"),
                    )
                    yield photo_example(engine.networks.crop.patch(rgb, box), trim)._replace(
                        source=source
                    )
