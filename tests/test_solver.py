"""The solver's Jacobians against finite differences, and its steps against known answers."""

import numpy as np
import pytest

from gh_ik_lock.blender.sampling import sample_pose
from gh_ik_lock.motion import rotations
from gh_ik_lock.skeleton.character import trunk_of
from gh_ik_lock.skeleton.drives import drives_of
from gh_ik_lock.skeleton.rigged import Rigged
from gh_ik_lock.solve import limits, tasks
from gh_ik_lock.solve.body import Body, Pose
from gh_ik_lock.solve.pull.intent import Intent
from gh_ik_lock.solve.quantity import SPEED, VALUE, Quantity
from gh_ik_lock.solve.solver import Linearised, minimise

from .support.reaching import figure

FRAMES, NUDGE = range(1, 40, 8), 1e-6
GOAL = np.tile((0.3, -0.5, 0.9), (len(FRAMES), 1))
TURN = np.tile(rotations.to_matrix(np.array([0.9, 0.2, -0.3, 0.1])), (len(FRAMES), 1, 1))
WAYS = rotations.unit(np.array([(1.0, 2, 0.5), (-1, 0.3, 0.2)]))

QUANTITIES = {
    "posture": lambda pose, _: tasks.posture(pose),
    "bends": lambda pose, _: tasks.bends(pose),
    "point": lambda pose, _: tasks.point(pose, pose.character.head, GOAL + 0.4, GOAL),
    "joint_at": lambda pose, _: tasks.joint_at(pose, pose.character.limbs[2].lower, GOAL),
    "distance": lambda pose, _: tasks.distance(pose, pose.character.limbs[0].upper, GOAL),
    "orientation": lambda pose, _: tasks.orientation(pose, pose.character.limbs[3].lower, TURN),
    "centre_of_mass": lambda pose, _: tasks.centre_of_mass(pose, np.ones(pose.places.shape[:2])),
    "gaze": lambda pose, _: tasks.gaze(pose, pose.character.head, GOAL),
    "facing": lambda pose, _: tasks.facing(pose, pose.character.chest, GOAL),
    "reach": lambda pose, _: limits.reach(pose),
    "heights": lambda pose, _: limits.heights(pose),
    "alignments": lambda pose, _: limits.alignments(pose, np.array([2, 3]), 2, WAYS),
    "joint_angles": lambda pose, motion: limits.joint_angles(
        pose, limits.parent_axes(pose.character, motion)
    ),
}


def posed(limited=()):
    body = figure("mixamo")
    for bone in limited:
        limit = body.rig.pose.bones[bone].constraints.new("LIMIT_ROTATION")
        limit.owner_space, limit.euler_order = "LOCAL", "YXZ"
        limit.use_limit_x, limit.min_x, limit.max_x = True, -1, 1
    parts = body.rig, body.skeleton, drives_of(body.rig, body.skeleton)
    rigged = Rigged(*parts, trunk_of(*parts, []))
    samples = sample_pose(body.rig, body.rig.pose.bones.keys(), FRAMES)
    character, motion = rigged.character, rigged.motion(samples, rigged.space(samples))
    solved = Body.of(character, motion, Intent(character, motion, []).limbs)
    values = np.random.default_rng(1).normal(size=(len(FRAMES), solved.unknowns.width)) * 0.2
    values[:, 2] -= 0.3
    return solved, motion, values


def differences(function, values):
    steps = np.eye(values.shape[1]) * NUDGE
    return np.stack([function(values + x) - function(values - x) for x in steps], -1) / (2 * NUDGE)


def test_every_task_and_limit_is_checked():
    own = (x for module in (tasks, limits) for x in vars(module).values() if callable(x))
    named = {x.__name__ for x in own if getattr(x, "__annotations__", {}).get("return") is Quantity}
    assert named == set(QUANTITIES)


@pytest.mark.parametrize("limited", [(), ("Spine1", "mixamorig:LeftLeg")])
@pytest.mark.parametrize("name", QUANTITIES)
def test_a_jacobian(name, limited):
    body, motion, values = posed(limited)
    measured = differences(lambda x: QUANTITIES[name](Pose(body, x), motion).values, values)
    assert np.abs(measured).max() > 0.1
    assert np.allclose(QUANTITIES[name](Pose(body, values), motion).jacobian, measured, atol=1e-5)


def test_the_curvature_of_the_reach():
    """Bones that share their unknowns, and a long turn, make it an estimate."""
    body, _, values = posed(["Spine1"])
    values[:, 3:] = 0
    tension = np.random.default_rng(2).uniform(size=(len(FRAMES), 4))
    measured = differences(
        lambda x: np.einsum("nl,nlw->nw", tension, Pose(body, x).jacobians.limbs.reach), values
    )
    assert np.allclose(Pose(body, values).reach_curvature(tension), measured, atol=1e-5)


def solved(objective, count=4):
    def linearised(this):
        return Linearised([objective(Quantity(this.values[:, 0], {0: 1.0}), this.rows)])

    return minimise(linearised, np.zeros((count, 1)), 20, 1e-9)[:, 0]


def test_a_limit_holds_until_it_gives_way():
    wanted = np.array([0.5, 1.5, 9.0, -9.0])
    found = solved(lambda x, rows: x.near(VALUE, 1.0, wanted[rows]).within(VALUE, 1e8, -1, 1, 3.0))
    assert np.allclose(found, [0.5, 1, 6, -6], atol=1e-6)


def test_smoothness_ties_the_frames():
    ends = np.array([1e8, 0, 0, 1e8])
    found = solved(lambda x, _: x.near(VALUE, ends, np.array([0, 0, 0, 3])).near(SPEED, 1.0))
    assert np.allclose(found, [0, 1, 2, 3], atol=1e-6)
