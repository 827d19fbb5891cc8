"""What a character touches the ground with, at rest and in armature space."""

from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ..blender.bones import rest_bones, rest_head, rest_matrix, with_ancestors
from ..motion import fk
from ..motion.arrays import Directions, Numbers, Points, Rows, Vectors
from ..motion.rotations import cross, length, transform, unit
from .model import Limb, Skeleton
from .pivots import INSTEP
from .samples import clips_moving, sample_poses
from .skin import Skin
from .soles import rest_ankle, stands_on_zero

# Lengths are in limb lengths.
CELL = 0.01
#: The end of a shin that has no foot bone.
STUMP = 0.25
#: As shares of the way from the ankle to the ball: where the heel ends, and where the toes start.
ARCH, TOES = 0.4, 1.15
#: Without a toe bone, the ball is this share of the way to the foot's front.
BALL_WITHOUT_TOES = 0.7
#: A sole is looked for this far round the way down, and its skin is this near to one plane.
TILTS, PLANE = np.radians(np.arange(-48, 49, 4)), 0.008
SAME_LEVEL, MOST_CLIPS = 0.05, 20


class Pad(NamedTuple):
    """The points of a sole or a palm that can be its lowest."""

    points: Points
    #: 0 for the heel, 1 for the ball, and 2 for the tip.
    parts: Rows
    #: [point, 3] of the shin, the foot and the toes.
    weights: Numbers
    #: Square to the sole.
    down: Directions


class Surface:
    """Each thing is read once, when it is first asked for."""

    def __init__(self, rig: Object, skeleton: Skeleton) -> None:
        self.rig, self.skeleton, self.skin = rig, skeleton, Skin(rig)
        self._pads: dict[str, Pad | None] = {}
        self._radii: dict[str, float] = {}
        #: A rest pose may lean or run, but its floor lies along the armature's axes.
        self.up: Directions = np.eye(3)[np.abs(skeleton.up).argmax()] * np.sign(skeleton.up)

    def pad(self, limb: Limb) -> Pad | None:
        if limb.end not in self._pads:
            self._pads[limb.end] = self._read(limb)
        return self._pads[limb.end]

    @cached_property
    def _stands(self) -> bool:
        """Its toes are level with each other, and its rest pose is upright."""
        toes = [rest_head(self.rig, x.toe or x.end) @ self.up for x in self.skeleton.legs[:2]]
        is_level = np.ptp(toes) < CELL * self.size(self.skeleton.legs[0])
        return bool(is_level and (self.up @ self.skeleton.up > 0.9 or len(self.skeleton.legs) > 2))

    def size(self, limb: Limb) -> float:
        hip, knee = (rest_head(self.rig, bone) for bone in (limb.upper, limb.lower))
        return float(length(knee - hip) + length(rest_ankle(self.rig, limb) - knee))

    def twins(self, bone: str, size: float) -> set[str]:
        """The bones that start where it does, as a control rig hangs its skin on copies."""
        head, above = rest_bones(self.rig)[bone].head_local, with_ancestors(self.rig, [bone])
        near = (x.name for x in rest_bones(self.rig) if (x.head_local - head).length < CELL * size)
        return {bone, *(name for name in near if name not in above)}

    def below(self, bone: str | None, size: float) -> set[str]:
        tops = [rest_bones(self.rig)[x] for x in self.twins(bone, size)] if bone else []
        return {each.name for top in tops for each in (top, *top.children_recursive)}

    def _read(self, limb: Limb) -> Pad | None:
        size, ankle, up = self.size(limb), rest_ankle(self.rig, limb), self.up
        toes = self.below(limb.toe, size)
        # Fingers curl, so a hand touches with its palm alone.
        is_whole = limb.kind == "LEG" and not limb.tip
        own = self.below(limb.end, size) if is_whole else {*self.twins(limb.end, size), *limb.palms}
        points, shares = self.skin.surface([own - toes, toes], CELL * size)
        if limb.tip:
            points = points[length(points - ankle) < STUMP * size]
            shares = np.zeros((len(points), 2))
        if len(points) < 4:
            return None
        toe = rest_head(self.rig, limb.toe) - ankle if limb.toe else points.mean(axis=0) - ankle
        if limb.toe and not self._stands:
            up = _off_the_sole(points, unit(toe), rest_head(self.rig, limb.lower) - ankle, size)
        toe -= up * (toe @ up)
        has_toe = limb.toe and length(toe) > CELL * size
        forward = unit(toe if has_toe or limb.kind != "LEG" else np.array(self.skeleton.forward))
        ahead = (points - ankle) @ forward
        ball = length(toe) if has_toe else BALL_WITHOUT_TOES * ahead.max()
        parts = np.digitize(ahead, np.sort([ARCH * ball, TOES * ball]))
        rows = [_corners(points, parts == part, forward, up) for part in range(3)]
        numbers, kept = np.repeat(range(3), list(map(len, rows))), np.concatenate(rows)
        return Pad(points[kept], numbers, np.c_[1 - shares.sum(axis=1), shares][kept], -up)

    def radius(self, bone: str, size: float) -> float:
        """Half the thickness of its skin, where that is least. Zero without any."""
        if bone not in self._radii:
            points = self.skin.points_of(self.twins(bone, size)).reshape(-1, 3)
            points = points if len(points) > 3 else np.zeros((3, 3))
            thinnest = np.linalg.eigh(np.cov(points.T))[1][:, 0]
            self._radii[bone] = float(np.ptp(points @ thinnest) / 2)
        return self._radii[bone]

    @cached_property
    def floor(self) -> float | None:
        """The level that its clips stand on: that of its soles at rest, or else its origin."""
        legs, up = self.skeleton.legs, self.up
        pads = {leg: pad for leg in legs if (pad := self.pad(leg))}
        if not pads:
            return 0.0 if stands_on_zero(self.rig, self.skeleton) else None
        soles, size = min((x.points @ up).min() for x in pads.values()), self.size(legs[0])
        if abs(soles) < SAME_LEVEL * size:
            return float(soles)
        clips = list(islice(clips_moving(self.rig, [x.upper for x in legs]), MOST_CLIPS))
        poses = sample_poses(self.rig, [leg.end for leg in pads], clips) if clips else {}
        moves = (
            (poses[leg.end] @ fk.inverted(rest_matrix(self.rig, leg.end)), pad.points)
            for leg, pad in pads.items()
            if poses
        )
        heights = [(transform(move[:, None], points) @ up).min(axis=1) for move, points in moves]
        lowest = np.min(heights or [[soles]], axis=0)
        return float(max(soles, 0.0, key=lambda x: (np.abs(lowest - x) < SAME_LEVEL * size).sum()))


