"""Bake and Remove Controls."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import FCurve, Object

from ... import names
from ...bake import convert
from ...bake.core import bones_to_watch, key_pose
from ...blender import nla, scenes, tags
from ...blender.bones import pose_bones
from ...blender.curves import Clip, clips_in, read_keys, write_keys
from ...blender.dependencies import Dependencies
from ...blender.journal import Journal, transaction
from ...blender.paths import split_bone, split_constraint
from ...blender.sampling import PoseSamples, sample_pose
from ...errors import IKLockError
from ...locks.clips import on_show
from ...locks.model import Lock
from ...locks.remove import remove_locks, switch_off
from ...locks.sharing import own_clip
from ...locks.store import Store, locks_of
from ...motion import keys as key_tables
from ...motion.arrays import Frames
from ...motion.channels import DEFAULTS, WIDTHS
from ...posing import bones, layout
from ...skeleton.controls import POSING_PREFIX
from .. import upkeep
from .control_keys import CONTROL_ACTION_ROLE, STILL, control_curves
from .controls import present_pose, release_skeleton, require_controls, require_own_armature
from .frames import bone_curves, fitting_frames, mark_in_betweens, posed_frames


def bake_controls(rig: Object) -> list[str]:
    """Turn what the controls do into keys on the skeleton, in every action that keys them."""
    require_controls(rig)
    require_own_armature(rig)
    driven, added = _driven_bones(rig), set(layout.added_bones(rig).values())
    _require_nothing_attached(rig, added)
    upkeep.settle()
    watched = [name for name in bones_to_watch(rig, driven) if name not in added]
    present = present_pose(rig, watched)
    notes: list[str] = []

    def locks(found: list[Lock]) -> list[Lock]:
        return [lock for lock in found if lock.bone in {*driven, *added}]

    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        active = own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
        keyed = _clips_with_controls(rig)
        owners = (lock.clip for lock in locks(Store(rig).all) if lock.is_parked and lock.clip)
        others = [clip for clip in dict.fromkeys([*keyed, *owners]) if clip != active]
        frames, posed = fitting_frames(rig, driven, len(watched)), posed_frames(active)
        if not len(frames):
            frames = posed = np.array([scenes.current_frame(rig)])
        wanted = sample_pose(rig, watched, frames)
        for clip in others:
            own = own_clip(rig, clip, journal, notes) or clip
            with on_show(rig, own) as shown:
                samples = sample_pose(rig, watched, fitting_frames(rig, driven, len(watched)))
                release_skeleton(rig, shown)
                switch_off(rig, locks(locks_of(rig)), shown)
                notes += _bake(rig, samples, driven, posed_frames(own), journal)
        if active and active not in keyed:
            _keep_overridden_motion(active, driven, journal, notes)
        release_skeleton(rig, journal)
        if others:
            wanted = replace(wanted, channels=sample_pose(rig, watched, frames).channels)
        if baked := locks(Store(rig).all):
            remove_locks(rig, baked, journal)
        notes += _bake(rig, wanted, driven, posed, journal)
    with scenes.unkeyed_posing_kept({rig: driven}):
        _remove_control_keys(rig)
        bones.remove(rig)
    _show(rig, driven, present)
    return notes


def _driven_bones(rig: Object) -> list[str]:
    """A bone that only an unused control adds to keeps its keys as they are, and its locks."""
    added, clips = layout.added_bones(rig), _clips_with_controls(rig)
    ties = [(bone, layout.adding_control(x)) for bone, x in layout.skeleton_constraints(rig)]
    adding = {control for _, control in ties if control in added}
    unused = {control for control in adding if _is_unused(rig, added[control], clips)}
    return list(dict.fromkeys(bone.name for bone, control in ties if control not in unused))


def _is_unused(rig: Object, control: str, clips: list[Clip]) -> bool:
    bone = pose_bones(rig)[control]
    if bone.constraints or Dependencies().drivers(rig, control) or bone.get(layout.LOOK_AT):
        return False
    own = (x for clip in clips for x in clip.curves if split_bone(x.data_path)[0] == control)
    at_rest = np.allclose(np.array(bone.matrix_basis), np.eye(4), rtol=0, atol=STILL)
    return at_rest and all(map(_stays_at_rest, own))


def _stays_at_rest(curve: FCurve) -> bool:
    rest = DEFAULTS.get(curve.data_path.rpartition(".")[2], (0.0,))[curve.array_index]
    keys = read_keys(curve)
    is_level = all(np.allclose(keys[x][:, 1], rest, rtol=0, atol=STILL) for x in key_tables.POINTS)
    return is_level and not (curve.modifiers or curve.sampled_points)


def _require_nothing_attached(rig: Object, added: set[str]) -> None:
    for child in rig.children:
        if child.parent_type == "BONE" and child.parent_bone in added:
            raise IKLockError(
                f"'{child.name}' is parented to the control '{child.parent_bone}', which would be "
                "deleted. Parent it to one of the skeleton's own bones"
            )


def _clips_with_controls(rig: Object) -> list[Clip]:
    """This rig's, and those that nothing plays, unless they could be another rig's."""
    own = _clips_of(rig)
    if not any(map(layout.has_controls, _other_rigs(rig))):
        others = {clip for each in _other_rigs(rig) for clip in _clips_of(each)}
        every = (clip for action in bpy.data.actions for clip in clips_in(action))
        own += [clip for clip in every if clip not in others and not clip.action.library]
    return [
        clip
        for clip in dict.fromkeys(own)
        if any(not split_constraint(x.data_path)[1] for x in control_curves(rig, clip))
    ]


def _other_rigs(rig: Object) -> list[Object]:
    return [x for x in bpy.data.objects if x.type == "ARMATURE" and x != rig and x.users]


def _clips_of(rig: Object) -> list[Clip]:
    active = Clip.played_by(rig.animation_data)
    return [*([active] if active else []), *(placed.clip for placed in nla.placed_strips(rig))]


def _keep_overridden_motion(
    clip: Clip, driven: list[str], journal: Journal, notes: list[str]
) -> None:
    """Motion that never reached the controls is hidden by them, and the bake would erase it."""
    curves = (x for x in bone_curves(clip) if split_bone(x.data_path)[0] in driven)
    if any(curve.keyframe_points for curve in curves):
        copy = journal.created(clip.copy().action)
        copy.name, copy.use_fake_user = names.fit(clip.action.name, "_FK"), True
        notes.append(
            f"The controls overrode the keys in '{clip.action.name}'; '{copy.name}' has them"
        )


def _bake(
    rig: Object, wanted: PoseSamples, driven: list[str], posed: Frames, journal: Journal
) -> list[str]:
    notes = key_pose(rig, wanted, driven, journal, whole=True)
    clip = Clip.played_by(rig.animation_data)
    journal.on_success(lambda: _mark_baked_keys(clip, driven, wanted.frames, posed))
    return notes


def _mark_baked_keys(clip: Clip | None, driven: list[str], frames: Frames, posed: Frames) -> None:
    if np.isin(frames, posed).all():
        return
    for curve in bone_curves(clip):
        if split_bone(curve.data_path)[0] in driven and len(curve.keyframe_points) == len(frames):
            keys = read_keys(curve)
            if np.array_equal(key_tables.times(keys), frames):
                mark_in_betweens(keys, posed)
                write_keys(curve, keys, settle_handles=False)


def _remove_control_keys(rig: Object) -> None:
    """An action that another rig also plays keeps them: that rig still has its controls."""
    shared = {clip for x in _other_rigs(rig) if layout.has_controls(x) for clip in _clips_of(x)}
    for clip in {*_clips_with_controls(rig), *_clips_of(rig)} - shared:
        ties = [
            x for x in clip.curves if split_constraint(x.data_path)[1].startswith(POSING_PREFIX)
        ]
        for curve in {*control_curves(rig, clip), *ties} if not clip.action.library else ():
            clip.remove(curve)
        if tags.role_of(clip.action) == CONTROL_ACTION_ROLE:
            tags.clear(clip.action)
            if not clip.curves and clip == Clip.played_by(rig.animation_data):
                bpy.data.actions.remove(clip.action)


def _show(rig: Object, driven: list[str], present: PoseSamples) -> None:
    """Posing that was done with the controls but not keyed stays on screen, still unkeyed."""
    for bone in (pose_bones(rig)[name] for name in driven):
        if not any(constraint.enabled for constraint in bone.constraints):
            now = {bone.name: {name: np.array([getattr(bone, name)]) for name in WIDTHS}}
            basis, source = convert.local_matrices(bone, present), replace(present, channels=now)
            for change in convert.changes(bone, basis, source, rotation_only=False):
                setattr(bone, change.name, change.values[0])
    scenes.refresh()
