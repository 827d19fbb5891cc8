"""Move and turn a lock's point with the mouse, or by an amount."""

from math import degrees, pi
from typing import Annotated, Any

import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatVectorProperty
from bpy.types import Context, Event, PoseBone
from mathutils import Euler, Matrix, Quaternion, Vector

from ... import api
from ...blender import scenes
from ...blender.journal import Journal, transaction
from ...blender.typed import in_editor, object_of, present
from ...blender.units import in_words
from ...errors import IKLockError
from ...locks.model import Lock
from ...workflows.locks.point import Point, move_points
from ..base import Outcome, counted, selected_bones, switch
from ..locks import snapshot
from ..locks.row_operators import OnRow
from ..overlay import placing
from .mouse import AXES, Mouse

HINTS = "Click or Enter: confirm    Esc or right click: cancel    X, Y, Z: axis    Shift: precise"
HIDDEN: Any = {"HIDDEN", "SKIP_SAVE"}


def cannot_be_moved(bone: PoseBone) -> bool:
    """Blender turns such a bone when it is grabbed, or leaves it."""
    return bool(bone.bone.use_connect or np.array(bone.lock_location).all())


def _is_grab_key(event: Event) -> bool:
    """In the Industry Compatible keymap, G means something else."""
    items = present(scenes.window_manager().keyconfigs.user).keymaps["Pose"].keymap_items
    return any(
        x.idname == "transform.translate" and x.active and x.type == event.type for x in items
    )


def _needs_own_grab(context: Context) -> bool:
    """Whether every selected bone is locked, and Blender's Move would not move them all."""
    bones, frame = context.selected_pose_bones or (), in_editor(context).scene.frame_current_final
    if not any(
        cannot_be_moved(bone) or present(object_of(bone).pose).use_auto_ik for bone in bones
    ):
        return False
    holders = ((bone, snapshot.holding(object_of(bone), bone.name, frame)[0]) for bone in bones)
    return all(row and row.bone == bone.name for bone, row in holders)


class Drag(OnRow):
    """Shows a change while the mouse moves, then takes it back and runs with that amount."""

    bl_options = {"REGISTER", "UNDO", "BLOCKING"}

    until_release: Annotated[
        bool, BoolProperty(description="End when the button is let go", options=HIDDEN)
    ]
    sets_keys: Annotated[
        bool, switch("Key This Frame", "Set a key on the lock's path, and leave its other keys")
    ]

    def locks(self, context: Context) -> list[Lock]:
        lock = self.lock(context)
        # The redo panel must find the same lock, whatever is chosen by then.
        self.key = lock.key
        return [lock]

    def pick_up(self, journal: Journal) -> Matrix:
        """Get ready to change the `held` locks. Returns what the mouse turns about."""
        raise NotImplementedError

    def take(self, mouse: Mouse) -> str:
        """Set the amount from the mouse, and return it in words."""
        raise NotImplementedError

    def show(self) -> None:
        raise NotImplementedError

    def has_changed(self) -> bool:
        raise NotImplementedError

    def title(self) -> str:
        return f"Lock on {self.held[0].bone}"

    def invoke(self, context: Context, event: Event) -> Outcome:
        self.sets_keys = scenes.is_auto_keying()
        if context.area is None or context.area.type != "VIEW_3D":
            return self.execute(context)
        self.journal = Journal()
        try:
            self.held = self.locks(context)
            with (
                scenes.unkeyed_posing_kept({x.rig: () for x in self.held}),
                transaction() as journal,
            ):
                centre = self.pick_up(journal)
                self.journal.adopt(journal)
        except IKLockError as error:
            return self.refuse(error)
        region = placing.main_region(context.area)
        start = Vector((event.mouse_x - region.x, event.mouse_y - region.y))
        self.mouse = Mouse(region, present(region.data), centre, start)
        in_editor(context).workspace.status_text_set(HINTS)
        scenes.window_manager().modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Outcome:
        is_press = event.value == "PRESS"
        if event.type in ("ESC", "RIGHTMOUSE") and is_press:
            self.cancel(context)
            return {"CANCELLED"}
        is_let_go = self.until_release and event.type.endswith("MOUSE") and event.value == "RELEASE"
        if is_let_go or (event.type in ("LEFTMOUSE", "RET", "NUMPAD_ENTER", "SPACE") and is_press):
            self.cancel(context)
            return self.execute(context) if self.has_changed() else {"CANCELLED"}
        self.mouse.follow(event)
        amount = self.take(self.mouse) + self.mouse.describe()
        in_editor(context).area.header_text_set(f"{self.title()}:   {amount}")
        try:
            self.show()
        except IKLockError as error:
            self.cancel(context)
            return self.refuse(error)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        with scenes.unkeyed_posing_kept({x.rig: () for x in self.held}), transaction():
            self.journal.roll_back()
        in_editor(context).workspace.status_text_set(None)
        if context.area:
            context.area.header_text_set(None)


