"""The arms: out of the body and the floor, and touching what the source's touch.

Lengths are in `Shape.size`. Weights are beside 1 for a radian of the upper arm.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..cleanup.planting import FEWEST_FRAMES
from ..motion import rotations
from ..motion.arrays import Array, Axes, Mask, Numbers, PerFrame, Points
from ..motion.signals import both_ends, frames_in, running_max, smooth, smooth_cover
from ..solve.quantity import ACCELERATION, SPEED, VALUE, Quantity
from ..solve.solver import Linearised, Round, minimise
from .arm import CLAVICLE, ELBOW, WIDTH, Arm, ArmPose
from .build import NONE, Build, Pose
from .hulls import Shape, placed_at, seen_from
from .performance import Performance
from .touches import (
    APPROACH_SECONDS,
    FOREARM,
    FOREARM_PROBES,
    HAND,
    Skinned,
    Touch,
    Touching,
    from_box,
    handholds,
    lasting,
    nearness,
    patch,
    touching,
)

#: For each unknown, and the time that a change of them takes.
COSTS, SECONDS = np.repeat([0.4, 0.1, 0.1, 0.1], [3, 3, 1, 3]), 0.1
#: For the way that the upper arm and the forearm lie in the world; the last of each is its twist.
FACING = np.array([(0.9, 0.9, 0.2), (0.8, 0.8, 0.2)])
#: The same for a hand that is free, and for one that touches.
PALM = (0.4, 1.3)
#: Each with the force at which it gives way. A limit's is for one point of the skin.
CLEAR, TOUCH, PLACE, HOLD = (1500.0, 20.0), (1000.0, 12.0), (10.0, 0.6), (300.0, 10.0)
RANGE, MOST_SHRUG, ELBOW_RANGE = 100.0, np.radians(30), np.radians([3, 150])
#: The share of their weight that limits and touches have in each round.
FIRMNESS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1, 1, 1, 1, 1)
#: Frames a second that are enough to solve.
RATE = 30
#: A long take is solved in pieces, which fade into each other.
FRAMES_AT_ONCE, OVERLAP = 1500, 90
#: At that rate: the acceleration that a hand may gain, and the weight beyond it.
GENTLE, CALM = 0.004, 3000.0
DAMPING, LONGEST_STEP, SETTLED = 0.5, 0.4, 2e-3
#: A piece bridges hollows, so an arm may go this far into it where the source's does.
SOFT = 0.015
#: How near to a piece skin is held back, and by which share of the weight.
BESIDE, HELD_BACK, FIRM_FLOOR = 0.03, 0.1, 5.0
#: A touch that is further off has been given up, and an arm that is deeper is reported.
GIVEN_UP, DEEP = 0.04, 0.05
#: The gap of a point that is near to nothing.
FAR = 1e3
FLOOR = "floor"


class Miss(NamedTuple):
    """What the target's build ruled out."""

    arm: str
    #: What it does not reach. Empty where the arm is inside the body instead.
    region: str
    frames: Mask


@dataclass
class Wish:
    """What is asked of one arm."""

    arm: Arm
    touching: Touching | None
    #: The frames on which its hand holds on to the world, and the source's wrist.
    held: Mask
    wrist: Points
    misses: dict[str, Mask] = field(default_factory=dict)


