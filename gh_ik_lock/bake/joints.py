"""Where a rig's joints should be, how far off they are, and how much each channel moves them."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from bpy.types import Object

from ..blender.bones import bone_or_object, with_ancestors
from ..blender.sampling import PoseSamples, sample_pose
from ..motion import fk, rotations
from ..motion.arrays import Array, Matrices, PerFrame, Points, Rows
from .convert import Change
from .measure import Figure, pieces, rounding_noise

STEP = 1e-4


class Joints:
    """The heads and ends of the sampled bones. An object has its origin and its box instead."""

    def __init__(self, owner: Object, wanted: PoseSamples, riders: Mapping[str, Points]) -> None:
        self.owner, self.wanted, self.rounding = owner, wanted, rounding_noise(wanted)
        self.bones = [bone for bone in wanted.pose if bone]
        #: For each bone, points in its own space.
        self._points = {"": _box(owner)} if not self.bones else _ends(owner, self.bones)
        self._points |= {x: np.r_[self._points[x], own] for x, own in riders.items()}
        self._lines = {x: with_ancestors(owner, [x]) if x else [""] for x in self._points}

    def _places(self, samples: PoseSamples, bone: str) -> Points:
        """In the world, indexed [frame, point, axis]."""
        return _placed(samples.world(bone), self._points[bone])

    def misses(self, rows: Rows) -> tuple[PerFrame, Array]:
        """On these rows: how far the worst joint is off now, and the bone that it is on."""
        parts = (self._misses(rows[part]) for part in pieces(len(rows), len(self.bones)))
        gaps, bones = zip(*parts, strict=True)
        return np.concatenate(gaps), np.concatenate(bones)

    def _misses(self, rows: Rows) -> tuple[PerFrame, Array]:
        wanted = self.wanted.at(rows)
        got = sample_pose(self.owner, self.bones, wanted.frames, with_channels=False)
        got.pose.update({"": wanted.pose[""]} if not self.bones else {})
        gaps = np.array(
            [
                rotations.length(_placed(got.world(bone) - wanted.world(bone), points)).max(axis=1)
                for bone, points in self._points.items()
            ]
        )
        return gaps.max(axis=0), np.array(list(self._points), object)[gaps.argmax(axis=0)]

    def levers(self, channels: Sequence[tuple[Change, int]], rows: Rows) -> Array:
        """As `fitting.Samples` has them, were each bone moved by its parent alone."""
        samples = self.wanted.at(rows)
        moved = list(dict.fromkeys(change.bone for change, _ in channels))
        probes = [(bone, self._probes(samples, bone, moved)) for bone in moved]
        points = np.concatenate([each for _, each in probes], axis=1)
        keyed = {bone: dict(samples.channels[bone]) for bone in moved}
        is_changed = {}
        for change, _ in channels:
            is_changed[change.bone, change.name] = own = np.isin(samples.frames, change.frames)
            keyed[change.bone][change.name] = values = keyed[change.bone][change.name].copy()
            values[own] = change.values[np.isin(change.frames, samples.frames)]
        levers = np.zeros((len(channels), *points.shape))
        for bone, still in keyed.items():
            mode, world = bone_or_object(self.owner, bone).rotation_mode, samples.world(bone)
            above = world @ fk.inverted(fk.basis(still, mode))
            is_carried = np.array([bone in self._lines[x] for x, own in probes for _ in own[0]])
            local = _placed(fk.inverted(world), points[:, is_carried])
            for lever, (change, index) in zip(levers, channels, strict=True):
                if change.bone == bone:
                    nudged = still[change.name] + STEP * np.eye(change.values.shape[1])[index]
                    moved_to: Matrices = above @ fk.basis(still | {change.name: nudged}, mode)
                    lever[:, is_carried] = _placed(moved_to - world, local) / STEP
                    lever[~is_changed[bone, change.name]] = 0
        return np.moveaxis(levers, 0, -1).reshape(len(rows), -1, len(channels)).copy()

    def _probes(self, samples: PoseSamples, bone: str, moved: list[str]) -> Points:
        """The bone's own points, some beside it, and the farthest joint that it alone carries."""
        own = self._places(samples, bone)[:, : 2 if bone else None]
        lines = self._lines.items()
        below = (x for x, line in lines if [b for b in line if b in moved][-1:] == [bone])
        carried = np.concatenate([self._places(samples, each) for each in below], axis=1)
        distance = rotations.length(carried[0] - own[0, 0])
        # A twist moves no joint, but it moves the skin.
        axes = rotations.unit(samples.world(bone)[:, :3, :3].swapaxes(1, 2))
        beside = own[:, :1] + axes * distance.max() / 3
        return np.concatenate([own, beside, carried[:, [distance.argmax()]]], axis=1)


def _placed(matrices: Matrices, points: Points) -> Points:
    """Each frame's matrix applied to all of its points at once."""
    return np.asarray(points @ matrices[:, :3, :3].swapaxes(1, 2) + matrices[:, None, :3, 3])


def _ends(rig: Object, bones: list[str]) -> dict[str, Points]:
    return dict(zip(bones, Figure(rig).carried_points(bones)[:, :2, :3], strict=True))


def _box(owner: Object) -> Points:
    """Around it and its children. A bare empty has the size that it is drawn, up to a hand's."""
    to_own = fk.inverted(np.array(owner.matrix_world))
    parts = [x for x in (owner, *owner.children_recursive) if np.any(np.array(x.bound_box))]
    boxes = [
        rotations.transform(to_own @ np.array(x.matrix_world), np.array(x.bound_box)) for x in parts
    ]
    if not boxes:
        return np.vstack([np.zeros(3), np.eye(3) * min(owner.empty_display_size, 0.2)])
    low, high = (each(np.vstack(boxes), axis=0) for each in (np.min, np.max))
    return np.array([(0, 0, 0), *product(*zip(low, high, strict=True))])
