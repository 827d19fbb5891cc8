"""Unbake, and the panel's section on how a bake keys."""

from typing import Any

from bpy.props import BoolProperty
from bpy.types import Event, Object

from ... import api
from ...blender.keepsakes import keepsakes
from ...errors import IKLockError
from ...locks import store
from ...workflows.locks import keying, unbake
from ..base import Command, counted, draw_text
from . import settings, snapshot


def _stored(rig: Object) -> list[str]:
    def titles() -> list[str]:
        try:
            return unbake.stored_bakes(rig)
        except IKLockError:
            return ["from a newer version"]

    found: list[str] = snapshot.remembered(("bakes", rig.session_uid), titles)
    return found


class _OnStoredBake(Command):
    @classmethod
    def obstacle(cls, context: Any) -> str:
        if context.active_object is None or context.mode not in ("OBJECT", "POSE"):
            return "Select an armature or a prop, in Object or Pose Mode"
        has_one = keepsakes(context.active_object) or _stored(context.active_object)
        return "" if has_one else "It has no reversible bake"


class GHIKLOCK_OT_unbake(_OnStoredBake):
    """Take back the latest reversible bake: the old keys return, and the locks are live again"""

    bl_idname = "gh_ik_lock.unbake"
    bl_label = "Unbake"

    __annotations__ = {
        "keep_edits": BoolProperty(
            name="Keep Edits",
            description="If the baked keys were edited, first save them in a copy of the action",
            options={"SKIP_SAVE"},
        )
    }

    def invoke(self: Any, context: Any, event: Event) -> Any:
        try:
            edits = unbake.edits_since(context.active_object)
        except IKLockError:
            edits = ""
        if not edits:
            return self.execute(context)
        self.keep_edits = True
        return context.window_manager.invoke_confirm(
            self,
            event,
            title="Keep your edits in a copy of the action?",
            message=edits,
            confirm_text="Copy and Unbake",
            translate=False,
        )

    def run(self: Any, context: Any) -> None:
        locks, notes = unbake.unbake(context.active_object, keep_edits=self.keep_edits)
        self.tell(f"The old keys are back, with {counted(len(locks), 'live lock')}", notes)


class GHIKLOCK_OT_discard_unbake(_OnStoredBake):
    """Delete the old keys and locks that are stored for Unbake. The baked keys stay"""

    bl_idname = "gh_ik_lock.discard_unbake"
    bl_label = "Discard Stored Bakes"

    def run(self, context: Any) -> None:
        self.tell(f"Made {counted(api.discard_unbake(context.active_object), 'bake')} final")


def draw_keying(layout: Any, context: Any, rig: Object) -> None:
    options = settings.panel_settings(context)
    row = layout.row(align=True)
    row.prop(options, "keys", text="")
    row.prop(options, "reversible", toggle=True)
    if options.keys == keying.FEW:
        layout.prop(options, "tolerance")
    elif options.keys == keying.AUTO and snapshot.rows_of(rig):
        question = "keys", rig.session_uid
        choice = snapshot.remembered(question, lambda: keying.chosen(store.locks_of(rig))[1])
        draw_text(layout, context, choice)


def draw_unbake(layout: Any, rig: Object) -> None:
    if stored := _stored(rig):
        row = layout.row(align=True)
        row.operator(
            "gh_ik_lock.unbake", text=f"Unbake {stored[0]}", icon="LOOP_BACK", translate=False
        )
        row.operator("gh_ik_lock.discard_unbake", text="", icon="X")


CLASSES = (GHIKLOCK_OT_unbake, GHIKLOCK_OT_discard_unbake)
