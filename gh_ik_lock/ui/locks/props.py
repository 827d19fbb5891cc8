"""Pick a prop up, and put it down."""

from typing import Annotated

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Object

from ...blender import scenes, tags
from ...blender.typed import named, object_of, present
from ...errors import IKLockError
from ...workflows.locks import gripping, props
from ..base import ClosedPanel, Command, Outcome, mode_obstacle, switch
from . import settings

PROP = "The object's name. By default, the one in the panel or the selected one"


def _prop_for(context: Context, name: str) -> Object | None:
    """The one that is named, else the one in the panel, else the one other selected object."""
    if name := name or settings.panel_settings(context).prop:
        return named(bpy.data.objects, name)
    others = [x for x in context.selected_objects if x.mode != "POSE" and not tags.role_of(x)]
    return others[0] if len(others) == 1 else None


class _OnProp(Command):
    prop: Annotated[str, StringProperty(name="Prop", description=PROP, options={"SKIP_SAVE"})]

    def the_prop(self, context: Context) -> Object:
        if prop := _prop_for(context, self.prop):
            return prop
        raise IKLockError("No prop is chosen. Pick one under Props and Anchors")


class GHIKLOCK_OT_pick_up(_OnProp):
    """The active bone carries the prop from this frame on. It takes over from any other"""

    bl_idname = "gh_ik_lock.pick_up"
    bl_label = "Pick Up Here"

    grip: Annotated[bool, switch(*settings.GRIP, default=True)]

    def invoke(self, context: Context, event: Event) -> Outcome:
        settings.take_from_panel(self, context, ("grip",))
        return self.execute(context)

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return "" if context.active_pose_bone else "Select the hand, in Pose Mode"

    def run(self, context: Context) -> None:
        prop, bone = self.the_prop(context), present(context.active_pose_bone)
        frame = scenes.current_frame(prop)
        holder = object_of(bone), bone.name
        grip = self.grip and gripping.can_be_gripped(prop, *holder)
        carried = props.pick_up(prop, holder, frame, grip=grip)
        self.tell(f"'{bone.name}' carries '{prop.name}' from frame {frame}", carried.warnings)


class GHIKLOCK_OT_put_down(_OnProp):
    """The hand lets go on this frame. From there the prop goes on with its parent and own keys"""

    bl_idname = "gh_ik_lock.put_down"
    bl_label = "Put Down Here"

    stay: Annotated[bool, switch(*settings.STAY)]

    def invoke(self, context: Context, event: Event) -> Outcome:
        settings.take_from_panel(self, context, ("stay",))
        return self.execute(context)

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return mode_obstacle(context)

    def run(self, context: Context) -> None:
        prop = self.the_prop(context)
        put = props.put_down(prop, scenes.current_frame(prop), stay=self.stay)
        self.tell(f"'{prop.name}' is put down on frame {put.locks[0].end:g}", put.warnings)


class GHIKLOCK_PT_props(ClosedPanel):
    bl_label = "Props and Anchors"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return not mode_obstacle(context)

    def draw(self, context: Context) -> None:
        layout = self.layout
        prop, options = _prop_for(context, ""), settings.panel_settings(context)
        hint = prop.name if prop else "Pick a prop"
        layout.prop(options, "prop", text="", icon="OBJECT_DATA", placeholder=hint, translate=False)
        buttons = layout.row(align=True)
        buttons.enabled = prop is not None
        buttons.operator("gh_ik_lock.pick_up")
        buttons.operator("gh_ik_lock.put_down")
        layout.prop(options, "grip")
        layout.prop(options, "stay")
