"""IK posing and pose packs."""

from pathlib import Path
from typing import Annotated, Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event, Object, OperatorProperties

from ...blender import scenes
from ...blender.bones import armature_of
from ...errors import IKLockError
from ...posing.layout import FOLLOW, IK
from ...workflows.posing import bake, controls, pack, split, switches
from ..base import Command, Outcome, active_object, counted, switch

ONCE: Any = {"SKIP_SAVE"}


def bone_or_active(rig: Object, bone: str) -> str:
    if bone:
        return bone
    if (active := armature_of(rig).bones.active) is None:
        raise IKLockError(f"'{rig.name}' has no active bone. Click one in Pose Mode")
    return active.name


class GHIKLOCK_OT_add_controls(Command):
    bl_idname = "gh_ik_lock.add_controls"
    bl_label = "Add IK Controls"
    bl_description = (
        "Give this humanoid IK controls for its hands, feet, body and fingers. "
        "Its pose and its animation carry over"
    )

    def run(self, context: Context) -> None:
        notes = controls.add_controls(active_object(context))
        self.tell("Added IK controls. Move the yellow boxes in Pose Mode", notes)


class GHIKLOCK_OT_snap_controls(Command):
    bl_idname = "gh_ik_lock.snap_controls"
    bl_label = "Snap Controls to Pose"
    bl_description = (
        "Fit the controls to the pose of the skeleton's own bones, such as one that was pasted "
        "from a rig without controls. Controls that have keys are keyed on this frame"
    )

    all_frames: Annotated[
        bool, switch("All Frames", "Replace the controls' keys with the skeleton's whole animation")
    ]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        if properties.all_frames:
            return "Key the controls to the skeleton's whole animation, in place of their own keys"
        return cls.bl_description

    def run(self, context: Context) -> None:
        notes = controls.snap_controls(active_object(context), all_frames=self.all_frames)
        self.tell(
            f"Snapped the controls to the {'animation' if self.all_frames else 'pose'}", notes
        )


class GHIKLOCK_OT_switch_limb(Command):
    bl_idname = "gh_ik_lock.switch_limb"
    bl_label = "Switch Limb"
    bl_description = "Switch the active bone's limb between IK and FK. The pose does not change"

    bone: Annotated[
        str, StringProperty(name="Bone", description="By default the active one", options=ONCE)
    ]
    follow: Annotated[
        bool, switch("Follow", "Switch a hand between the body and the world, not IK and FK")
    ]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        if properties.follow:
            return "Have the hand go along with the chest, or stay in the world. The pose stays"
        return "Pose the limb with its IK control, or in FK with its own bones. The pose stays"

    def run(self, context: Context) -> None:
        rig, name = active_object(context), FOLLOW if self.follow else IK
        bone = bone_or_active(rig, self.bone)
        is_on = not switches.is_on(rig, bone, name)
        notes = (switches.set_follow if self.follow else switches.set_ik)(rig, bone, is_on)
        states = ("the world", "the body") if self.follow else ("FK", "IK")
        self.tell(f"Switched '{bone}' to {states[is_on]}", notes)


class GHIKLOCK_OT_bake_controls(Command):
    bl_idname = "gh_ik_lock.bake_controls"
    bl_label = "Bake and Remove Controls"
    bl_description = (
        "Turn what the controls and their locks do into plain keys on the skeleton, "
        "then delete the controls"
    )

    def run(self, context: Context) -> None:
        self.tell("Baked and removed the controls", bake.bake_controls(active_object(context)))


class GHIKLOCK_OT_split_poses(Command):
    bl_idname = "gh_ik_lock.split_poses"
    bl_label = "Split Poses"
    bl_description = (
        "Make an action and an NLA track of each keyed frame, named after the frame's marker. "
        "Run it again to update them"
    )

    def run(self, context: Context) -> None:
        actions, notes = split.split_poses(active_object(context))
        self.tell(f"Split into {counted(len(actions), 'pose')}, on muted NLA tracks", notes)


class GHIKLOCK_OT_export_poses(Command):
    bl_idname = "gh_ik_lock.export_poses"
    bl_label = "Export Pose Pack"
    bl_description = (
        "Write a .glb with the original joints and one animation for each keyed frame. "
        "This file keeps its controls"
    )
    # Nothing in the file changes, so there is nothing to undo.
    bl_options = {"REGISTER"}

    filepath: Annotated[str, StringProperty(name="File Path", subtype="FILE_PATH")]
    filter_glob: Annotated[str, StringProperty(default="*.glb", options={"HIDDEN"})]
    check_existing: Annotated[bool, BoolProperty(default=True, options={"HIDDEN"})]

    def invoke(self, context: Context, event: Event) -> Outcome:
        if not self.filepath:
            self.filepath = f"{bpy.path.clean_name(active_object(context).name)}_poses.glb"
        scenes.window_manager().fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Context) -> bool:
        """Add the ending while the name is typed, so that the overwrite warning is right."""
        before = self.filepath
        if Path(before).name and not before.endswith(("/", "\\")):
            self.filepath = bpy.path.ensure_ext(before, ".glb")
        return self.filepath != before

    def run(self, context: Context) -> None:
        if not self.filepath:
            raise IKLockError("No file was named. Give the path of a .glb file as filepath")
        path = Path(bpy.path.abspath(self.filepath))
        if not path.suffix and not path.is_dir():
            path = path.with_suffix(".glb")
        poses, notes = pack.export_poses(active_object(context), path)
        self.tell(f"Wrote {counted(len(poses), 'pose')} to {path}", notes)
