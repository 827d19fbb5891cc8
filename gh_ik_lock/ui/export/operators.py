"""Exports that look like the viewport while locks are live."""

from pathlib import Path
from typing import Annotated

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper

from ...blender.typed import present
from ...workflows.export import fbx
from ...workflows.export.engines import ENGINES
from ..base import ClosedPanel, Command, active_rig, draw_text, mode_obstacle
from ..locks import snapshot

ALL_ACTIONS = "Write each action as a take, instead of the scene as it plays"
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

    filter_glob: Annotated[str, StringProperty(default="*.fbx", options={"HIDDEN"})]
    selected_only: Annotated[
        bool, BoolProperty(name="Selected Objects", description="Export only these")
    ]
    all_actions: Annotated[bool, BoolProperty(name="All Actions", description=ALL_ACTIONS)]
    engine: Annotated[str, EnumProperty(name="Preset", description="Axes and units", items=PRESETS)]

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return mode_obstacle(context)

    def run(self, context: Context) -> None:
        path = Path(bpy.path.abspath(self.properties.filepath))
        warnings = fbx.export_fbx(
            present(context.scene),
            path,
            selected_only=self.selected_only,
            all_actions=self.all_actions,
            engine=self.engine if self.engine in ENGINES else None,
        )
        self.tell(f"Wrote {path}", warnings)


class GHIKLOCK_PT_export(ClosedPanel):
    bl_label = "Export"

    def draw_header_preset(self, context: Context) -> None:
        if _has_locks(context):
            self.layout.label(text="FBX needs a bake", icon="ERROR")

    def draw(self, context: Context) -> None:
        column = self.layout.column(align=True)
        plain = column.operator(
            "gh_ik_lock.export_fbx", text="Export FBX, Locks Baked", icon="EXPORT"
        )
        present(plain).engine = "NONE"
        column.label(text="Every action as a take, for:")
        row = column.row(align=True)
        for name, engine in ENGINES.items():
            button = present(row.operator("gh_ik_lock.export_fbx", text=engine.label))
            button.engine, button.all_actions = name, True
        draw_text(self.layout, context, "Blender's glTF export bakes live locks by itself")


def _has_locks(context: Context) -> bool:
    rig = active_rig(context)
    return bool(rig and (snapshot.listed(rig) or snapshot.elsewhere(rig)))
