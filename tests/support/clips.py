"""The public clips. Tests that need one are skipped without it."""

import bpy
import pytest

from tools.clips import CLIPS, PINS, absence


def clip_path(name):
    assert name in PINS, f"Pin {name} in tools/clips.toml, or `make clips` will not get it"
    if reason := absence(name):
        pytest.skip(reason)
    return CLIPS / name


def load_clip(name):
    """Bring a clip into the file and return its armature."""
    path, before = clip_path(name), {o.session_uid for o in bpy.data.objects}
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    elif path.suffix == ".bvh":
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    elif path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path))
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
    rigs = (o for o in bpy.context.scene.objects if o.type == "ARMATURE")
    return min(rigs, key=lambda o: o.session_uid in before)
