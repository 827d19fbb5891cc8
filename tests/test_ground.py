"""The floor, toes and terrain of Auto Lock Contacts."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.errors import IKLockError
from gh_ik_lock.motion import rotations
from gh_ik_lock.ui.overlay import drawing
from tools import walker

from .support import rigs
from .support.clips import load_clip
from .support.grounds import BALLS, change_keys, knee_bends, over, sole, stairs, terrain
from .support.poses import assert_same, file_state, keys_of, poses, save_and_reopen
from .support.walks import first_rig, heads, scene_frames, spread, walking, worst_slide
from .test_auto_lock_rigs import play

MILLIMETRE = 1e-3
both_ways = pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])
GROUNDS = {
    "uphill": [(-2, 0), (0.9, 0), (9, 1.8)],
    "downhill": [(-2, 0.3), (0.9, 0.3), (9, -1.5)],
    "upstairs": stairs(0.15, 0.55, start=0.87),
    "downstairs": stairs(-0.15, 0.55, start=0.87),
    "low steps": stairs(0.06, 0.31),
    "kerb": [(-2, 0), (1.2, 0), (1.2, 0.14), (1.3, 0.14), (1.3, 0), (9, 0)],
}


def stance_rows(walk, **shares):
    for column, side in enumerate(walker.SIDES):
        yield from ((np.array(stance) - 1, column) for stance in walk.stances(side, **shares))


def bobbing(**options):
    rig, walk = walking(**options)
    rigs.key(rig, "location", {f: (0, 0, 0.025 * np.sin(f / 9 + 0.5)) for f in walk.frames})
    return rig, walk


@both_ways
def test_contacts_lie_on_one_floor_and_nothing_goes_through_it(bake):
    rig, walk = bobbing()
    report = api.auto_lock(rig, bake=bake)
    points = sole(rig)
    assert abs(report.floor) < 0.015 and report.depth < 4 * MILLIMETRE
    for rows, side in stance_rows(walk):
        assert np.abs(points[rows, side, 1, 2] - report.floor).max() < MILLIMETRE
    assert points[:, :, 1:, 2].min() > report.floor - 4 * MILLIMETRE
    assert points[:, :, 0, 2].min() > report.floor - 0.012
    assert worst_slide(rig, walk) < MILLIMETRE


def test_without_a_floor_each_contact_keeps_its_height():
    rig, walk = bobbing()
    before = heads(rig, BALLS)
    assert api.auto_lock(rig, floor="NONE").floor is None
    after = heads(rig, BALLS)
    for rows, side in stance_rows(walk):
        assert after[rows, side, 2] == pytest.approx(np.median(before[rows, side, 2]), abs=0.012)
    assert np.ptp([after[rows[0], side, 2] for rows, side in stance_rows(walk)]) > 0.025


@both_ways
@pytest.mark.parametrize("height", [0.03, 0.6, -0.25, 0])
def test_a_given_floor_takes_the_whole_figure_to_it(height, bake):
    rig, _ = walking(cycles=2)
    before = poses(rig, scene_frames())
    before[..., 2, 3] += height
    assert api.auto_lock(rig, floor=height, bake=bake).floor == pytest.approx(height)
    assert_same(poses(rig, scene_frames()), before, distance=2 * MILLIMETRE, degrees=0.5)


def test_a_floor_far_below_leaves_the_figure_where_it_stands_and_says_so():
    rig, _ = walking(cycles=1)
    before = heads(rig)
    assert "near the given floor" in api.auto_lock(rig, floor=-3.0).warnings[0]
    assert np.abs(heads(rig) - before).max() < 2 * MILLIMETRE


@both_ways
def test_stiff_toes_bend_as_the_heel_lifts(bake):
    rig, walk = walking(cycles=2)
    for toe in BALLS:
        change_keys(rig, f'"{toe}"].rotation_quaternion', lambda c, x: 0 * x + (not c.array_index))
    assert sole(rig)[:, :, 2, 2].min() < -0.04
    feet = poses(rig, scene_frames(), ["Foot.L", "Foot.R"])
    api.auto_lock(rig, bake=bake)
    tips = sole(rig)[:, :, 2, 2]
    assert tips.min() > -4 * MILLIMETRE
    assert max(tips[rows, side].max() for rows, side in stance_rows(walk)) < 8 * MILLIMETRE
    assert_same(poses(rig, scene_frames(), ["Foot.L", "Foot.R"]), feet, 2 * MILLIMETRE, 0.5)


def test_a_toe_turns_with_its_footprint():
    rig, _ = walking(cycles=2)
    change_keys(rig, '"Toe.L"].rotation_quaternion', lambda c, x: 0 * x + (not c.array_index))
    lock = [each for each in api.auto_lock(rig).locks if each.bone == "Foot.L"][1]

    def toe_on_foot():
        foot, toe = poses(rig, [41], ["Foot.L", "Toe.L"])[0]
        return (np.linalg.inv(foot) @ toe)[None]

    before = toe_on_foot()
    lock.empty.rotation_euler.z += 0.5
    assert_same(toe_on_foot(), before)


@pytest.mark.parametrize("name", GROUNDS)
def test_a_flat_walk_goes_over_terrain(name):
    rig, walk = walking()
    profile, knees = GROUNDS[name], knee_bends(rig)
    report = api.auto_lock(rig, floor=terrain(profile))

    above = over(profile, sole(rig))
    assert above.min() > -6 * MILLIMETRE, "the swinging foot clears it"
    for rows, side in stance_rows(walk, start=0.14, end=walker.HEEL_OFF):
        assert np.abs(above[rows, side]).max() < 0.012, "the sole lies on it"
    assert worst_slide(rig, walk) < MILLIMETRE and not report.warnings
    assert np.abs(over(profile, heads(rig, ["Hips"])) - walker.HIP_HEIGHT).max() < 0.22
    bends = knee_bends(rig)
    assert bends.min() > 0
    assert np.abs(np.diff(bends, axis=0)).max() < 1.7 * np.abs(np.diff(knees, axis=0)).max()


@pytest.mark.parametrize("options", [{"path": "FEET", "smooth": 0.1, "stop_swivel": True}, {}])
def test_on_terrain_the_live_locks_and_both_bakes_look_alike(options, tmp_path):
    rig, _ = bobbing(travel=1.15, cycles=2)
    terrain(GROUNDS["upstairs"])
    api.auto_lock(rig, floor=bpy.data.objects["Terrain"], **options)
    look = poses(rig, scene_frames())
    save_and_reopen(tmp_path)
    api.bake_all(first_rig())
    assert_same(poses(first_rig(), scene_frames()), look)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    api.auto_lock(first_rig(), floor=bpy.data.objects["Terrain"], bake=True, **options)
    assert_same(poses(first_rig(), scene_frames()), look, distance=0.3 * MILLIMETRE, degrees=0.1)
    assert not api.locks(first_rig())


def test_terrain_counts_as_it_shows_whatever_its_place_roof_or_modifiers():
    rig, walk = walking(cycles=2)
    ground = terrain([(-2, 0), (9, 0)])
    ground.location.z, ground.scale.x, ground.hide_render = 0.4, -1, True
    roof = ground.modifiers.new("Roof", "ARRAY")
    roof.use_relative_offset, roof.use_constant_offset = False, True
    roof.constant_offset_displace = (0, 0, 2.4)
    ground.hide_set(True)
    bpy.ops.gh_ik_lock.auto_lock(floor="OBJECT", floor_object=ground.name)
    balls = heads(rig, BALLS)
    for rows, side in stance_rows(walk):
        assert balls[rows, side, 2] == pytest.approx(0.4, abs=MILLIMETRE)


def test_a_walk_off_the_terrain_keeps_its_height_and_says_so():
    rig, _ = walking()
    report = api.auto_lock(rig, floor=terrain([(-2, 0.3), (2, 0.3)]))
    assert "beside the terrain" in report.warnings[0]
    assert heads(rig, BALLS)[-1, :, 2].min() == pytest.approx(0.3, abs=MILLIMETRE)


@pytest.mark.parametrize("name", ["uphill", "low steps"])
def test_footprints_lie_on_the_ground(name):
    rig, _ = walking(travel=1.1)
    api.auto_lock(rig, floor=terrain(GROUNDS[name]))
    bpy.context.view_layer.update()
    shapes = drawing.viewport_shapes([rig], 1)
    prints = np.concatenate([x for (kind, _), x in shapes.items() if kind == "TRIS"])
    assert len(prints) == 7 * 36
    assert np.quantile(np.abs(over(GROUNDS[name], prints)), 0.9) < 4 * MILLIMETRE


@pytest.mark.parametrize(
    ("floor", "cause"),
    [
        (lambda rig: "LAVA", "The floor is 'LAVA'"),
        (lambda rig: float("nan"), "The floor is nan"),
        (lambda rig: rigs.add_empty("Marker"), "no mesh"),
        (lambda rig: terrain([(0, 0)]), "no faces"),
        (lambda rig: terrain([(50, 0), (60, 0)]), "No foot lands"),
    ],
)
def test_a_floor_that_cannot_be_used_is_refused(floor, cause):
    rig, _ = walking(travel=1.2, cycles=1)
    api.auto_lock(rig)
    floor = floor(rig)
    before = file_state(), keys_of(rig)
    with pytest.raises(IKLockError, match=cause):
        api.auto_lock(rig, floor=floor)
    assert (file_state(), keys_of(rig)) == before


def test_a_cycle_on_the_spot_on_a_given_floor_still_loops():
    rig, _ = walking(travel=0, cycles=1)
    api.auto_lock(rig, floor=0.1, bake=True)
    assert_same(*poses(rig, [1, 31]))
    assert heads(rig, BALLS)[..., 2].min() == pytest.approx(0.1, abs=MILLIMETRE)
    assert spread(heads(rig, ["Hips"])[:, 0, :2]) < MILLIMETRE


def test_a_toe_that_is_curled_under_never_flips():
    rig, _ = walking(cycles=2)
    half = np.radians(60 + 15 * np.sin(np.arange(61) / 2)) / 2
    curl = {0: np.cos(half), 1: -np.sin(half)}
    change_keys(rig, '"Toe.L"].rotation_quaternion', lambda c, x: curl.get(c.array_index, 0 * x))
    assert sole(rig)[:, 0, 2, 2].min() < -0.06
    api.auto_lock(rig)
    toe = np.diff(sole(rig)[:, 0, 1:], axis=1)[:, 0]
    assert np.degrees(rotations.angle_between(toe[1:], toe[:-1])).max() < 40
    assert sole(rig)[:, 0, 2, 2].min() > -0.01


def test_a_generated_walk_whose_knees_bend_backward_climbs_stairs():
    rig = load_clip("generated_walk.bvh")
    play(rig)
    report = api.auto_lock(rig)
    leg, legs = report.leg_length, ["LeftLeg", "RightLeg", "LeftToeBase", "RightToeBase"]
    api.remove_all(rig)
    start, end = heads(rig, ["Hips"])[[0, -1], 0]
    way = np.sign(start[1] - end[1])
    steps = np.array(stairs(0.2, 0.34, count=14)) * leg + (-start[1] * way, report.floor)
    ground = terrain(steps)
    ground.scale = 40, way, 1
    api.auto_lock(rig, floor=ground)
    look = heads(rig, legs)
    assert over(steps, look[:, 2:] * (1, way, 1)).min() > -0.01 * leg
    assert np.linalg.norm(np.diff(look[:, :2], 2, axis=0), axis=2).max() < 0.15 * leg
    api.auto_lock(rig, floor=ground, bake=True)
    assert np.abs(heads(rig, legs) - look).max() < 0.01 * leg
