"""Retarget, and correcting its map."""

from typing import Annotated

from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Object

from ...blender import scenes
from ...blender.bones import rest_bones
from ...blender.typed import present
from ...errors import IKLockError
from ...workflows.retarget import bone_map, retarget
from ...workflows.retarget.run import TRAVELS, source_actions
from ..base import Command, Outcome, active_object, switch

HOW_TO_SELECT = "Select the source armature, then the character"


def source_of(context: Context) -> Object | None:
    """The one other armature that is selected."""
    own = (x for x in context.selected_objects or () if x != context.active_object)
    others = [each for each in own if each.type == "ARMATURE"]
    return others[0] if len(others) == 1 else None


class _OnPair(Command):
    @classmethod
    def obstacle(cls, context: Context) -> str:
        return super().obstacle(context) or ("" if source_of(context) else HOW_TO_SELECT)


class GHIKLOCK_OT_retarget(_OnPair):
    """Give the active character the other selected armature's motion, with its contacts"""

    bl_idname = "gh_ik_lock.retarget"
    bl_label = "Retarget"

    travel: Annotated[str, EnumProperty(name="Travel", items=TRAVELS)]
    bake: Annotated[
        bool,
        BoolProperty(
            name="Bake",
            description="Leave only keys. Without it, each contact is also a live lock",
            default=True,
        ),
    ]
    all_actions: Annotated[
        bool, switch("All Actions", "Take each of the source's actions, not only the assigned one")
    ]

    def run(self, context: Context) -> None:
        source, target = present(source_of(context)), active_object(context)
        actions = source_actions(source, target) if self.all_actions else None
        results = retarget(source, target, actions, travel=self.travel, bake=self.bake)
        warnings = [f"'{name}': {x}" for name, each in results.items() for x in each.warnings]
        warnings += [f"'{name}' was not retargeted. {why}" for name, why in results.failed.items()]
        name, report = list(results.items())[-1]
        self.tell(results.summary if self.all_actions else f"'{name}': {report.summary}", warnings)


class GHIKLOCK_OT_map_bone(_OnPair):
    """Choose the source's bone that this bone takes its turn from. The character remembers it"""

    bl_idname = "gh_ik_lock.map_bone"
    bl_label = "Map Bone"
    bl_options = {"UNDO"}

    bone: Annotated[str, StringProperty(name="Bone", description="Of the character")]
    source_bone: Annotated[
        str, StringProperty(name="From", description="Of the source. Without one, the bone rests")
    ]
    reset: Annotated[bool, switch("Reset", "Go back to what was recognised")]

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.reset:
            return self.execute(context)
        return scenes.window_manager().invoke_props_dialog(self)

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop_search(self, "bone", active_object(context).data, "bones")
        self.layout.prop_search(self, "source_bone", present(source_of(context)).data, "bones")

    def run(self, context: Context) -> None:
        source, target = present(source_of(context)), active_object(context)
        chosen = None if self.reset else self.source_bone
        for rig, bone in ((target, self.bone), *[(source, self.source_bone)] * bool(chosen)):
            if bone not in rest_bones(rig):
                raise IKLockError(f"'{rig.name}' has no bone '{bone}'. Choose one from the list")
        bone_map.correct(target, source, self.bone, chosen)
