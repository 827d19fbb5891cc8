"""A skin of any density, built in a moment."""

import bpy
import numpy as np

AROUND, RADIUS = 24, 0.03


def add_tubes(rig, vertices, radius=RADIUS, only_deforming=False):
    """A tube round each bone. Its first half is shared with the bone's parent."""
    bones = [bone for bone in rig.data.bones if bone.use_deform or not only_deforming]
    rings = max(2, round(vertices / len(bones) / AROUND))
    numbers = np.arange(len(bones) * rings * AROUND).reshape(len(bones), rings, AROUND)
    beside = np.roll(numbers, 1, axis=2)
    faces = np.stack([numbers[:, :-1], beside[:, :-1], beside[:, 1:], numbers[:, 1:]], axis=-1)
    points = np.concatenate([_tube(bone, rings, radius) for bone in bones])
    mesh = bpy.data.meshes.new("Skin")
    mesh.from_pydata(points.tolist(), [], faces.reshape(-1, 4).tolist())
    skin = bpy.data.objects.new("Skin", mesh)
    groups = {bone.name: skin.vertex_groups.new(name=bone.name) for bone in bones}
    for bone, own in zip(bones, numbers, strict=True):
        groups[bone.name].add(own.ravel().tolist(), 0.8, "REPLACE")
        if bone.parent in bones:
            groups[bone.parent.name].add(own[: rings // 2].ravel().tolist(), 0.2, "REPLACE")
    skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = rig
    bpy.context.scene.collection.objects.link(skin)
    return skin


def _tube(bone, rings, radius):
    angles = np.linspace(0, 2 * np.pi, AROUND, endpoint=False)
    along, angle = np.meshgrid(np.linspace(0, bone.length, rings), angles, indexing="ij")
    own = np.stack([radius * np.cos(angle), along, radius * np.sin(angle)], axis=-1)
    rest = np.array(bone.matrix_local)
    return own.reshape(-1, 3) @ rest[:3, :3].T + rest[:3, 3]
