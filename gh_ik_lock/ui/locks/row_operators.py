"""Operators on one lock of the list."""

from math import ceil
from typing import Annotated

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, OperatorProperties

from ... import api
from ...blender import scenes, versions
from ...blender.bones import pose_bones, rest_bones
from ...blender.journal import transaction
from ...blender.typed import present
from ...errors import IKLockError
from ...formats.operators import select_only
from ...locks.model import Lock
from ...workflows.locks import repair
from ...workflows.locks.pin import check_reach, set_pull
from ..base import Command, Outcome, counted, mode_obstacle, switch
from . import choice, snapshot
from .finishing import Baking

KEY = "Which lock. By default, the one chosen in the list"


def listed_lock(context: Context, key: str) -> Lock:
    """Without a key, the chosen one."""
    rig = present(choice.listed_rig(context))
    row = choice.chosen(context)
    key = key or (row.key if row else "")
    row = snapshot.listed(rig).get(key)
    locks = api.locks(row.rig if row else rig, all_actions=True)
    for lock in (each for each in locks if each.key == key):
        # The key of a lock whose action was copied and assigned since stands for its copy.
        copies = (x for x in locks if x.record.family == lock.record.family and not x.is_parked)
        return next(copies, lock) if lock.is_parked else lock
    raise IKLockError("No lock of this armature is chosen. Click one in the list")


class OnRow(Command):
    bl_options = {"UNDO"}

    key: Annotated[str, StringProperty(description=KEY, options={"HIDDEN", "SKIP_SAVE"})]

    @classmethod
    def obstacle(cls, context: Context) -> str:
        if choice.listed_rig(context) is None or mode_obstacle(context):
            return "Select an armature or a lock's empty, in Object or Pose Mode"
        return ""

    def lock(self, context: Context) -> Lock:
        return listed_lock(context, self.properties.key)


class GHIKLOCK_OT_select_lock(OnRow):
    """Select this lock's empty. With Shift, or if that is selected already, select its bone"""

    bl_idname = "gh_ik_lock.select_lock"
    bl_label = "Select IK Lock"
    wants_bone = False

    def invoke(self, context: Context, event: Event) -> Outcome:
        self.wants_bone = event.shift
        return self.execute(context)

    def run(self, context: Context) -> None:
        lock = self.lock(context)
        empty = lock.anchor or lock.empty
        if lock.is_carry and (self.wants_bone or empty == context.active_object):
            empty = lock.rig
        elif self.wants_bone or empty == context.active_object:
            if context.mode != "POSE":
                if not lock.rig.visible_get():
                    raise IKLockError(f"'{lock.rig.name}' is hidden. Show it in the Outliner")
                select_only(lock.rig)
                bpy.ops.object.mode_set(mode="POSE")
            for bone in pose_bones(lock.rig):
                versions.select(bone, bone.name == lock.bone)
            rest_bones(lock.rig).active = rest_bones(lock.rig)[lock.bone]
            return
        if empty is None or not scenes.how_shown(empty):
            raise IKLockError(
                f"The empty of '{lock.name}' is not in this view layer. Include its collection, "
                "or repair the lock"
            )
        empty.hide_set(False)
        select_only(empty)


class GHIKLOCK_OT_jump_to_lock(OnRow):
    """Go to the first frame on which this lock holds fully"""

    bl_idname = "gh_ik_lock.jump_to_lock"
    bl_label = "Jump to IK Lock"

    def run(self, context: Context) -> None:
        lock = self.lock(context)
        if not lock.strips:
            raise IKLockError(f"'{lock.name}' has lost its strip. Repair it first")
        present(context.scene).frame_set(ceil(lock.start + lock.strips[0].strip.blend_in))


class GHIKLOCK_OT_bake_lock(Baking, OnRow):
    """Turn this lock into keys that look the same"""

    bl_idname = "gh_ik_lock.bake_lock"
    bl_label = "Bake IK Lock"

    def run(self, context: Context) -> None:
        self.bake([self.lock(context)])


class GHIKLOCK_OT_remove_lock(OnRow):
    """Delete this lock without baking it"""

    bl_idname = "gh_ik_lock.remove_lock"
    bl_label = "Remove IK Lock"

    def run(self, context: Context) -> None:
        api.remove([self.lock(context)])


class GHIKLOCK_OT_repair_lock(OnRow):
    """Put back what this lock has lost, or shorten it to the frames where it can hold"""

    bl_idname = "gh_ik_lock.repair_lock"
    bl_label = "Repair IK Lock"

    pull: Annotated[
        bool, switch("Pull", "Keep the lock's length, and let the body follow it instead")
    ]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        pulls = (
            "Let the body follow this lock so that it is in reach, with blends long enough for that"
        )
        # The panel may have had no room for all of the problem.
        row = choice.chosen(context)
        problem = f".\n\n{row.problem}" if row and row.problem else ""
        return (pulls if properties.pull else str(cls.__doc__)) + problem

    def run(self, context: Context) -> None:
        lock = self.lock(context)
        if self.pull:
            self.tell(
                f"'{lock.name}' now pulls the body", set_pull(lock, fit_blends=True, pull=1.0)
            )
        else:
            self.tell(repair.repair(lock))


class GHIKLOCK_OT_move_lock(OnRow):
    """Pin another bone instead, with the same range, blends and weight"""

    bl_idname = "gh_ik_lock.move_lock"
    bl_label = "Change IK Lock's Bone"

    bone: Annotated[str, StringProperty(name="Bone", options={"SKIP_SAVE"})]

    def invoke(self, context: Context, event: Event) -> Outcome:
        rig = present(choice.listed_rig(context))
        row = snapshot.listed(rig).get(self.key) or choice.chosen(context)
        self.bone = row.bone if row else ""
        return scenes.window_manager().invoke_props_dialog(self)

    def draw(self, context: Context) -> None:
        rig = present(choice.listed_rig(context))
        self.layout.prop_search(self, "bone", rig.data, "bones")

    def run(self, context: Context) -> None:
        lock = self.lock(context)
        if self.bone and self.bone != lock.bone:
            repair.remake(lock, self.bone)


class GHIKLOCK_OT_check_locks(Command):
    """Play through the armature's locks, and mark those that are out of reach or switched off"""

    bl_idname = "gh_ik_lock.check_locks"
    bl_label = "Check IK Locks"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return OnRow.obstacle(context)

    def run(self, context: Context) -> None:
        rig = present(choice.listed_rig(context))
        scenes.require_posable(rig)
        locks = api.locks(rig)
        with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
            warnings = check_reach(rig, locks, journal)
        self.tell(
            f"Checked {counted(len(locks), 'lock')}: {counted(len(warnings), 'problem')}", warnings
        )
