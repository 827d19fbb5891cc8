"""Unbake, and discarding what is stored for it."""

from typing import Annotated

from bpy.types import Context, Event, Object, OperatorProperties

from ... import api
from ...blender import scenes
from ...blender.keepsakes import keepsakes
from ...errors import IKLockError
from ...workflows.locks import unbake
from ..base import Command, Outcome, active_object, counted, mode_obstacle, switch
from . import snapshot


def _stored(rig: Object) -> list[str]:
    def titles() -> list[str]:
        try:
            return unbake.stored_bakes(rig)
        except IKLockError:
            return ["from a newer version"]

    return snapshot.remembered(("bakes", rig.session_uid), titles)


class _OnStoredBake(Command):
    @classmethod
    def obstacle(cls, context: Context) -> str:
        if context.active_object is None or mode_obstacle(context):
            return "Select an armature or a prop, in Object or Pose Mode"
        has_one = keepsakes(context.active_object) or _stored(context.active_object)
        return "" if has_one else "It has no reversible bake"


class GHIKLOCK_OT_unbake(_OnStoredBake):
    """Take back the latest reversible bake: the old keys return, and the locks are live again"""

    bl_idname = "gh_ik_lock.unbake"
    bl_label = "Unbake"

    keep_edits: Annotated[
        bool,
        switch(
            "Keep Edits", "If the baked keys were edited, first save them in a copy of the action"
        ),
    ]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        stored = _stored(context.active_object) if context.active_object else []
        return f"{cls.__doc__}: {stored[0]}" if stored else str(cls.__doc__)

    def invoke(self, context: Context, event: Event) -> Outcome:
        try:
            edits = unbake.edits_since(active_object(context))
        except IKLockError:
            edits = ""
        if not edits:
            return self.execute(context)
        self.keep_edits = True
        return scenes.window_manager().invoke_confirm(
            self,
            event,
            title="Keep your edits in a copy of the action?",
            message=edits,
            confirm_text="Copy and Unbake",
            translate=False,
        )

    def run(self, context: Context) -> None:
        locks, notes = unbake.unbake(active_object(context), keep_edits=self.keep_edits)
        self.tell(f"The old keys are back, with {counted(len(locks), 'live lock')}", notes)


class GHIKLOCK_OT_discard_unbake(_OnStoredBake):
    """Delete the old keys and locks that are stored for Unbake. The baked keys stay"""

    bl_idname = "gh_ik_lock.discard_unbake"
    bl_label = "Discard Stored Bakes"

    def run(self, context: Context) -> None:
        self.tell(f"Made {counted(api.discard_unbake(active_object(context)), 'bake')} final")
