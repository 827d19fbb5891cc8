"""A character's skin as Blender deforms it, and where it touches."""

import bpy
import numpy as np

from gh_ik_lock.skeleton import recognise

from .poses import go_to
from .walks import scene_frames

#: A centimetre on a leg of 85, in leg lengths.
CM = 1 / 85


def leg_length(rig):
    leg = recognise(rig).legs[0]
    joints = [rig.matrix_world @ rig.data.bones[x].head_local for x in leg.joints]
    return float(np.linalg.norm(np.diff(joints, axis=0), axis=1).sum())


def _carried(mesh, bones):
    mesh = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    if mesh.parent_type == "BONE":
        return np.arange(len(mesh.data.vertices) * (mesh.parent_bone in bones))
    groups = {group.index for group in mesh.vertex_groups if group.name in bones}
    shares = [
        sum(x.weight for x in each.groups if x.group in groups) for each in mesh.data.vertices
    ]
    return np.flatnonzero(np.array(shares) > 0.5)


def skin(rig, bones, frames=None):
    """[frame, vertex, axis] in the world: what these bones mostly carry."""
    worn = (
        x for x in bpy.data.objects if x.type == "MESH" and rig in (x.find_armature(), x.parent)
    )
    own = {mesh: rows for mesh in worn if len(rows := _carried(mesh, bones))}
    found = []
    for frame in frames or scene_frames():
        go_to(frame)
        graph, points = bpy.context.evaluated_depsgraph_get(), []
        for mesh, rows in own.items():
            shown = mesh.evaluated_get(graph)
            places = np.empty((len(shown.data.vertices), 3), np.float32)
            shown.data.vertices.foreach_get("co", places.ravel())
            world = np.array(shown.matrix_world)
            points.append(places[rows] @ world[:3, :3].T + world[:3, 3])
        found.append(np.vstack(points))
    return np.array(found)


def soles(rig, frames=None):
    """The skin of each foot."""
    feet = (rig.data.bones[leg.end] for leg in recognise(rig).legs)
    return [skin(rig, {x.name for x in (foot, *foot.children_recursive)}, frames) for foot in feet]


def slips(sole, ground_step, near):
    """For each step: the least move over the ground of the skin that is this `near` its lowest."""
    moves = np.linalg.norm((np.diff(sole, axis=0) - ground_step)[..., :2], axis=2)
    heights = np.maximum(sole[1:, :, 2], sole[:-1, :, 2])
    return np.where(heights < heights.min(axis=1, keepdims=True) + near, moves, np.inf).min(axis=1)


def assert_held(rig, report):
    """In each contact the skin is on the floor, and keeps to the ground."""
    cm, ground = CM * leg_length(rig), -np.multiply(report.ground_direction, report.ground_speed)
    for limb, sole in zip(report.limbs, soles(rig, report.frames), strict=True):
        assert limb.contacts
        for start, end in (
            np.subtract(x.held, report.frames.start) for x in limb.contacts if x.held
        ):
            held = sole[start : end + 1]
            assert np.abs(held[..., 2].min(axis=1) - report.floor).max() < 0.5 * cm
            assert slips(held, ground / report.fps, cm).sum() < 1.5 * cm
