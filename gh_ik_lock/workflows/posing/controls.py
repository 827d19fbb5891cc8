"""Add IK Controls, and Snap Controls to Pose."""

from typing import Any

import numpy as np
from bpy.types import Object

from ...bake.measure import worst_miss
from ...blender import nla, scenes
from ...blender.curves import Clip
from ...blender.journal import Journal, temporarily, transaction
from ...blender.sampling import PoseSamples, sample_pose
from ...errors import IKLockError
from ...locks.store import locks_of
from ...motion.rotations import Array
from ...posing import bones, fit, layout, wiring
from ...posing.fingers import fingers_of
from ...posing.layout import Layout
from ...posing.parts import all_parts
from ...skeleton import recognise
from ...skeleton.controls import ik_chains
from .control_keys import clip_for_controls, control_curves, key_frame, key_motion
from .frames import moving_frames

# In multiples of what a bake allows: half a millimetre, or a tenth of a degree.
WORST_FIT = 5


def add_controls(rig: Any) -> list[str]:
    """Give a humanoid controls that hold its pose and its motion. Returns notes for the user."""
    require_own_armature(rig)
    _require_plain_skeleton(rig)
    skeleton = recognise(rig)
    plan = layout.plan(rig, skeleton)
    fingers = [finger for arm in skeleton.arms for finger in fingers_of(rig, skeleton, arm)]
    parts = all_parts(rig, skeleton, plan, fingers)
    if taken := [part.name for part in parts if part.name in rig.data.bones]:
        raise IKLockError(f"'{rig.name}' already has a bone called '{taken[0]}'. Rename that bone")
    notes: list[str] = []
    present = present_pose(rig, fit.bones_read(rig, plan))
    motion = _motion(rig, plan)
    had_animation = rig.animation_data is not None
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        with scenes.unkeyed_posing_kept({rig: ()}):
            if not had_animation:
                journal.on_failure(rig.animation_data_clear)
            journal.on_failure(lambda: bones.remove(rig))
            bones.add(rig, parts)
            wiring.wire(rig, plan, fingers)
            if motion:
                _carry_over(rig, plan, motion, journal, notes)
        _hold(rig, plan, present)
    return notes


def snap_controls(rig: Object, *, all_frames: bool = False) -> list[str]:
    """Fit the controls to the pose that the skeleton's own channels hold beneath them."""
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    require_controls(rig)
    plan = layout.read(rig)
    notes: list[str] = []
    with temporarily() as released:
        release_skeleton(rig, released)
        present = present_pose(rig, fit.bones_read(rig, plan))
        motion = _motion(rig, plan) if all_frames else None
    settings = fit.fit(rig, plan, present.pose)
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        wiring.add_drivers(rig, plan)
        if motion:
            _carry_over(rig, plan, motion, journal, notes)
        elif control_curves(rig, Clip.played_by(rig.animation_data)):
            # The mechanism is hidden, so the user could not key its share of the pose.
            clip = clip_for_controls(rig, journal, notes)
            key_frame(rig, clip, settings, scenes.current_frame(rig), journal)
    fit.apply(rig, settings)
    scenes.refresh()
    return notes


def release_skeleton(rig: Object, journal: Journal) -> None:
    for _, constraint in layout.skeleton_constraints(rig):
        journal.set(constraint, "enabled", False)


def require_controls(rig: Object) -> None:
    if not layout.has_controls(rig):
        raise IKLockError(f"'{rig.name}' has no IK controls. Use Add IK Controls first")


def require_own_armature(rig: Any) -> None:
    """Bones can be added and removed only where the armature is local and nobody else's."""
    if any(block.library or block.override_library for block in (rig, rig.data)):
        raise IKLockError(
            f"'{rig.name}' is linked, so its bones cannot be changed. "
            "Make it and its armature data local first"
        )
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    if rig.data.users - rig.data.use_fake_user > 1:
        raise IKLockError(
            f"Other objects share the bones of '{rig.name}'. "
            "Use Object > Relations > Make Single User > Object & Data first"
        )


def _require_plain_skeleton(rig: Object) -> None:
    if layout.has_controls(rig):
        raise IKLockError(
            f"'{rig.name}' already has these controls. Pose with them, or bake and remove them"
        )
    if chains := ik_chains(rig):
        raise IKLockError(
            f"'{rig.name}' already has IK, such as '{chains[0].control}'. "
            "Pose with its own controls, or remove its IK constraints"
        )
    if locks_of(rig):
        raise IKLockError(f"'{rig.name}' has live locks. Bake or remove them first")


def present_pose(rig: Any, names: list[str]) -> PoseSamples:
    """As on screen, with any posing that is not keyed yet."""
    scenes.refresh()
    frame = scenes.current_frame(rig)
    if not scenes.is_on_show(rig):
        return sample_pose(rig, names, [frame])
    asked = (rig.pose.bones[name] for name in names)
    pose = {x.name: np.array([x.matrix], float) for bone in asked for x in (bone, bone.parent) if x}
    return PoseSamples(np.array([frame]), np.array([rig.matrix_world], dtype=float), pose)


def _motion(rig: Object, plan: Layout) -> PoseSamples | None:
    frames: Array = moving_frames(rig)
    return sample_pose(rig, fit.bones_read(rig, plan), frames) if len(frames) else None


def _carry_over(
    rig: Object, plan: Layout, motion: PoseSamples, journal: Journal, notes: list[str]
) -> None:
    clip = clip_for_controls(rig, journal, notes)
    key_motion(clip, fit.fit(rig, plan, motion.pose), motion.frames, journal)
    names = fit.bones_read(rig, plan)
    _require_same(rig, names, sample_pose(rig, names, motion.frames), motion)


def _hold(rig: Object, plan: Layout, present: PoseSamples) -> None:
    fit.apply(rig, fit.fit(rig, plan, present.pose))
    names = fit.bones_read(rig, plan)
    _require_same(rig, names, present_pose(rig, names), present)


def _require_same(rig: Object, names: list[str], got: PoseSamples, wanted: PoseSamples) -> None:
    miss = worst_miss(rig, names, got, wanted)
    if miss.excess > WORST_FIT:
        raise IKLockError(
            f"The controls cannot hold this pose: {miss}. "
            "Even out the scale of the bones, and unfold any limb that is folded flat"
        )
