"""Clean All Actions, root motion and Close Loop."""

from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty
from bpy.types import Context

from ...cleanup.settings import SMOOTHEST_ROOT
from ...workflows.clips.actions import clean_actions
from ...workflows.clips.loops import close_loop
from ...workflows.clips.root_motion import extract_root_motion, remove_root_motion
from ..base import Command, counted
from ..cleanup import settings
from . import table

ROOT_MOTIONS = (
    ("KEEP", "Keep", "Leave each clip's travel where it is"),
    ("EXTRACT", "Extract", "Put the travel on the root, also that of clips on the spot"),
    ("REMOVE", "Remove", "Have every clip play on the spot"),
)
ROOT_OPTIONS = {
    "smooth": FloatProperty(
        name="Smooth Root",
        description="Leave what is quicker than this to the hips, such as the sway of a step",
        max=SMOOTHEST_ROOT,
        min=0.0,
        soft_max=2.0,
        subtype="TIME_ABSOLUTE",
    ),
    "height": BoolProperty(name="Height", description="Count jumps and climbs as travel"),
    "turn": BoolProperty(name="Turn", description="Count turns as travel", default=True),
    "add_root": BoolProperty(
        name="Add Root Bone",
        description="Give a rig without a root bone one, instead of moving its object",
    ),
}
#: What Clean All Actions calls each of them.
IN_CLEAN_ALL = {
    "smooth": "root_smooth",
    "height": "root_height",
    "turn": "root_turn",
    "add_root": "add_root",
}


class GHIKLOCK_OT_extract_root_motion(Command):
    """Move the action's path and heading to the root. A clip on the spot gets its steps' travel"""

    bl_idname = "gh_ik_lock.extract_root_motion"
    bl_label = "Extract Root Motion"
    __annotations__ = dict(ROOT_OPTIONS)

    def run(self, context: Any) -> None:
        options = {name: getattr(self, name) for name in ROOT_OPTIONS}
        report = extract_root_motion(context.active_object, **options)
        self.tell(report.summary, _with_figures(report))


class GHIKLOCK_OT_remove_root_motion(Command):
    """Have the action play on the spot. The hips keep their sway"""

    bl_idname = "gh_ik_lock.remove_root_motion"
    bl_label = "Remove Root Motion"
    __annotations__ = {name: ROOT_OPTIONS[name] for name in ("height", "turn")}

    def run(self: Any, context: Any) -> None:
        report = remove_root_motion(context.active_object, height=self.height, turn=self.turn)
        self.tell(report.summary, _with_figures(report))


def _with_figures(report: Any) -> list[str]:
    """The status bar shows only the last report, and the speed must not get lost."""
    return [*report.warnings[:-1], *(f"{report.summary}. {x}" for x in report.warnings[-1:])]


class GHIKLOCK_OT_close_loop(Command):
    """Make the action end as it starts, in pose and in speed, and hold its feet across the seam"""

    bl_idname = "gh_ik_lock.close_loop"
    bl_label = "Close Loop"

    def run(self, context: Any) -> None:
        report = close_loop(context.active_object)
        self.tell(report.summary, report.warnings)


class GHIKLOCK_OT_clean_actions(Command):
    """Run Auto Lock Contacts on every action of this armature, over its own range, and bake it"""

    bl_idname = "gh_ik_lock.clean_actions"
    bl_label = "Clean All Actions"
    # It asks first: a redo panel would run it all again for each change.
    bl_options = {"UNDO"}
    __annotations__ = {
        **settings.PROPERTIES,
        "loop": BoolProperty(name="Close Loops", description="Make each clip end as it starts"),
        "root_motion": EnumProperty(name="Root Motion", items=ROOT_MOTIONS),
        **{IN_CLEAN_ALL[name]: each for name, each in ROOT_OPTIONS.items()},
    }

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self, width=340, confirm_text="Clean")

    def draw(self: Any, context: Context) -> None:
        self.layout.use_property_split = True
        self.layout.row().prop(self, "root_motion", expand=True)
        shown = {"KEEP": (), "REMOVE": ("height", "turn")}.get(self.root_motion, ROOT_OPTIONS)
        for name in (*map(IN_CLEAN_ALL.get, shown), "loop"):
            self.layout.prop(self, name)
        self.layout.separator()
        settings.draw(self, context)

    def run(self, context: Any) -> None:
        rig = context.active_object
        own = {
            name: getattr(self, name) for name in ("loop", "root_motion", *IN_CLEAN_ALL.values())
        }
        results = clean_actions(rig, **settings.arguments(self), **own)
        table.show(context, rig, results)
        warned = sum(bool(report.warnings) for report in results.values())
        trouble = f"{results.summary}; {counted(warned, 'clip')} with warnings. See Game Clips"
        self.tell(results.summary, [trouble] * bool(warned or results.failed))


CLASSES = (
    GHIKLOCK_OT_clean_actions,
    GHIKLOCK_OT_extract_root_motion,
    GHIKLOCK_OT_remove_root_motion,
    GHIKLOCK_OT_close_loop,
)
