"""Change the frames of locks: by dragging their bars, or by typing them."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Annotated, Final, Literal

from bpy.props import BoolProperty, IntProperty
from bpy.types import Context, Event

from ... import api
from ...blender import scenes
from ...blender.journal import Journal, transaction
from ...blender.typed import EditorContext, in_editor, present
from ...errors import IKLockError
from ...locks.model import Lock
from ...workflows.locks import timing
from ...workflows.locks.partners import with_partners
from ...workflows.locks.timing import Timing
from ..base import Outcome, redraw
from ..overlay import picking, placing, timeline
from ..overlay.bars import Bar
from ..overlay.timeline import Pointed
from . import choice, snapshot
from .row_operators import OnRow

PARTS = ("first", "last", "blend_in", "blend_out")
HOLDS = "The {} frame on which the lock holds fully"
CURSORS: dict[str, Literal["HAND", "MOVE_X"]] = {
    "move": "HAND",
    "first": "MOVE_X",
    "last": "MOVE_X",
}
BLEND_CURSOR: Final = "SCROLL_X"

_frames = partial(IntProperty, options={"SKIP_SAVE"})
_blend = partial(_frames, min=0)


def dragged(before: Timing, part: str, frames: int) -> Timing:
    """The timing after one part of the bar has been dragged this far. It lands on a whole frame."""
    if not frames:
        return before
    if part == "move":
        return before.moved(frames)
    outward = -frames if part == "blend_in" else frames
    return before.with_part(part, round(getattr(before, part) + outward))


def point_at(context: EditorContext, found: tuple[Bar, str] | None) -> None:
    """Light up what is under the mouse."""
    now = [Pointed(context.region.as_pointer(), found[0].row.key, found[1])] if found else []
    if now != timeline.pointed:
        timeline.pointed[:] = now
        context.window.cursor_set(CURSORS.get(found[1], BLEND_CURSOR) if found else "DEFAULT")
        redraw(context)


class GHIKLOCK_OT_retime_lock(OnRow):
    """Change the frames on which this lock holds, and its blends. Its bar can be dragged too"""

    bl_idname = "gh_ik_lock.retime_lock"
    bl_label = "Retime IK Lock"

    first: Annotated[int, _frames(name="First Frame", description=HOLDS.format("first"))]
    last: Annotated[int, _frames(name="Last Frame", description=HOLDS.format("last"))]
    blend_in: Annotated[
        int, _blend(name="Blend In", description="Frames to take hold, before the first")
    ]
    blend_out: Annotated[
        int, _blend(name="Blend Out", description="Frames to let go, after the last")
    ]
    by_mouse: Annotated[
        bool,
        BoolProperty(description="Act on the bar under the mouse", options={"HIDDEN", "SKIP_SAVE"}),
    ]

    def run(self, context: Context) -> None:
        lock = self.lock(context)
        given = {x: getattr(self, x) for x in PARTS if self.properties.is_property_set(x)}
        self.retime({lock: replace(timing.timing_of(lock), **given)})

    def retime(self, wanted: dict[Lock, Timing]) -> None:
        warnings = timing.retime(wanted)
        lock, own = next(iter(wanted.items()))
        done = f"'{lock.bone or lock.rig.name}' is held on frames {own.first:g}–{own.last:g}"
        self.tell(done if len(wanted) == 1 else f"Retimed {len(wanted)} locks", warnings)

    def invoke(self, context: Context, event: Event) -> Outcome:
        try:
            return self.pick_up(in_editor(context), event) if self.by_mouse else self.ask(context)
        except IKLockError as error:
            return self.refuse(error)

    def ask(self, context: Context) -> Outcome:
        now = timing.timing_of(self.lock(context))
        for part in PARTS:
            setattr(self, part, round(getattr(now, part)))
        return scenes.window_manager().invoke_props_dialog(self)

    def pick_up(self, context: EditorContext, event: Event) -> Outcome:
        is_shown = context.area and context.area.type in ("DOPESHEET_EDITOR", "VIEW_3D")
        found = (
            placing.hit(context, event.mouse_region_x, event.mouse_region_y) if is_shown else None
        )
        point_at(context, found)
        if found is None or event.type == "MOUSEMOVE":
            return {"PASS_THROUGH"}
        bar, self.part = found
        self.key, picked = bar.row.key, picking.picked(context)
        if event.shift:
            picking.toggle(context, self.key)
            redraw(context)
            return {"CANCELLED"}
        others = [key for key in picked if key != self.key] if self.key in picked else []
        picking.pick(context, [*others, self.key])
        self.before = self.now = {lock: timing.timing_of(lock) for lock in self.held(context)}
        self.journal = Journal()
        self.button, self.x, self.per_frame = event.type, event.mouse_x, bar.ruler.per_frame
        self.is_dragging = False
        scenes.window_manager().modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def held(self, context: Context) -> list[Lock]:
        """The locks of the selected bars, and those that go along when they are moved."""
        listed = snapshot.listed(present(choice.listed_rig(context)))
        keys = [key for key in picking.picked(context) if key in listed]
        rigs = dict.fromkeys(listed[key].rig for key in keys)
        locks = [
            lock for rig in rigs for lock in api.locks(rig) if lock.key in keys and lock.strips
        ]
        return with_partners(locks) if self.part == "move" else locks

    def modal(self, context: Context, event: Event) -> Outcome:
        try:
            if event.type == "MOUSEMOVE":
                self.follow(in_editor(context), event.mouse_x - self.x)
            elif event.type == self.button and event.value == "RELEASE" and self.now != self.before:
                self.cancel(context)
                self.retime(self.now)
                return {"FINISHED"}
            elif event.type == self.button and not self.is_dragging:
                picking.pick(context, [self.key])
                self.cancel(context)
                return {"CANCELLED"}
            elif event.type in (self.button, "ESC", "RIGHTMOUSE", "WINDOW_DEACTIVATE"):
                self.cancel(context)
                return {"CANCELLED"}
        except IKLockError as error:
            self.cancel(context)
            return self.refuse(error)
        return {"RUNNING_MODAL"}

    def follow(self, context: EditorContext, pixels: float) -> None:
        # A click that slips a little only chooses the lock.
        self.is_dragging |= abs(pixels) > scenes.preferences().inputs.drag_threshold_mouse
        frames = round(pixels / self.per_frame)
        wanted = {lock: dragged(own, self.part, frames) for lock, own in self.before.items()}
        if self.is_dragging and wanted != self.now:
            for lock in wanted:
                timing.require_retimable(lock)
            with self.posing_kept(), transaction() as step:
                self.journal.roll_back()
                for lock, own in wanted.items():
                    timing.set_timing(lock, own, step)
                self.journal.adopt(step)
            self.now = wanted
            context.workspace.status_text_set("Let go to keep it. Esc or right click: cancel")
            redraw(context)

    def posing_kept(self) -> AbstractContextManager[None]:
        return scenes.unkeyed_posing_kept({lock.rig: () for lock in self.before})

    def cancel(self, context: Context) -> None:
        if self.is_dragging:
            with self.posing_kept(), transaction():
                self.journal.roll_back()
        in_editor(context).workspace.status_text_set(None)
        point_at(in_editor(context), None)
