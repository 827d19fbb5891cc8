"""Hand a click on a bar in the 3D view to its drag. A gizmo is asked before the active tool."""

from collections.abc import Sequence

from bpy.types import Context, Gizmo, GizmoGroup

from ...blender.typed import in_editor, present
from . import placing


class GHIKLOCK_GT_bars(Gizmo):
    def draw(self, context: Context) -> None:
        """The overlay draws the bars, also while gizmos are hidden."""

    def test_select(self, context: Context, location: Sequence[int] | None) -> int:
        return 0 if placing.hit(in_editor(context), *present(location)) else -1


class GHIKLOCK_GGT_bars(GizmoGroup):
    bl_label = "IK Lock Bars"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"PERSISTENT", "SCALE", "SHOW_MODAL_ALL"}

    def setup(self, context: Context) -> None:
        gizmo = self.gizmos.new("GHIKLOCK_GT_bars")
        gizmo.use_tooltip = False
        gizmo.target_set_operator("gh_ik_lock.retime_lock").by_mouse = True
