"""What a cleaned clip is like, judged from the paths of its joints and soles."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.rotations import Array, length
from ..motion.signals import frames_in, running_max, span_mask, velocity
from .contacts import EDGE_SECONDS
from .planting import LimbFix, Planting, Step, plant
from .settings import PlantSettings
from .soles import BALL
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
    #: How far its sole is under the ground at most.
    depth: float
    #: On each frame: the height that the ball has when the sole is on the ground.
    ground: Array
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
    as_it_is, again = replace(settings, path="KEEP", smooth=0.0), planting
    if any(fix.steps for fix in planting.limbs) and not planting.ground_velocity.any():
        again = plant(replace(before, limbs=after), fps, as_it_is, only_find=True)
    # The speeds of a cycle's feet hardly tell where its contacts end.
    is_in_place = again.ground_velocity.any()
    return [
        _outcome(old, new, fix, [] if is_in_place else found.steps, planting, fps)
        for old, new, fix, found in zip(
            before.limbs, after, planting.limbs, again.limbs, strict=True
        )
    ]


def _outcome(
    before: LimbTrack,
    after: LimbTrack,
    fix: LimbFix,
    found: list[Step],
    planting: Planting,
    fps: float,
) -> LimbOutcome:
    belt, has_ground = np.cumsum(planting.ground_velocity, axis=0) / fps, planting.has_ground
    held = _frames(fix.steps, len(belt))
    miss = length(after.ankle - before.ankle - fix.shift) * held
    before, after = (replace(x.moved(-belt), sole=fix.sole) for x in (before, after))
    slides = [step.slide(after) for step in fix.steps]
    numbers, parts = np.full(len(belt), -1), np.zeros(len(belt), int)
    firm_before = np.zeros_like(held)
    for number, step in enumerate(fix.steps):
        numbers[step.span], parts[step.span] = number, step.contact.parts
        firm_before[step.span] = step.contact.firm
    for step in found:
        # Its slide counts once, for the contact that it has most in common with.
        if len(shared := numbers[step.span][held[step.span]]):
            number = int(np.bincount(shared).argmax())
            # Where the two agree that the foot is planted, so must they on which part of it.
            agreed = np.where(held[step.span], parts[step.span], step.contact.parts)
            # At its ends, a foot that is being eased onto its spot still lands or leaves.
            firm, edge = step.contact.firm & firm_before[step.span], frames_in(EDGE_SECONDS, fps)
            firm[edge:-edge] = step.contact.firm[edge:-edge]
            contact = replace(step.contact, parts=agreed, firm=firm)
            slide = replace(fix.steps[number], span=step.span, contact=contact).slide(after)
            slides[number] = max(slides[number], slide)
    grounded = (held | _frames(found, len(belt)) | _is_low(after, fix, fps)) & has_ground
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
        float((fix.ground - after.heights).max(initial=0.0)),
        fix.ground[:, BALL] + np.median(after.ball[:, 2] - after.heights[:, BALL]),
        _knee_jumps(before, after, fps),
    )


def _knee_jumps(before: LimbTrack, after: LimbTrack, fps: float) -> Array:
    """A jump is a sudden change of its speed against the hip, beyond what the animation has."""
    was, now = (length(np.diff(x.knee - x.hip, 2, axis=0)) / x.size for x in (before, after))
    usual = np.maximum(running_max(was, 1), np.quantile(was, 0.98))
    return np.pad(now > 2 * usual + KNEE_JUMP * 30 / max(fps, 30), 1)


def _frames(steps: list[Step], count: int) -> Array:
    return span_mask([step.span for step in steps], count)


def _is_low(track: LimbTrack, fix: LimbFix, fps: float) -> Array:
    if not track.is_leg:
        return np.zeros(len(track.ball), bool)
    ground = fix.ground if np.isfinite(fix.ground).all() else 0.0
    height = (track.heights - ground).min(axis=1) / track.size
    speed = length(velocity(track.ball * LEVEL, frames_in(1 / 60, fps), fps)) / track.size
    is_near = height < np.quantile(height, LOWEST_SHARE) + GROUNDED_HEIGHT
    return np.asarray(is_near & (speed < GROUNDED_SPEED))
