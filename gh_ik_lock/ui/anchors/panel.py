"""The Anchors panel."""

from typing import Any

from bpy.types import Object

from ...workflows.anchors import activations, orientation, storage
from ..base import SubPanel, active_rig
from ..locks import snapshot
from .operators import PLACES, chosen_anchor, chosen_character


class GHIKLOCK_PT_anchors(SubPanel):
    bl_label = "Anchors"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return context.mode in ("OBJECT", "POSE")

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        manager = context.window_manager
        row = layout.row(align=True)
        for place, text, _, icon, _ in PLACES:
            if place == "BONE":
                at_bone = row.row(align=True)
                at_bone.enabled = context.active_pose_bone is not None
                at_bone.operator("gh_ik_lock.add_anchor", text=text, icon="ADD").at = place
            else:
                row.operator_menu_enum(
                    "gh_ik_lock.add_anchor", "anchor_type", text=text, icon=icon
                ).at = place
        anchor = chosen_anchor(context)
        if anchor is None or anchor != context.active_object:
            layout.prop(
                manager, "gh_ik_lock_anchor", text="", icon="EMPTY_ARROWS", placeholder="Anchor"
            )
        if anchor:
            _draw_anchor(layout, context, anchor)


def _draw_anchor(layout: Any, context: Any, anchor: Object) -> None:
    layout.label(
        text=orientation.label(anchor[storage.TYPE_TAG]).title() + _status(context, anchor),
        translate=False,
    )
    if not active_rig(context):
        rig = chosen_character(context)
        layout.prop(
            context.window_manager,
            "gh_ik_lock_character",
            text="",
            icon="ARMATURE_DATA",
            placeholder=rig.name if rig else "Character",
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


def _status(context: Any, anchor: Object) -> str:
    def spans() -> list[tuple[float, float, str]]:
        own = activations.by_anchor(snapshot.armatures()).get(anchor, [])
        return [(each.start, each.release, each.lock.rig.name) for each in own]

    frame = context.scene.frame_current_final
    known = snapshot.remembered(("anchor", anchor.session_uid), spans)
    return next((f", active on {rig}" for start, end, rig in known if start <= frame < end), "")


CLASSES = (GHIKLOCK_PT_anchors,)
