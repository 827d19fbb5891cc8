"""What a cleaned clip is like, judged from its joints' paths alone."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.rotations import Array, length
from ..motion.signals import frames_in, running_max, span_mask, velocity
from .planting import LimbFix, Planting, Step, plant
from .settings import PlantSettings
from .tracks import LEVEL, Figure, LimbTrack

#: A foot this near the lowest that it gets, and slower than this, is on the ground; in leg lengths.
GROUNDED_HEIGHT, GROUNDED_SPEED = 0.02, 1.0
LOWEST_SHARE = 0.05
KNEE_JUMP = 0.06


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
    #: How far the ball or the toe's tip is under the ground at most.
    depth: float
    #: True on each frame to which the knee jumps, where it did not before.
    knee_jumps: Array


def judge(
    before: Figure,
    after: list[LimbTrack],
    planting: Planting,
    fps: float,
    settings: PlantSettings,
) -> list[LimbOutcome]:
    """The contacts are looked for again, so that slide just beside a held one is counted too."""
    as_it_is = replace(settings, path="KEEP", smooth=0.0)
    again = plant(replace(before, limbs=after), fps, as_it_is, only_find=True)
    belt = np.cumsum(planting.ground_velocity, axis=0) / fps
    # The speeds of a cycle's feet hardly tell where its contacts end.
    is_in_place = planting.ground_velocity.any() or again.ground_velocity.any()
    return [
        _outcome(old, new, fix, [] if is_in_place else found.steps, belt, fps)
        for old, new, fix, found in zip(
            before.limbs, after, planting.limbs, again.limbs, strict=True
        )
    ]


def _outcome(
    before: LimbTrack, after: LimbTrack, fix: LimbFix, found: list[Step], belt: Array, fps: float
) -> LimbOutcome:
    held = _frames(fix.steps, len(belt))
    miss = length(after.ankle - before.ankle - fix.shift) * held
    before, after = before.moved(-belt), after.moved(-belt)
    slides = [step.slide(after) for step in fix.steps]
    numbers, on_balls = np.full(len(belt), -1), np.zeros_like(held)
    for number, step in enumerate(fix.steps):
        numbers[step.span], on_balls[step.span] = number, step.on_ball
    for step in found:
        # Its slide counts once, for the contact that it has most in common with.
        if len(shared := numbers[step.span][held[step.span]]):
            number = int(np.bincount(shared).argmax())
            own = fix.steps[number]
            # Where the two agree that the foot is planted, so must they on which part of it.
            on_ball = np.where(held[step.span], on_balls[step.span], step.on_ball)
            slides[number] = max(
                slides[number], replace(own, span=step.span, on_ball=on_ball).slide(after)
            )
    grounded = held | _frames(found, len(belt)) | _is_low(after, fix, fps)
    if before.reserved is not None:
        held = held | before.reserved
    befores = [step.slide(before) for step in fix.steps]
    return LimbOutcome(
        befores,
        slides,
        miss,
        grounded,
        held,
        before.ball,
        after.ball,
        _depth(after, fix),
        _knee_jumps(before, after, fps),
    )


def _knee_jumps(before: LimbTrack, after: LimbTrack, fps: float) -> Array:
    """A jump is a sudden change of its speed against the hip, beyond what the animation has."""
    was, now = (length(np.diff(x.knee - x.hip, 2, axis=0)) / x.size for x in (before, after))
    usual = np.maximum(running_max(was, 1), np.quantile(was, 0.98))
    return np.pad(now > 2 * usual + KNEE_JUMP * 30 / max(fps, 30), 1)


def _depth(track: LimbTrack, fix: LimbFix) -> float:
    tip = track.ball if track.tip is None else track.tip
    under_tip = fix.ground if track.tip is None else fix.ground_at_tip
    return float(max((fix.ground - track.ball[:, 2]).max(), (under_tip - tip[:, 2]).max(), 0.0))


def _frames(steps: list[Step], count: int) -> Array:
    return span_mask([step.span for step in steps], count)


def _is_low(track: LimbTrack, fix: LimbFix, fps: float) -> Array:
    if not track.is_leg:
        return np.zeros(len(track.ball), bool)
    heel = track.on_foot(fix.steps[0].heel) if fix.steps else track.ball
    ground = fix.ground if np.isfinite(fix.ground).all() else 0.0
    height = (np.minimum(track.ball[:, 2], heel[:, 2]) - ground) / track.size
    speed = length(velocity(track.ball * LEVEL, frames_in(1 / 60, fps), fps)) / track.size
    is_near = height < np.quantile(height, LOWEST_SHARE) + GROUNDED_HEIGHT
    return np.asarray(is_near & (speed < GROUNDED_SPEED))
