"""The Posing panel."""

from bpy.types import Context, Object, UILayout

from ...blender.bones import pose_bones
from ...blender.typed import assign, present
from ...posing import layout as controls
from ..base import ClosedPanel, active_object
from .handles import SHOWN


class GHIKLOCK_PT_posing(ClosedPanel):
    bl_label = "Posing"

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_object(context)
        added = controls.added_bones(rig)
        body = layout.row(align=True)
        body.prop(context.window_manager, SHOWN, icon="ARMATURE_DATA")
        body.operator("gh_ik_lock.pin_bones", text="Pin", icon="PINNED")
        buttons = layout.column(align=True)
        add, use = buttons.row(align=True), buttons.column(align=True)
        add.enabled, use.enabled = not added, bool(added)
        add.operator("gh_ik_lock.add_controls", icon="CON_KINEMATIC")
        snap = "gh_ik_lock.snap_controls"
        use.operator(snap, icon="SNAP_ON")
        present(
            use.operator(snap, text="Snap Controls on All Frames", icon="ACTION")
        ).all_frames = True
        use.operator("gh_ik_lock.bake_controls", icon="KEYINGSET")
        _draw_switches(layout.column(align=True), rig, added)
        pack = layout.column(align=True)
        pack.operator("gh_ik_lock.split_poses", icon="NLA")
        pack.operator("gh_ik_lock.export_poses", icon="EXPORT")


def _draw_switches(layout: UILayout, rig: Object, added: dict[str, str]) -> None:
    def switches(label: str, part: str, name: str, states: tuple[str, str]) -> None:
        own = (added.get(f"IK_{part}{side}", "") for side in ("Left", "Right"))
        if not (bones := [x for x in own if x and controls.has_switch(rig, x, name)]):
            return
        row = layout.row(align=True)
        row.label(text=label)
        for side, bone in zip("LR", bones, strict=False):
            is_on = bool(pose_bones(rig)[bone][name] >= 0.5)
            button = row.operator("gh_ik_lock.switch_limb", text=f"{side}: {states[is_on]}")
            assign(present(button), bone=bone, follow=name == controls.FOLLOW)

    switches("Arms", "Hand", controls.IK, ("FK", "IK"))
    switches("Legs", "Foot", controls.IK, ("FK", "IK"))
    switches("Hands", "Hand", controls.FOLLOW, ("World", "Body"))
    if (head := added.get(controls.HEAD)) and controls.has_switch(rig, head, controls.LOOK_AT):
        layout.prop(pose_bones(rig)[head], f'["{controls.LOOK_AT}"]', text="Look At", slider=True)
