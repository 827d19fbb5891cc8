"""What a cleaned clip is like, judged from its joints' paths alone."""

from dataclasses import dataclass

import numpy as np

from ..motion.rotations import Array, length, rotate
from .contacts import span_mask
from .planting import LimbFix, Planting, Step, plant
from .signals import frames_in, velocity
from .tracks import LEVEL, LimbTrack, PlantSettings

#: A foot this near the lowest that it gets, and slower than this, is on the ground; in leg lengths.
GROUNDED_HEIGHT, GROUNDED_SPEED = 0.02, 1.0
LOWEST_SHARE = 0.05


@dataclass(frozen=True)
class LimbOutcome:
    #: For each contact.
    slides_before: list[float]
    slides_after: list[float]
    #: On each frame of a contact: how far the ankle is from where it was sent.
    miss: Array
    grounded: Array
    held: Array
    #: The ball of the foot, over ground that stands still.
    path_before: Array
    path_after: Array


def judge(
    before: list[LimbTrack],
    after: list[LimbTrack],
    planting: Planting,
    fps: float,
    settings: PlantSettings,
) -> list[LimbOutcome]:
    """The contacts are looked for again, so that slide just beside a held one is counted too."""
    again = plant(after, fps, settings, only_find=True)
    belt = np.cumsum(planting.ground_velocity, axis=0) / fps
    # The speeds of a cycle's feet hardly tell where its contacts end.
    is_in_place = planting.ground_velocity.any() or again.ground_velocity.any()
    return [
        _outcome(old, new, fix, [] if is_in_place else found.steps, belt, fps)
        for old, new, fix, found in zip(before, after, planting.limbs, again.limbs, strict=True)
    ]


def _outcome(
    before: LimbTrack, after: LimbTrack, fix: LimbFix, found: list[Step], belt: Array, fps: float
) -> LimbOutcome:
    held = _frames(fix.steps, len(belt))
    miss = length(after.ankle - before.ankle - fix.shift) * held
    before, after = before.moved(-belt), after.moved(-belt)
    slides = [step.slide(after) for step in fix.steps]
    numbers = np.full(len(belt), -1)
    for number, step in enumerate(fix.steps):
        numbers[step.span] = number
    for step in found:
        # Its slide counts once, for the contact that it has most in common with.
        if len(shared := numbers[step.span][held[step.span]]):
            number = int(np.bincount(shared).argmax())
            slides[number] = max(slides[number], step.slide(after))
    grounded = held | _frames(found, len(belt)) | _is_low(after, fix.steps, fps)
    if before.reserved is not None:
        held = held | before.reserved
    befores = [step.slide(before) for step in fix.steps]
    return LimbOutcome(befores, slides, miss, grounded, held, before.ball, after.ball)


def _frames(steps: list[Step], count: int) -> Array:
    return span_mask([step.span for step in steps], count)


def _is_low(track: LimbTrack, steps: list[Step], fps: float) -> Array:
    if not track.is_leg:
        return np.zeros(len(track.ball), bool)
    heel = track.ankle + rotate(track.rotation, steps[0].heel) if steps else track.ball
    height = np.minimum(track.ball[:, 2], heel[:, 2]) / track.size
    speed = length(velocity(track.ball * LEVEL, frames_in(1 / 60, fps), fps)) / track.size
    is_near = height < np.quantile(height, LOWEST_SHARE) + GROUNDED_HEIGHT
    return np.asarray(is_near & (speed < GROUNDED_SPEED))
