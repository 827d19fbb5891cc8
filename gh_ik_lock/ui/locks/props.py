"""Pick a prop up, and put it down."""

from typing import Annotated

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Object

from ...blender import scenes
from ...blender.typed import named, object_of, present
from ...errors import IKLockError
from ...locks import store
from ...workflows.locks import props
from ..base import Command, Outcome, SubPanel, mode_obstacle, switch
from . import settings, snapshot

MOST_CARRIES_LISTED = 6
PROP = "The object's name. By default, the one in the panel or the selected one"


def _prop_for(context: Context, name: str) -> Object | None:
    """The one that is named, else the one in the panel, else the one other selected object."""
    if name := name or settings.panel_settings(context).prop:
        return named(bpy.data.objects, name)
    others = [
        x for x in context.selected_objects if x.mode != "POSE" and not store.is_lock_empty(x)
    ]
    return others[0] if len(others) == 1 else None


class _OnProp(Command):
    prop: Annotated[str, StringProperty(name="Prop", description=PROP, options={"SKIP_SAVE"})]

    def the_prop(self, context: Context) -> Object:
        if prop := _prop_for(context, self.prop):
            return prop
        raise IKLockError("No prop is chosen. Pick one in the Props panel")


class GHIKLOCK_OT_pick_up(_OnProp):
    """The active bone carries the prop from this frame on. It takes over from any other"""

    bl_idname = "gh_ik_lock.pick_up"
    bl_label = "Pick Up Here"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return "" if context.active_pose_bone else "Select the hand, in Pose Mode"

    def run(self, context: Context) -> None:
        prop, bone = self.the_prop(context), present(context.active_pose_bone)
        frame = scenes.current_frame(prop)
        carried = props.pick_up(prop, (object_of(bone), bone.name), frame)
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


class GHIKLOCK_PT_props(SubPanel):
    bl_label = "Props"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.mode == "POSE"

    def draw(self, context: Context) -> None:
        layout = self.layout
        prop, options = _prop_for(context, ""), settings.panel_settings(context)
        layout.prop_search(options, "prop", context.scene, "objects", text="")
        if prop and not options.prop:
            layout.label(text=f"Selected: {prop.name}", translate=False)
        buttons = layout.row(align=True)
        buttons.enabled = prop is not None
        buttons.operator("gh_ik_lock.pick_up")
        buttons.operator("gh_ik_lock.put_down")
        layout.prop(options, "stay")
        rows = [row for row in snapshot.rows_of(prop).values() if not row.bone] if prop else []
        column = layout.column(align=True)
        for row in rows[:MOST_CARRIES_LISTED]:
            text = f"{row.title}: {row.start:g}–{row.end:g}"
            column.label(text=text, icon="VIEW_PAN", translate=False)
        if rows:
            column.label(text="Select the prop to edit or bake these")
