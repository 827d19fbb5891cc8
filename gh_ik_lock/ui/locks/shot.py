"""Retime Shot."""

from functools import partial
from typing import Annotated

from bpy.props import FloatProperty
from bpy.types import Context, Event

from ...blender import scenes
from ...errors import IKLockError
from ...locks.store import is_lock_empty
from ...workflows.locks import hold
from ...workflows.locks.shot import retime_shot
from ..base import Command, Outcome, active_object

_frame = partial(FloatProperty, step=100, precision=0, options={"SKIP_SAVE"})


class GHIKLOCK_OT_retime(Command):
    """Stretch or move a range of the selected characters' keys, with their locks and props"""

    bl_idname = "gh_ik_lock.retime"
    bl_label = "Retime Shot"

    first: Annotated[float, _frame(name="First Frame", description="Where the range starts")]
    last: Annotated[float, _frame(name="Last Frame", description="Where the range ends now")]
    new_last: Annotated[
        float,
        _frame(name="New Last Frame", description="Where it is to end. What comes later shifts"),
    ]
    move_start: Annotated[
        float, _frame(name="Move Start By", description="Frames by which its start moves too")
    ]

    def take_range(self, span: tuple[float, float]) -> None:
        for name, frame in zip(("first", "last"), span, strict=True):
            if not self.properties.is_property_set(name):
                setattr(self, name, frame)
        if not self.properties.is_property_set("new_last"):
            self.new_last = self.last + self.move_start

    def invoke(self, context: Context, event: Event) -> Outcome:
        rig = active_object(context)
        try:
            span = hold.preview_range(rig)
        except IKLockError:
            span = scenes.frame_range(scenes.scene_of(rig))
        self.take_range(span)
        return scenes.window_manager().invoke_props_dialog(self)

    def run(self, context: Context) -> None:
        rig = active_object(context)
        self.take_range(scenes.frame_range(scenes.scene_of(rig)))
        others = (x for x in context.selected_objects or () if x.animation_data)
        owners = [rig, *(each for each in others if not is_lock_empty(each))]
        new_first = self.first + self.move_start
        notes = retime_shot(owners, self.first, self.last, self.new_last, new_first)
        self.tell(
            f"Frames {self.first:g}–{self.last:g} are now {new_first:g}–{self.new_last:g}", notes
        )
