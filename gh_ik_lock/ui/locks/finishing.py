"""Operators that bake or remove locks."""

from typing import TYPE_CHECKING, Annotated

from bpy.types import Context, Event, Object

from ... import api
from ...errors import IKLockError, Remark
from ...locks import store
from ...locks.model import Lock
from ...workflows.anchors.storage import is_anchor
from ...workflows.locks.bake import bake, bake_all
from ...workflows.locks.keying import POSES, Keying
from ...workflows.locks.remove import remove, remove_all
from ..base import Command, Outcome, active_object, counted, selected_bones, switch
from . import settings, snapshot
from .making import OnBones

ALL_ACTIONS = "Also the locks of the actions that the armature does not play now"


def selected_empties(context: Context) -> list[Object]:
    """The selected lock empties and anchors."""
    selected = context.selected_objects if context.mode == "OBJECT" else ()
    return [each for each in selected if store.is_lock_empty(each) or is_anchor(each)]


def _locked_bones(rig: Object) -> set[str]:
    # A script may have made locks since the last redraw.
    return {lock.bone for lock in snapshot.rows_of(rig).values() or store.locks_of(rig)}


class Baking(Command):
    """For operators that bake. Pressed by hand, they take the panel's options."""

    if TYPE_CHECKING:
        reversible: bool
    __annotations__ = settings.properties(*settings.BAKE_OPTIONS, options={"SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> Outcome:
        settings.take_from_panel(self, context, settings.BAKE_OPTIONS)
        return self.execute(context)

    def keying(self) -> Keying:
        options = self.as_keywords()
        return Keying(options["keys"], options["tolerance"] / 1000)

    def bake(self, locks: list[Lock]) -> None:
        if not locks:
            raise IKLockError(
                "No live lock uses the selection. Select a locked bone or a lock's empty"
            )
        self.tell_baked(len(locks), bake(locks, self.keying(), reversible=self.reversible))

    def tell_baked(self, count: int, notes: list[str]) -> None:
        how = [note for note in notes if isinstance(note, Remark)]
        done = ". ".join([f"Baked {counted(count, 'lock')}", *how])
        warnings = [note for note in notes if note not in how]
        if warnings and self.keying().keys == POSES:
            # The status bar shows only the last report, and the difference must not get lost.
            warnings[-1] = f"{done}. {warnings[-1]}"
        self.tell(done, warnings)


class GHIKLOCK_OT_bake_bones(Baking, OnBones):
    """Turn every lock on the selected bones into keys that look the same"""

    bl_idname = "gh_ik_lock.bake_bones"
    bl_label = "Bake Selected IK Locks (Bones)"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        if reason := super().obstacle(context):
            return reason
        own = (bone.name for bone in context.selected_pose_bones_from_active_object)
        if _locked_bones(active_object(context)).intersection(own):
            return ""
        selected = selected_bones(context).items()
        locked = any(_locked_bones(rig).intersection(bones) for rig, bones in selected)
        return "" if locked else "The selected bones have no locks"

    def run(self, context: Context) -> None:
        selected = selected_bones(context).items()
        locks = [lock for rig, bones in selected for lock in api.locks(rig) if lock.bone in bones]
        self.bake(locks)


class _OnEmpties(Command):
    @classmethod
    def obstacle(cls, context: Context) -> str:
        return "" if selected_empties(context) else "Select a lock's empty, in Object Mode"


class GHIKLOCK_OT_bake_empties(Baking, _OnEmpties):
    """Turn the selected empties' locks into keys, on every bone and armature that uses them"""

    bl_idname = "gh_ik_lock.bake_empties"
    bl_label = "Bake Selected IK Lock (Empty)"

    def run(self, context: Context) -> None:
        self.bake(store.locks_using(selected_empties(context)))


class GHIKLOCK_OT_remove_selected(_OnEmpties):
    """Delete the selected empties' locks without baking them"""

    bl_idname = "gh_ik_lock.remove_selected"
    bl_label = "Remove Selected IK Locks"

    def run(self, context: Context) -> None:
        empties = selected_empties(context)
        locks = store.locks_using(empties)
        remove(locks, empties)
        self.tell(f"Removed {counted(len(locks), 'lock')}")


class _OnArmature(Command):
    all_actions: Annotated[bool, switch("All Actions", ALL_ACTIONS, default=True)]

    @classmethod
    def obstacle(cls, context: Context) -> str:
        is_prop = context.mode == "OBJECT" and context.active_object in snapshot.props()
        return "" if is_prop else super().obstacle(context)


class GHIKLOCK_OT_bake_all(Baking, _OnArmature):
    """Turn every lock of the active armature, and of the props that it carries, into keys"""

    bl_idname = "gh_ik_lock.bake_all"
    bl_label = "Bake All IK Locks"

    @classmethod
    def obstacle(cls, context: Context) -> str:
        rig = context.active_object
        locked = rig and (_locked_bones(rig) or snapshot.elsewhere(rig) or snapshot.carried(rig))
        return super().obstacle(context) or ("" if locked else "The armature has no locks")

    def run(self, context: Context) -> None:
        options = {"all_actions": self.all_actions, "reversible": self.reversible}
        self.tell_baked(*bake_all(active_object(context), self.keying(), **options))


class GHIKLOCK_OT_remove_all(_OnArmature):
    """Delete every lock of the active armature, and the remains of any that are broken"""

    bl_idname = "gh_ik_lock.remove_all"
    bl_label = "Remove All IK Locks"

    def run(self, context: Context) -> None:
        count = remove_all(active_object(context), all_actions=self.all_actions)
        self.tell(f"Removed {counted(count, 'lock')}")
