"""Exports that look like the viewport while locks are live."""

from pathlib import Path
from typing import Annotated, ClassVar

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper

from ...blender.typed import assign, present
from ...formats.engines import ENGINES
from ...workflows.export.scene import FBX, GLTF, Choice, export_scene
from ..base import ClosedPanel, Command, active_rig, mode_obstacle
from ..locks import snapshot

ALL_ACTIONS = "Write each action as a take, instead of the scene as it plays"
FORMATS = {"gh_ik_lock.export_fbx": "FBX", "gh_ik_lock.export_gltf": "glTF"}
PRESETS = [
    ("NONE", "Blender", "Every bone, and the axes and units of Blender's own exporter"),
    *(
        (name, x.label, f"No control bones, and a root that moves it ahead. FBX: {x.convention}")
        for name, x in ENGINES.items()
    ),
]


class _Export(Command, ExportHelper):  # type: ignore[misc]
    bl_options = {"REGISTER"}
    endings: ClassVar[tuple[str, ...]]

    selected_only: Annotated[
        bool, BoolProperty(name="Selected Objects", description="Export only these")
    ]
    all_actions: Annotated[bool, BoolProperty(name="All Actions", description=ALL_ACTIONS)]
    engine: Annotated[
        str, EnumProperty(name="Preset", description="The game engine", items=PRESETS)
    ]

    @classmethod
    def obstacle(cls, context: Context) -> str:
        return mode_obstacle(context)

    def run(self, context: Context) -> None:
        path = Path(bpy.path.abspath(self.properties.filepath))
        engine = self.engine if self.engine in ENGINES else None
        choice = Choice(self.selected_only, self.all_actions, engine)
        self.tell(f"Wrote {path}", export_scene(present(context.scene), path, self.endings, choice))


class GHIKLOCK_OT_export_fbx(_Export):
    """Write an FBX file with the locks baked in. In this file they stay live"""

    bl_idname = "gh_ik_lock.export_fbx"
    bl_label = "Export FBX with IK Locks Baked"
    filename_ext, endings = FBX[0], FBX
    filter_glob: Annotated[str, StringProperty(default="*.fbx", options={"HIDDEN"})]


class GHIKLOCK_OT_export_gltf(_Export):
    """Write a glTF file with the locks baked in. In this file they stay live"""

    bl_idname = "gh_ik_lock.export_gltf"
    bl_label = "Export glTF with IK Locks Baked"
    filename_ext, endings = GLTF[0], GLTF
    filter_glob: Annotated[str, StringProperty(default="*.glb", options={"HIDDEN"})]


class GHIKLOCK_PT_export(ClosedPanel):
    bl_label = "Export"

    def draw_header_preset(self, context: Context) -> None:
        if _has_locks(context):
            self.layout.label(text="FBX needs a bake", icon="ERROR")

    def draw(self, context: Context) -> None:
        column = self.layout.column(align=True)
        column.label(text="The scene, locks baked:")
        row = column.row(align=True)
        for operator, text in FORMATS.items():
            assign(present(row.operator(operator, text=text, icon="EXPORT")), engine="NONE")
        for operator, text in FORMATS.items():
            column.label(text=f"Every action as {text}, for:")
            row = column.row(align=True)
            for name, engine in ENGINES.items():
                button = present(row.operator(operator, text=engine.label))
                assign(button, engine=name, all_actions=True)


def _has_locks(context: Context) -> bool:
    rig = active_rig(context)
    return bool(rig and (snapshot.listed(rig) or snapshot.elsewhere(rig)))
