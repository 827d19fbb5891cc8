"""Operators that make locks, and hand them to an action."""

from typing import Annotated

import bpy
from bpy.props import BoolProperty
from bpy.types import Context, Event, Object

from ... import api
from ...blender import scenes
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.typed import present
from ...errors import IKLockError
from ...locks.request import AttachTarget, LockRequest
from ...skeleton import driving_control, recognise
from ...skeleton.knees import limb_bending_at
from ...workflows.locks.pin import Pinned, pin
from ..base import Command, Outcome, active_object, active_rig, counted, selected_bones
from ..properties import values_of
from . import settings


def control_for(rig: Object, bone: str, *, holds_knees: bool = False) -> str | None:
    """The bone of this rig to lock in place of one that its IK drives."""
    control = driving_control(rig, bone)
    knee = limb_bending_at(rig, recognise(rig), bone) if control and holds_knees else None
    if knee and knee.control == control:
        return None
    return control if control and control in pose_bones(rig) else None


class OnBones(Command):
    @classmethod
    def obstacle(cls, context: Context) -> str:
        if context.mode != "POSE":
            return "Put an armature in Pose Mode"
        # Asking for all the selected bones searches the whole scene, on every redraw.
        selected = context.selected_pose_bones_from_active_object or context.selected_pose_bones
        return "" if selected else "Select a bone"


class NewLock(OnBones):
    """An operator that locks the selected bones. It takes `OPTIONS` from the panel."""

    OPTIONS = settings.OPTIONS
    HOLDS_KNEES = False
    use_controls: Annotated[
        bool,
        BoolProperty(
            name="Lock Controls",
            description="For a bone that the rig's IK drives, lock its control instead",
            options={"SKIP_SAVE", "HIDDEN"},
        ),
    ]

    def invoke(self, context: Context, event: Event) -> Outcome:
        settings.take_from_panel(self, context, self.OPTIONS)
        is_settled = self.use_controls or self.as_keywords()["mode"] == "DIRECT"
        for rig, bones in selected_bones(context).items():
            for bone in () if is_settled else bones:
                if control := control_for(rig, bone, holds_knees=self.HOLDS_KNEES):
                    self.use_controls = True
                    return present(context.window_manager).invoke_confirm(
                        self,
                        event,
                        title=f"The rig's IK drives {bone}",
                        message=f"Lock its control {control} instead?",
                        confirm_text="Lock Control",
                        translate=False,
                    )
        return self.execute(context)

    def run(self, context: Context) -> None:
        options = values_of(self, self.OPTIONS)
        target = attach_target(options.pop("attach_object"), options.pop("attach_bone"))
        cursor = present(context.scene).cursor.location[:]
        options["pivot"] = {"NONE": None, "CURSOR": cursor}.get(options["pivot"], options["pivot"])
        requests = {}
        for rig, bones in selected_bones(context).items():
            if self.use_controls:
                bones = list(dict.fromkeys(control_for(rig, bone) or bone for bone in bones))
            frame = scenes.current_frame(rig)
            requests[rig] = [
                self.timed(
                    rig, LockRequest(bone, frame, as_shown=True, attach_to=target, **options), bones
                )
                for bone in bones
            ]
        pinned = pin(requests)
        # It is meant for these locks alone.
        settings.clear_attach_to(context)
        self.tell(self.done(pinned), pinned.warnings)

    def timed(self, rig: Object, request: LockRequest, bones: list[str]) -> LockRequest:
        return request

    def done(self, pinned: Pinned) -> str:
        return f"Made {counted(len(pinned.locks), 'lock')}"


class GHIKLOCK_OT_lock(NewLock):
    """Pin the selected bones where they are now, for a stretch of time"""

    bl_idname = "gh_ik_lock.lock"
    bl_label = "Lock IK Position"

    __annotations__ = settings.properties(*settings.OPTIONS, options={"SKIP_SAVE"})

    def draw(self, context: Context) -> None:
        settings.draw_length(self.layout, self)
        settings.draw_blends(self.layout, self)
        settings.draw_holding(self.layout, self)


def attach_target(name: str, bone: str) -> AttachTarget | None:
    if not name:
        return None
    if name not in bpy.data.objects:
        raise IKLockError(f"There is no object '{name}' to attach to. Pick one, or clear the field")
    target = bpy.data.objects[name]
    return (target, bone) if bone and target.type == "ARMATURE" else target


class GHIKLOCK_OT_assign_locks(Command):
    """Hand the locks in scene time to the assigned action, so that they apply to no other"""

    bl_idname = "gh_ik_lock.assign_locks"
    bl_label = "Hand IK Locks to Action"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        rig = active_rig(context)
        has_action = rig and Clip.played_by(rig.animation_data)
        return super().obstacle(context) or ("" if has_action else "Assign an action first")

    def run(self, context: Context) -> None:
        rig = active_object(context)
        locks = [lock for lock in api.locks(rig) if lock.action is None and lock.bone]
        if not locks:
            raise IKLockError(f"Every lock of '{rig.name}' belongs to an action already")
        action = present(Clip.played_by(rig.animation_data)).action
        api.assign(locks, action)
        self.tell(f"Handed {counted(len(locks), 'lock')} to '{action.name}'")
