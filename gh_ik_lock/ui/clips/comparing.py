"""Show a cleaned clip before or after, take its clean-up back, or make all of them final."""

from typing import Annotated

from bpy.props import StringProperty
from bpy.types import Context, Event, OperatorProperties

from ...blender import scenes
from ...blender.curves import Clip
from ...errors import IKLockError
from ...workflows.clips import reversal
from ..base import Command, Outcome, active_object, counted, switch


class _OnCleanups(Command):
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return super().obstacle(context) or (
            "" if reversal.stored(active_object(context)) else "It has no reversible clean-up"
        )


class _OnCleanup(_OnCleanups):
    action: Annotated[
        str,
        StringProperty(
            name="Action", description="By default, the assigned one", options={"SKIP_SAVE"}
        ),
    ]

    def chosen(self, context: Context) -> str:
        playing = Clip.played_by(active_object(context).animation_data)
        return self.action or (playing.action.name if playing else "")


class GHIKLOCK_OT_show_cleanup(_OnCleanup):
    """Play a clip with its keys from before or after Clean All Actions"""

    bl_idname = "gh_ik_lock.show_cleanup"
    bl_label = "Show Cleaned Clip"

    before: Annotated[bool, switch("Before", "Show the keys from before the clean-up")]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        return f"Play the clip with its {'old' if properties.before else 'cleaned'} keys"

    def run(self, context: Context) -> None:
        rig = active_object(context)
        own = reversal.stored_for(rig, self.chosen(context))
        notes = reversal.show(rig, own.action, before=self.before)
        # The rig may have been given its own copy.
        action = own.keepsake.kept(reversal.ACTION)
        reversal.play(rig, action)
        self.tell(f"'{action.name}' has its {'old' if self.before else 'cleaned'} keys", notes)


class GHIKLOCK_OT_take_back_cleanup(_OnCleanup):
    """Give this clip its keys from before Clean All Actions for good. The others stay cleaned"""

    bl_idname = "gh_ik_lock.take_back_cleanup"
    bl_label = "Take Back Clean-Up"

    keep_edits: Annotated[
        bool,
        switch(
            "Keep Edits", "If the cleaned keys were edited, first save them in a copy of the action"
        ),
    ]

    def invoke(self, context: Context, event: Event) -> Outcome:
        try:
            edits = reversal.stored_for(active_object(context), self.chosen(context)).edits()
        except IKLockError as error:
            return self.refuse(error)
        if not edits:
            return self.execute(context)
        self.keep_edits = True
        return scenes.window_manager().invoke_confirm(
            self,
            event,
            title="Keep your edits in a copy of the action?",
            message=edits,
            confirm_text="Copy and Take Back",
            translate=False,
        )

    def run(self, context: Context) -> None:
        name = self.chosen(context)
        notes = reversal.take_back(active_object(context), name, keep_edits=self.keep_edits)
        self.tell(f"The clean-up of '{name}' was taken back", notes)


class GHIKLOCK_OT_discard_cleanups(_OnCleanups):
    """Delete the old keys that are stored for every cleaned clip. The cleaned keys stay"""

    bl_idname = "gh_ik_lock.discard_cleanups"
    bl_label = "Discard Old Keys"

    def run(self, context: Context) -> None:
        self.tell(f"Made {counted(reversal.discard(active_object(context)), 'clean-up')} final")
