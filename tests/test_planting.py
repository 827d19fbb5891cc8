"""The maths of foot planting, on joint paths with faults of many kinds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gh_ik_lock.cleanup.planting import plant as plant_figure
from gh_ik_lock.cleanup.ramps import ramps_for, total_influence
from gh_ik_lock.cleanup.settings import PlantSettings
from gh_ik_lock.cleanup.soles import Sole
from gh_ik_lock.cleanup.tracks import UP, Figure, LimbTrack, body_path
from gh_ik_lock.motion import rotations, two_bone
from gh_ik_lock.motion.ranges import true_runs
from tools import walker

LEG = walker.THIGH + walker.SHIN


def plant(tracks, fps, settings):
    hips = body_path(tracks)
    figure = Figure(tracks, hips, tracks[0].rotation, np.zeros(len(hips)))
    return plant_figure(figure, fps, settings)


def track_of(hip, knee, ankle, ball, turn, size):
    to_ball = rotations.rotate(rotations.inverse(turn[0]), (ball - ankle)[0])
    sole = Sole.of_joints(0 * to_ball, to_ball, to_ball)
    return LimbTrack(hip, knee, ankle, ball, turn, size, turn, turn, sole)


def tracks_of(walk):
    poses = [walk.pose(frame) for frame in walk.frames]
    tracks = []
    for side, x in zip(walker.SIDES, (0.1, -0.1), strict=True):
        turns = [
            rotations.from_rotation_vector(
                np.outer([legs[side][part] for _, legs in poses], (1, 0, 0))
            )
            for part in range(3)
        ]
        hip = np.array([(x, -forward, up) for (forward, up), _ in poses])
        knee = hip + rotations.rotate(turns[0], -UP * walker.THIGH)
        ankle = knee + rotations.rotate(turns[1], -UP * walker.SHIN)
        foot = np.array([0, -walker.FOOT_LENGTH, -walker.ANKLE_HEIGHT])
        tracks.append(
            track_of(hip, knee, ankle, ankle + rotations.rotate(turns[2], foot), turns[2], LEG)
        )
    return tracks


def standing(offsets):
    tracks = tracks_of(walker.Walk())
    return [track.at(np.zeros(len(offsets), dtype=int)).moved(offsets) for track in tracks]


def spans(planting, limb=0):
    return [(step.span.start, step.span.stop) for step in planting.limbs[limb].steps]


@given(
    fps=st.sampled_from([24, 30, 60, 120]),
    travel=st.floats(0.75, 1.25),
    noise=st.floats(0, 0.003),
    unit=st.sampled_from([0.01, 1.0, 100.0]),
    seed=st.integers(0, 99),
)
@example(fps=24, travel=1.25, noise=0.002, unit=0.01, seed=3)
@example(fps=24, travel=1.0, noise=0.0003, unit=1.0, seed=11)
def test_every_step_is_held_whatever_the_rate_unit_stride_drift_and_noise(
    fps, travel, noise, unit, seed
):
    walk, random = walker.Walk(fps=fps, travel=travel), np.random.default_rng(seed)
    seconds = np.arange(len(walk.frames))[:, None] / fps
    drift = np.sin(random.uniform(1, 4, 3) * seconds + random.uniform(0, 6, 3)) * (
        0.02,
        0.02,
        0.005,
    )
    fault = drift + random.normal(0, noise, drift.shape) * (1, 1, 0.3)
    tracks = [
        track_of(*(track.moved(fault).joints.swapaxes(0, 1) * unit), track.rotation, LEG * unit)
        for track in tracks_of(walk)
    ]

    planting = plant(tracks, fps, PlantSettings())

    for side, track, fix in zip(walker.SIDES, tracks, planting.limbs, strict=True):
        assert len(fix.steps) == len(walk.stances(side))
        ball = fix.carried(track, track.ball) / unit
        for stance in walk.stances(side):
            assert np.ptp(ball[np.array(stance) - 1, :2], axis=0).max() < 0.003
        assert rotations.length(ball - track.ball / unit).max() < 0.2


def test_a_foot_is_not_held_at_the_top_of_a_jump():
    flight = np.clip(np.arange(240) / 120 - 0.7, 0, 0.6)
    planting = plant(standing(np.outer(4.9 * flight * (0.6 - flight), UP)), 120, PlantSettings())
    (_, take_off), (landing, _) = spans(planting)
    assert take_off < 0.72 * 120 and landing > 1.28 * 120


def test_steps_up_a_slope_are_contacts_at_every_height():
    walk = walker.Walk(cycles=4, travel=1.1)
    tracks = []
    for track in tracks_of(walk):
        climb = -0.2 * tracks_of(replace(walk, travel=1))[len(tracks)].ball[:, 1]
        tracks.append(track.moved(np.outer(climb, UP)))
    planting = plant(tracks, walk.fps, PlantSettings())
    assert [len(limb.steps) for limb in planting.limbs] == [5, 4]


def test_a_body_that_is_carried_along_has_no_contacts():
    planting = plant(standing(np.outer(np.arange(90) / 30, (0.9, 0, 0))), 30, PlantSettings())
    assert not spans(planting) and np.abs(planting.limbs[0].shift).max() < 1e-12


def test_a_slow_endless_drift_becomes_shuffles_and_never_drags_the_leg():
    settings = PlantSettings()
    planting = plant(standing(np.outer(np.arange(600) / 30, (0.08, 0, 0))), 30, settings)
    assert len(spans(planting)) > 3
    assert rotations.length(planting.limbs[0].shift).max() < 1.2 * settings.max_shift * LEG


def test_the_two_sides_of_a_cut_do_not_affect_each_other():
    walk = walker.Walk(travel=1.2)
    count, whole = len(walk.frames), tracks_of(walk)
    alone = plant(whole, walk.fps, PlantSettings())
    twice = plant(
        [track.at(np.tile(np.arange(count), 2)) for track in whole], walk.fps, PlantSettings()
    )
    assert np.allclose(twice.limbs[0].shift, np.tile(alone.limbs[0].shift, (2, 1)))


def test_sensitivity_decides_how_fast_a_planted_foot_may_be():
    tracks = standing(np.outer(np.arange(30) / 30, (0.4, 0, 0)))
    counts = [len(spans(plant(tracks, 30, PlantSettings(sensitivity=s)))) for s in (0.5, 2)]
    assert counts == [0, 1]


@given(st.integers(0, 999))
def test_the_two_bone_solve_reaches_any_goal_within_reach(seed):
    random = np.random.default_rng(seed)
    thigh, shin, direction = random.normal(size=(3, 50, 3))
    upper, lower = rotations.length(thigh), rotations.length(shin)
    distance = abs(upper - lower) + random.uniform(0.1, 0.9, 50) * 2 * np.minimum(upper, lower)
    goal = rotations.unit(direction) * distance[:, None]
    turns = two_bone.solve(thigh, shin, goal, rotations.unit(np.cross(thigh, shin)))
    reached = rotations.rotate(turns[0], thigh) + rotations.rotate(turns[1], shin)
    assert reached == pytest.approx(goal, abs=1e-4)


@given(st.lists(st.sampled_from(["rest", "changed", "planted"]), min_size=2, max_size=40))
def test_the_strips_cover_every_change_and_keep_out_of_other_contacts(states):
    planted, changed = np.array(states) == "planted", np.array(states) != "rest"
    contacts = true_runs(planted)
    ramps = ramps_for(contacts, changed, [slice(0, len(states))], fade=4)
    influence = total_influence(ramps, len(states))
    assert (influence[planted] == 1).all() and (not contacts or influence[changed].all())
    for ramp, contact in zip(ramps, contacts, strict=True):
        others = planted.copy()
        others[contact] = False
        assert not total_influence([ramp], len(states))[others].any()
