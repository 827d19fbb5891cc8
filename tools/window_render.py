"""While Render Animation runs, the user switches the locked rig's action again and again."""

import tempfile
from pathlib import Path

import bpy

from gh_ik_lock import api
from tests.support.actions import add_sway, switch
from tests.support.poses import assert_same, file_state, poses
from tests.support.rigs import add_empty, humanoid, select_bones
from tools import window

FRAMES = range(5, 40, 5)
LEAST_SWITCHES = 20


def shot(folder):
    scene, rig = bpy.context.scene, humanoid()
    api.hold(rig, "RightHand", 10, 30, pull=1).empty.location.y -= 0.4
    api.carry(add_empty("Cup", (0.7, 0, 1.4)), (rig, "LeftHand"), 5, 20)
    add_sway(rig, "Kick", (-0.04, 0.05, -0.06))
    api.hold(rig, "LeftFoot", 5, 35)
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(scene.camera)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x = scene.render.resolution_y = 16
    scene.frame_end, scene.render.filepath = 2000, f"{folder}/"
    bpy.context.preferences.view.render_display_type = "NONE"
    return rig


def script():
    window.clear_scene()
    window.draw_plainly()
    with tempfile.TemporaryDirectory() as folder:
        rig = shot(folder)
        select_bones(rig, "LeftFoot")
        look = poses(rig, FRAMES)
        switch(rig, "HeroAction")
        yield
        before = file_state()
        with window.in_view():
            bpy.ops.render.render("INVOKE_DEFAULT", animation=True)
        while not any(Path(folder).iterdir()):
            yield
        for action in ["Kick", "HeroAction"] * LEAST_SWITCHES:
            assert bpy.app.is_job_running("RENDER")
            rig.animation_data.action = bpy.data.actions[action]
            yield
            assert not bpy.ops.gh_ik_lock.bake_all.poll()
            assert file_state()["constraints"] == before["constraints"]
            assert bpy.data.objects.keys() == list(before["objects"])
        assert file_state() == before
        rig.animation_data.action = bpy.data.actions["Kick"]
        while bpy.app.is_job_running("RENDER"):
            yield from window.press("ESC")
    yield
    assert_same(poses(rig, FRAMES), look)


window.run(script)
