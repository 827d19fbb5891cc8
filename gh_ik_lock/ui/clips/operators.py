"""Clean All Actions, root motion and Close Loop."""

from typing import Annotated

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event

from ...blender.typed import named, present
from ...cleanup.settings import ClipSettings, PlantSettings, RootSettings
from ...errors import IKLockError
from ...workflows.cleanup import set_ground
from ...workflows.cleanup.clip_reports import RootMotionReport
from ...workflows.clips.actions import clean_actions
from ...workflows.clips.cycle import set_loop
from ...workflows.clips.loops import close_loop
from ...workflows.clips.playing import assigned_clip
from ...workflows.clips.root_motion import extract_root_motion, remove_root_motion
from ..base import Command, Outcome, active_object, counted, switch
from ..cleanup.settings import CleanUp
from ..properties import declared, values_of
from . import table

ROOT = RootSettings.options()
#: The settings that bear on each job of the root.
SHOWN = {"EXTRACT": ("smooth", "height", "turn", "add_root"), "REMOVE": ("height", "turn")}


class GHIKLOCK_OT_extract_root_motion(Command):
    """Move the action's path and heading to the root. A clip on the spot gets its steps' travel"""

    bl_idname = "gh_ik_lock.extract_root_motion"
    bl_label = "Extract Root Motion"
    __annotations__ = declared(ROOT, *SHOWN["EXTRACT"])

    def run(self, context: Context) -> None:
        options = values_of(self, SHOWN["EXTRACT"])
        report = extract_root_motion(active_object(context), **options)
        self.tell(report.summary, _with_figures(report))


class GHIKLOCK_OT_remove_root_motion(Command):
    """Have the action play on the spot. The hips keep their sway"""

    bl_idname = "gh_ik_lock.remove_root_motion"
    bl_label = "Remove Root Motion"
    __annotations__ = declared(ROOT, *SHOWN["REMOVE"])

    def run(self, context: Context) -> None:
        options = values_of(self, SHOWN["REMOVE"])
        report = remove_root_motion(active_object(context), **options)
        self.tell(report.summary, _with_figures(report))


def _with_figures(report: RootMotionReport) -> list[str]:
    """The status bar shows only the last report, and the speed must not get lost."""
    return [*report.warnings[:-1], *(f"{report.summary}. {x}" for x in report.warnings[-1:])]


class GHIKLOCK_OT_find_loop(Command):
    """Set the action's frame range to its best whole cycle, by pose, speed and footfall"""

    bl_idname = "gh_ik_lock.find_loop"
    bl_label = "Find Loop"

    def run(self, context: Context) -> None:
        first, last = set_loop(active_object(context))
        self.tell(f"The action's range is now its cycle, frames {first} to {last}")


class GHIKLOCK_OT_close_loop(Command):
    """Make the action end as it starts, and hold its feet across the seam"""

    bl_idname = "gh_ik_lock.close_loop"
    bl_label = "Close Loop"
    find: Annotated[
        bool, switch("Find Loop", "First set the action's range to its best whole cycle")
    ]

    def run(self, context: Context) -> None:
        report = close_loop(active_object(context), find=self.find)
        self.tell(report.summary, report.warnings)


class GHIKLOCK_OT_clean_actions(CleanUp):
    """Run Auto Lock Contacts on each ticked action of this armature, over its range, and bake it"""

    bl_idname = "gh_ik_lock.clean_actions"
    bl_label = "Clean All Actions"
    # It asks first: a redo panel would run it all again for each change.
    bl_options = {"UNDO"}
    __annotations__ = declared(ClipSettings.by_alias())
    reversible: Annotated[
        bool,
        BoolProperty(
            name="Reversible",
            description="Store each clip's old keys, to compare with them or to take it back",
            default=True,
        ),
    ]

    def invoke(self, context: Context, event: Event) -> Outcome:
        manager = present(context.window_manager)
        return manager.invoke_props_dialog(self, width=340, confirm_text="Clean")

    def draw(self, context: Context) -> None:
        layout, job = self.layout, self.as_keywords()["root_motion"]
        layout.use_property_split = True
        layout.row().prop(self, "root_motion", expand=True)
        for name in (
            *(ROOT[x].alias or x for x in SHOWN.get(job, ())),
            "loop",
            "find_loop",
            "reversible",
        ):
            layout.prop(self, name)
        layout.separator()
        self.draw_settings(context)

    def run(self, context: Context) -> None:
        rig = active_object(context)
        settings = self.settings() | values_of(self, ClipSettings.by_alias())
        results = clean_actions(
            rig, skip=table.unticked(rig), reversible=self.reversible, **settings
        )
        table.show(context, rig, results)
        warned = sum(bool(report.warnings) for report in results.values())
        trouble = f"{results.summary}; {counted(warned, 'clip')} with warnings. See Game Clips"
        self.tell(results.summary, [trouble] * bool(warned or results.failed))


class GHIKLOCK_OT_set_ground(Command):
    """Say whether anything bears the feet in this clip. It counts from the next clean-up on"""

    bl_idname = "gh_ik_lock.set_ground"
    bl_label = "Set Clip's Ground"
    bl_options = {"UNDO"}
    __annotations__ = declared(PlantSettings.options(), "ground")
    action: Annotated[
        str,
        StringProperty(
            name="Action", description="By default, the assigned one", options={"SKIP_SAVE"}
        ),
    ]

    def run(self, context: Context) -> None:
        action = (
            named(bpy.data.actions, self.action)
            if self.action
            else assigned_clip(active_object(context)).action
        )
        if action is None:
            raise IKLockError(f"There is no action '{self.action}'. Check its name")
        set_ground(action, **values_of(self, ["ground"]))
