"""The body's path from the feet: the smooth move of the whole figure that stands them still."""

import numpy as np

from ..motion.rotations import Array, length
from ..motion.signals import both_ends, path_of
from ..solve.quantity import ACCELERATION, SPEED, VALUE, unknown
from ..solve.solver import fitted
from .contacts import Contacts, held_steps, slide
from .floor import Footing
from .tracks import LEVEL, LimbTrack, body_size

#: How quickly the correction may change, in seconds. What is faster is left to the legs.
TRAVEL_SECONDS, HEIGHT_SECONDS, KEPT_HEIGHT_SECONDS = 0.07, 0.08, 0.3
#: A foot that strays by this much from the others, in leg lengths a second, is believed less.
DOUBTFUL_SPEED = 0.15
#: Where no foot says otherwise, the correction fades by this weight.
NO_EVIDENCE = 1e-3
#: The feet of a body that is on the wrong path slide together by this much, in leg lengths.
SHARED_SLIDE = 0.04


def travel_from_feet(
    tracks: list[LimbTrack], contacts: list[Contacts], drag: Array, fps: float, roughness: float
) -> Array:
    """Over the ground, from zero on the first frame. `drag` is a first guess at its opposite."""
    pairs = list(zip(tracks, contacts, strict=True))
    guess = -np.diff(drag, axis=0)
    asked = np.array([-held_steps(x, found.on_ball, found.heel) - guess for x, found in pairs])
    held = np.array([both_ends(found.planted) for found in contacts])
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
        down, height = found.ball_down, track.ball[:, 2]
        rise.near(
            VALUE,
            1.0 * (down & (footing.on_floor | keeps_path)),
            np.nan_to_num(footing.level - height),
        )
        if not keeps_path:
            rise.near(SPEED, both_ends(down & ~footing.on_floor) * fps**2 / 10, -np.diff(height))
    return fitted(rise)


def slides_together(tracks: list[LimbTrack], contacts: list[Contacts], travel: Array) -> bool:
    """Whether most of the slide would go with that change of the body's path."""

    def mean_slide(limbs: list[LimbTrack]) -> float:
        slides = [
            slide(track.at(span), found.on_ball[span], found.heel)
            for track, found in zip(limbs, contacts, strict=True)
            for span in found.spans
        ]
        return float(np.mean(slides or 0.0))

    before, after = mean_slide(tracks), mean_slide([track.moved(travel) for track in tracks])
    return before - after > max(SHARED_SLIDE * body_size(tracks), after)
