"""Tells solid things apart by their length in metres, where there is depth."""

from collections.abc import Mapping
from math import log

from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.finding.interface import Detection, Verification
from sillnet_edge.runtime.recognition.pose import View, length_of

Span = tuple[float, float]  # the least and the greatest length among a class's photos

_TOLERANCE = log(1.22)
_LOOK_ALIKE = 0.15  # a difference of cosines, within which length decides
_MERIT = 3.0  # log odds


def misfit(length: float, span: Span | None) -> float:
    """Above 1, a thing of this length is not of that class."""
    return max(0, log(span[0] / length), log(length / span[1])) / _TOLERANCE if span else 0.0


def sized(detection: Detection, view: View, bank: Bank, spans: Mapping[str, Span]) -> Detection:
    """Named as the look-alike that has its length, or unknown if none has."""
    match, box = detection.match, detection.box
    if not (spans and match.label and view.depth is not None and view.lens):
        return detection
    scores = {name: bank.score(name, detection.embedding) for name in spans}
    least = max(match.threshold, match.score - _LOOK_ALIKE)
    rivals = {n: s for n, s in scores.items() if s >= least} | {match.label: match.score}
    if length := length_of(box, view):
        misfits = {name: misfit(length, spans.get(name)) for name in rivals}
        # Lengths that fit about equally leave it to the look.
        name = max(rivals, key=lambda n: (misfits[n] <= 1, rivals[n] - _LOOK_ALIKE * misfits[n]))
        fits, reason = misfits[name] <= 1, f"it is {1000 * length:.0f} mm long"
    else:
        name, own = match.label, spans.get(match.label)
        fits = not (own and any(misfit(own[0], spans.get(rival)) > 1 for rival in rivals))
        reason = "its length, which decides, cannot be measured"
    verification = Verification(name, _MERIT if fits else -_MERIT, reason)
    return detection.with_verification(verification, rivals[name])
