"""The body's path from the feet: the smooth move of the whole figure that stands them still."""

import numpy as np

from ..motion.rotations import Array, eased, length, unit
from ..motion.signals import both_ends, frames_in, path_of, smooth
from ..solve.quantity import ACCELERATION, SPEED, VALUE, unknown
from ..solve.solver import fitted
from .contacts import Contacts
from .floor import Footing
from .ground_motion import GroundMotion
from .tracks import LEVEL, LimbTrack, body_size

#: How quickly the correction may change, in seconds. What is faster is left to the legs.
TRAVEL_SECONDS, HEIGHT_SECONDS, KEPT_HEIGHT_SECONDS = 0.07, 0.08, 0.3
#: A foot that strays by this much from the others, in leg lengths a second, is believed less.
DOUBTFUL_SPEED = 0.15
#: Where no foot says otherwise, the correction fades by this weight.
NO_EVIDENCE = 1e-3
UPRIGHT = 0.35
#: A shorter clip on the spot is one cycle, and has one speed.
STEADY_SECONDS = 2.0
#: The feet of a body that is on the wrong path slide together by this much, in leg lengths.
SHARED_SLIDE = 0.04


def has_one_speed(ground: GroundMotion, lap: range | None, fps: float) -> bool:
    return ground.is_steady or len(lap or ground.drag) < STEADY_SECONDS * fps


def belt_of(
    tracks: list[LimbTrack],
    contacts: list[Contacts],
    ground: GroundMotion,
    fps: float,
    lap: range | None,
) -> Array:
    """On each frame: the treadmill's velocity that leaves its planted feet least to mend."""
    held = np.array([both_ends(found.firm) for found in contacts])
    slips = (
        np.array([found.slips(x) for x, found in zip(tracks, contacts, strict=True)]) * LEVEL * fps
    )
    if not held.any():
        return np.tile(ground.drag.mean(axis=0), (len(ground.drag), 1))
    if has_one_speed(ground, lap, fps):
        return np.tile(slips[held].mean(axis=0), (len(ground.drag), 1))
    misses, radius = (slips - ground.drag[1:]) * held[..., None], frames_in(STEADY_SECONDS / 4, fps)
    miss = smooth(misses.sum(axis=0), radius) / (
        smooth(1.0 * held.sum(axis=0), radius)[:, None] + 0.01
    )
    return np.asarray(ground.drag + np.r_[miss[:1], miss])


def travel_from_feet(
    tracks: list[LimbTrack], contacts: list[Contacts], drag: Array, fps: float, roughness: float
) -> Array:
    """Over the ground, from zero on the first frame. `drag` is a first guess at its opposite."""
    pairs = list(zip(tracks, contacts, strict=True))
    guess = -np.diff(drag, axis=0)
    asked = np.array([-found.slips(x) - guess for x, found in pairs])
    held = np.array([both_ends(found.firm) for found in contacts])
    doubt = (DOUBTFUL_SPEED + roughness) * body_size(tracks) / fps
    steps, trust = np.zeros_like(guess), held.astype(float)
    for _ in range(3):
        for axis in (0, 1):
            step = unknown(len(steps)).near(VALUE, NO_EVIDENCE)
            for weight, wanted in zip(trust, asked, strict=True):
                step.near(VALUE, weight, wanted[:, axis])
            steps[:, axis] = fitted(step.near(SPEED, (TRAVEL_SECONDS * fps) ** 2))
        trust = held / (1 + (length((asked - steps) * LEVEL) / doubt) ** 2)
    return path_of(steps + guess)


def height_from_feet(
    tracks: list[LimbTrack],
    contacts: list[Contacts],
    footings: list[Footing],
    fps: float,
    *,
    keeps_path: bool,
) -> Array:
    """The rise that puts contacts on the floor, and on a rebuilt path keeps the others level."""
    frames = (KEPT_HEIGHT_SECONDS if keeps_path else HEIGHT_SECONDS) * fps
    rise = unknown(len(tracks[0].ball)).near(ACCELERATION, frames**4).near(SPEED, 0.1 * frames**2)
    rise.near(VALUE, 0.05 if keeps_path else NO_EVIDENCE / 10)
    for track, found, footing in zip(tracks, contacts, footings, strict=True):
        # Only a leg that is under the body carries it up or down.
        bears = eased(unit(track.hip - track.ball)[:, 2] / UPRIGHT - 1) if keeps_path else 1.0
        errors, is_level = footing.errors(track), footing.on_floor | keeps_path
        is_held = found.firm & footing.bears.any(axis=1)
        rise.near(VALUE, bears * is_held * is_level, -errors)
        if not keeps_path:
            on_step = both_ends(is_held & ~footing.on_floor)
            rise.near(SPEED, on_step * fps**2 / 10, -np.diff(errors))
    return fitted(rise)


def slides_together(tracks: list[LimbTrack], contacts: list[Contacts], travel: Array) -> bool:
    """Whether most of the slide would go with that change of the body's path."""

    def mean_slide(limbs: list[LimbTrack]) -> float:
        slides = [x for track, own in zip(limbs, contacts, strict=True) for x in own.slides(track)]
        return float(np.mean(slides or 0.0))

    before, after = mean_slide(tracks), mean_slide([track.moved(travel) for track in tracks])
    return before - after > max(SHARED_SLIDE * body_size(tracks), after)
