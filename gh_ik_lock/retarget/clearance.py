"""One arm's skin against the rest and the floor: what it keeps out of, and what it touches.

Lengths are in `Shape.size`. Weights are beside 1 for a radian of the upper arm.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Array, Axes, Directions, Mask, Numbers, PerFrame, Points
from ..motion.rotations import eased, length
from ..solve.quantity import VALUE, Quantity
from .arm import ArmPose
from .build import Member
from .hulls import BODY, placed_at, seen_from
from .touches import FOREARM, HAND, Skinned, Touch, Touching, for_probes, from_box, nearness, patch

#: Each with the force at which it gives way. A limit's is for one point of the skin.
CLEAR, TOUCH, PLACE = (1500.0, 20.0), (1000.0, 12.0), (10.0, 0.6)
#: An arm may press this far into the body, where the source's does.
SOFT = 0.01
#: How near to a piece skin is held back, and by which share of the weight.
BESIDE, HELD_BACK, FIRM_FLOOR = 0.03, 0.1, 5.0
#: A touch that is further off has been given up, and an arm that is deeper is reported.
GIVEN_UP, DEEP = 0.04, 0.05
#: Skin this near to the top of the arm moves with it, and skin twice as far does not.
SHOULDER = 0.17
#: The gap of a point that is near to nothing.
FAR = 1e3
FLOOR, INSIDE = "floor", ""


class _Gaps(NamedTuple):
    """[frame, probe]"""

    values: Numbers
    slopes: Array
    #: The least that each may be.
    allowed: Numbers


class Clearance:
    """It lasts for a whole solve. Each round starts with `follow`."""

    def __init__(self, skin: Skinned, limb: Member, touching: Touching) -> None:
        self.skin, self.limb, self.touching = skin, limb, touching
        self.touches = {name: x for name, x in touching.touches.items() if name in skin.solids}
        self.regions: dict[str, list[str]] = {}
        for name, solid in skin.solids.items():
            if solid.region != limb.title:
                self.regions.setdefault(solid.region, []).append(name)
        #: By region: the frames on which it is out of reach, as of the last round.
        self.misses: dict[str, Mask] = {}
        #: By region: [frame, probe] how far under its pieces the skin lay when last looked at.
        self._hollows: dict[str, Numbers] = {}

    def follow(self, posed: Mapping[str, ArmPose]) -> None:
        """`posed` are all the arms, by their titles."""
        limb, self._posed, self._own = self.limb, posed, posed[self.limb.title]
        probes = zip((limb.lower, limb.end), self.skin.probes[limb.title], strict=True)
        self._points = np.concatenate([placed_at(*self._own.frame(x), y) for x, y in probes], 1)

    def quantities(self, firmness: float, *, finds_hollows: bool) -> Iterator[Quantity]:
        self.misses[INSIDE] = np.zeros(len(self._points), bool)
        for region, names in self.regions.items():
            gaps = self._gaps(region, finds_hollows)
            self.misses[INSIDE] |= gaps.values.min(axis=1) < -DEEP
            yield from _clear(gaps, firmness, 1.0)
            if touches := {name: self.touches[name] for name in names if name in self.touches}:
                weight = np.max([x.weight for x in touches.values()], axis=0)
                gap = np.min([x.gap for x in touches.values()], axis=0)
                yield self._touch(region, gaps, weight, gap, firmness)
                yield from (self._place(name, x, gap, firmness) for name, x in touches.items())
        yield from self._floor(firmness)

    def _frame(self, name: str) -> tuple[Points, Axes]:
        solid = self.skin.solids[name]
        other = self._posed.get(solid.region)
        return other.frame(solid.joint) if other else self.skin.frame(solid.joint)

    def _slopes(self, normals: Directions) -> Array:
        parts = (self.limb.lower, FOREARM), (self.limb.end, HAND)
        each = [self._own.slopes(joint, self._points[:, x], normals[:, x]) for joint, x in parts]
        return np.concatenate(each, axis=1)

    def _gaps(self, region: str, finds_hollows: bool) -> _Gaps:
        """To the nearest of its pieces."""
        names, points = self.regions[region], self._points
        top, follows = self._own.frame(self.limb.upper)[0][:, None], np.zeros((1, 1, 1))
        if region == BODY:
            # A shrug takes the skin round the shoulder along, and so does not get the hand away.
            follows = 1 - eased(length(points - top) / SHOULDER - 1)[..., None]
            points = points - follows * (top - self._own.arm.places[1][:, None])
        within = np.full(points.shape[:2], BESIDE)
        for touch in (self.touches[name] for name in names if name in self.touches):
            within[touch.weight > 0, HAND] = np.inf
        gaps, allowed = np.full(within.shape, FAR), np.zeros(within.shape)
        normals, nearest = np.zeros(points.shape), np.full(within.shape, -1)
        for number, name in enumerate(names):
            (origin, axes), solid = self._frame(name), self.skin.solids[name]
            allowed = np.minimum(allowed, self.touching.depths.get(name, 0.0))
            local, bound = seen_from(origin, axes, points), np.minimum(within, gaps.clip(0))
            own, ways = solid.hull.gaps(local, bound)
            for part in (FOREARM, HAND) if solid.is_limb else ():
                solid.hull.part(local[:, part], own[:, part], ways[:, part])
            if (nearer := (own < gaps) & (own < bound)).any():
                gaps[nearer], nearest[nearer] = own[nearer], number
                normals[nearer] = (ways @ axes.swapaxes(1, 2))[nearer]
        if nearest.max() < 0:
            return _Gaps(gaps, np.zeros((*gaps.shape, 0)), allowed)
        slopes = self._slopes(normals)
        if follows.any():
            slopes -= self._own.slopes(self.limb.upper, top, normals * follows)
        if other := self._posed.get(region):
            for number in np.unique(nearest[nearest >= 0]):
                joint = self.skin.solids[names[number]].joint
                slopes -= other.slopes(joint, points, normals * (nearest == number)[..., None])
        elif finds_hollows and (cover := self.skin.cover(region)):
            hollows = cover.hollows(points, gaps, normals, gaps < 3 * BESIDE)
            self._hollows[region] = hollows * (1 - follows[..., 0])
        return _Gaps(gaps + self._hollows.get(region, 0.0), slopes, allowed.clip(-SOFT))

    def _touch(
        self, region: str, gaps: _Gaps, weight: PerFrame, gap: PerFrame, firmness: float
    ) -> Quantity:
        """The hand is no further from a region than the source's is."""
        values = gaps.values[:, HAND]
        slopes, least = (patch(values)[:, None] @ gaps.slopes[:, HAND])[:, 0], values.min(axis=1)
        self.misses[region] = (nearness(gap) * weight > 0.99) & (least > gap.clip(0) + GIVEN_UP)
        # Hands that met too soon would go through each other, and jam there.
        most = gap.clip(0) + 2 * BESIDE * (1 - firmness)
        return Quantity(least, slopes).within(
            VALUE, TOUCH[0] * firmness * weight**4, -np.inf, most, TOUCH[1] * weight**2
        )

    def _place(self, name: str, touch: Touch, least_gap: PerFrame, firmness: float) -> Quantity:
        """It touches with the same part of the hand, on the same part of the piece."""
        solid, end = self.skin.solids[name], self.limb.end
        hand = self.skin.solids.get(f"{self.limb.title} 2", solid).hull
        point = placed_at(*self._own.frame(end), from_box(hand, touch.on_hand))
        goal = placed_at(*self._frame(name), from_box(solid.hull, touch.on_piece))
        slopes = self._own.slopes(end, point, np.eye(3))
        if other := self._posed.get(solid.region):
            slopes = slopes - other.slopes(solid.joint, goal, np.eye(3))
        share = (touch.weight**2 * nearness(touch.gap - least_gap))[:, None]
        return Quantity((point - goal)[:, 0], slopes).within(
            VALUE, PLACE[0] * firmness * share, 0, 0, PLACE[1] * share
        )

    def _floor(self, firmness: float) -> Iterator[Quantity]:
        if (floor := self.touching.floor) is None:
            return
        heights = self._points[..., 2]
        if heights.min() > BESIDE and not floor.weight.any():
            return
        allowed = for_probes(floor.heights.clip(max=0))
        # Between the probes there is skin too.
        allowed += SOFT * (1 - floor.weight[:, None]) * (allowed == 0)
        slopes = self._slopes(np.broadcast_to(np.eye(3)[2], self._points.shape))
        gaps = _Gaps(heights, slopes, allowed)
        yield from _clear(gaps, firmness, FIRM_FLOOR)
        yield self._touch(FLOOR, gaps, floor.weight, floor.heights[:, 1], firmness)


def _clear(gaps: _Gaps, firmness: float, hardness: float) -> Iterator[Quantity]:
    room = gaps.values - gaps.allowed
    own, weight = (room < BESIDE).any(axis=0), CLEAR[0] * firmness * hardness
    if not (own.any() and gaps.slopes.size):
        return
    clear, room = Quantity(gaps.values[:, own], gaps.slopes[:, own]), room[:, own]
    # Skin that is nearly inside is held back, or each step would plunge it in. That would also
    # slow down an arm that has to come out.
    is_out = (1 + room.min(axis=1, keepdims=True) / SOFT).clip(0, 1)
    nearly = (room > 0) * (1 - room / BESIDE).clip(0)
    clear.near(VALUE, weight * HELD_BACK * is_out * nearly, clear.values)
    yield clear.within(VALUE, weight, gaps.allowed[:, own], np.inf, CLEAR[1] * hardness)
