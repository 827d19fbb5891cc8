"""What the operators and panels have in common."""

import textwrap
from collections.abc import Iterable
from typing import Any

from bpy.types import Context, Object, Operator, Panel

from ..blender import rendering
from ..errors import IKLockError

MAIN_PANEL = "GHIKLOCK_PT_main"
DEFAULT_TAB = "Animation Tools"


def active_rig(context: Context) -> Object | None:
    active = context.active_object
    return active if active and active.type == "ARMATURE" else None


class Command(Operator):
    """An operator that is one undo step, and turns a refusal into a report.

    Subclasses write `run`, and `obstacle` if they need more than an active armature.
    """

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def obstacle(cls, context: Context) -> str:
        """Why the operator is greyed out; empty if it is not."""
        if active_rig(context) is None or context.mode not in ("OBJECT", "POSE"):
            return "Select an armature, in Object or Pose Mode"
        return ""

    @classmethod
    def poll(cls, context: Context) -> bool:
        reason = rendering.REFUSAL if rendering.is_rendering() else cls.obstacle(context)
        if reason:
            cls.poll_message_set(reason)
        return not reason

    def run(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        try:
            self.run(context)
        except IKLockError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}

    def tell(self, done: str, warnings: Iterable[str] = ()) -> None:
        """Report success. Warnings come last, because the status bar shows only the last report."""
        self.report({"INFO"}, done)
        for warning in warnings:
            self.report({"WARNING"}, warning)


class SidebarPanel(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = DEFAULT_TAB


class SubPanel(SidebarPanel):
    """A closed section of the main panel; by default shown while an armature is active."""

    bl_parent_id = MAIN_PANEL
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return active_rig(context) is not None


def selected_bones(context: Context) -> dict[Object, list[str]]:
    """By armature, for there may be several in Pose Mode."""
    bones: dict[Any, list[str]] = {}
    for bone in context.selected_pose_bones or ():
        bones.setdefault(bone.id_data, []).append(bone.name)
    return bones


def draw_text(layout: Any, context: Any, text: str, icon: str = "NONE") -> None:
    """A label that wraps at the sidebar's width."""
    scale = context.preferences.system.ui_scale or 1.0
    width = context.region.width / scale if context.region else 260
    column = layout.column(align=True)
    column.scale_y = 0.8
    margins = 60 if icon == "NONE" else 85
    for number, line in enumerate(textwrap.wrap(text, max(16, int((width - margins) / 5.8)))):
        column.label(
            text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False
        )


def redraw(context: Any) -> None:
    """The editors that show locks."""
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            if area.type in ("VIEW_3D", "DOPESHEET_EDITOR"):
                area.tag_redraw()


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
