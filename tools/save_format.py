"""Write the test files of the current format. Run it on the oldest supported Blender."""

import shutil
import tempfile
from math import pi
from pathlib import Path

import bpy

from gh_ik_lock import api, names
from gh_ik_lock.skeleton import recognise
from tests.support.actions import add_sway, press_push_down, switch
from tests.support.poses import go_to, poses
from tests.support.reaching import figure
from tests.support.rigs import add_empty, humanoid, key
from tests.support.shots import fk_shot
from tests.support.touching import cup_in, table_for
from tests.support.walks import walking
from tests.test_saved_files import FRAMES

from .skins import add_tubes
from .timing import finish, fresh_file


def _locks():
    fresh_file()
    rig, scene = humanoid(), bpy.context.scene
    add_sway(rig, "Kick", (-0.04, 0.05, -0.06))
    api.lock(rig, "RightFoot", frame=12, length=20).empty.location.z += 0.05
    scene["look of Kick"] = poses(rig, FRAMES).ravel().tolist()
    switch(rig, "HeroAction")
    api.lock(rig, "LeftFoot", frame=5, length=20).empty.location.z += 0.03
    api.lock(rig, "Hips", frame=20)
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location, anchor.weight = (-0.4, -0.25, 1.3), 0.75
    anchor.activate(rig, frame=25)
    anchor.deactivate(frame=38)
    scene["look"] = poses(rig, FRAMES).ravel().tolist()


def _shot():
    fresh_file()
    rig, friend, cup = fk_shot(), humanoid("Second"), add_empty("Cup", (-0.5, -0.2, 1.3))
    friend.location, friend.rotation_euler.z = (-0.2, -0.8, 0), pi
    api.bake(api.hold(rig, "LeftHand", 5, 15), keys="FEW", reversible=True)
    api.hold(rig, "LeftFoot", 1, 45, pivot="BALL")
    api.hold(rig, "RightLeg", 5, 40)
    api.hold(rig, "RightHand", 10, 20, pull=1).empty.location.y -= 0.5
    api.hold(friend, "LeftHand", 5, 15, attach_to=(rig, "LeftHand"))
    api.hold(rig, "LeftHand", 30, 40, attach_to=(friend, "LeftHand"))
    key(cup, "location", {35: cup.location.copy(), 50: (0, -1, 1)})
    api.carry(cup, (rig, "RightHand"), 20, 35)
    bpy.context.scene["look"] = poses(rig, FRAMES).ravel().tolist()
    go_to(FRAMES[-1])
    bpy.context.scene["cup"] = cup.matrix_world.translation[:]


def _laps():
    fresh_file()
    rig = humanoid()
    api.hold(rig, "LeftFoot", 10, 30).empty.location.z += 0.1
    strip = press_push_down(rig)
    strip.scale, strip.repeat = 0.4, 2
    bpy.context.view_layer.update()
    bpy.context.scene["look"] = poses(rig, FRAMES).ravel().tolist()


def _walk():
    fresh_file()
    rig, _ = walking(travel=1.3, cycles=2)
    key(rig, "location", {1: (0, 0, 0)})
    limit = rig.pose.bones["Shin.L"].constraints.new("LIMIT_ROTATION")
    limit.owner_space, limit.use_limit_x, limit.min_x, limit.max_x = "LOCAL", True, 0.6, 2.5
    locks = api.auto_lock(rig, path="FEET").locks
    bpy.context.scene["look"] = poses(rig, FRAMES).ravel().tolist()
    api.bake([lock for lock in locks if lock.bone == "Foot.R"], reversible=True)


def _toes():
    fresh_file()
    rig, _ = walking(cycles=2)
    api.hold(rig, "Foot.L", 30, 43, pivot="BALL").empty.location.y += 0.03
    bpy.context.scene["look"] = poses(rig, FRAMES).ravel().tolist()


def _touch():
    fresh_file()
    rig = figure("mixamo").rig
    add_tubes(rig, 3000, radius=0.008)
    left, right = (recognise(rig).limb("ARM", side) for side in ("LEFT", "RIGHT"))
    api.rest(api.hold(rig, left.end, 15, 35, 10, 10), *table_for(rig, left))
    api.carry(cup_in(rig, right, 15), (rig, right.end), 15, 35, grip=True)
    bpy.context.scene["look"] = poses(rig, FRAMES).ravel().tolist()


def _save(ending):
    name = f"format_{names.FORMAT_VERSION}{ending}.blend"
    path = Path(__file__).parents[1] / "tests" / "files" / name
    # A .blend remembers where it was saved.
    draft = Path(tempfile.gettempdir()) / path.name
    bpy.ops.wm.save_as_mainfile(filepath=str(draft), compress=True)
    shutil.move(draft, path)


if __name__ == "__main__":
    _locks()
    _save("")
    _shot()
    _save("_shot")
    _laps()
    _save("_laps")
    _walk()
    _save("_walk")
    _toes()
    _save("_toes")
    _touch()
    _save("_touch")
    finish(passed=True)
