"""Refuses a picture that would do another class harm, and points out classes that collide."""

import logging
from collections.abc import Collection, Sequence
from statistics import median

from sillnet_edge.data.examples import Example
from sillnet_edge.errors import LookAlikeError
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.editing.draft import Draft
from sillnet_edge.runtime.recognition.sizing import misfit
from sillnet_edge.store.manifest import StoredPicture
from sillnet_edge.support.arrays import Floats, unit

logger = logging.getLogger(__name__)

# Cosines. A look-alike's picture comes this close to a class only if they are nearly the same.
_SAME_DRAWING, _SAME_PHOTO = 0.95, 0.8
# A photo for a class that exists is suspect sooner, if it is also much further from that class.
_SUSPECT, _MUCH_FURTHER = 0.6, 0.3
_SAME_WHEN_TURNED = 0.85
_MOST_TAKEN = 0.3  # of another class's pictures
_OTHER_LENGTH = 0.6  # of the tolerance
_MOST_WARNINGS = 10


def refuse_other_classes(
    draft: Draft, name: str, examples: Sequence[Example], embeddings: Floats
) -> None:
    directions = unit(embeddings)
    own = (directions @ draft.vectors[name].vectors.T).max(1) if name in draft.vectors else None
    for other, entry in draft.vectors.items():
        if other == name or _differ_in_length(examples, draft.pictures[other]):
            continue
        cosines = (directions @ entry.vectors.T).max(1)
        is_theirs = cosines >= [_SAME_DRAWING if e.drawn else _SAME_PHOTO for e in examples]
        if own is not None:
            is_theirs = (is_theirs & (cosines > own)) | (
                (cosines > _SUSPECT) & (cosines > own + _MUCH_FURTHER)
            )
        harm = f"looks like {other!r}"
        if (
            not is_theirs.any()
            and cosines.max() > _SUSPECT
            and len(theirs := unit(draft.known_embeddings(other)))
        ):
            held = (theirs @ entry.vectors.T).max(1, keepdims=True)
            is_theirs = (theirs @ directions.T > held).mean(0) > _MOST_TAKEN
            harm = f"would take the pictures of {other!r}"
        if is_theirs.any():
            which = examples[int(is_theirs.argmax())].source or f"picture {is_theirs.argmax() + 1}"
            raise LookAlikeError(
                f"{which} {harm}, so nothing was changed: if it is {name!r}, give --force"
            )


def _differ_in_length(
    first: Sequence[Example | StoredPicture], second: Sequence[Example | StoredPicture]
) -> bool:
    own, theirs = ([p.length for p in pictures if p.length] for pictures in (first, second))
    return bool(own and theirs and misfit(median(own), (min(theirs), max(theirs))) > _OTHER_LENGTH)


def warn_of_collisions(draft: Draft, involving: Sequence[str]) -> None:
    bank = draft.bank
    _warn_of_twins(draft, bank, involving)
    _warn_of_turns(bank, involving)


def _warn_of_turns(bank: Bank, involving: Collection[str]) -> None:
    pairs = bank.turns_of_each_other(_SAME_WHEN_TURNED, involving)
    for first, second, degrees in pairs[:_MOST_WARNINGS]:
        if bank.may_turn & {first, second}:
            level, upshot = (
                logging.WARNING,
                "they will be confused: give each enroll NAME --upright",
            )
        else:
            level, upshot = logging.INFO, "they are told apart only while upright"
        logger.log(level, "%r turned by %d° is %r, so %s", first, degrees, second, upshot)


def _warn_of_twins(draft: Draft, bank: Bank, involving: Sequence[str]) -> None:
    for _, first, second in bank.closest_pairs(_SAME_DRAWING, involving)[:_MOST_WARNINGS]:
        if _differ_in_length(draft.pictures[first], draft.pictures[second]):
            logger.warning("%r and %r differ only in size, so run with depth", first, second)
            continue
        logger.warning(
            "%r and %r have the same or nearly the same picture, so they will be confused: "
            "remove one or, if they do differ, run sillnet-edge train",
            first,
            second,
        )
    for name, entry in bank.classes.items():
        if len(bank.unknown) and (bank.unknown @ entry.vectors.T).max() >= _SAME_DRAWING:
            logger.warning("%r was also taught as unknown, so it will often be rejected", name)
