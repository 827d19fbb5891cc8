"""Operators that add, activate and deactivate anchors."""

from typing import Annotated

import bpy
import numpy as np
from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Object

from ...blender.journal import transaction
from ...blender.typed import named, object_of, present
from ...errors import IKLockError
from ...workflows.anchors import orientation, storage
from ...workflows.anchors.handle import Anchor
from ..base import Command, Icon, active_rig, mode_obstacle
from ..locks import snapshot

PLACES: tuple[tuple[str, str, str, Icon, int], ...] = (
    ("BONE", "Bone", "Where the active hand, foot or pelvis is now", "BONE_DATA", 0),
    ("CURSOR", "Cursor", "At the 3D cursor", "PIVOT_CURSOR", 1),
    ("PROP", "Prop", "On the selected object, moving with it", "OBJECT_DATA", 2),
)


TYPES = [(each, orientation.label(each).title(), "") for each in orientation.ANCHOR_TYPES]
TYPE_TOOLTIP = "The limb that it takes over. At a bone, the bone decides"
ANCHOR, CHARACTER = "gh_ik_lock_anchor", "gh_ik_lock_character"
MANAGER_PROPERTIES = {
    ANCHOR: StringProperty(
        name="Anchor",
        description="The anchor to edit and activate",
        search=lambda _self, _context, _text: [each.name for each in storage.anchor_empties()],
    ),
    CHARACTER: StringProperty(
        name="Character",
        description="The armature to activate the anchor on",
        search=lambda _self, _context, _text: [each.name for each in snapshot.armatures()],
    ),
}


def chosen_anchor(context: Context) -> Object | None:
    """The active object if it is an anchor, else the one picked in the panel."""
    picked = named(bpy.data.objects, getattr(context.window_manager, ANCHOR))
    return next((each for each in (context.active_object, picked) if storage.is_anchor(each)), None)


def chosen_character(context: Context) -> Object | None:
    """The active armature; else the one picked in the panel, a selected one, or the only one."""
    rigs = [each for each in snapshot.armatures() if each.visible_get()]
    picked = [each for each in rigs if each.name == getattr(context.window_manager, CHARACTER)]
    for candidates in ([active_rig(context)], picked, [r for r in rigs if r.select_get()], rigs):
        if len(candidates) == 1 and candidates[0]:
            return candidates[0]
    return None


def _selected_prop(context: Context) -> Object | None:
    """A selected object; the character itself only where nothing else is selected."""
    selected = [each for each in context.selected_objects if not storage.is_anchor(each)]
    selected.sort(key=lambda each: (each.type == "ARMATURE", each != context.active_object))
    return selected[0] if selected else None


class GHIKLOCK_OT_add_anchor(Command):
    """Add an empty that can take over a character's hand, foot or pelvis"""

    bl_idname = "gh_ik_lock.add_anchor"
    bl_label = "Add IK Anchor"

    at: Annotated[str, EnumProperty(name="At", items=PLACES, default="CURSOR")]
    anchor_type: Annotated[str, EnumProperty(name="Type", description=TYPE_TOOLTIP, items=TYPES)]

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return mode_obstacle(context)

    def run(self, context: Context) -> None:
        prop, world = None, None
        if self.at == "BONE":
            bone = context.active_pose_bone
            if bone is None:
                raise IKLockError("No bone is active. Select a hand, foot or pelvis in Pose Mode")
            self.anchor_type, world = orientation.anchor_at(object_of(bone), bone.name)
        elif self.at == "CURSOR":
            world = np.array(present(context.scene).cursor.matrix)
        elif (prop := _selected_prop(context)) is None:
            raise IKLockError("No prop is selected. Select the object that the anchor is part of")
        with transaction() as journal:
            empty = storage.new_anchor(self.anchor_type, prop, world, journal)
            if self.at == "BONE":
                empty[storage.UPRIGHT_TAG] = empty.rotation_euler[:]
        setattr(context.window_manager, ANCHOR, empty.name)
        self.tell(f"Added '{empty.name}'")


class _OnAnchor(Command):
    @classmethod
    def obstacle(cls, context: Context) -> str:
        missing = "" if chosen_anchor(context) else "Select an anchor, or pick one in the panel"
        return mode_obstacle(context) or missing


class GHIKLOCK_OT_activate_anchor(_OnAnchor):
    """Let the anchor take over the character's limb, starting on the current frame"""

    bl_idname = "gh_ik_lock.activate_anchor"
    bl_label = "Activate IK Anchor"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        missing = "" if chosen_character(context) else "Pick the character in the Anchors panel"
        return super().obstacle(context) or missing

    def run(self, context: Context) -> None:
        anchor = Anchor(present(chosen_anchor(context)))
        lock = anchor.activate(present(chosen_character(context)))
        self.tell(f"'{anchor.empty.name}' takes over '{lock.bone}'", anchor.warnings)


class GHIKLOCK_OT_deactivate_anchor(_OnAnchor):
    """Let go of the limb, starting on the current frame"""

    bl_idname = "gh_ik_lock.deactivate_anchor"
    bl_label = "Deactivate IK Anchor"

    def run(self, context: Context) -> None:
        Anchor(present(chosen_anchor(context))).deactivate()
