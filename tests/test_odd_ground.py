"""Auto Lock Contacts on a climb, a crawl, a deck, a change of pace and a shaky path."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from tools import walker

from .support import rigs
from .support.bodies import character
from .support.grounds import BALLS, posed, terrain
from .support.poses import go_to
from .support.skins import leg_length
from .support.walks import heads, scene_frames, spread, walking

RUNG = 0.25


def ladder(seconds):
    """A rung each half second. The feet creep by 2 cm while they bear."""
    pitches, rise = {"Foot": 0.0}, 2 * RUNG * seconds
    for side, start in walker.SIDES.items():
        step, share = divmod(seconds - start, 1)
        swing = max(share - 0.6, 0) / 0.4
        up = 2 * RUNG * (step + start + (1 - np.cos(np.pi * swing)) / 2) - rise - 0.5
        ahead = 0.3 - 0.1 * np.sin(np.pi * swing) + 0.02 * (min(share, 0.6) / 0.6 - swing)
        lean, fold = np.arctan2(-ahead, -up), np.arccos(min(np.hypot(ahead, up) / 0.86, 1))
        pitches |= {f"Thigh.{side}": lean - fold, f"Shin.{side}": lean + fold}
    return (0, 0, 1.2 + rise), pitches


@pytest.mark.parametrize("loop", [False, True])
def test_a_looping_climb_gets_its_rungs_and_no_floor(loop):
    rig = posed(31, ladder)
    before = heads(rig, BALLS)
    (report,) = api.clean_actions(rig, loop=loop).values()
    after = heads(rig, BALLS)
    assert report.floor is None and not report.no_ground
    assert spread(before[1:18, 0]) > 0.015 and spread(after[1:18, 0]) < 0.002
    assert np.abs(after - before).max() < 0.025
    assert after[-1] - after[0] == pytest.approx(np.tile((0, 0, 2 * RUNG), (2, 1)), abs=1e-3)


def crawl(seconds, travel):
    """On hands and knees, at 0.4 m/s times `travel`. Each limb bears for 0.6 s of a second."""
    pitches = {"Hips": np.pi / 2, "Shin": np.pi / 2, "Foot": np.pi, "Hand": -1.2}
    for side, start in walker.SIDES.items():
        knee, hand = (_crawling(seconds - start + late) for late in (0, 0.5))
        pitches[f"Thigh.{side}"] = -np.arcsin(knee[0] / walker.THIGH)
        ahead, down = hand[0], 0.44 - hand[1]
        lean, fold = np.arctan2(-ahead, down), np.arccos(np.hypot(ahead, down) / 0.536)
        pitches |= {f"UpperArm.{side}": lean + fold - 0.17, f"Forearm.{side}": lean - fold + 0.29}
    return (0, -0.4 * travel * seconds, 0.47), pitches


def _crawling(phase):
    swing = max(phase % 1 - 0.6, 0) / 0.4
    return 0.12 - 0.4 * (phase % 1) + 0.2 * (1 - np.cos(np.pi * swing)), 0.08 * np.sin(
        np.pi * swing
    )


@pytest.mark.parametrize(("travel", "path"), [(1.2, "KEEP"), (1.2, "FEET"), (0, "FEET")])
def test_a_crawl_slides_less_and_keeps_its_hands_down(travel, path):
    rig = posed(121, lambda seconds: crawl(seconds, travel))
    joints = ["Hips", "Hand.L", "Hand.R", "Shin.L", "Shin.R"]
    before = heads(rig, joints)
    report = api.auto_lock(rig, hands_and_knees=True, path=path, bake=True)
    after = heads(rig, joints)
    assert "taken for up" not in str(report.warnings)
    assert np.abs(after - before)[..., 2].max() < 0.05
    assert after[-1, 0, 1] == pytest.approx(-1.6 * (travel if path == "KEEP" else 1), abs=0.08)
    for first in (32, 62):
        assert spread(after[first : first + 14, 2]) < 0.005 < spread(before[first : first + 14, 2])
        assert spread(after[first : first + 14, 3]) < 0.015 < spread(before[first : first + 14, 3])


@pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])
@pytest.mark.parametrize("is_given", [False, True], ids=["found", "as the floor"])
def test_feet_hold_on_a_moving_deck(is_given, bake):
    rig, walk = walking(travel=1.1)
    deck = rig.parent = terrain([(-2, 0), (9, 0)], "Deck")
    rigs.key(deck, "location", {1: (0, 0, 0), 45: (0.8, -0.5, 0.4), 91: (2, 0.3, 0.1)})
    rigs.key(deck, "rotation_euler", {1: (0, 0, 0), 45: (0.08, -0.1, 0.3), 91: (0, 0.05, 0.5)})
    go_to(30)

    def slide():
        on_deck = []
        for frame, balls in zip(walk.frames, heads(rig, BALLS), strict=True):
            go_to(frame)
            on_deck.append(np.c_[balls, np.ones(2)] @ np.array(deck.matrix_world.inverted()).T)
        stances = (
            np.array(on_deck)[np.array(rows) - 1, column]
            for column, side in enumerate(walker.SIDES)
            for rows in walk.stances(side)
        )
        return max(max(spread(x), np.abs(x[:, 2]).max()) for x in stances)

    assert slide() > 0.04
    go_to(30)
    report = api.auto_lock(rig, bake=bake, floor=deck if is_given else "AUTO")
    assert slide() < 1e-3 and report.slide_before > 0.04 and report.slide_after < 1e-3


def test_a_parent_that_only_carries_a_walk_on_the_spot_is_no_deck():
    rig, walk = walking(travel=0)
    rig.parent = terrain([(-0.1, 2), (0.1, 2)], "Marker")
    rigs.key(rig.parent, "location", {f: (0, -1.2 * (f - 1) / 30, 0) for f in walk.frames})
    api.auto_lock(rig)
    balls = heads(rig, BALLS)
    assert max(spread(balls[np.array(rows) - 1, 0]) for rows in walk.stances("L")) < 1e-3


def test_a_walk_that_blends_into_a_jog_gets_the_speed_of_each():
    rig = character("m2m_base_clips.glb")
    names = [next(x for x in bpy.data.actions if y in x.name) for y in ("Walk_Loop", "Jog_Fwd")]
    speeds = [x.ground_speed for x in api.clean_actions(rig, names).values()]
    animation, scene = rig.animation_data, bpy.context.scene
    animation.action, animation.use_nla = None, True
    for track in list(animation.nla_tracks):
        animation.nla_tracks.remove(track)
    for action, start, repeat in zip(names, (1, 80), (3, 4), strict=True):
        strip = animation.nla_tracks.new().strips.new(action.name, start, action)
        strip.repeat = repeat
    strip.blend_in, strip.extrapolation = 12, "HOLD_FORWARD"
    scene.frame_start, scene.frame_end = 1, int(strip.frame_end)

    report = api.auto_lock(rig, path="FEET")

    hips = heads(rig, [recognise(rig).hips])[:, 0, :2]
    for rows, speed in zip((slice(5, 70), slice(105, -5)), speeds, strict=True):
        way = np.linalg.norm(hips[rows][-1] - hips[rows][0]) / (len(hips[rows]) - 1) * report.fps
        assert way == pytest.approx(speed, rel=0.1)
    assert sum(contact.first > 100 for contact in report.contacts) >= 5


def test_contacts_change_gradually_as_the_path_gets_shakier():
    rig = character("cmu_05_06_dance.bvh")
    scene, unit = bpy.context.scene, leg_length(rig) / 850
    scene.frame_start, scene.frame_end = 2, int(rig.animation_data.action.frame_range[1])
    seconds = np.array(scene_frames())[:, None] / 120
    wobble = np.sin(seconds * (9.0, 13.0, 11.0) + (0, 1, 2)) * (1, 1, 0.3)
    counts = []
    for millimetres in np.arange(13, 22, 0.8):
        places = wobble * millimetres * unit
        rigs.key(rig, "location", dict(zip(scene_frames(), map(tuple, places), strict=True)))
        report = api.auto_lock(rig)
        counts.append(sum(each.last - each.first + 1 for each in report.contacts))
        api.remove(report.locks)
    assert np.abs(np.diff(counts)).max() < 0.12 * np.mean(counts), counts
