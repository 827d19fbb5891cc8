"""The handle beside a held limb's elbow or knee, and the drag that turns it about the limb."""

from dataclasses import dataclass
from math import degrees, radians
from typing import Annotated

import numpy as np
from bpy.props import FloatProperty
from bpy.types import Context, GizmoGroup
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Matrix, Quaternion, Vector

from ...blender.bones import pose_bones
from ...blender.journal import Journal
from ...blender.typed import assign, in_editor
from ...errors import IKLockError
from ...locks import store
from ...skeleton.model import Jointed
from ...workflows.locks.aiming import Aim, aimed_limb, turn_elbow
from ..locks import snapshot
from ..locks.snapshot import Row
from ..overlay import paint
from .gizmo import lock_at_hand
from .mouse import STEP, Mouse
from .operators import Drag

#: As shares of the limb's length: how far the handle is from the joint, and the least bend.
LEVER, STRAIGHT = 0.2, 1e-3
#: As a share of the size that the preferences give a gizmo.
SIZE = 0.12
#: The turns that one move of the mouse chooses from.
STEPS = np.radians(np.arange(-60, 60.1, 0.25))
#: In pixels per radian: of two places that look alike, the handle takes the nearer.
INERTIA = 2.0


@dataclass(frozen=True)
class Handle:
    """In the world. It goes round the line through `centre` along `axis`."""

    centre: Vector
    axis: Vector
    arm: Vector

    def at(self, angle: float) -> Vector:
        return self.centre + Quaternion(self.axis, angle) @ self.arm


def handle_of(row: Row) -> Handle | None:
    """None also for a limb that is dead straight."""
    rig = row.rig

    def find() -> Jointed | None:
        return next((aimed_limb(x) for x in store.locks_of(rig) if x.key == row.key), None)

    limb = snapshot.remembered(("aimed", rig.session_uid, row.key), find)
    if limb is None:
        return None
    joints = limb.places(lambda bone: np.array(rig.matrix_world @ pose_bones(rig)[bone].matrix))
    top, joint, end = map(Vector, joints.tolist())
    axis, length = (end - top).normalized(), (joint - top).length + (end - joint).length
    centre = top + axis * axis.dot(joint - top)
    if (bend := joint - centre).length < STRAIGHT * length:
        return None
    # The solver of an FK limb works in the rig's own space.
    way = -1 if row.limb and rig.matrix_world.is_negative else 1
    return Handle(centre, axis * way, bend + bend.normalized() * LEVER * length)


class GHIKLOCK_OT_turn_elbow(Drag):
    """Turn the elbow or knee of the limb that this lock holds. The hand or foot stays"""

    bl_idname = "gh_ik_lock.turn_elbow"
    bl_label = "Turn Elbow or Knee"

    angle: Annotated[
        float,
        FloatProperty(
            name="Angle", description="About the limb", subtype="ANGLE", options={"SKIP_SAVE"}
        ),
    ]

    def run(self, context: Context) -> None:
        (lock,) = self.locks(context)
        turn_elbow(lock, self.angle, sets_keys=self.sets_keys)
        self.tell(f"Turned the limb of '{lock.bone}' by {degrees(self.angle):.0f}°")

    def pick_up(self, journal: Journal) -> Matrix:
        (lock,) = self.held
        self.aim = Aim(lock, journal, sets_keys=self.sets_keys)
        row = snapshot.rows_of(lock.rig).get(lock.key)
        if row is None or (handle := handle_of(row)) is None:
            raise IKLockError(
                f"The limb of '{lock.bone}' is straight. Go to a frame where it bends"
            )
        self.handle, self.swept = handle, 0.0
        return Matrix.Translation(handle.centre[:])

    def take(self, mouse: Mouse) -> str:
        """The handle goes as near to the mouse as its circle lets it."""

        def pixel(angle: float) -> Vector:
            place = location_3d_to_region_2d(mouse.region, mouse.view, self.handle.at(angle))
            return place or mouse.start

        wanted = pixel(0) + mouse.at - mouse.start
        self.swept += min(
            STEPS.tolist(), key=lambda x: (pixel(self.swept + x) - wanted).length + INERTIA * abs(x)
        )
        stepped = round(self.swept / STEP) * STEP if mouse.is_stepped else self.swept
        self.angle = radians(mouse.number()) if mouse.typed else stepped
        return f"{degrees(self.angle):.1f}°"

    def show(self) -> None:
        self.aim.turn(self.angle)

    def has_changed(self) -> bool:
        return bool(self.angle)


def _shown(context: Context) -> tuple[Row, Handle] | None:
    row = lock_at_hand(context)
    is_on = row and row.strength(in_editor(context).scene.frame_current_final)
    return (row, handle) if row and is_on and (handle := handle_of(row)) else None


class GHIKLOCK_GGT_elbow(GizmoGroup):
    bl_label = "IK Lock's Elbow or Knee"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return _shown(context) is not None

    def setup(self, context: Context) -> None:
        self.ball = self.gizmos.new("GIZMO_GT_move_3d")
        assign(self.ball, draw_options={"ALIGN_VIEW", "FILL"}, scale_basis=SIZE)
        assign(self.ball, color=paint.BLENDING, color_highlight=paint.WHITE)
        assign(self.ball, alpha=0.8, alpha_highlight=1.0, select_bias=3)
        self.settings = self.ball.target_set_operator("gh_ik_lock.turn_elbow")
        self.settings.until_release = True

    def draw_prepare(self, context: Context) -> None:
        if shown := _shown(context):
            self.settings.key = shown[0].key
            self.ball.matrix_basis = Matrix.Translation(shown[1].at(0)[:])
