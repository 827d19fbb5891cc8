"""What the operators and panels have in common."""

import inspect
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from bpy.props import BoolProperty
from bpy.types import Context, Object, Operator, Panel, UILayout

from ..blender import rendering
from ..blender.typed import object_of, present
from ..errors import IKLockError

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems, OperatorReturnItems

Icon: TypeAlias = "IconItems"
Outcome: TypeAlias = "set[OperatorReturnItems]"

MAIN_PANEL = "GHIKLOCK_PT_main"
DEFAULT_TAB = "Animation Tools"


def switch(name: str, description: str, *, default: bool = False) -> object:
    """A property that starts from its default on every run."""
    return BoolProperty(name=name, description=description, default=default, options={"SKIP_SAVE"})


def active_rig(context: Context) -> Object | None:
    active = context.active_object
    return active if active and active.type == "ARMATURE" else None


def active_object(context: Context) -> Object:
    """Where a poll has found one."""
    return present(context.active_object)


def mode_obstacle(context: Context) -> str:
    return "" if context.mode in ("OBJECT", "POSE") else "Switch to Object or Pose Mode"


class Command(Operator):
    """An operator that is one undo step, and turns a refusal into a report.

    Subclasses write `run`, and `obstacle` if they need more than an active armature. They declare
    a property with its type: `stay: Annotated[bool, BoolProperty(name="Stay")]`.
    """

    bl_options = {"REGISTER", "UNDO"}
    layout: UILayout

    def __init_subclass__(cls) -> None:
        """Blender wants the bare property as the annotation."""
        own = inspect.get_annotations(cls).items()
        cls.__annotations__ = {name: getattr(x, "__metadata__", [x])[0] for name, x in own}

    @classmethod
    def obstacle(cls, context: Context) -> str:
        """Why the operator is greyed out; empty if it is not."""
        if active_rig(context) is None or mode_obstacle(context):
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

    def execute(self, context: Context) -> Outcome:
        try:
            self.run(context)
        except IKLockError as error:
            return self.refuse(error)
        return {"FINISHED"}

    def refuse(self, error: IKLockError) -> Outcome:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}

    def tell(self, done: str, warnings: Iterable[str] = ()) -> None:
        """Report success. Warnings come last, because the status bar shows only the last report."""
        self.report({"INFO"}, done)
        for warning in warnings:
            self.report({"WARNING"}, warning)


class SidebarPanel(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = DEFAULT_TAB
    layout: UILayout


class ClosedPanel(SidebarPanel):
    """A panel below the main one; by default shown while an armature is active."""

    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return active_rig(context) is not None


class Popover(Panel):
    """A panel that only a button opens."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "HEADER"
    bl_ui_units_x = 14
    layout: UILayout


def selected_bones(context: Context) -> dict[Object, list[str]]:
    """By armature, for there may be several in Pose Mode."""
    bones: dict[Object, list[str]] = {}
    for bone in context.selected_pose_bones or ():
        bones.setdefault(object_of(bone), []).append(bone.name)
    return bones


def draw_text(
    layout: UILayout, context: Context, text: str, icon: Icon = "NONE", lines: int | None = None
) -> None:
    """A label that wraps at the sidebar's width. It is cut or padded to so many `lines`."""
    scale = present(context.preferences).system.ui_scale or 1.0
    width = context.region.width / scale if context.region else 260
    column = layout.column(align=True)
    column.scale_y = 0.8
    margins = 60 if icon == "NONE" else 85
    wrapped = textwrap.wrap(
        text, max(16, int((width - margins) / 5.8)), max_lines=lines, placeholder="…"
    )
    for number, line in enumerate(wrapped + [""] * ((lines or 0) - len(wrapped))):
        column.label(
            text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False
        )


def redraw(context: Context) -> None:
    """The editors that show locks."""
    for window in present(context.window_manager).windows:
        for area in present(window.screen).areas:
            if area.type in ("VIEW_3D", "DOPESHEET_EDITOR"):
                area.tag_redraw()


def short_name(name: str) -> str:
    """Without a namespace such as `mixamorig:`, which would crowd out the bone's name."""
    return name.rpartition(":")[2] or name


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