def reach(
    source: Performance,
    build: Build,
    pose: Pose,
    shapes: tuple[Shape | None, Shape | None],
    is_exact: bool,
) -> list[Miss]:
    """Changes the pose. The change is smooth, so fast capture is solved on some of its frames."""
    every, step = np.arange(len(pose)), max(round(source.fps / RATE), 1)
    step = step if len(pose) > FEWEST_FRAMES * step else 1
    rows = np.arange(0, len(pose) + step - 1, step).clip(max=len(pose) - 1)
    values, shares = np.zeros((len(rows), WIDTH * len(build.arms))), np.zeros(len(rows))
    missed: dict[tuple[str, str], Mask] = {}
    for start in range(0, max(len(rows) - OVERLAP, 1), FRAMES_AT_ONCE - OVERLAP):
        own = np.arange(start, min(start + FRAMES_AT_ONCE, len(rows)))
        piece = replace(source.at(rows[own]), fps=source.fps / step)
        reaching = Reaching(piece, build, pose.at(rows[own]), shapes, is_exact)
        found, misses = reaching.solve()
        share = np.minimum(own - own[0], own[-1] - own).clip(max=OVERLAP) ** 2 + 1
        values[own, : found.shape[1]] += found * share[:, None]
        shares[own] += share
        for arm, region, frames in misses:
            missed.setdefault((arm, region), np.zeros(len(rows), bool))[own] |= frames
    if values.any():
        values = np.transpose([np.interp(every, rows, each / shares) for each in values.T])
        values = smooth(values, step // 2)
        for each in (wish.arm for wish in reaching.wishes):
            whole = Arm(build, pose, each.limb, reaching.size, each.columns.start)
            ArmPose(whole, values).apply(build, pose)
    return [Miss(*what, frames[(every + step // 2) // step]) for what, frames in missed.items()]


class Reaching:
    def __init__(
        self,
        source: Performance,
        build: Build,
        pose: Pose,
        shapes: tuple[Shape | None, Shape | None],
        is_exact: bool,
    ) -> None:
        self.source, self.build, self.pose, self.is_exact = source, build, pose, is_exact
        own, its = shapes
        self.size = its.size if its else 1.0
        self.skin = Skinned.of(its, pose) if its and build.arms else None
        shown = Skinned.of(own, source.unscaled) if own and self.skin else None
        twins, self.wishes = {x.title: x for x in source.build.arms}, list[Wish]()
        for limb in build.arms:
            twin = twins.get(limb.title)
            if twin and NONE not in (twin.end, limb.end):
                has_skin = shown and twin.title in shown.probes
                wish = Wish(
                    Arm(build, pose, limb, self.size, WIDTH * len(self.wishes)),
                    touching(shown, twin, source.fps) if shown and has_skin else None,
                    handholds(source, twin, is_exact),
                    source.pose.places[:, twin.end] / self.size,
                )
                self.wishes.append(wish)

    def solve(self) -> tuple[Array, list[Miss]]:
        """The unknowns, [frame, unknown]."""
        values = np.zeros((len(self.pose), WIDTH * len(self.wishes)))
        if not (self.wishes and (self.skin or any(x.held.any() for x in self.wishes))):
            return values, []
        values = minimise(self._objective, values, len(FIRMNESS), SETTLED)
        self._quantities(values, 1.0)
        return values, [
            Miss(wish.arm.limb.title, region, frames)
            for wish in self.wishes
            for region, frames in wish.misses.items()
            if frames.any()
        ]

    def _objective(self, this: Round) -> Linearised:
        values, firmness = this.values, FIRMNESS[this.number]
        count, width = values.shape
        posture = Quantity(values, np.broadcast_to(np.eye(width), (count, width, width)))
        frames = SECONDS * self.source.fps
        posture.near(SPEED, frames**2).near(ACCELERATION, frames**4)
        posture.near(VALUE, np.tile(COSTS, len(self.wishes))).near(VALUE, DAMPING, values)
        low, high = np.full((2, count, width), np.inf) * [[[-1]], [[1]]]
        for arm in (wish.arm for wish in self.wishes):
            least, most = low[:, arm.columns], high[:, arm.columns]
            least[:, CLAVICLE], most[:, CLAVICLE] = -MOST_SHRUG, MOST_SHRUG
            least[:, ELBOW] = (ELBOW_RANGE[0] - arm.bend[:, None]).clip(max=0)
            most[:, ELBOW] = (ELBOW_RANGE[1] - arm.bend[:, None]).clip(0)
        quantities = [posture.within(VALUE, RANGE, low, high), *self._quantities(values, firmness)]
        return Linearised(quantities, is_final=firmness == 1, longest_step=LONGEST_STEP)

    def _quantities(self, values: Array, firmness: float) -> list[Quantity]:
        posed = {wish.arm.limb.title: ArmPose(wish.arm, values) for wish in self.wishes}
        found = []
        for wish in self.wishes:
            own = posed[wish.arm.limb.title]
            found += [
                *_facing(own, wish),
                self._calm(own, firmness),
                *self._holds(wish, own, firmness),
            ]
            if self.skin and wish.arm.limb.title in self.skin.probes:
                found += _OnSkin(self.skin, wish, posed, firmness).quantities(self.source)
        return [each for each in found if each.bands.any()]

    def _calm(self, own: ArmPose, firmness: float) -> Quantity:
        """A hand that meets something does not jolt more than it is animated to."""
        end, rate = own.arm.limb.end, self.source.fps / RATE
        place, animated = own.frame(end)[0], np.diff(own.arm.places[-1], 2, axis=0)
        most = (running_max(rotations.length(animated), 1) + GENTLE / rate**2)[:, None]
        moves = Quantity(place, own.slopes(end, place[:, None], np.eye(3)))
        return moves.within(ACCELERATION, CALM * firmness * rate**4, -most, most)

    def _holds(self, wish: Wish, own: ArmPose, firmness: float) -> Iterator[Quantity]:
        if not wish.held.any():
            return
        end, fps = wish.arm.limb.end, self.source.fps
        place = own.frame(end)[0]
        away = Quantity(place - wish.wrist, own.slopes(end, place[:, None], np.eye(3)))
        weight, most = HOLD[0] * firmness, HOLD[1]
        yield away.near(SPEED, weight * fps**2 * both_ends(wish.held)[:, None])
        if self.is_exact:
            share = smooth_cover(1.0 * wish.held, frames_in(APPROACH_SECONDS, fps))[:, None] ** 4
            away.within(VALUE, weight * share, 0, 0, most)
            wish.misses["handhold"] = wish.held & (rotations.length(away.values) > GIVEN_UP)


def _facing(own: ArmPose, wish: Wish) -> Iterator[Quantity]:
    """Each bone keeps the way that it lies, and the palm the way that it faces."""
    touches = wish.touching.touches.values() if wish.touching else ()
    firm = np.max([wish.held, *(touch.weight for touch in touches)], axis=0)[:, None]
    weights = *FACING, PALM[0] + np.ptp(PALM) * firm
    for joint, axes, weight in zip(own.arm.joints[1:], own.arm.axes[1:], weights, strict=True):
        back = axes.swapaxes(1, 2)
        turn = rotations.to_rotation_vector(rotations.from_matrix(back @ own.frame(joint)[1]))
        yield Quantity(turn, back @ own.spins(joint)).near(VALUE, weight)


class _Gaps(NamedTuple):
    """[frame, probe]"""

    values: Numbers
    slopes: Array


class _OnSkin:
    """One arm's skin against the rest, in one round."""

    def __init__(
        self, skin: Skinned, wish: Wish, posed: dict[str, ArmPose], firmness: float
    ) -> None:
        self.skin, self.wish, self.posed, self.firmness = skin, wish, posed, firmness
        self.limb = limb = wish.arm.limb
        self.own = posed[limb.title]
        probes = zip((limb.lower, limb.end), skin.probes[limb.title], strict=True)
        self.points = np.concatenate([placed_at(*self.own.frame(x), y) for x, y in probes], axis=1)
        touches = wish.touching.touches if wish.touching else {}
        self.touches = {name: x for name, x in touches.items() if name in skin.solids}

    def quantities(self, source: Performance) -> list[Quantity]:
        regions = {x.region for x in self.skin.solids.values()} - {self.limb.title}
        found, is_deep = [], np.zeros(len(self.points), bool)
        for region in sorted(regions):
            names = [name for name, x in self.skin.solids.items() if x.region == region]
            gaps, allowed = self._gaps(names)
            found += self._clear(gaps, allowed)
            is_deep |= gaps.values.min(axis=1) < -DEEP
            if touches := {name: self.touches[name] for name in names if name in self.touches}:
                weight = np.max([x.weight for x in touches.values()], axis=0)
                gap = np.min([x.gap for x in touches.values()], axis=0)
                found.append(self._touch(region, gaps, weight, gap))
                found += [self._place(name, touch, gap) for name, touch in touches.items()]
        self.wish.misses[""] = is_deep
        return found + self._floor(source)

    def _frame(self, name: str) -> tuple[Points, Axes]:
        solid = self.skin.solids[name]
        other = self.posed.get(solid.region)
        return other.frame(solid.joint) if other else self.skin.frame(solid.joint)

    def _slopes(self, normals: Array) -> Array:
        parts = (self.limb.lower, FOREARM), (self.limb.end, HAND)
        each = [self.own.slopes(joint, self.points[:, x], normals[:, x]) for joint, x in parts]
        return np.concatenate(each, axis=1)

    def _gaps(self, names: list[str]) -> tuple[_Gaps, Numbers]:
        """To the nearest of these pieces, and how far each point may go into that."""
        within = np.full(self.points.shape[:2], BESIDE)
        for touch in (self.touches[name] for name in names if name in self.touches):
            within[touch.weight > 0, HAND] = np.inf
        gaps, allowed = np.full(within.shape, np.inf), np.zeros(within.shape)
        normals, nearest = np.zeros(self.points.shape), np.zeros(within.shape, int)
        depths = self.wish.touching.depths if self.wish.touching else {}
        for number, name in enumerate(names):
            origin, axes = self._frame(name)
            solid, local = self.skin.solids[name], seen_from(origin, axes, self.points)
            if solid.region in self.posed:
                parts = (solid.hull.parting(local[:, x], within[:, x]) for x in (FOREARM, HAND))
                own, ways = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
            else:
                own, ways = solid.hull.gaps(local, np.minimum(within, gaps))
            allowed = np.minimum(allowed, depths.get(name, 0.0))
            if not (nearer := (own < gaps) & (own < within)).any():
                continue
            gaps[nearer], nearest[nearer] = own[nearer], number
            normals[nearer] = (ways @ axes.swapaxes(1, 2))[nearer]
        gaps = gaps.clip(max=FAR)
        if not normals.any():
            return _Gaps(gaps, np.zeros((*gaps.shape, 0))), allowed.clip(-SOFT)
        slopes = self._slopes(normals)
        for number, solid in enumerate(self.skin.solids[name] for name in names):
            if (other := self.posed.get(solid.region)) and (gaps[nearest == number] < FAR).any():
                own_normals = normals * (nearest == number)[..., None]
                slopes -= other.slopes(solid.joint, self.points, own_normals)
        return _Gaps(gaps, slopes), allowed.clip(-SOFT)

    def _clear(self, gaps: _Gaps, allowed: Numbers, firmness: float = 1.0) -> list[Quantity]:
        """Skin that is nearly inside is held back, or each step would plunge it in."""
        room = gaps.values - allowed
        own, weight = (room < BESIDE).any(axis=0), CLEAR[0] * self.firmness * firmness
        if not (own.any() and gaps.slopes.size):
            return []
        clear, room = Quantity(gaps.values[:, own], gaps.slopes[:, own]), room[:, own]
        clear.near(
            VALUE, weight * HELD_BACK * (room > 0) * (1 - room / BESIDE).clip(0), clear.values
        )
        return [clear.within(VALUE, weight, allowed[:, own], np.inf, CLEAR[1] * firmness)]

    def _touch(self, region: str, gaps: _Gaps, weight: PerFrame, gap: PerFrame) -> Quantity:
        """The hand is no further from a region than the source's is."""
        values = gaps.values[:, HAND]
        slopes = (patch(values)[:, None] @ gaps.slopes[:, HAND])[:, 0]
        least, share = values.min(axis=1), weight**4
        self.wish.misses[region] = (nearness(gap) * weight > 0.99) & (
            least > gap.clip(0) + GIVEN_UP
        )
        # Hands that met too soon would go through each other, and jam there.
        most = gap.clip(0) + 2 * BESIDE * (1 - self.firmness)
        return Quantity(least, slopes).within(
            VALUE, TOUCH[0] * self.firmness * share, -np.inf, most, TOUCH[1] * weight**2
        )

    def _place(self, name: str, touch: Touch, least_gap: PerFrame) -> Quantity:
        """It touches with the same part of the hand, on the same part of the piece."""
        solid, end = self.skin.solids[name], self.limb.end
        hand = self.skin.solids.get(f"{self.limb.title} 2", solid).hull
        point = placed_at(*self.own.frame(end), from_box(hand, touch.on_hand))
        goal = placed_at(*self._frame(name), from_box(solid.hull, touch.on_piece))
        slopes = self.own.slopes(end, point, np.eye(3))
        if other := self.posed.get(solid.region):
            slopes = slopes - other.slopes(solid.joint, goal, np.eye(3))
        share = (touch.weight**2 * nearness(touch.gap - least_gap))[:, None]
        return Quantity((point - goal)[:, 0], slopes).within(
            VALUE, PLACE[0] * self.firmness * share, 0, 0, PLACE[1] * share
        )

    def _floor(self, source: Performance) -> list[Quantity]:
        if not source.has_ground.any():
            return []
        heights, tread = self.points[..., 2], source.ends.get(self.limb.title)
        if self.wish.touching:
            was = self.wish.touching.heights
        else:
            is_down = (
                tread.contacts.firm & tread.on_floor if tread else np.zeros(len(heights), bool)
            )
            was = np.where(is_down, 0.0, 1.0)[:, None] * (1, 1)
        weight = lasting(nearness(np.abs(was[:, 1])), source.fps)
        if heights.min() > BESIDE and not weight.any():
            return []
        gaps = _Gaps(heights, self._slopes(np.broadcast_to(np.eye(3)[2], self.points.shape)))
        allowed = np.repeat(was.clip(max=0), (FOREARM_PROBES, heights.shape[1] - FOREARM_PROBES), 1)
        # Between the probes there is skin too.
        allowed += SOFT / 2 * (1 - weight[:, None]) * (allowed == 0)
        return [
            *self._clear(gaps, allowed, FIRM_FLOOR),
            self._touch(FLOOR, gaps, weight, was[:, 1]),
        ]
