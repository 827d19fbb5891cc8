"""The travel that a clip on the spot lacks: that which keeps its planted feet still."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..motion.rotations import Array, length
from ..motion.signals import path_of
from .cuts import loop_of
from .dead_reckoning import what_is_missing
from .ground_motion import ground_motion
from .path import has_one_speed
from .planting import FEWEST_FRAMES, Planting, plant
from .settings import PlantSettings
from .tracks import LEVEL, Figure, body_path, body_size, legs_of

#: Feet whose speeds are within this share of one another move at one speed.
SAME_SPEED, MOST_STEPS = 0.015, 0.6
#: In leg lengths: less travel than this, in one direction or in any, is a shuffle of the feet.
SHORTEST_TRAVEL, SHORTEST_WANDER = 0.5, 2.0
#: A walker lifts each foot by this many leg lengths, and their swings correlate by less than this.
LIFTED, OPPOSED = 0.05, -0.7


@dataclass(frozen=True)
class Stride:
    #: From zero on the first frame.
    travel: Array
    #: The contacts that it keeps still.
    planting: Planting
    #: Whether the clip is a cycle at one speed, rather than any walk with its hips fixed.
    is_cycle: bool
    #: The frames that its contacts count.
    rows: Array


def missing_travel(figure: Figure, fps: float, velocity: Array | None = None) -> Stride | None:
    """None unless the clip walks on the spot. `velocity` is the one that its feet were held at."""
    legs, size = legs_of(figure.limbs), body_size(figure.limbs)
    if not legs or len(figure.hips) < FEWEST_FRAMES:
        return None
    loop = loop_of(figure, in_place=False)
    ground = ground_motion(loop.played_on(figure, loop.period) if loop else figure, fps)
    is_treadmill = velocity is not None or ground.is_treadmill
    stays = length(np.ptp(body_path(legs) * LEVEL, axis=0)) < size
    if not (is_treadmill or (stays and what_is_missing(legs, fps).travel)):
        return None
    is_steady = has_one_speed(ground, range(len(figure.hips)), fps)
    is_cycle = is_treadmill and is_steady and loop_of(figure, in_place=True) is not None
    planting = plant(
        figure, fps, PlantSettings(path="KEEP" if is_cycle else "FEET"), only_find=True
    )
    if not any(limb.steps for limb in planting.limbs):
        return None
    steps = np.diff(planting.travel * LEVEL, axis=0)
    if velocity is None or not is_steady:
        steps = _steps_of_feet(figure, planting, steps)
    else:
        steps[:] = velocity / fps
    travel = path_of(steps)
    rows = np.arange(len(travel))
    goes_far = (
        length(np.ptp(travel, axis=0))
        > (SHORTEST_TRAVEL if is_treadmill else SHORTEST_WANDER) * size
    )
    return Stride(travel, planting, is_cycle, rows) if is_cycle or goes_far else None


def takes_steps(figure: Figure) -> bool:
    """Whether two feet swing far, one against the other, and each is lifted."""
    legs = [x for x in legs_of(figure.limbs) if np.ptp(x.ball[:, 2]) > LIFTED * x.size]
    swings = [(x.ball - x.hip - (x.ball - x.hip).mean(axis=0)) * LEVEL / x.size for x in legs]
    wide = [x / np.linalg.norm(x) for x in swings if length(np.ptp(x, axis=0)) > SHORTEST_TRAVEL]
    return any((one * other).sum() < OPPOSED for one, other in combinations(wide, 2))


def _steps_of_feet(figure: Figure, planting: Planting, guess: Array) -> Array:
    """From each frame to the next: what the planted feet ask for, and in the air the guess."""
    asked = np.zeros((len(figure.limbs), *guess.shape))
    held = np.zeros(asked.shape[:2], bool)
    for number, (track, fix) in enumerate(zip(figure.limbs, planting.limbs, strict=True)):
        for step in fix.steps:
            rows = slice(step.span.start, step.span.stop - 1)
            own = replace(track.at(step.span), sole=step.sole)
            asked[number, rows] = -step.contact.slips(own) * LEVEL
            held[number, rows] = step.contact.held.any(axis=1)
    if not held.any():
        return guess
    usual = np.median(asked[held], axis=0)
    near = SAME_SPEED * max(float(length(usual)), 1e-9)
    # The feet of a cleaned cycle agree, but for the frames on which they land and leave.
    if np.mean(length(asked[held] - usual) < near) > MOST_STEPS:
        return np.tile(usual, (len(guess), 1))
    trust = held / (length(asked - guess) + 10 * near) ** 2
    mean = (trust[..., None] * asked).sum(axis=0) / np.maximum(trust.sum(axis=0), 1e-30)[:, None]
    return np.where(held.any(axis=0, keepdims=True).T, mean, guess)
