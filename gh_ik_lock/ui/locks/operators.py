"""Operators that make, bake and remove locks."""

from typing import Any

import bpy
from bpy.props import BoolProperty
from bpy.types import Event, Object

from ... import api
from ...blender import scenes
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...errors import IKLockError, Remark
from ...locks import store
from ...locks.model import Lock
from ...locks.request import AttachTarget, LockRequest
from ...skeleton import driving_control, recognise
from ...skeleton.knees import limb_bending_at
from ...workflows.anchors.storage import is_anchor
from ...workflows.locks.bake import bake, bake_all
from ...workflows.locks.keying import Keying
from ...workflows.locks.pin import Pinned, pin
from ...workflows.locks.remove import remove, remove_all
from ..base import Command, active_rig, counted, selected_bones
from . import settings, snapshot


def selected_empties(context: Any) -> list[Object]:
    """The selected lock empties and anchors."""
    selected = context.selected_objects if context.mode == "OBJECT" else ()
    return [each for each in selected if store.is_lock_empty(each) or is_anchor(each)]


def control_for(rig: Object, bone: str, *, holds_knees: bool = False) -> str | None:
    """The bone of this rig to lock in place of one that its IK drives."""
    control = driving_control(rig, bone)
    knee = limb_bending_at(rig, recognise(rig), bone) if control and holds_knees else None
    if knee and knee.control == control:
        return None
    return control if control and control in pose_bones(rig) else None


def _locked_bones(rig: Object) -> set[str]:
    # A script may have made locks since the last redraw.
    return {lock.bone for lock in snapshot.rows_of(rig).values() or store.locks_of(rig)}


def _take_from_panel(operator: Any, context: Any, options: tuple[str, ...]) -> None:
    for name in options:
        if not operator.properties.is_property_set(name):
            setattr(operator, name, getattr(settings.panel_settings(context), name))


class OnBones(Command):
    @classmethod
    def obstacle(cls, context: Any) -> str:
        if context.mode != "POSE":
            return "Put an armature in Pose Mode"
        # Asking for all the selected bones searches the whole scene, on every redraw.
        selected = context.selected_pose_bones_from_active_object or context.selected_pose_bones
        return "" if selected else "Select a bone"


class NewLock(OnBones):
    """An operator that locks the selected bones. It takes `OPTIONS` from the panel."""

    OPTIONS = settings.OPTIONS
    HOLDS_KNEES = False
    __annotations__ = {
        "use_controls": BoolProperty(
            name="Lock Controls",
            description="For a bone that the rig's IK drives, lock its control instead",
            options={"SKIP_SAVE", "HIDDEN"},
        )
    }

    def invoke(self: Any, context: Any, event: Event) -> Any:
        _take_from_panel(self, context, self.OPTIONS)
        for rig, bones in selected_bones(context).items():
            for bone in () if self.use_controls or self.mode == "DIRECT" else bones:
                if control := control_for(rig, bone, holds_knees=self.HOLDS_KNEES):
                    self.use_controls = True
                    return context.window_manager.invoke_confirm(
                        self,
                        event,
                        title=f"The rig's IK drives {bone}",
                        message=f"Lock its control {control} instead?",
                        confirm_text="Lock Control",
                        translate=False,
                    )
        return self.execute(context)

    def run(self: Any, context: Any) -> None:
        options = {name: getattr(self, name) for name in self.OPTIONS}
        target = _attach_target(options.pop("attach_object"), options.pop("attach_bone"))
        cursor = context.scene.cursor.location[:]
        options["pivot"] = {"NONE": None, "CURSOR": cursor}.get(self.pivot, self.pivot)
        requests = {}
        for rig, bones in selected_bones(context).items():
            if self.use_controls:
                bones = list(dict.fromkeys(control_for(rig, bone) or bone for bone in bones))
            frame = scenes.current_frame(rig)
            requests[rig] = [
                self.timed(
                    rig, LockRequest(bone, frame, as_shown=True, attach_to=target, **options), bones
                )
                for bone in bones
            ]
        pinned = pin(requests)
        self.tell(self.done(pinned), pinned.warnings)

    def timed(self, rig: Object, request: LockRequest, bones: list[str]) -> LockRequest:
        return request

    def done(self, pinned: Pinned) -> str:
        return f"Made {counted(len(pinned.locks), 'lock')}"


class GHIKLOCK_OT_lock(NewLock):
    """Pin the selected bones where they are now, for a stretch of time"""

    bl_idname = "gh_ik_lock.lock"
    bl_label = "Lock IK Position"

    __annotations__ = settings.lock_options(options={"SKIP_SAVE"})

    def draw(self, context: Any) -> None:
        settings.draw_length(self.layout, self)
        settings.draw_blends(self.layout, self)
        settings.draw_holding(self.layout, self)


def _attach_target(name: str, bone: str) -> AttachTarget | None:
    if not name:
        return None
    if name not in bpy.data.objects:
        raise IKLockError(f"There is no object '{name}' to attach to. Pick one, or clear the field")
    target = bpy.data.objects[name]
    return (target, bone) if bone and target.type == "ARMATURE" else target


