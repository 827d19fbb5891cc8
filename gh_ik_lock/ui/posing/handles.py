"""A dot on each part that the whole body can be dragged by, and on each pinned bone."""

from bpy.props import BoolProperty
from bpy.types import Context, Gizmo, GizmoGroup, Object, OperatorProperties, WindowManager
from mathutils import Matrix

from ...blender.bones import pose_bones
from ...blender.typed import assign, in_editor
from ...skeleton import recognise
from ...workflows.posing import parts
from ..base import active_object, active_rig, mode_obstacle, redraw
from ..overlay import paint

SHOWN = "gh_ik_lock_whole_body"
#: As a share of the size that the preferences give a gizmo.
SIZE = 0.11

#: By rig. Recognising a rig takes too long to do on each redraw.
_usual: dict[int, list[str]] = {}


def _on_toggle(_: WindowManager, context: Context) -> None:
    _usual.clear()
    redraw(context)


def bones_with_handles(rig: Object) -> dict[str, bool]:
    """And whether each is pinned."""
    usual = _usual.get(rig.session_uid)
    if usual is None or not all(bone in pose_bones(rig) for bone in usual):
        usual = _usual[rig.session_uid] = parts.usual_parts(rig, recognise(rig))
    return dict.fromkeys(usual, False) | dict.fromkeys(parts.pinned_bones(rig), True)


class GHIKLOCK_GGT_body(GizmoGroup):
    bl_label = "Whole Body"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        is_shown = getattr(context.window_manager, SHOWN) and not mode_obstacle(context)
        return (
            bool(is_shown and active_rig(context))
            and not in_editor(context).screen.is_animation_playing
        )

    def setup(self, context: Context) -> None:
        self.dots = list[tuple[Gizmo, OperatorProperties]]()

    def draw_prepare(self, context: Context) -> None:
        rig = active_object(context)
        bones = bones_with_handles(rig)
        while len(self.dots) < len(bones):
            dot = self.gizmos.new("GIZMO_GT_move_3d")
            assign(dot, draw_options={"ALIGN_VIEW", "FILL"}, scale_basis=SIZE, select_bias=1)
            assign(dot, color_highlight=paint.WHITE, alpha=0.8, alpha_highlight=1.0)
            self.dots.append((dot, dot.target_set_operator("gh_ik_lock.reach")))
        for number, (dot, _) in enumerate(self.dots):
            dot.hide = number >= len(bones)
        for (dot, settings), (bone, is_pinned) in zip(self.dots, bones.items(), strict=False):
            assign(settings, bone=bone, until_release=True)
            dot.color = paint.HELD if is_pinned else paint.WAITING
            dot.matrix_basis = Matrix.Translation(
                (rig.matrix_world @ pose_bones(rig)[bone].head)[:]
            )


MANAGER_PROPERTIES = {
    SHOWN: BoolProperty(
        name="Whole Body",
        description="Show dots on the body. Drag one and the body follows; click one to pin it",
        update=_on_toggle,
    )
}
