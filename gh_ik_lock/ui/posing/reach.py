"""Drag a part of the body, and have the rest follow."""

from typing import Annotated

import numpy as np
from bpy.props import FloatVectorProperty, StringProperty
from bpy.types import Context, SpaceView3D
from mathutils import Matrix, Vector

from ...blender import scenes
from ...blender.journal import Journal
from ...blender.units import in_words
from ...errors import IKLockError
from ...locks.model import Lock
from ...workflows.posing import parts
from ...workflows.posing.figure import Figure
from ...workflows.posing.reach import Reach
from ..base import Command, active_object, counted, redraw, selected_bones
from ..grabs.mouse import Mouse
from ..grabs.operators import Drag
from . import balance
from .operators import ONCE, bone_or_active

#: In pixels: a handle that is let go this near to where it was pressed was clicked.
CLICK = 3


class GHIKLOCK_OT_reach(Drag):
    """Drag a hand, a foot, the head, the chest or the hips. The body follows. Click to pin it"""

    bl_idname = "gh_ik_lock.reach"
    bl_label = "Pose Whole Body"

    bone: Annotated[
        str, StringProperty(name="Bone", description="By default the active one", options=ONCE)
    ]
    offset: Annotated[
        Vector,
        FloatVectorProperty(
            name="Move", description="In the world", subtype="TRANSLATION", options={"SKIP_SAVE"}
        ),
    ]
    posing: Reach | None = None
    has_moved = False

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return Command.obstacle(context)

    def locks(self, context: Context) -> list[Lock]:
        self.rig = active_object(context)
        self.bone = bone_or_active(self.rig, self.bone)
        return []

    def run(self, context: Context) -> None:
        self.locks(context)
        if self.until_release and not self.offset.length:
            parts.set_pinned(self.rig, self.bone, self.bone not in parts.pinned_bones(self.rig))
            redraw(context)
            return
        posing = self.posing or self._start()
        notes = posing.finish([posing.origins[0] + self.offset[:]])
        if self.sets_keys or scenes.is_auto_keying():
            notes += posing.key()
        self.tell(f"Posed the body by '{self.bone}'", notes)

    def _start(self) -> Reach:
        return Reach(self.rig, [self.bone], parts.pinned_bones(self.rig))

    def pick_up(self, journal: Journal) -> Matrix:
        self.posing = posing = self._start()
        self.shapes: balance.Shapes = []
        handle = SpaceView3D.draw_handler_add(
            lambda: balance.draw(self.shapes), (), "WINDOW", "POST_VIEW"
        )
        journal.on_failure(lambda: SpaceView3D.draw_handler_remove(handle, "WINDOW"))
        journal.on_failure(posing.take_back)
        return Matrix.Translation(posing.origins[0].tolist())

    def take(self, mouse: Mouse) -> str:
        self.has_moved |= (mouse.at - mouse.start).length > CLICK or bool(mouse.typed)
        self.offset = mouse.move() * self.has_moved
        return in_words(self.offset.length, self.rig)

    def show(self) -> None:
        if self.posing and self.has_moved:
            self.posing.show([self.posing.origins[0] + np.array(self.offset)])
            self.shapes = balance.shapes_of(self.posing.balance())

    def has_changed(self) -> bool:
        return bool(self.offset.length or (self.until_release and not self.has_moved))

    def title(self) -> str:
        return self.bone


class GHIKLOCK_OT_pin_bones(Command):
    """Have the selected bones stay where they are while the whole body is posed, or free them"""

    bl_idname = "gh_ik_lock.pin_bones"
    bl_label = "Pin or Unpin Bones"

    def run(self, context: Context) -> None:
        rig = active_object(context)
        if not (bones := selected_bones(context).get(rig)):
            raise IKLockError("No bone is selected. Select those to pin, in Pose Mode")
        if pins := not set(bones) <= set(parts.pinned_bones(rig)):
            rigged = Figure(rig).rigged
            for bone in bones:
                parts.require_part(rig, rigged, bone)
        for bone in bones:
            parts.set_pinned(rig, bone, pins)
        redraw(context)
        self.tell(f"{'Pinned' if pins else 'Unpinned'} {counted(len(bones), 'bone')}")
