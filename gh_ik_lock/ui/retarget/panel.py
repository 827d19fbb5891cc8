"""The Retarget panel, with the map of the bones."""

from bpy.types import Context, Object, UILayout

from ... import names
from ...blender.bones import rest_bones
from ...blender.typed import present
from ...errors import IKLockError
from ...workflows.retarget.bone_map import bone_map, corrections
from ..base import ClosedPanel, active_object, draw_text, short_name
from ..locks import snapshot
from .operators import HOW_TO_SELECT, source_of

RETARGET, MAP_BONE = "gh_ik_lock.retarget", "gh_ik_lock.map_bone"


class GHIKLOCK_PT_retarget(ClosedPanel):
    bl_label = "Retarget"

    def draw(self, context: Context) -> None:
        layout, source, target = self.layout, source_of(context), active_object(context)
        row = layout.row(align=True)
        row.operator(RETARGET, icon="ARMATURE_DATA")
        present(row.operator(RETARGET, text="All Actions")).all_actions = True
        text = f"From '{source.name}' onto '{target.name}'" if source else HOW_TO_SELECT
        draw_text(layout, context, text, lines=2)


class GHIKLOCK_PT_bone_map(ClosedPanel):
    bl_label = "Map"
    bl_parent_id = "GHIKLOCK_PT_retarget"

    def draw(self, context: Context) -> None:
        source, target = source_of(context), active_object(context)
        found = _map_or_reason(source, target) if source else HOW_TO_SELECT
        if isinstance(found, str):
            draw_text(self.layout, context, found, "ERROR" if source else "NONE")
            return
        corrected = corrections(target, set(rest_bones(present(source)).keys()))
        column = self.layout.column(align=True)
        for bone, other in found.items():
            _draw_pair(column.row(align=True), bone, other, bone in corrected)
        add = present(self.layout.operator(MAP_BONE, text="Add Bone", icon="ADD"))
        add.bone = add.source_bone = ""


def _map_or_reason(source: Object, target: Object) -> dict[str, str] | str:
    def work_out() -> dict[str, str] | str:
        try:
            return bone_map(source, target)
        except IKLockError as error:
            return str(error)

    question = "map", source.session_uid, target.session_uid, target.get(names.BONE_MAP_TAG)
    return snapshot.remembered(question, work_out)


def _draw_pair(row: UILayout, bone: str, other: str, is_corrected: bool) -> None:
    row.label(text=short_name(bone), translate=False)
    edit = present(row.operator(MAP_BONE, text=short_name(other) or "–", translate=False))
    edit.bone, edit.source_bone = bone, other
    if is_corrected:
        reset = present(row.operator(MAP_BONE, text="", icon="LOOP_BACK"))
        reset.bone, reset.reset = bone, True
