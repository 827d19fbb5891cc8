"""Rest On."""

from typing import Annotated, cast

import bpy
import numpy as np
from bpy.props import FloatVectorProperty, StringProperty
from bpy.types import Context, Event, Object
from bpy_extras import view3d_utils
from mathutils import Vector

from ... import names
from ...blender.typed import named, object_of, present
from ...errors import IKLockError
from ...locks import store
from ...workflows import upkeep
from ...workflows.locks import resting
from ..base import Command, Outcome, mode_obstacle
from . import choice
from .making import control_for
from .row_operators import listed_lock

HINT = "Click the surface to rest on. Esc or a right click cancels"
WANTED = "Select a hand, a foot or the hips in Pose Mode, or a lock's empty or an anchor"
LOOKING_ROUND = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NUMPAD", "NDOF")
MOST_LAYERS = 50


def _under_mouse(context: Context, event: Event, rig: Object) -> tuple[Object, Vector] | None:
    """The click may be in another region than the button."""
    areas = (x for x in present(context.screen).areas if x.type == "VIEW_3D")
    for region in (x for area in areas for x in area.regions if x.type == "WINDOW"):
        spot = event.mouse_x - region.x, event.mouse_y - region.y
        if not (0 <= spot[0] < region.width and 0 <= spot[1] < region.height):
            continue
        start = view3d_utils.region_2d_to_origin_3d(region, present(region.data), spot)
        way = view3d_utils.region_2d_to_vector_3d(region, present(region.data), spot)
        return surface_along(context, start, way, rig)
    return None


def surface_along(
    context: Context, start: Vector, way: Vector, rig: Object
) -> tuple[Object, Vector] | None:
    """It looks through the character."""
    for _ in range(MOST_LAYERS):
        graph = context.evaluated_depsgraph_get()
        is_hit, place, _, _, hit, matrix = present(context.scene).ray_cast(graph, start, way)
        if not is_hit:
            break
        own = cast("Object", present(hit).original)
        if rig not in (own.find_armature(), own.parent):
            apart = np.array(matrix) - np.array(own.evaluated_get(graph).matrix_world)
            if np.abs(apart).max() > 1e-5:
                raise IKLockError(
                    f"That is an instance of '{own.name}', which a lock cannot ride on. "
                    "Use Object > Apply > Make Instances Real first"
                )
            return own, place
        start = place + way * 1e-4 * max(1.0, place.length)
    return None


class GHIKLOCK_OT_rest_on(Command):
    """Click a surface, and the selected hand, foot or hips lie on it from this frame on"""

    bl_idname = "gh_ik_lock.rest_on"
    bl_label = "Rest On"

    key: Annotated[
        str,
        StringProperty(
            description="Which lock. By default, that of the selection",
            options={"HIDDEN", "SKIP_SAVE"},
        ),
    ]
    surface: Annotated[
        str,
        StringProperty(
            name="Surface",
            description="The mesh object's name. By default, the one that is selected",
            options={"SKIP_SAVE"},
        ),
    ]
    at: Annotated[
        Vector,
        FloatVectorProperty(
            name="At",
            description="The point in the world to rest nearest to. By default, where it is",
            subtype="TRANSLATION",
            options={"SKIP_SAVE"},
        ),
    ]

    @classmethod
    def obstacle(cls, context: Context) -> str:
        active = context.active_object
        is_point = active and active.type == "EMPTY" and active.get(names.ID_TAG)
        return mode_obstacle(context) or ("" if is_point or choice.listed_rig(context) else WANTED)

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.surface:
            return self.execute(context)
        present(context.window).cursor_modal_set("EYEDROPPER")
        present(context.workspace).status_text_set(HINT)
        present(context.window_manager).modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Outcome:
        if event.type.startswith(LOOKING_ROUND):
            return {"PASS_THROUGH"}
        if event.type in ("ESC", "RIGHTMOUSE"):
            self.cancel(context)
            return {"CANCELLED"}
        if (event.type, event.value) != ("LEFTMOUSE", "PRESS"):
            return {"RUNNING_MODAL"}
        active = present(context.active_object)
        rig = next((lock.rig for lock in store.locks_using([active])), active)
        try:
            hit = _under_mouse(context, event, rig)
        except IKLockError as error:
            self.report({"WARNING"}, str(error))
            hit = None
        if hit is None:
            return {"RUNNING_MODAL"}
        self.cancel(context)
        self.surface, self.at = hit[0].name, hit[1]
        return self.execute(context)

    def cancel(self, context: Context) -> None:
        present(context.window).cursor_modal_restore()
        present(context.workspace).status_text_set(None)

    def run(self, context: Context) -> None:
        surface, at = (
            self._surface(context),
            self.at[:] if self.properties.is_property_set("at") else None,
        )
        if self.key:
            rested = resting.rest(listed_lock(context, self.key), surface, at)
        elif bone := context.active_pose_bone:
            rig = object_of(bone)
            rested = resting.rest_bone(rig, control_for(rig, bone.name) or bone.name, surface, at)
        else:
            active = present(context.active_object)
            upkeep.catch_up()
            if not (locks := store.locks_using([active])):
                idle = f"'{active.name}' holds nothing yet. Activate it first"
                raise IKLockError(idle if active.get(names.ID_TAG) else WANTED)
            rested = resting.rest(locks[0], surface, at)
        lock = rested.locks[0]
        self.tell(
            f"'{lock.bone}' rests on '{surface.name}' from frame {lock.held[0]:g}", rested.warnings
        )

    def _surface(self, context: Context) -> Object:
        selected = [each for each in context.selected_objects if each.type == "MESH"]
        if not self.surface and len(selected) == 1:
            return selected[0]
        if found := named(bpy.data.objects, self.surface):
            return found
        raise IKLockError(f"There is no surface '{self.surface}'. Click a mesh, or give its name")
