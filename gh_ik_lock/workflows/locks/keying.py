"""Which frames a bake keys: every one, few, or those of the animator's poses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...bake.few import FewKeys
from ...blender import layers, scenes
from ...blender.curves import is_playing, key_points
from ...blender.dependencies import bones_behind
from ...blender.paths import split_bone
from ...blender.stepping import new_poses
from ...errors import IKLockError, Remark
from ...locks.arguments import require_number
from ...locks.live import targets
from ...locks.model import Lock
from ...motion import ranges
from ...motion.rotations import Array
from .frames import by_limb
from .poses import pose_frames

EVERY_FRAME, FEW, POSES, AUTO = "EVERY_FRAME", "FEW", "POSES", "AUTO"
TOLERANCE = 0.0005  # metres
#: A curve with keys on more of its frames than this was not keyed by hand.
DENSE = 0.4
#: Frames on each side of a lock that are looked at too.
MARGIN = 5


@dataclass(frozen=True)
class Keying:
    keys: str = EVERY_FRAME
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        if self.keys not in (EVERY_FRAME, FEW, POSES, AUTO):
            raise IKLockError(
                f"The keys are {self.keys!r}. Use {EVERY_FRAME}, {FEW}, {POSES} or {AUTO}"
            )
        require_number("tolerance", self.tolerance, 0)

    def few_for(self, locks: Sequence[Lock], notes: list[str]) -> FewKeys | None:
        """None for a key on every frame."""
        if self.keys == EVERY_FRAME:
            return None
        keys, reason = chosen(locks)
        if keys != FEW and (self.keys == AUTO or _is_stepped(locks)):
            notes.append(Remark(reason))
            return None
        tolerance = self.tolerance / scenes.scene_of(locks[0].rig).unit_settings.scale_length
        playing = [lock for lock in locks if lock.spans]
        limbs = _sharing_keys(playing)
        if self.keys == POSES:
            return FewKeys(tolerance, pose_frames(playing, limbs), limbs, only_marks=True)
        marks: dict[str, list[int]] = defaultdict(list)
        for lock in (each for each in playing if not each.origin):
            for bone in (*lock.moved_bones, ""):
                marks[bone] += [round(frame) for frame in lock.held]
        return FewKeys(tolerance, marks, limbs)


def _sharing_keys(locks: Sequence[Lock]) -> list[tuple[str, ...]]:
    """Each locked limb, the rest of the body that is pulled along, and the object itself."""
    limbs = list(by_limb(locks, _own_bones))
    own = {bone for limb in limbs for bone in limb}
    body = dict.fromkeys(bone for lock in locks for bone in lock.moved_bones if bone not in own)
    return [limb for limb in (*limbs, tuple(body), ("",)) if limb]


def _own_bones(lock: Lock) -> list[str]:
    limb = {lock.bone, *(lock.limb.bones if lock.limb else ())}
    pulled = {bone for bone, _ in lock.record.pulled} - limb
    return [bone for bone in lock.moved_bones if bone not in pulled]


EXACT = Keying()


def chosen(locks: Sequence[Lock]) -> tuple[str, str]:
    """The keys that suit the animation under one rig's locks, and that in words."""
    if _is_stepped(locks):
        return EVERY_FRAME, "Stepped keys, as the animation is stepped"
    frames = ranges.whole_frames((x.start - MARGIN, x.end + MARGIN) for x in locks)
    rig = locks[0].rig
    owners = {rig: bones_behind(rig, (bone for x in locks for bone in (x.bone, *x.moved_bones)))}
    owners |= {target: {""} for target in map(targets.target_of, locks) if target}
    if any(_is_dense(owner, bones, frames) for owner, bones in owners.items()):
        return EVERY_FRAME, "Keys on every frame, as the animation is dense"
    return FEW, "Few keys, as the animation is sparse"


def _is_stepped(locks: Sequence[Lock]) -> bool:
    limbs = by_limb(lock for lock in locks if lock.spans).items()
    spans = ((bones, [span for lock in own for span in lock.spans]) for bones, own in limbs)
    return any(new_poses(locks[0].rig, x, ranges.whole_frames(own)) is not None for x, own in spans)


def _is_dense(owner: Object, bones: set[str], frames: Array) -> bool:
    for layer in layers.playing(owner):
        played = np.unique(layer.action_time(frames).round())
        for curve in layer.clip.curves:
            if split_bone(curve.data_path)[0] in bones and is_playing(curve):
                points = key_points(curve)
                near = points[np.isin(points[:, 0].round(), played)]
                if len(near) > MARGIN and np.ptp(near[:, 1]):
                    covered = played[(points[0, 0] <= played) & (played <= points[-1, 0])]
                    if len(near) > DENSE * len(covered):
                        return True
    return False
