"""Arrows and rings on the chosen lock's point, in Pose Mode."""

from collections.abc import Sequence
from typing import cast

import bpy
from bpy.types import Context, Gizmo, GizmoGroup, OperatorProperties, SpaceView3D
from mathutils import Matrix, Vector

from ...blender import scenes, versions
from ...blender.bones import pose_bones
from ...blender.typed import assign, in_editor, present
from ..locks import choice, snapshot
from ..locks.snapshot import Row
from ..overlay import paint
from .mouse import AXES
from .operators import cannot_be_moved

TOOLS_WITH_GIZMOS = ("builtin.move", "builtin.rotate", "builtin.scale", "builtin.transform")
#: As shares of the size that the preferences give a gizmo.
ARROW, RING, CENTRE = 0.9, 0.55, 0.14


def lock_at_hand(context: Context) -> Row | None:
    """The one whose gizmos may be shown."""
    row = choice.at_hand(context) if context.mode == "POSE" and paint.is_on() else None
    if row is None or row.prop or row.muted or row.empty not in bpy.data.objects:
        return None
    return None if in_editor(context).screen.is_animation_playing else row


def _shown_lock(context: Context) -> Row | None:
    row = lock_at_hand(context)
    return None if row is None or _has_blenders_gizmo(context, row) else row


def _has_blenders_gizmo(context: Context, row: Row) -> bool:
    """On a locked bone that one moves the point already, and two would be in each other's way."""
    space, rig = cast("SpaceView3D", context.space_data), present(context.active_object)
    tool = in_editor(context).workspace.tools.from_space_view3d_mode("POSE")
    of_tool = space.show_gizmo_tool and tool and tool.idname in TOOLS_WITH_GIZMOS
    of_view = space.show_gizmo_object_translate or space.show_gizmo_object_rotate
    bone = pose_bones(rig).get(row.bone)
    is_shown = of_tool or (space.show_gizmo_context and of_view)
    if not (is_shown and bone and versions.is_selected(bone)):
        return False
    holders = snapshot.holding(rig, row.bone, in_editor(context).scene.frame_current_final)
    return row in holders and not cannot_be_moved(bone)


class GHIKLOCK_GGT_point(GizmoGroup):
    bl_label = "IK Lock's Point"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return _shown_lock(context) is not None

    def setup(self, context: Context) -> None:
        theme = scenes.preferences().themes[0].user_interface
        self.parts = list[tuple[Gizmo, OperatorProperties, bool]]()
        for axis in AXES:
            colour = getattr(theme, f"axis_{axis.lower()}")
            arrow = self._add("GIZMO_GT_arrow_3d", "move_point", axis, colour, ARROW)
            assign(arrow, length=0.8, line_width=2)
            # Its stem starts outside the centre, which stays free to be grabbed.
            arrow.matrix_offset, arrow.use_draw_offset_scale = Matrix.Translation((0, 0, 0.2)), True
            ring = self._add("GIZMO_GT_dial_3d", "turn_point", axis, colour, RING)
            assign(ring, draw_options={"CLIP"}, line_width=3)
        centre = self._add("GIZMO_GT_move_3d", "move_point", "VIEW", paint.WHITE, CENTRE)
        assign(centre, draw_options={"ALIGN_VIEW", "FILL_SELECT"}, line_width=2, select_bias=2)

    def _add(
        self, kind: str, operator: str, axis: str, colour: Sequence[float], size: float
    ) -> Gizmo:
        gizmo = self.gizmos.new(kind)
        gizmo.color, gizmo.color_highlight = colour, paint.WHITE
        gizmo.alpha, gizmo.alpha_highlight, gizmo.scale_basis = 0.8, 1.0, size
        settings = gizmo.target_set_operator(f"gh_ik_lock.{operator}")
        settings.axis, settings.until_release = axis, True
        self.parts.append((gizmo, settings, operator == "turn_point"))
        return gizmo

    def draw_prepare(self, context: Context) -> None:
        if (row := _shown_lock(context)) is None:
            return
        world = bpy.data.objects[row.empty].matrix_world
        is_local = in_editor(context).scene.transform_orientation_slots[0].type in (
            "LOCAL",
            "NORMAL",
        )
        for gizmo, settings, turns in self.parts:
            along = Vector([float(each == settings.axis) for each in AXES])
            turn = Vector((0, 0, 1)).rotation_difference(along if along.length else (0, 0, 1))
            turn = world.to_quaternion() @ turn if is_local else turn
            gizmo.matrix_basis = Matrix.LocRotScale(world.translation[:], turn, None)
            gizmo.hide = not (row.holds_rotation if turns else row.holds_position)
            settings.key, settings.is_local = row.key, is_local
