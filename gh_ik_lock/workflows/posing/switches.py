"""Switch a limb between IK and FK, or a hand between the body and the world. The pose stays."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...bake import convert
from ...blender import nla, scenes
from ...blender.bones import parent_of, pose_bones
from ...blender.curves import Clip, key_points
from ...blender.journal import transaction
from ...blender.sampling import PoseSamples, play_pose
from ...errors import IKLockError
from ...locks.store import Store
from ...motion.arrays import Frames
from ...motion.channels import WIDTHS
from ...posing import fit, layout
from ...posing.fit import Setting
from ...posing.layout import Layout, LimbLayout
from .control_keys import clip_for_controls, hold_before, key_frames
from .controls import present_pose, require_controls
from .frames import bone_curves


def set_ik(rig: Object, bone: str, ik: bool) -> list[str]:
    """Give the limb of this control or bone to its IK control, or to its own bones."""
    return _switch(rig, bone, layout.IK, bool(ik))


def set_follow(rig: Object, bone: str, follow: bool) -> list[str]:
    """Have the hand of this control or bone go along with the chest, or stay in the world."""
    return _switch(rig, bone, layout.FOLLOW, bool(follow))


def is_on(rig: Object, bone: str, name: str) -> bool:
    require_controls(rig)
    control = _limb_with(rig, layout.read(rig), bone, name)[1]
    return bool(pose_bones(rig)[control][name] >= 0.5)


def _switch(rig: Object, bone: str, name: str, wanted: bool) -> list[str]:
    """Where the rig has keys, from this frame until the switch next stands that way."""
    scenes.require_armature(rig)
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    require_controls(rig)
    plan, notes = layout.read(rig), list[str]()
    limb, control = _limb_with(rig, plan, bone, name)
    scenes.refresh()
    if pose_bones(rig)[control][name] == wanted:
        return notes
    poses = _poses(rig, plan, limb, layout.custom_path(control, name), wanted)
    _require_no_locks(rig, limb, control, poses.frames)
    if name == layout.FOLLOW:
        settings = fit.fit_hand(rig, plan, limb, poses.pose, wanted)
    else:
        settings = fit.fit_limb(rig, plan, limb, poses.pose) if wanted else _fk(rig, limb, poses)
    switch = Setting(control, name, np.full((len(poses.frames), 1), float(wanted)))
    if bone_curves(Clip.played_by(rig.animation_data)) or scenes.is_auto_keying():
        with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
            clip = clip_for_controls(rig, journal, notes)
            if name == layout.FOLLOW:
                hold_before(clip, settings, poses.frames[0], journal)
            key_frames(rig, clip, [*settings, switch], poses.frames, journal)
    fit.apply(rig, [*settings, switch])
    scenes.refresh()
    return notes


def _limb_with(rig: Object, plan: Layout, bone: str, switch: str) -> tuple[LimbLayout, str]:
    """And its control's present name."""
    added = layout.added_bones(rig)
    for limb in plan.limbs:
        control = added.get(limb.control)
        if not control or bone not in (
            control,
            added.get(limb.pole),
            *(x.bone for x in limb.driven),
        ):
            continue
        if switch == layout.FOLLOW and not limb.is_arm:
            raise IKLockError(f"'{bone}' is part of a leg. Only a hand can follow the body")
        if not layout.has_switch(rig, control, switch):
            raise IKLockError(
                f"The controls of '{rig.name}' were added by an earlier version, and have no "
                "switches. Use Bake and Remove Controls, then add them again"
            )
        return limb, control
    raise IKLockError(f"{bone!r} is no part of a limb of '{rig.name}'. Name its IK control")


def _poses(rig: Object, plan: Layout, limb: LimbLayout, path: str, wanted: bool) -> PoseSamples:
    """The pose on show, and then those on the keyed frames that the switch will hold for."""
    added = layout.added_bones(rig)
    controls = [added[x] for x in (layout.ROOT, limb.control, limb.goal) if x in added]
    bones = [*fit.bones_read(rig, plan), *controls, parent_of(rig, added[limb.control])]
    now = present_pose(rig, bones)
    curves = bone_curves(Clip.played_by(rig.animation_data))
    keyed = np.concatenate([now.frames, *(key_points(x)[:, 0] for x in curves)]).round()
    played = play_pose(rig, bones, np.unique(keyed[keyed >= now.frames[0]]), paths=[path])
    played = played.at(np.r_[True, np.cumsum(played.values[path][1:] == wanted) == 0])
    channels = {
        bone: {
            x: np.vstack([getattr(pose_bones(rig)[bone], x), own[x][1:]])
            for x in WIDTHS
            if x in own
        }
        for bone, own in played.channels.items()
    }
    pose = {bone: np.concatenate([now.pose[bone], x[1:]]) for bone, x in played.pose.items()}
    return replace(played, pose=pose, channels=channels)


def _require_no_locks(rig: Object, limb: LimbLayout, control: str, frames: Frames) -> None:
    """A lock holds a limb in one way only, and its effect would end up in the keys."""
    own = {control, *(driven.bone for driven in limb.driven)}
    for lock in Store(rig).locks:
        if own & {lock.bone, *lock.moved_bones} and lock.end >= frames[0]:
            raise IKLockError(f"The lock '{lock.name}' moves this limb. Bake or remove it first")


def _fk(rig: Object, limb: LimbLayout, poses: PoseSamples) -> list[Setting]:
    """What the limb's own bones need to give these poses."""
    settings = []
    for driven in limb.driven:
        bone = pose_bones(rig)[driven.bone]
        basis = convert.local_matrices(bone, poses)
        changes = convert.changes(bone, basis, poses, rotation_only=not driven.moves)
        settings += [Setting(x.bone, x.name, x.values) for x in changes if x.name != "scale"]
    return settings
