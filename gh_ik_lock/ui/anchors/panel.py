"""The Anchors panel."""

from bpy.types import Context, Object, UILayout

from ...blender.typed import present
from ...workflows.anchors import activations, orientation, storage
from ..base import SidebarPanel, active_rig
from ..locks import snapshot
from .operators import ANCHOR, CHARACTER, PLACES, chosen_anchor, chosen_character

ADD = "gh_ik_lock.add_anchor"


class GHIKLOCK_PT_anchors(SidebarPanel):
    bl_label = "Anchors"
    bl_parent_id = "GHIKLOCK_PT_props"

    def draw(self, context: Context) -> None:
        layout, manager = self.layout, context.window_manager
        layout.label(text="Add one at the:")
        row = layout.row(align=True)
        for place, text, _, icon, _ in PLACES:
            if place == "BONE":
                at_bone = row.row(align=True)
                at_bone.enabled = context.active_pose_bone is not None
                button = at_bone.operator(ADD, text=text, icon="ADD")
            else:
                button = row.operator_menu_enum(ADD, "anchor_type", text=text, icon=icon)
            present(button).at = place
        anchor = chosen_anchor(context)
        if anchor and anchor == context.active_object:
            layout.label(text=anchor.name, icon="EMPTY_ARROWS", translate=False)
        else:
            layout.prop(manager, ANCHOR, text="", icon="EMPTY_ARROWS", placeholder="Pick an anchor")
        if anchor:
            _draw_anchor(layout, context, anchor)


def _draw_anchor(layout: UILayout, context: Context, anchor: Object) -> None:
    title = orientation.label(anchor[storage.TYPE_TAG]).title()
    layout.label(text=title + _status(context, anchor), translate=False)
    if rig := active_rig(context):
        layout.label(text=rig.name, icon="ARMATURE_DATA", translate=False)
    else:
        name = rig.name if (rig := chosen_character(context)) else "Character"
        layout.prop(
            context.window_manager, CHARACTER, text="", icon="ARMATURE_DATA", placeholder=name
        )
    row = layout.row(align=True)
    row.operator("gh_ik_lock.activate_anchor", text="Activate", icon="PINNED")
    row.operator("gh_ik_lock.deactivate_anchor", text="Deactivate", icon="UNPINNED")
    rest = layout.row()
    # It acts on the selection.
    rest.enabled = anchor == context.active_object
    rest.operator("gh_ik_lock.rest_on")
    column, is_pelvis = layout.column(align=True), anchor[storage.TYPE_TAG] == "PELVIS"
    for name, text in (
        ("weight", "Weight"),
        ("lean", "Lean, and Keep the Motion") if is_pelvis else ("pull", "Pull Body"),
        ("blend_in_time", "Blend In, Seconds"),
        ("blend_out_time", "Blend Out, Seconds"),
        ("aim_angle", "Turn Elbow or Knee"),
        ("aim_offset", "Aim Elbow or Knee Toward"),
    ):
        if anchor.get(name) is not None:
            column.prop(anchor, f'["{name}"]', text=text, slider=name in ("weight", "pull"))


def _status(context: Context, anchor: Object) -> str:
    def spans() -> list[tuple[float, float, str]]:
        own = activations.by_anchor(snapshot.armatures()).get(anchor, [])
        return [(each.start, each.release, each.lock.rig.name) for each in own]

    frame = present(context.scene).frame_current_final
    known = snapshot.remembered(("anchor", anchor.session_uid), spans)
    return next((f", active on {rig}" for start, end, rig in known if start <= frame < end), "")
