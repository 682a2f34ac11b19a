"""Corrects live frames towards the reference light, and notices when the light has strayed."""

from collections.abc import Sequence

import numpy as np

from sillnet_edge.calibration.card import Patch
from sillnet_edge.calibration.colour import GAMMA, gains_towards
from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.store.manifest import Vector
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import Box

_MEMORY = 0.3  # the newest frame's share of the light that is followed
# How far beyond the profiles a light may go, in the units of `_coordinates`.
_SLACK_WITH_CARD = np.array([0.08, 0.08, 0.35])
_SLACK_WITHOUT = np.array([0.2, 0.2, 0.7])  # things come and go in a scene
_RETURN = 0.75  # of the slack, so that a light on the edge does not chatter
_STEADY_FRAMES = 3
_STRONGEST_GAIN = 8.0


def _coordinates(vectors: Floats) -> Floats:
    """Logs of red over green, of blue over green, and of the level."""
    red, green, blue = np.log(vectors + 2).T
    return np.stack([red - green, blue - green, np.log(vectors.mean(-1) + 2)], -1)


class Correction:
    def __init__(
        self, profile: Profile | None, others: Sequence[Profile], card: Box | None
    ) -> None:
        """`profile` is the light at the start. `others` widen the calibrated range."""
        self.drifted = False
        # The frames' exposure over the profile's; None while a change is still to show.
        self.exposure: float | None = 1.0
        self.profile, self.card = profile, card
        self._light = None if profile is None else np.array(profile.rgb, np.float32)
        self._calibrated: Floats | None = None
        if profile:
            comparable = [p.vector for p in (profile, *others) if p.serial == profile.serial]
            at_its_exposure = np.array(comparable) * profile.exposure_ratio ** (1 / GAMMA)
            self._calibrated = _coordinates(at_its_exposure.astype(np.float32))
        self._follows = False
        self._first_scene: Floats | None = None
        self._contrary_frames = 0

    def gains(self, reference: Vector | None) -> Floats:
        if self._light is None:
            return np.ones(3, np.float32)
        return gains_towards(self._light, reference).clip(1 / _STRONGEST_GAIN, _STRONGEST_GAIN)

    def observe(self, rgb: Pixels) -> None:
        seen = self._follow_card(rgb, self.card) if self.card else self._guess_from_scene(rgb)
        if seen is not None and self.exposure is not None:
            self._watch(seen / np.float32(self.exposure ** (1 / GAMMA)))

    def _follow_card(self, rgb: Pixels, card: Box) -> Floats | None:
        """While the card is partly covered, clipped or dark, the last good gains stay."""
        patch = Patch.of(rgb, card)
        if patch.fault() is None:
            before = self._light if self._follows and self._light is not None else patch.rgb
            self._light, self._follows = before + np.float32(_MEMORY) * (patch.rgb - before), True
        return patch.rgb if patch.is_even else None

    def _guess_from_scene(self, rgb: Pixels) -> Floats | None:
        """The scene at the start is taken to be in the profile's light."""
        if self._light is None or self.exposure is None:
            return None
        scene = np.median(rgb[::16, ::16].reshape(-1, 3), 0).astype(np.float32) + 4
        if self._first_scene is None:
            self._first_scene = scene / np.float32(self.exposure ** (1 / GAMMA))
        return np.asarray(self._light * scene / self._first_scene)

    def _watch(self, vector: Floats) -> None:
        point = _coordinates(vector)
        if self._calibrated is None:  # with no profile, the card's first reading is all there is
            self._calibrated = point[None]
        beyond = np.maximum(self._calibrated.min(0) - point, point - self._calibrated.max(0))
        slack = _SLACK_WITH_CARD if self.card else _SLACK_WITHOUT
        is_outside = bool((beyond > slack * (_RETURN if self.drifted else 1)).any())
        self._contrary_frames = self._contrary_frames + 1 if is_outside != self.drifted else 0
        if self._contrary_frames >= _STEADY_FRAMES:
            self.drifted, self._contrary_frames = is_outside, 0
