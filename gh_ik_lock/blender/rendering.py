"""A render reads the file from another thread, and changing it meanwhile can crash Blender."""

import bpy

REFUSAL = "A render is running. Wait for it to end, or cancel it with Esc"


def is_rendering() -> bool:
    return bpy.app.is_job_running("RENDER") or bpy.app.is_job_running("OBJECT_BAKE")
