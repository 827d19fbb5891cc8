"""Change a lock after it was made: what it rides on, and what it holds."""

from typing import Annotated

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event

from ...blender import scenes
from ...blender.typed import named, object_of, present
from ...errors import IKLockError
from ...locks.live.props import holder_of
from ...workflows.locks import attach, change
from .. import pickers
from ..base import Outcome, counted, selected_bones
from . import settings
from .making import attach_target, control_for
from .row_operators import OnRow

PIVOTS = ((change.KEEP, "As It Is", "Leave the pivot, or the lack of one"), *settings.PIVOTS)


def _has_pair(context: Context) -> bool:
    bones = context.selected_pose_bones or ()
    return len(bones) > 1 and context.active_pose_bone in bones


class GHIKLOCK_OT_attach(OnRow):
    """Have the selected bones ride on the active one. With one bone, pick what its lock rides on"""

    bl_idname = "gh_ik_lock.attach"
    bl_label = "Attach"

    attach_object: Annotated[
        str,
        StringProperty(
            name="Attach To",
            description="An object for the lock to ride on. Without one, it holds in the world",
            search=pickers.targets,
            options={"SKIP_SAVE"},
        ),
    ]
    attach_bone: Annotated[
        str, StringProperty(name="Bone", description="A bone to ride on", options={"SKIP_SAVE"})
    ]

    def is_told(self) -> bool:
        return self.properties.is_property_set("attach_object")

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.is_told() or (_has_pair(context) and not self.key):
            return self.execute(context)
        try:
            holder = holder_of(self.lock(context))
        except IKLockError:
            return self.execute(context)
        self.attach_object, self.attach_bone = (
            (holder.block.name, holder.bone) if holder else ("", "")
        )
        return scenes.window_manager().invoke_props_dialog(self)

    def draw(self, context: Context) -> None:
        self.layout.prop(self, "attach_object", icon="OBJECT_DATA")
        target = named(bpy.data.objects, self.attach_object)
        if target and target.type == "ARMATURE":
            self.layout.prop_search(self, "attach_bone", target.data, "bones")

    def run(self, context: Context) -> None:
        if self.is_told():
            target = attach_target(self.attach_object, self.attach_bone)
            done = attach.attach(self.lock(context), target)
            where = f"rides on '{self.attach_object}'" if target else "holds in the world"
            self.tell(f"'{done.locks[0].name}' {where}", done.warnings)
            return
        if not _has_pair(context):
            raise IKLockError(
                "Nothing is selected to attach to. In Pose Mode, select the hand that follows, "
                "then with Shift the one that leads"
            )
        leader = present(context.active_pose_bone)
        pair = object_of(leader), leader.name
        bones = {
            rig: list({control_for(rig, x) or x for x in own if (rig, x) != pair})
            for rig, own in selected_bones(context).items()
        }
        done = attach.attach_bones(bones, pair)
        self.tell(f"Attached {counted(len(done.locks), 'bone')} to '{leader.name}'", done.warnings)


class GHIKLOCK_OT_change_lock(OnRow):
    """Change what this lock holds, from the pose on its first held frame"""

    bl_idname = "gh_ik_lock.change_lock"
    bl_label = "Change IK Lock"

    pivot: Annotated[str, EnumProperty(name="Pivot", items=PIVOTS, options={"SKIP_SAVE"})]
    position: Annotated[
        bool,
        BoolProperty(
            name="Position", description="Hold the bone's position", options={"SKIP_SAVE"}
        ),
    ]
    rotation: Annotated[
        bool,
        BoolProperty(
            name="Rotation", description="Hold the bone's rotation", options={"SKIP_SAVE"}
        ),
    ]

    def invoke(self, context: Context, event: Event) -> Outcome:
        if any(map(self.properties.is_property_set, ("pivot", "position", "rotation"))):
            return self.execute(context)
        try:
            record = self.lock(context).record
        except IKLockError as error:
            return self.refuse(error)
        self.position, self.rotation = bool(record.location), bool(record.rotation)
        return scenes.window_manager().invoke_props_dialog(self)

    def run(self, context: Context) -> None:
        position, rotation = (
            getattr(self, name) if self.properties.is_property_set(name) else None
            for name in ("position", "rotation")
        )
        pivot = present(context.scene).cursor.location[:] if self.pivot == "CURSOR" else self.pivot
        done = change.change(self.lock(context), pivot=pivot, position=position, rotation=rotation)
        self.tell(f"Changed '{done.locks[0].name}'", done.warnings)
