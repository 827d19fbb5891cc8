"""Auto Lock Contacts on the skin, and what it leaves alone."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from tools import skins, walker

from .support.actions import switch
from .support.bodies import character
from .support.grounds import crouch, posed
from .support.poses import assert_same, keys_of, poses, save_and_reopen
from .support.skins import CM, assert_held, leg_length, skin, soles
from .support.walks import first_rig, heads, scene_frames, walking, worst_slide

LIBRARY, KNIGHT, EXTRAS = "m2m_base_clips.glb", "Knight.glb", "m2m_addon_clips.glb"
both_ways = pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])


def action_of(rig):
    return rig.animation_data.action


def rest_floor(rig):
    rig.data.pose_position = "REST"
    floor = min(sole[..., 2].min() for sole in soles(rig, [1]))
    rig.data.pose_position = "POSE"
    return floor


@both_ways
@pytest.mark.parametrize(
    ("name", "clip"), [(KNIGHT, "Walking_A"), (KNIGHT, "Running_A"), (LIBRARY, "Crouch_Fwd_Loop")]
)
def test_soles_come_out_on_the_floor_and_stay_put(name, clip, bake):
    rig = character(name, clip)
    floor, cm = rest_floor(rig), CM * leg_length(rig)
    assert min(sole[..., 2].min() for sole in soles(rig)) < floor - cm

    report = api.auto_lock(rig, bake=bake)

    after = soles(rig)
    depth = max(floor - min(sole[..., 2].min() for sole in after), 0)
    assert depth < 0.5 * cm and report.depth == pytest.approx(depth, abs=0.3 * cm)
    assert report.floor == pytest.approx(floor, abs=0.1 * cm)
    assert_held(rig, report)


def test_a_dense_skin_gives_the_result_of_a_coarse_one():
    results = []
    for vertices in (3000, 60000):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        rig, _ = walking(cycles=1, travel=1.1)
        skins.add_tubes(rig, vertices)
        floor = rest_floor(rig)
        api.auto_lock(rig, bake=True)
        assert min(sole[..., 2].min() for sole in soles(rig)) > floor - 0.004
        results.append(heads(rig, ["Foot.L", "Foot.R"]))
    assert np.abs(results[0] - results[1]).max() < 0.01


@pytest.mark.parametrize("clip", ["Fixing_Kneeling", "Death01"])
def test_a_body_that_kneels_or_lies_is_not_pushed_into_the_floor(clip):
    rig = character(LIBRARY, clip)
    skeleton, cm = recognise(rig), CM * leg_length(rig)
    parts = [{leg.upper, leg.lower} for leg in skeleton.legs] + [{skeleton.hips, *skeleton.spine}]

    def lowest():
        return np.array([skin(rig, part)[..., 2].min() for part in parts])

    before, floor = lowest(), rest_floor(rig)
    api.auto_lock(rig, bake=True)
    assert (lowest() > np.minimum(before, floor) - cm).all()


@pytest.mark.parametrize(
    ("name", "clip"),
    [(LIBRARY, "Swim_Fwd_Loop"), (KNIGHT, "Jump_Idle"), (EXTRAS, "Flying Forward")],
)
def test_a_clip_without_ground_is_left_alone_and_the_report_says_why(name, clip):
    rig = character(name, clip)
    keys, before = keys_of(rig), poses(rig, scene_frames())
    report = api.auto_lock(rig, path="FEET")
    assert "Nothing bears the feet" in report.summary and not report.warnings
    assert not report.locks and report.largest_change == 0 and keys_of(rig) == keys

    (report,) = api.clean_actions(rig, action_of(rig), root_motion="EXTRACT").values()
    assert report.no_ground and not report.root_motion.ground_speed
    assert_same(poses(rig, scene_frames()), before)


def test_the_user_can_overrule_the_ground_for_one_clip(tmp_path):
    rig, walk = walking(travel=1.15)
    keys = keys_of(rig)
    api.set_ground(action_of(rig), "NEVER")
    save_and_reopen(tmp_path)
    rig = first_rig()
    (report,) = api.clean_actions(rig).values()
    assert "set to have no ground" in report.summary and keys_of(rig) == keys

    assert bpy.ops.gh_ik_lock.set_ground(ground="AUTO") == {"FINISHED"}
    api.clean_actions(rig)
    assert worst_slide(rig, walk) < 1e-3


def test_a_stand_above_the_characters_floor_is_held_when_the_user_says_so():
    height, pitches = crouch(0.4)
    rig = posed(40, lambda seconds: ((0.03 * seconds, 0, height + 1), pitches))
    assert api.auto_lock(rig).no_ground
    report = api.auto_lock(rig, ground="ALWAYS")
    assert len(report.contacts) == 2 and np.ptp(heads(rig, ["Toe.L"]), axis=0).max() < 1e-3


@pytest.mark.parametrize("together", [True, False], ids=["in one run", "one by one"])
@pytest.mark.parametrize(
    ("name", "first", "second"),
    [(KNIGHT, "Lie_Down", "Lie_Idle"), (LIBRARY, "Sitting_Enter", "Sitting_Idle_Loop")],
)
def test_one_clip_still_ends_as_the_next_starts(name, first, second, together):
    rig = character(name)
    clips = [
        min((x.name for x in bpy.data.actions if y in x.name), key=len) for y in (first, second)
    ]

    bones = [x.name for x in rig.data.bones[recognise(rig).hips].children_recursive]

    def gap():
        ends = []
        for clip, end in zip(clips, (1, 0), strict=True):
            switch(rig, clip)
            ends.append(poses(rig, [action_of(rig).frame_range[end]], bones)[0, :, :3, 3])
        return np.linalg.norm(ends[0] - ends[1], axis=1).max()

    before = gap()
    for names in [clips] if together else clips:
        assert api.clean_actions(rig, names)
    assert gap() < before + 0.5 * CM * leg_length(rig)


def test_what_would_come_out_worse_is_left_as_it_was_and_said():
    height, pitches = crouch(0.6)

    def lunge(seconds):
        ahead, down = 0.3 * np.clip(seconds / 1.5 - 0.2, 0, 1), height - walker.ANKLE_HEIGHT
        lean, fold = np.arctan2(-ahead, down), np.arccos(np.hypot(ahead, down) / 0.86)
        return (0, 0, height), pitches | {"Thigh.L": lean - fold, "Shin.L": lean + fold}

    rig = posed(60, lunge)
    before = poses(rig, scene_frames())
    report = api.auto_lock(rig, sensitivity=5, bake=True)
    assert any("'Foot.L' was left as it is" in warning for warning in report.warnings)
    assert_same(poses(rig, scene_frames()), before, 1e-3, 0.2)


@both_ways
@pytest.mark.parametrize("smooth", [0, 0.1])
def test_the_largest_change_is_that_of_the_joint_that_moved_most(bake, smooth):
    rig = character(KNIGHT, "Walking_A")
    bones = [x.name for x in rig.data.bones[recognise(rig).hips].children_recursive]
    report = api.auto_lock(rig)
    api.remove(report.locks)
    before = heads(rig, bones, report.frames)
    report = api.auto_lock(rig, bake=bake, smooth=smooth)
    moved = np.linalg.norm(heads(rig, bones, report.frames) - before, axis=2).max()
    assert report.largest_change == pytest.approx(moved, rel=0.01) and moved > 0.01
    assert "largest change" in report.summary
