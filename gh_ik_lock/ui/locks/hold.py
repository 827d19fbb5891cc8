"""Hold From Here and Release Here."""

from dataclasses import replace
from typing import Annotated

from bpy.props import EnumProperty
from bpy.types import Context, Object, OperatorProperties

from ...blender import scenes
from ...locks.request import LockRequest
from ...workflows.locks import hold
from ...workflows.locks.pin import Pinned
from ..base import counted, selected_bones
from . import settings
from .making import NewLock, OnBones, control_for

RANGES = (
    ("FROM_HERE", "From Here", "From the current frame until Release Here, or the scene's end"),
    ("PREVIEW", "Preview Range", "On the frames of the preview range"),
    ("KEYS", "Selected Keys", "From the first selected key to the last"),
)


class GHIKLOCK_OT_hold(NewLock):
    """Hold the selected bones in the pose on show, with eased blends before and after"""

    bl_idname = "gh_ik_lock.hold"
    bl_label = "Hold From Here"

    OPTIONS = settings.HOLD_OPTIONS
    HOLDS_KNEES = True
    __annotations__ = settings.properties(*OPTIONS, options={"SKIP_SAVE"})
    frames: Annotated[str, EnumProperty(name="Frames", items=RANGES, options={"SKIP_SAVE"})]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        when = next(text for name, _, text in RANGES if name == properties.frames)
        return f"{cls.__doc__}. {when}"

    def draw(self, context: Context) -> None:
        self.layout.prop(self, "frames")
        settings.draw_blends(self.layout, self)
        settings.draw_holding(self.layout, self)

    def timed(self, rig: Object, request: LockRequest, bones: list[str]) -> LockRequest:
        here = request.frame
        if self.frames == "PREVIEW":
            first, last = hold.preview_range(rig)
        elif self.frames == "KEYS":
            first, last = hold.selected_range(rig, bones)
        else:
            first, last = here, max(here, scenes.frame_range(scenes.scene_of(rig))[1])
            request = replace(request, is_open=True)
        if not first <= here <= last:
            request = replace(request, frame=first, as_shown=False)
        return hold.as_hold(request, first, last)

    def done(self, pinned: Pinned) -> str:
        ending = ", or until Release Here" if self.frames == "FROM_HERE" else ""
        return _held(pinned) + ending


class GHIKLOCK_OT_release(OnBones):
    """Make this the last frame on which the selected bones are fully held. They let go after it"""

    bl_idname = "gh_ik_lock.release"
    bl_label = "Release Here"

    def run(self, context: Context) -> None:
        bones = {
            rig: {*names, *(control_for(rig, x, holds_knees=True) or x for x in names)}
            for rig, names in selected_bones(context).items()
        }
        released = hold.release(bones)
        self.tell(_held(released), released.warnings)


def _held(pinned: Pinned) -> str:
    bones, lock = {(x.rig, x.bone) for x in pinned.locks}, pinned.locks[-1]
    first, last = lock.held
    if len(pinned.locks) > 1:
        return f"Holding {counted(len(bones), 'bone')} to frame {last:g}"
    return f"Holding '{lock.bone}' from frame {first:g} to {last:g}"