class Baking:
    """For operators that bake. Pressed by hand, they take the panel's options."""

    __annotations__ = settings.bake_options(for_panel=False)

    def invoke(self: Any, context: Any, event: Event) -> Any:
        _take_from_panel(self, context, settings.BAKE_OPTIONS)
        return self.execute(context)

    def keying(self: Any) -> Keying:
        return Keying(self.keys, self.tolerance / 1000)

    def bake(self: Any, locks: list[Lock]) -> None:
        if not locks:
            raise IKLockError(
                "No live lock uses the selection. Select a locked bone or a lock's empty"
            )
        self.tell_baked(len(locks), bake(locks, self.keying(), reversible=self.reversible))

    def tell_baked(self: Any, count: int, notes: list[str]) -> None:
        how = [note for note in notes if isinstance(note, Remark)]
        done = ". ".join([f"Baked {counted(count, 'lock')}", *how])
        self.tell(done, [note for note in notes if note not in how])


class GHIKLOCK_OT_bake_bones(Baking, OnBones):
    """Turn every lock on the selected bones into keys that look the same"""

    bl_idname = "gh_ik_lock.bake_bones"
    bl_label = "Bake Selected IK Locks (Bones)"

    @classmethod
    def obstacle(cls, context: Any) -> str:
        if reason := super().obstacle(context):
            return reason
        own = (bone.name for bone in context.selected_pose_bones_from_active_object)
        if _locked_bones(context.active_object).intersection(own):
            return ""
        selected = selected_bones(context).items()
        locked = any(_locked_bones(rig).intersection(bones) for rig, bones in selected)
        return "" if locked else "The selected bones have no locks"

    def run(self, context: Any) -> None:
        selected = selected_bones(context).items()
        locks = [lock for rig, bones in selected for lock in api.locks(rig) if lock.bone in bones]
        self.bake(locks)


class _OnEmpties(Command):
    @classmethod
    def obstacle(cls, context: Any) -> str:
        return "" if selected_empties(context) else "Select a lock's empty, in Object Mode"


class GHIKLOCK_OT_bake_empties(Baking, _OnEmpties):
    """Turn the selected empties' locks into keys, on every bone and armature that uses them"""

    bl_idname = "gh_ik_lock.bake_empties"
    bl_label = "Bake Selected IK Lock (Empty)"

    def run(self, context: Any) -> None:
        self.bake(store.locks_using(selected_empties(context)))


class GHIKLOCK_OT_remove_selected(_OnEmpties):
    """Delete the selected empties' locks without baking them"""

    bl_idname = "gh_ik_lock.remove_selected"
    bl_label = "Remove Selected IK Locks"

    def run(self, context: Any) -> None:
        empties = selected_empties(context)
        locks = store.locks_using(empties)
        remove(locks, empties)
        self.tell(f"Removed {counted(len(locks), 'lock')}")


class _OnArmature(Command):
    __annotations__ = {
        "all_actions": BoolProperty(
            name="All Actions",
            description="Also the locks of the actions that the armature does not play now",
            default=True,
            options={"SKIP_SAVE"},
        )
    }

    @classmethod
    def obstacle(cls, context: Any) -> str:
        is_prop = context.mode == "OBJECT" and context.active_object in snapshot.props()
        return "" if is_prop else super().obstacle(context)


class GHIKLOCK_OT_bake_all(Baking, _OnArmature):
    """Turn every lock of the active armature into keys that look the same, each in its action"""

    bl_idname = "gh_ik_lock.bake_all"
    bl_label = "Bake All IK Locks"

    @classmethod
    def obstacle(cls, context: Any) -> str:
        rig = context.active_object
        locked = rig and (_locked_bones(rig) or snapshot.elsewhere(rig))
        return super().obstacle(context) or ("" if locked else "The armature has no locks")

    def run(self: Any, context: Any) -> None:
        options = {"all_actions": self.all_actions, "reversible": self.reversible}
        self.tell_baked(*bake_all(context.active_object, self.keying(), **options))


class GHIKLOCK_OT_remove_all(_OnArmature):
    """Delete every lock of the active armature, and the remains of any that are broken"""

    bl_idname = "gh_ik_lock.remove_all"
    bl_label = "Remove All IK Locks"

    def run(self: Any, context: Any) -> None:
        count = remove_all(context.active_object, all_actions=self.all_actions)
        self.tell(f"Removed {counted(count, 'lock')}")


class GHIKLOCK_OT_assign_locks(Command):
    """Hand the locks in scene time to the assigned action, so that they apply to no other"""

    bl_idname = "gh_ik_lock.assign_locks"
    bl_label = "Hand IK Locks to Action"

    @classmethod
    def obstacle(cls, context: Any) -> str:
        rig = active_rig(context)
        has_action = rig and Clip.played_by(rig.animation_data)
        return super().obstacle(context) or ("" if has_action else "Assign an action first")

    def run(self, context: Any) -> None:
        rig = context.active_object
        locks = [lock for lock in api.locks(rig) if lock.action is None and lock.bone]
        if not locks:
            raise IKLockError(f"Every lock of '{rig.name}' belongs to an action already")
        api.assign(locks, rig.animation_data.action)
        self.tell(f"Handed {counted(len(locks), 'lock')} to '{rig.animation_data.action.name}'")


CLASSES = (
    GHIKLOCK_OT_assign_locks,
    GHIKLOCK_OT_lock,
    GHIKLOCK_OT_bake_bones,
    GHIKLOCK_OT_bake_empties,
    GHIKLOCK_OT_bake_all,
    GHIKLOCK_OT_remove_selected,
    GHIKLOCK_OT_remove_all,
)
