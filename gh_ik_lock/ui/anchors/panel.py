"""The Anchors panel."""

from bpy.types import Context, Object, UILayout

from ...blender.typed import present
from ...workflows.anchors import activations, orientation, storage
from ..base import SubPanel, active_rig, mode_obstacle
from ..locks import snapshot
from .operators import ANCHOR, CHARACTER, PLACES, chosen_anchor, chosen_character

ADD = "gh_ik_lock.add_anchor"


class GHIKLOCK_PT_anchors(SubPanel):
    bl_label = "Anchors"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return not mode_obstacle(context)

    def draw(self, context: Context) -> None:
        layout, manager = self.layout, context.window_manager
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
        if anchor is None or anchor != context.active_object:
            layout.prop(manager, ANCHOR, text="", icon="EMPTY_ARROWS", placeholder="Anchor")
        if anchor:
            _draw_anchor(layout, context, anchor)


def _draw_anchor(layout: UILayout, context: Context, anchor: Object) -> None:
    title = orientation.label(anchor[storage.TYPE_TAG]).title()
    layout.label(text=title + _status(context, anchor), translate=False)
    if not active_rig(context):
        name = rig.name if (rig := chosen_character(context)) else "Character"
        layout.prop(
            context.window_manager, CHARACTER, text="", icon="ARMATURE_DATA", placeholder=name
        )
    row = layout.row(align=True)
    row.operator("gh_ik_lock.activate_anchor", text="Activate", icon="PINNED")
    row.operator("gh_ik_lock.deactivate_anchor", text="Deactivate", icon="UNPINNED")
    column, is_pelvis = layout.column(align=True), anchor[storage.TYPE_TAG] == "PELVIS"
    for name, text in (
        ("weight", "Weight"),
        ("lean", "Lean, and Keep the Motion") if is_pelvis else ("pull", "Pull"),
        ("blend_in_time", "Blend In (s)"),
        ("blend_out_time", "Blend Out (s)"),
        ("aim_angle", "Aim Angle"),
        ("aim_offset", "Aim Offset"),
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