def _off_the_sole(points: Points, to_toe: Directions, to_knee: Vectors, size: float) -> Directions:
    """Up from the widest flat side of a foot that is in the air at rest."""
    above = unit(to_knee - to_toe * (to_knee @ to_toe))
    pitch, roll = (x.reshape(-1, 1) for x in np.meshgrid(TILTS + INSTEP, TILTS / 2))
    ups = unit(above * np.cos(pitch) - to_toe * np.sin(pitch) + cross(above, to_toe) * np.tan(roll))
    heights = np.einsum("pi,wi->wp", points, ups)
    nearness = np.exp((heights.min(axis=1, keepdims=True) - heights) / (PLANE * size))
    return np.asarray(ups[nearness.sum(axis=1).argmax()])


def _corners(points: Points, is_own: Numbers, forward: Points, up: Points) -> Rows:
    """The outermost of its own points, closely round the underside. Without any, of all."""
    rows = np.flatnonzero(is_own if is_own.any() else ~is_own)
    pitch, roll = (
        np.radians(np.r_[-90:91:12, 120:241:30]),
        np.radians([-75, -35, -10, 0, 10, 35, 75]),
    )
    profile = np.outer(np.sin(pitch), forward) - np.outer(np.cos(pitch), up)
    ways = [profile * np.cos(x) + cross(up, forward) * np.sin(x) for x in roll]
    return np.asarray(
        rows[np.unique(np.einsum("pi,wi->wp", points[rows], np.vstack(ways)).argmax(axis=1))]
    )
