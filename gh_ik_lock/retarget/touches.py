"""When the source's hands touch its own skin or hold on to the world, and where.

Lengths are in the figure's `Shape.size`, so that they suit a chibi as well as a giant.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Axes, Mask, Numbers, PerFrame, Points
from ..motion.ranges import true_runs
from ..motion.rotations import eased, length
from ..motion.signals import frames_in, running_max, smooth, smooth_cover, velocity
from .build import NONE, Member, Pose
from .hulls import BODY, HEAD, Cover, Hull, Shape, placed_at, seen_from
from .performance import Performance

FOREARM_PROBES, HAND_PROBES = 12, 24
FOREARM, HAND = slice(FOREARM_PROBES), slice(FOREARM_PROBES, None)
#: A hand this near touches, and one that is this far does not.
TOUCHING, APART = 0.03, 0.09
#: A stand-in's skin may be so much off. An arm hangs if it reaches this share of its length down.
UNSURE, HANGING = 0.03, 0.88
#: A hand that goes over a stand-in no faster than this, a second, stays on it.
RUBBING = 0.3
#: A touch lasts twice this long at least. A hand sets off for it this long before.
BRIEF_SECONDS, APPROACH_SECONDS = 0.05, 0.2
#: Skin that is this much further than the nearest has less part in a touch.
PATCH = 0.015
#: In leg lengths a second: a slower hand rests. It holds on if its shoulder moves this far.
RESTING, HANDHOLD_SECONDS, PULLED = 0.15, 0.2, 0.12


class Solid(NamedTuple):
    region: str
    joint: int
    hull: Hull
    is_limb: bool


@dataclass(frozen=True)
class Skinned:
    """What of a posed figure's skin an arm has to do with."""

    shape: Shape
    pose: Pose
    solids: dict[str, Solid]
    #: By arm: [frame, probe] of the forearm and of the hand, each in the axes of its joint.
    probes: dict[str, tuple[Points, Points]]
    _covers: dict[str, Cover | None] = field(default_factory=dict)

    @classmethod
    def of(cls, shape: Shape, pose: Pose) -> "Skinned":
        limbs = {joint for x in shape.build.limbs for joint in (x.upper, x.lower, x.end)}
        solids = {
            name: Solid(x.region, x.joint, shape.hull(pose, x), x.joint in limbs)
            for name, x in shape.pieces.items()
        }
        probes = {}
        for arm in (x for x in shape.build.arms if x.end != NONE):
            forearm, hand = shape.on(arm.lower, arm.end), shape.on(arm.end)
            if forearm.any() and hand.any():
                probes[arm.title] = (
                    shape.probes(pose, arm.lower, forearm, FOREARM_PROBES),
                    shape.probes(pose, arm.end, hand, HAND_PROBES),
                )
        return cls(shape, pose, solids, probes)

    def cover(self, region: str) -> Cover | None:
        if region not in self._covers:
            self._covers[region] = self.shape.cover(self.pose, region)
        return self._covers[region]

    def frame(self, joint: int) -> tuple[Points, Axes]:
        return self.pose.places[:, joint] / self.shape.size, self.pose.axes(self.shape.build, joint)

    def points(self, arm: Member) -> Points:
        own = zip((arm.lower, arm.end), self.probes[arm.title], strict=True)
        return np.concatenate([placed_at(*self.frame(joint), x) for joint, x in own], axis=1)


class Touch(NamedTuple):
    """Of one hand and one piece of the body."""

    #: From 0 to 1.
    weight: PerFrame
    gap: PerFrame
    #: [frame, 1] where they meet, from -1 to 1 across the box round the hand and round the piece.
    on_hand: Points
    on_piece: Points


class Grounding(NamedTuple):
    #: [frame, 2] of the lowest skin of the forearm and of the hand.
    heights: Numbers
    #: From 0 to 1: whether the hand is on the floor.
    weight: PerFrame


@dataclass(frozen=True)
class Touching:
    """Of one arm."""

    #: By piece.
    touches: dict[str, Touch]
    #: By piece: [frame, probe] how far the source's own arm is inside it, as a negative gap.
    depths: dict[str, Numbers]
    #: None where there is no floor.
    floor: Grounding | None


