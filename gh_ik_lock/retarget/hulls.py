"""A skin as a few convex pieces, each of which is told by how far it goes in some directions."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import gcd
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Array, Axes, Directions, Mask, Numbers, PerFrame, Points, Rows
from ..motion.grid import outermost_in_cells
from ..motion.rotations import dot, length, times, unit
from .build import NONE, Build, Cloud, Member, Pose

_STEPS = [x for x in product(range(-2, 3), repeat=3) if gcd(*x) == 1]
#: The first six are the sides of a box.
WAYS = unit(np.r_[np.eye(3), -np.eye(3), [x for x in _STEPS if np.abs(x).sum() > 1]]).astype("f4")
#: Shares of the trunk's height. They overlap, so that the way out of one is not into the next.
TRUNK_PIECES = ((0.0, 0.5), (0.25, 0.75), (0.5, 1.0))
#: A person is so many leg lengths tall.
USUAL_HEIGHT = 2.1
NUMBERS_AT_ONCE = 1 << 19
#: A side that is this much further from a point counts less for the way out.
ROUNDED = 0.008
#: In leg lengths from the knee.
ABOVE_THE_ANKLE = 0.3
#: Skin that is so many times as far from the middle of a head as most is.
STICKS_OUT = 1.7
#: In `Shape.size`: a ball that is rolled over a piece finds its hollows, down to this depth.
BALL, DEEPEST_HOLLOW = 0.085, 0.06
#: In `Shape.size`: between the points that it rolls on.
SPACING = 0.045
#: An arm's probes are chosen on so many of its poses.
POSES_TRIED = 4
HEAD, BODY = "head", "body"


class Piece(NamedTuple):
    #: The head, the body, or the title of an arm.
    region: str
    #: The joint in whose axes it is measured.
    joint: int
    #: Of the skin's points.
    rows: Rows


@dataclass(frozen=True)
class Hull:
    """A piece on each frame, in the axes of its joint."""

    #: [frame, way]
    extents: Numbers

    @cached_property
    def box(self) -> tuple[Points, Points]:
        """[frame, 1] its middle, and half its size."""
        high, low = self.extents[:, None, :3], -self.extents[:, None, 3:6]
        return (high + low) / 2, np.maximum((high - low) / 2, 1e-4)

    def gaps(self, points: Points, within: Numbers | float) -> tuple[Numbers, Directions]:
        """[frame, point] negative inside, and the way out. Beyond `within` they are only bounds."""
        middle, half = self.box
        sides = np.abs(points - middle)
        sides -= half
        gaps = np.maximum(np.maximum(sides[..., 0], sides[..., 1]), sides[..., 2])
        normals, near = np.zeros(points.shape), np.argwhere(gaps < within)
        for start in range(0, len(near), step := NUMBERS_AT_ONCE // len(WAYS)):
            rows = tuple(near[start : start + step].T)
            each = times(points[rows].astype("f4"), WAYS.T) - self.extents[rows[0]]
            gaps[rows] = most = each.max(axis=1)
            shares = (each - (most[:, None] - 2 * ROUNDED)).clip(0)
            normals[rows] = unit(times(shares**2, WAYS))
        return gaps, normals

    def part(self, points: Points, gaps: Numbers, normals: Directions) -> None:
        """Changes these to the one way out that is shortest for all the points together.

        Each point's own way would jam two things that are as thin as each other.
        """
        if not len(rows := np.flatnonzero(gaps.min(axis=1) < 0)):
            return
        for own in np.array_split(
            rows, 1 + len(rows) * points.shape[1] * len(WAYS) // NUMBERS_AT_ONCE
        ):
            each = points[own].astype("f4") @ WAYS.T - self.extents[own, None]
            least = each.min(axis=1)
            shares = (least - least.max(axis=1, keepdims=True) + 2 * ROUNDED).clip(0) ** 2
            shares /= shares.sum(axis=1, keepdims=True)
            along = (each @ shares[..., None])[..., 0]
            gaps[own] = along + (least.max(axis=1) - along.min(axis=1))[:, None]
            normals[own] = unit(shares @ WAYS)[:, None]


class Cover:
    """Points that are spread evenly over some skin, on each frame."""

    def __init__(self, origin: Points, ways: Points) -> None:
        """[frame, point] from an origin that is near them, where little is lost to rounding."""
        self._origin = origin
        terms = np.concatenate([-2 * ways, dot(ways, ways)[..., None]], axis=2, dtype="f4")
        self._terms = np.ascontiguousarray(terms.swapaxes(1, 2))

    def hollows(self, points: Points, gaps: Numbers, ways: Directions, where: Mask) -> Numbers:
        """[frame, point] how much further the skin is than these gaps to its pieces."""
        found, frames = np.zeros(gaps.shape), np.flatnonzero(where.any(axis=1))
        balls = points + BALL * ways - self._origin
        terms = np.concatenate([balls, np.ones((*gaps.shape, 1))], axis=2, dtype="f4")
        for frame in frames.tolist():
            own = where[frame]
            found[frame, own] = (terms[frame, own] @ self._terms[frame]).min(axis=1)
        # The nearest skin lies between the points.
        distances = np.sqrt((found + dot(balls, balls) - (SPACING / 2) ** 2).clip(0))
        return np.asarray((distances - BALL - gaps).clip(0, DEEPEST_HOLLOW) * where)


class Shape:
    """A figure's skin, sorted by what each point belongs to."""

    def __init__(self, build: Build, skin: Cloud) -> None:
        self.build, self.skin = build, skin
        self._owners = skin.weights.argmax(axis=1)
        self._heights = dot(skin.points, build.axes[build.hips][:, 2])
        #: The length that a leg would have on a person of its height.
        self.size = float(np.ptp(self._heights)) / USUAL_HEIGHT

    def on(self, joint: int, *without: int) -> Mask:
        """The points that go with a joint or what it carries, but not with these others."""
        if joint == NONE:
            return np.zeros(len(self._owners), bool)
        own = self.build.carried[joint].copy()
        for other in (each for each in without if each not in (NONE, joint)):
            own &= ~self.build.carried[other]
        return np.asarray(own[self._owners])

    def outermost(self, points: Mask) -> Rows:
        """Those that stick out in some direction, for each joint by itself."""
        found = [np.zeros(0, int)]
        for joint in np.unique(self._owners[points]):
            rows = np.flatnonzero(points & (self._owners == joint))
            local = self.skin.points[rows] @ self.build.axes[joint]
            found.append(rows[np.unique(times(local, WAYS.T).argmax(axis=0))])
        return np.concatenate(found)

    def probes(self, pose: Pose, joint: int, points: Mask, count: int) -> Points:
        """[frame, probe] so many of these points, in the joint's axes and in `size`.

        They are chosen so that a ball from any side meets one as soon as it meets the skin.
        """
        rows = np.union1d(self.outermost(points), self._even(points))
        some = pose.at(np.linspace(0, len(pose) - 1, POSES_TRIED).astype(int))
        places = self.local(some, joint, rows) / self.size
        places = (places - places.mean(axis=1, keepdims=True)).astype("f4")
        along = places @ WAYS.T
        far = along.max(axis=1, keepdims=True) + BALL
        distances = np.sqrt(dot(places, places)[..., None] - 2 * far * along + far**2)
        late = (distances - distances.min(axis=1, keepdims=True)).swapaxes(0, 1)
        late, chosen = late.reshape(len(rows), -1) ** 3, []
        for _ in range(count):
            chosen.append(best := late.sum(axis=1).argmin())
            late = np.minimum(late, late[best])
        return self.local(pose, joint, rows[chosen]) / self.size

    @cached_property
    def _trunk(self) -> Mask:
        build = self.build
        return self.on(
            build.hips, *build.neck[:1], *build.tail[:1], *(x.upper for x in build.limbs)
        )

    @cached_property
    def pieces(self) -> dict[str, Piece]:
        """By a name that is the same in every figure."""
        build, found = self.build, {}

        def add(name: str, region: str, joint: int, points: Mask) -> None:
            if points.sum() > 3:
                found[name] = Piece(region, joint, self.outermost(points))

        line, heights = (build.hips, *build.spine), self._heights[self._trunk]
        for number, shares in enumerate(TRUNK_PIECES if len(heights) else ()):
            low, high = heights.min() + np.ptp(heights) * np.array(shares)
            within = self._trunk & (self._heights >= low) & (self._heights <= high)
            add(f"trunk {number}", BODY, line[number * (len(line) - 1) // 2], within)
        if build.neck:
            for number, points in enumerate(self._head_pieces(build.neck[-1])):
                add(f"head {number}", HEAD, build.neck[-1], points)
            add("neck", HEAD, build.neck[0], self.on(build.neck[0]) & ~self.on(build.neck[-1]))
        for limb in build.limbs:
            region = BODY if limb.is_leg else limb.title
            add(f"{limb.title} 0", region, limb.upper, self.on(limb.upper, limb.lower))
            add(f"{limb.title} 1", region, limb.lower, self.on(limb.lower, limb.end))
            add(f"{limb.title} 2", region, limb.end, self.on(limb.end))
        return found

    def _head_pieces(self, head: int) -> list[Mask]:
        """Long ears or horns are pieces of their own, or the air between them would count."""
        if not (points := self.on(head)).any():
            return []
        ways = (self.skin.points - np.median(self.skin.points[points], axis=0)) @ self.build.axes[
            head
        ]
        is_far = length(ways) > STICKS_OUT * np.median(length(ways[points]))
        on_top, is_left = points & is_far & (ways[:, 2] > 0), ways[:, 0] > 0
        return [points & ~on_top, on_top & is_left, on_top & ~is_left]

    @cached_property
    def trunk(self) -> Rows:
        return self.outermost(self._trunk)

    @cached_property
    def head(self) -> Rows:
        return self.outermost(self.on(self.build.neck[0] if self.build.neck else NONE))

    @cached_property
    def body(self) -> Rows:
        """The trunk and the head."""
        return np.concatenate([self.trunk, self.head])

    def leg(self, leg: Member) -> tuple[Rows, Rows, Rows]:
        """Its skin down to below the knee, that round the ankle, and that of the foot."""
        own, foot = self.on(leg.upper), self.on(leg.end)
        from_knee = length(self.skin.points - self.build.rest[leg.lower])
        ankle = self.on(leg.lower) & ~foot & (from_knee > ABOVE_THE_ANKLE)
        return np.flatnonzero(own & ~foot & ~ankle), np.flatnonzero(ankle), np.flatnonzero(foot)

    def _terms(self, pose: Pose, rows: Rows) -> tuple[Array, Array]:
        """[point, term] and [frame, term, xyz], whose product is the posed skin."""
        weights = self.skin.weights[rows]
        used = np.flatnonzero(weights.any(axis=0))
        arms = self.skin.points[rows, None] - self.build.rest[used]
        arms = np.concatenate([arms, np.ones((*arms.shape[:2], 1))], 2) * weights[:, used, None]
        moves = np.concatenate([pose.turns[:, used].swapaxes(2, 3), pose.places[:, used, None]], 2)
        return arms.reshape(len(rows), -1), moves.reshape(len(pose), -1, 3)

    def posed(self, pose: Pose, rows: Rows) -> Points:
        """[frame, point]"""
        return times(*self._terms(pose, rows))

    def local(self, pose: Pose, joint: int, rows: Rows) -> Points:
        """[frame, point] in the axes of a joint."""
        return seen_from(
            pose.places[:, joint], pose.axes(self.build, joint), self.posed(pose, rows)
        )

    def hull(self, pose: Pose, piece: Piece) -> Hull:
        """In `size`."""
        corners = (self.local(pose, piece.joint, piece.rows) / self.size).astype("f4")
        parts = np.array_split(corners, 1 + corners[..., 0].size * len(WAYS) // NUMBERS_AT_ONCE)
        return Hull(np.concatenate([(each @ WAYS.T).max(axis=1) for each in parts]))

    def cover(self, pose: Pose, region: str) -> Cover | None:
        """Of the head or the body, in `size`."""
        build = self.build
        if region == HEAD:
            own = self.on(build.neck[0])
        elif region == BODY:
            own = self.on(build.hips, *build.neck[:1], *(arm.upper for arm in build.arms))
        else:
            return None
        rows, origin = self._even(own), pose.places[:, build.chest, None]
        return Cover(origin / self.size, (self.posed(pose, rows) - origin) / self.size)

    def _even(self, points: Mask) -> Rows:
        rows = np.flatnonzero(points)
        return np.asarray(rows[one_in_each_cell(self.skin.points[rows], SPACING * self.size)])

    def lowest(self, pose: Pose, rows: Rows) -> PerFrame:
        if not len(rows):
            return np.full(len(pose), np.inf)
        arms, moves = self._terms(pose, rows)
        parts = np.array_split(moves[..., 2], 1 + len(pose) * len(rows) // NUMBERS_AT_ONCE)
        return np.concatenate([(each @ arms.T).min(axis=1) for each in parts])


def seen_from(origin: Points, axes: Axes, points: Points) -> Points:
    """[frame, point]"""
    return np.asarray((points - origin[:, None]) @ axes)


def placed_at(origin: Points, axes: Axes, points: Array) -> Points:
    return np.asarray(origin[:, None] + points @ axes.swapaxes(1, 2))


def one_in_each_cell(points: Points, side: float) -> Rows:
    """That which is furthest from the middle of them all."""
    return outermost_in_cells(points - points.sum(axis=0) / max(len(points), 1), side)
