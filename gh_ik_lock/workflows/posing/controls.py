"""Add IK Controls, and Snap Controls to Pose."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...bake.measure import rounding_noise, worst_miss
from ...blender import nla, scenes
from ...blender.bones import armature_of, pose_bones, rest_bones
from ...blender.curves import Clip
from ...blender.journal import Journal, temporarily, transaction
from ...blender.sampling import PoseSamples, play_pose, sample_pose
from ...blender.stepping import new_poses
from ...errors import IKLockError
from ...locks.store import Store
from ...motion.rotations import TINY
from ...posing import bends, bones, fit, layout, wiring
from ...posing.fingers import fingers_of
from ...posing.layout import Layout
from ...posing.parts import all_parts
from ...skeleton import recognise
from ...skeleton.controls import ik_chains
from .control_keys import clip_for_controls, control_curves, key_frames, key_motion
from .frames import fitting_frames
from .refusals import require_valid, unheld

# In multiples of what a bake allows: half a millimetre, or a tenth of a degree.
WORST_FIT = 5


def add_controls(rig: Object) -> list[str]:
    """Give a humanoid controls that hold its pose and its motion. Returns notes for the user."""
    require_own_armature(rig)
    _require_plain_skeleton(rig)
    skeleton = recognise(rig)
    plan = layout.plan(rig, skeleton)
    fingers = [finger for arm in skeleton.arms for finger in fingers_of(rig, skeleton, arm)]
    bent = list(bends.plan(rig, skeleton, plan, layout.leg_length(rig, skeleton)))
    plan = replace(plan, head=next((x.bones[-1] for x in bent if x.label == bends.HEAD), None))
    parts = all_parts(rig, skeleton, plan, fingers, bent)
    if taken := [part.name for part in parts if part.name in rest_bones(rig)]:
        raise IKLockError(f"'{rig.name}' already has a bone called '{taken[0]}'. Rename that bone")
    notes: list[str] = []
    present = _present(rig, plan)
    motion = _motion(rig, plan)
    had_animation = rig.animation_data is not None
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        with scenes.unkeyed_posing_kept({rig: ()}):
            if not had_animation:
                journal.on_failure(rig.animation_data_clear)
            journal.on_failure(lambda: bones.remove(rig))
            bones.add(rig, parts)
            wiring.wire(rig, skeleton, plan, fingers, bent)
            wiring.add_drivers(rig, plan, _noise(motion or present))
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
        present = _present(rig, plan)
        motion = _motion(rig, plan) if all_frames else None
    settings = fit.fit(rig, plan, present.pose)
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        wiring.add_drivers(rig, plan, _noise(motion or present))
        if motion:
            _carry_over(rig, plan, motion, journal, notes)
        elif control_curves(rig, Clip.played_by(rig.animation_data)):
            # The mechanism is hidden, so the user could not key its share of the pose.
            clip = clip_for_controls(rig, journal, notes)
            key_frames(rig, clip, settings, present.frames, journal)
    fit.apply(rig, settings)
    scenes.refresh()
    return notes


def release_skeleton(rig: Object, journal: Journal) -> None:
    for _, constraint in layout.skeleton_constraints(rig):
        journal.set(constraint, "enabled", False)


def require_controls(rig: Object) -> None:
    if not layout.has_controls(rig):
        raise IKLockError(f"'{rig.name}' has no IK controls. Use Add IK Controls first")


def require_own_armature(rig: Object) -> None:
    """Bones can be added and removed only where the armature is local and nobody else's."""
    armature = armature_of(rig)
    if any(block.library or block.override_library for block in (rig, armature)):
        raise IKLockError(
            f"'{rig.name}' is linked, so its bones cannot be changed. "
            "Make it and its armature data local first"
        )
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    if armature.users - armature.use_fake_user > 1:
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
    if Store(rig).all:
        raise IKLockError(f"'{rig.name}' has live locks. Bake or remove them first")


def present_pose(rig: Object, names: list[str]) -> PoseSamples:
    """As on screen, with any posing that is not keyed yet."""
    scenes.refresh()
    frame = scenes.current_frame(rig)
    if not scenes.is_on_show(rig):
        return sample_pose(rig, names, [frame])
    asked = (pose_bones(rig)[name] for name in names)
    pose = {x.name: np.array([x.matrix], float) for bone in asked for x in (bone, bone.parent) if x}
    return PoseSamples(np.array([frame]), np.array([rig.matrix_world], dtype=float), pose)


def _present(rig: Object, plan: Layout) -> PoseSamples:
    names = fit.bones_read(rig, plan)
    present = present_pose(rig, names)
    require_valid(rig, names, present)
    return present


def _motion(rig: Object, plan: Layout) -> PoseSamples | None:
    names = fit.bones_read(rig, plan)
    # With room for the bake, or the controls could be added and never be removed.
    frames = fitting_frames(rig, names, len(names), new_controls=len(names))
    if not len(frames):
        return None
    motion = play_pose(rig, names, frames, with_channels=False)
    require_valid(rig, names, motion)
    return motion


def _noise(samples: PoseSamples) -> float:
    """In the armature's units. Constraints work in the world, so the object's place counts."""
    scale = float(np.abs(samples.rig_world[:, :3, :3]).max())
    return rounding_noise(samples) / 2 / max(scale, TINY)


def _carry_over(
    rig: Object, plan: Layout, motion: PoseSamples, journal: Journal, notes: list[str]
) -> None:
    clip = clip_for_controls(rig, journal, notes)
    is_stepped = new_poses(rig, fit.bones_read(rig, plan), motion.frames) is not None
    key_motion(clip, fit.fit(rig, plan, motion.pose), motion.frames, journal, is_stepped=is_stepped)
    got = play_pose(rig, fit.bones_read(rig, plan), motion.frames, with_channels=False)
    _require_same(rig, plan, got, motion)


def _hold(rig: Object, plan: Layout, present: PoseSamples) -> None:
    fit.apply(rig, fit.fit(rig, plan, present.pose))
    _require_same(rig, plan, present_pose(rig, fit.bones_read(rig, plan)), present)


def _require_same(rig: Object, plan: Layout, got: PoseSamples, wanted: PoseSamples) -> None:
    miss = worst_miss(rig, fit.bones_read(rig, plan), got, wanted, leniency=WORST_FIT)
    if not miss.within_limits:
        raise unheld(rig, plan, wanted, miss)
