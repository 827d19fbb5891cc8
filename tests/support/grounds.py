"""Ground to walk on, and figures that squat, jump or kneel on it."""

import bpy
import numpy as np
from mathutils import Matrix, Vector

from gh_ik_lock.blender.curves import Clip, read_keys, write_keys
from gh_ik_lock.motion import keys, rotations
from tools import walker

from .poses import poses
from .walks import heads, scene_frames

BALLS = ["Toe.L", "Toe.R"]


def terrain(profile, name="Terrain"):
    """A strip of ground along the walk, from rows of (forward, height)."""
    points = [(x, -forward, height) for forward, height in profile for x in (-2, 2)]
    faces = [(at, at + 2, at + 3, at + 1) for at in range(0, len(points) - 2, 2)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces)
    ground = bpy.data.objects.new(name, mesh)
    bpy.context.scene.collection.objects.link(ground)
    return ground


def stairs(rise, tread, start=1.0, count=6):
    edges = [(start + tread * n, rise * (n + up)) for n in range(count) for up in (0, 1)]
    return [(-2, 0), *edges, (9, rise * count)]


def over(profile, points):
    """How high each point is above that ground."""
    return points[..., 2] - np.interp(-points[..., 1], *np.transpose(profile))


def sole(rig):
    """The walker's heels, balls and tips, indexed [frame, side, point, axis]."""
    found = []
    for side, x in zip(walker.SIDES, (0.1, -0.1), strict=True):
        for bone, ahead in (("Foot", 0), ("Foot", walker.FOOT_LENGTH), ("Toe", 0.21)):
            name = f"{bone}.{side}"
            local = rig.data.bones[name].matrix_local.inverted() @ Vector((x, -ahead, 0, 1))
            found.append((poses(rig, scene_frames(), [name])[:, 0] @ np.array(local))[:, :3])
    return np.stack(found, axis=1).reshape(-1, 2, 3, 3)


def posed(count, pose, fps=30):
    """The walker, with `pose(seconds)` giving the hips' place and a bone's pitch in the world.

    A bone that is left out turns with its parent. A name without a side stands for both.
    """
    rig = walker.build(walker.Walk(fps=fps, cycles=0))
    bpy.context.scene.frame_end, rows = count, []
    for frame in range(count):
        place, pitches = pose(frame / fps)
        values = {
            ("Hips", "location"): rig.data.bones["Hips"].matrix_local.inverted() @ Vector(place)
        }
        world = {None: 0.0}
        for bone in rig.data.bones:
            above = world[bone.parent and bone.parent.name]
            world[bone.name] = pitches.get(bone.name, pitches.get(bone.name[:-2], above))
            axes = bone.matrix_local.to_3x3()
            turn = axes.inverted() @ Matrix.Rotation(world[bone.name] - above, 3, "X") @ axes
            values[bone.name, "rotation_quaternion"] = turn.to_quaternion()
        rows.append(values)
    clip = Clip.played_by(rig.animation_data)
    for bone, prop in rows[0]:
        path = rig.pose.bones[bone].path_from_id(prop)
        for index, values in enumerate(np.array([row[bone, prop] for row in rows]).T):
            clip.set_keys(path, index, keys.new(np.arange(count) + 1, values), bone)
    clip.action.update_tag()
    return rig


def crouch(angle):
    """The hips' height over flat feet when thighs and shins lean by so much, and those pitches."""
    height = walker.ANKLE_HEIGHT + (walker.THIGH + walker.SHIN) * np.cos(angle)
    return height, {"Thigh": -angle, "Shin": angle, "Foot": 0.0}


def change_keys(rig, ending, change):
    """Replace the values of each curve whose path ends so with `change(curve, values)`."""
    clip = Clip.played_by(rig.animation_data)
    for curve in (each for each in clip.curves if each.data_path.endswith(ending)):
        frames, values = read_keys(curve)["co"].T
        write_keys(curve, keys.new(frames, change(curve, values)))
    clip.action.update_tag()


def knee_bends(rig):
    """In degrees, indexed [frame, side]; below zero where the knee is bent backward."""
    hip, knee, ankle = (heads(rig, [f"{x}.L", f"{x}.R"]) for x in ("Thigh", "Shin", "Foot"))
    normal = np.cross(knee - hip, ankle - knee)
    return np.degrees(rotations.angle_between(knee - hip, ankle - knee)) * np.sign(normal[..., 0])
