"""Hand a click on a bar in the 3D view to its drag. A gizmo is asked before the active tool."""

from typing import Any

from bpy.types import Gizmo, GizmoGroup

from . import placing


class GHIKLOCK_GT_bars(Gizmo):
    def draw(self, context: Any) -> None:
        """The overlay draws the bars, also while gizmos are hidden."""

    def test_select(self, context: Any, location: Any) -> int:
        return 0 if placing.hit(context, *location) else -1


class GHIKLOCK_GGT_bars(GizmoGroup):
    bl_label = "IK Lock Bars"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"PERSISTENT", "SCALE", "SHOW_MODAL_ALL"}

    def setup(self, context: Any) -> None:
        gizmo: Any = self.gizmos.new("GHIKLOCK_GT_bars")
        gizmo.use_tooltip = False
        gizmo.target_set_operator("gh_ik_lock.retime_lock").by_mouse = True


CLASSES = (GHIKLOCK_GT_bars, GHIKLOCK_GGT_bars)