def touching(source: Performance, skin: Skinned | None, arm: Member) -> Touching:
    """`skin` is the source's own, or else its stand-in."""
    touches, depths, tread = {}, {}, source.ends.get(arm.title)
    is_down = tread.contacts.firm & tread.on_floor if tread else np.zeros(len(source.pose), bool)
    heights = np.where(is_down, 0.0, 1.0)[:, None] * (1, 1)
    if skin and arm.title in skin.probes:
        points, is_guess = skin.points(arm), source.build.skin is None
        for name, solid in (x for x in skin.solids.items() if x[1].region != arm.title):
            local = seen_from(*skin.frame(solid.joint), points)
            gaps = solid.hull.gaps(local, 2 * APART)[0] - UNSURE * is_guess
            if touch := _touch(source, skin, arm, solid, local[:, HAND], gaps[:, HAND]):
                touches[name] = touch
            if not is_guess:
                depths[name] = for_probes(_least(gaps).clip(max=0))
        heights = heights if is_guess else _least(points[..., 2])
    floor = Grounding(
        heights, _eased(_lasting(nearness(np.abs(heights[:, 1])), source.fps), source.fps)
    )
    return Touching(touches, depths, floor if source.has_ground.any() else None)


def _touch(
    source: Performance, skin: Skinned, arm: Member, solid: Solid, points: Points, gaps: Numbers
) -> Touch | None:
    """`points` are the hand's, in the axes of the piece."""
    fps, own, gap = source.fps, skin.solids.get(f"{arm.title} 2"), gaps.min(axis=1)
    weight = nearness(gap)
    if source.build.skin is None:
        # A hand that hangs or swings beside a body that is only guessed may well miss it.
        weight *= ~_hangs(source, arm)
        if solid.region in (HEAD, BODY):
            speed = length(velocity(points.mean(axis=1), frames_in(BRIEF_SECONDS, fps), fps))
            weight *= 1 - eased(speed / RUBBING - 1)
    # A clap is over at once.
    if all(solid.joint != other.end for other in source.build.arms):
        weight = _lasting(weight, fps)
    if own is None or not weight.any():
        return None
    shares = smooth(patch(gaps), frames_in(BRIEF_SECONDS * 2, fps))[:, None]
    on_hand = _in_box(own.hull, shares @ skin.probes[arm.title][1])
    return Touch(_eased(weight, fps), gap, on_hand, _in_box(solid.hull, shares @ points))


def _least(values: Numbers) -> Numbers:
    """[frame, 2] over the probes of the forearm, and over those of the hand."""
    return np.column_stack([values[:, FOREARM].min(axis=1), values[:, HAND].min(axis=1)])


def for_probes(values: Numbers) -> Numbers:
    """[frame, probe] from a value for the forearm and one for the hand."""
    return np.repeat(values, (FOREARM_PROBES, HAND_PROBES), axis=1)


def nearness(gaps: PerFrame) -> PerFrame:
    return 1 - eased((gaps - TOUCHING) / (APART - TOUCHING))


def _lasting(weights: PerFrame, fps: float) -> PerFrame:
    """Without what only brushes by."""
    brief = frames_in(BRIEF_SECONDS, fps)
    return running_max(-running_max(-weights, brief), brief)


def _eased(weights: PerFrame, fps: float) -> PerFrame:
    return smooth_cover(weights, frames_in(APPROACH_SECONDS, fps))


def patch(gaps: Numbers) -> Numbers:
    """[frame, point] shares that add up to 1, and that do not jump as the nearest point does."""
    shares = np.exp((gaps.min(axis=1, keepdims=True) - gaps) / PATCH)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def handholds(source: Performance, arm: Member, is_exact: bool) -> Mask:
    """The frames on which a hand is on the floor, or rests on something while the body moves on.

    Among the source's own scenery, so does any raised hand that rests.
    """
    wrist, shoulder = (source.pose.places[:, x] / source.scale for x in (arm.end, arm.upper))
    tread = source.ends.get(arm.title)
    held = tread.contacts.firm.copy() if tread else np.zeros(len(wrist), bool)
    rests = length(velocity(wrist, frames_in(1 / 30, source.fps), source.fps)) < RESTING
    hangs = _hangs(source, arm)
    for run in true_runs(rests):
        moves = [length(np.ptp(x[run], axis=0)) for x in (shoulder, wrist)]
        bears = moves[0] > max(PULLED, 3 * moves[1]) or (is_exact and not hangs[run].any())
        held[run] |= bears and run.stop - run.start > HANDHOLD_SECONDS * source.fps
    return held


def _hangs(source: Performance, arm: Member) -> Mask:
    """Straight, and down."""
    ways = np.diff(source.pose.places[:, [arm.end, arm.lower, arm.upper]], axis=1)
    return np.asarray(ways[..., 2].sum(axis=1) > HANGING * length(ways).sum(axis=1))


def _in_box(hull: Hull, points: Points) -> Points:
    middle, half = hull.box
    return np.asarray((points - middle) / half)


def from_box(hull: Hull, shares: Points) -> Points:
    middle, half = hull.box
    return np.asarray(middle + shares * half)