class _OnPoint(Drag):
    on_selected: Annotated[
        bool,
        BoolProperty(
            description="Act on the locks that hold the selected bones now", options=HIDDEN
        ),
    ]
    axis: Annotated[
        str,
        EnumProperty(
            description="The axis that a drag starts with",
            items=[(name, name, "") for name in ("VIEW", *AXES)],
            options=HIDDEN,
        ),
    ]
    is_local: Annotated[bool, BoolProperty(description="Take the point's own axis", options=HIDDEN)]

    def change(self) -> tuple[Vector, Quaternion]:
        raise NotImplementedError

    def locks(self, context: Context) -> list[Lock]:
        if not self.on_selected:
            return super().locks(context)
        frame, found = in_editor(context).scene.frame_current_final, []
        for rig, bones in selected_bones(context).items():
            keys = {row.key for bone in bones if (row := snapshot.holding(rig, bone, frame)[0])}
            found += [lock for lock in api.locks(rig) if lock.key in keys]
        if not found:
            raise IKLockError("No selected bone is locked on this frame. Go to a frame of its hold")
        return found

    def run(self, context: Context) -> None:
        locks = self.locks(context)
        warnings = move_points(locks, *self.change(), sets_keys=self.sets_keys)
        self.tell(f"Changed the point of {counted(len(locks), 'lock')}", warnings)

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.on_selected and not (_is_grab_key(event) and _needs_own_grab(context)):
            return {"PASS_THROUGH"}
        if "RUNNING_MODAL" in (outcome := super().invoke(context, event)):
            self.mouse.axis, self.mouse.is_local = self.axis.removeprefix("VIEW"), self.is_local
        return outcome

    def pick_up(self, journal: Journal) -> Matrix:
        self.points = [Point(lock, journal, sets_keys=self.sets_keys) for lock in self.held]
        return self.points[0].pivot

    def show(self) -> None:
        for point in self.points:
            point.place(*self.change())

    def has_changed(self) -> bool:
        move, turn = self.change()
        return bool(move.length or turn.angle)


class GHIKLOCK_OT_move_point(_OnPoint):
    """Move the point that this lock holds its bone to"""

    bl_idname = "gh_ik_lock.move_point"
    bl_label = "Move IK Lock's Point"

    offset: Annotated[
        Vector,
        FloatVectorProperty(
            name="Move", description="In the world", subtype="TRANSLATION", options={"SKIP_SAVE"}
        ),
    ]

    def change(self) -> tuple[Vector, Quaternion]:
        return self.offset.copy(), Quaternion()

    def take(self, mouse: Mouse) -> str:
        self.offset = mouse.move()
        return in_words(self.offset.length, self.held[0].rig)


class GHIKLOCK_OT_turn_point(_OnPoint):
    """Turn the point that this lock holds its bone to"""

    bl_idname = "gh_ik_lock.turn_point"
    bl_label = "Turn IK Lock's Point"

    rotation: Annotated[
        Euler,
        FloatVectorProperty(
            name="Turn",
            description="About the world's axes",
            subtype="EULER",
            unit="ROTATION",
            options={"SKIP_SAVE"},
        ),
    ]

    def change(self) -> tuple[Vector, Quaternion]:
        return Vector(), self.rotation.to_quaternion()

    def take(self, mouse: Mouse) -> str:
        turn = mouse.turn()
        self.rotation = turn.to_euler()
        return f"{degrees(min(turn.angle, 2 * pi - turn.angle)):.1f}°"
