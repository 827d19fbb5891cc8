"""Poses with which one clip of a character ends and another starts."""

from functools import cached_property

import numpy as np

from ...blender.curves import Clip, clips_for
from ...blender.sampling import PoseSamples
from ...cleanup.cuts import NEARLY_SAME
from ...cleanup.ends import DEEPEST
from ...motion.arrays import Array, PoseMatrices
from ...motion.rotations import length
from ...skeleton.samples import sample_poses
from ...skeleton.surface import Surface


class Joins:
    def __init__(self, surface: Surface) -> None:
        self._rig = surface.rig
        self._up = surface.up
        self._bones = [x for limb in surface.skeleton.limbs for x in (limb.upper, limb.end)]

    def shared(self, samples: PoseSamples) -> tuple[bool, bool]:
        """Whether another clip ends as this motion starts, and whether one starts as it ends."""
        playing = Clip.played_by(self._rig.animation_data)
        own_uid = playing.action.session_uid if playing else None
        clips = [x for uid, x in self._ends.items() if uid != own_uid]
        others, lengths = [x[0] for x in clips], [x[1] for x in clips]
        if not (others and set(self._bones) <= samples.pose.keys()):
            return False, False
        own = self._stance({bone: samples.pose[bone][[-1, 0]] for bone in self._bones})
        size = length(own[:, ::2] - own[:, 1::2]).max()
        gaps = (np.array(others) - own) / size
        # The other clip may have been cleaned, which stands its feet on the floor.
        rise = gaps @ self._up
        is_same = (length(gaps - rise[..., None] * self._up) < NEARLY_SAME) & (
            np.abs(rise) < np.resize([NEARLY_SAME, DEEPEST], len(self._bones))
        )
        matches = is_same.all(axis=2)
        # A cycle also matches its own copies, which do not follow it.
        is_copy = matches.all(axis=1) & np.isclose(lengths, np.ptp(samples.frames), atol=1)
        at_end, at_start = matches[~is_copy].any(axis=0).tolist()
        return at_start, at_end

    @cached_property
    def _ends(self) -> dict[int, tuple[Array, float]]:
        """[end, joint, axis] and the length of each clip, by its action's lasting number."""
        clips = clips_for(self._rig)
        if len(clips) < 2 or not self._bones:
            return {}
        poses = sample_poses(self._rig, self._bones, clips, [list(x.extent) for x in clips])
        pairs = zip(clips, np.split(self._stance(poses), len(clips)), strict=True)
        return {x.action.session_uid: (ends, float(np.ptp(x.extent))) for x, ends in pairs}

    def _stance(self, poses: dict[str, PoseMatrices]) -> Array:
        """Wherever it is over the ground."""
        joints = np.stack([poses[bone][:, :3, 3] for bone in self._bones], axis=1)
        return np.asarray(joints - joints[:, :1] * (1 - np.abs(self._up)))
