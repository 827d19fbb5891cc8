"""Exports that look like the viewport while locks are live."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ...workflows.export import fbx
from ...workflows.export.engines import ENGINES
from ..base import Command, SubPanel, active_rig, draw_text
from ..locks import snapshot

PRESETS = [
    ("NONE", "Blender", "The axes and units of Blender's own exporter"),
    *(
        (name, x.label, f"{x.convention}, as {x.label} documents it. Not tried in {x.label} itself")
        for name, x in ENGINES.items()
    ),
]


class GHIKLOCK_OT_export_fbx(Command, ExportHelper):  # type: ignore[misc]
    """Write an FBX file with the locks baked in. In this file they stay live"""

    bl_idname = "gh_ik_lock.export_fbx"
    bl_label = "Export FBX with IK Locks Baked"
    bl_options = {"REGISTER"}
    filename_ext = ".fbx"

    __annotations__ = {
        "filter_glob": StringProperty(default="*.fbx", options={"HIDDEN"}),
        "selected_only": BoolProperty(name="Selected Objects", description="Export only these"),
        "all_actions": BoolProperty(
            name="All Actions",
            description="Write each action as a take, instead of the scene as it plays",
        ),
        "engine": EnumProperty(name="Preset", description="Axes and units", items=PRESETS),
    }

    @classmethod
    def obstacle(cls, context: Any) -> str:
        return "" if context.mode in ("OBJECT", "POSE") else "Switch to Object or Pose Mode"

    def run(self: Any, context: Any) -> None:
        path = Path(bpy.path.abspath(self.filepath))
        warnings = fbx.export_fbx(
            context.scene,
            path,
            selected_only=self.selected_only,
            all_actions=self.all_actions,
            engine=self.engine if self.engine in ENGINES else None,
        )
        self.tell(f"Wrote {path}", warnings)


class GHIKLOCK_PT_export(SubPanel):
    bl_label = "Export"

    def draw_header_preset(self: Any, context: Any) -> None:
        if _has_locks(context):
            self.layout.label(text="FBX needs a bake", icon="ERROR")

    def draw(self: Any, context: Any) -> None:
        if _has_locks(context):
            draw_text(
                self.layout,
                context,
                "glTF export bakes live locks by itself. Blender's FBX export turns them into junk "
                "takes: bake first, or use these buttons.",
            )
        column = self.layout.column(align=True)
        column.operator(
            "gh_ik_lock.export_fbx", text="Export FBX, Locks Baked", icon="EXPORT"
        ).engine = "NONE"
        row = column.row(align=True)
        for name, engine in ENGINES.items():
            button = row.operator("gh_ik_lock.export_fbx", text=engine.label)
            button.engine, button.all_actions = name, True


def _has_locks(context: Any) -> bool:
    rig = active_rig(context)
    return bool(rig and (snapshot.rows_of(rig) or snapshot.elsewhere(rig)))


CLASSES = (GHIKLOCK_OT_export_fbx, GHIKLOCK_PT_export)
