"""Walk to a table, lean on it, pick up a cup and sit down, with real clicks."""

import bpy

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.ui.locks import settings
from tests.support.poses import poses
from tests.support.rigs import select_bones
from tests.support.touching import MILLIMETRE, gap, palm_of, under
from tools import leaning_shot as shot
from tools import window

FRAMES, NEAR = range(1, shot.LAST + 1), 5 * MILLIMETRE


def rest_on(spot):
    yield from window.click("rest_on(", 0.15)
    yield from window.press("LEFTMOUSE", at=window.on_screen(spot))


def script():
    window.clear_scene()
    rig, on_table, on_chair = shot.build()
    skeleton, things = recognise(rig), bpy.data.objects
    left, right = (skeleton.limb("ARM", side) for side in ("LEFT", "RIGHT"))
    window.draw_plainly()
    window.look_at((0, 0, 0.8), 3.2, (0.9, 0, 1.7))
    yield from window.open_panel("Props and Anchors")
    yield from window.fit_timeline()

    # Four actions: select the hand, press Rest On, click the table, and release.
    yield from window.go_to(shot.LANDS)
    select_bones(rig, left.end)
    yield from window.click("rest_on(", 0.15)
    yield from window.press("ESC")
    assert len(api.locks(rig)) == 1
    yield from rest_on(on_table)
    yield from window.go_to(shot.LETS_GO)
    yield from window.click("release(", 0.8)
    (lock,) = (each for each in api.locks(rig) if each.bone == left.end)
    assert lock.held == (shot.LANDS, shot.LETS_GO) and not api.check(api.locks(rig))
    for part in (palm_of(rig, left), *(under(rig, x[-1]) for x in left.fingers)):
        assert abs(gap(rig, part, things["Table"], shot.LANDS + 10)) < NEAR
    for frame in (*range(round(lock.start), shot.LANDS), *range(shot.LETS_GO, round(lock.end))):
        assert gap(rig, under(rig, left.lower), things["Table"], frame) > -NEAR, frame

    select_bones(rig, right.end)
    settings.panel_settings(bpy.context).prop = "Cup"
    yield from window.go_to(shot.PICKS_UP)
    yield from window.click("pick_up(")
    yield from window.go_to(shot.PUTS_DOWN)
    yield from window.click("put_down(", 0.8)
    for line in right.fingers:
        assert abs(gap(rig, under(rig, line[-1]), things["Cup"], shot.PICKS_UP + 10)) < NEAR

    select_bones(rig, skeleton.hips)
    yield from window.go_to(shot.SITS)
    yield from rest_on(on_chair)
    seat = {skeleton.hips, *(leg.upper for leg in skeleton.legs)}
    assert abs(gap(rig, seat, things["Chair"], shot.SITS)) < NEAR

    live = poses(rig, FRAMES)
    yield from window.click("bake_all(")
    assert not any(bone.constraints for bone in rig.pose.bones) and not api.locks(things["Cup"])
    assert abs(poses(rig, FRAMES) - live)[..., :3, 3].max() < MILLIMETRE


window.run(script)
