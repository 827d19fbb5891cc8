"""The empty that a lock holds its bone to, and the collection of those empties."""

from collections.abc import Iterable
from functools import partial

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene
from mathutils import Matrix

from ... import names
from ...blender import scenes, tags
from ...blender.bones import child_offset, pose_bones, rest_bones
from ...blender.curves import Clip, keep_keys
from ...blender.dependencies import Node
from ...blender.journal import Journal
from ...blender.sampling import sample_pose
from ...blender.typed import assign, present
from ...motion import channels, fk, rotations
from ...motion import keys as key_tables
from ...motion.rotations import Array
from . import paths
from .helpers import delete_unused_helpers

CONTAINERS = (Collection, Scene, bpy.types.Screen, bpy.types.WindowManager, bpy.types.WorkSpace)


def _is_ours(collection: Collection) -> bool:
    named = collection.name == names.COLLECTION
    return not collection.library and (named or tags.role_of(collection) == names.COLLECTION_ROLE)


def collection_in(scene: Scene, journal: Journal) -> Collection:
    for collection in scene.collection.children_recursive:
        if _is_ours(collection):
            return collection
    collection = journal.created(bpy.data.collections.new(names.COLLECTION))
    tags.stamp(collection, names.COLLECTION_ROLE)
    scene.collection.children.link(collection)
    return collection


def new_empty(name: str, shape: str, size: float, home: Collection, journal: Journal) -> Object:
    empty = journal.created(bpy.data.objects.new(name, None))
    assign(empty, empty_display_type=shape, empty_display_size=size, show_in_front=True)
    home.objects.link(empty)
    return empty


def copy(empty: Object, rig: Object, journal: Journal) -> Object:
    """With its own animation. The helpers behind an anchor's weight are built anew for it."""
    own = journal.created(present(empty.copy()))
    own.pop(names.BLUEPRINT_TAG, None)
    tags.keep_linked(own, own.parent)
    homes = [each for each in empty.users_collection if not (each.library or each.override_library)]
    for home in homes or [collection_in(scenes.scene_of(rig), journal)]:
        home.objects.link(own)
    if path := Clip.played_by(own.animation_data):
        path = path.copy()
        journal.created(path.action)
        path.assign_to(own.animation_data)
    return own


def place(empty: Object, matrix: Array) -> None:
    location, quaternion, scale = rotations.decompose(matrix)
    empty.location, empty.scale = location.tolist(), np.sign(scale).tolist()
    empty.rotation_euler = channels.follow(quaternion[None], "XYZ", np.zeros((1, 3)))[0]


def _stillest(path: Array) -> Array:
    return np.asarray(path[rotations.length(np.gradient(path[:, :3, 3], axis=0)).argmin()])


def lay(empty: Object, start: int, path: Array, resting: Array | None, journal: Journal) -> None:
    """A contact's empty stands still, and holds its path."""
    own, frames = _stillest(path), start + np.arange(len(path))
    if resting is not None:
        own = rotations.compose(*rotations.decompose(resting)[:2], rotations.decompose(own)[2])
    place(empty, own)
    path = fk.inverted(np.array(empty.matrix_basis, float)) @ path
    if resting is not None:
        # Before and after its strip, the goal waits at the empty.
        frames, rest = np.r_[start - 1, frames, frames[-1] + 1], np.eye(4)[None]
        path = np.concatenate([rest, path, rest])
    paths.write(empty, frames, path, journal)


def animate(empty: Object, start: int, path: Array, journal: Journal, *, is_stepped: bool) -> None:
    """Key the path as delta transforms, which leaves the empty free to be grabbed."""
    location, quaternions, _ = rotations.decompose(path)
    place(empty, own := _stillest(path))
    turns = rotations.multiply(quaternions, rotations.inverse(rotations.decompose(own)[1]))
    deltas = {
        "delta_location": location - np.array(empty.location),
        "delta_rotation_euler": channels.follow(turns, "XYZ", np.zeros((len(path), 3))),
    }
    clip = Clip.new(names.fit(empty.name, "_Path"), empty.name)
    journal.created(clip.action)
    for name, values in deltas.items():
        key_channel(
            clip, name, start + np.arange(len(path)), values, journal, is_stepped=is_stepped
        )
    clip.assign_to(empty.animation_data_create())


def key_channel(
    clip: Clip, name: str, frames: Array, rows: Array, journal: Journal, *, is_stepped: bool
) -> None:
    """Replace its curves by a key on each frame, or by one key where they stay the same."""
    between = key_tables.CONSTANT if is_stepped else key_tables.LINEAR
    for index, values in enumerate(rows.T):
        if curve := clip.find(name, index):
            keep_keys(curve, journal)
        else:
            journal.on_failure(partial(clip.discard, name, index))
        keys = key_tables.new(frames, values, between)
        clip.set_keys(name, index, keys if np.ptp(values) > 1e-7 else keys[:1])


def parent_matrix(target: Node, frame: float, *, as_shown: bool) -> Array:
    """What Blender multiplies a child of this object or bone by."""
    owner, name = target.block, target.bone
    if as_shown:
        world = np.array(owner.matrix_world)
        pose = np.array(pose_bones(owner)[name].matrix) if name else None
    else:
        samples = sample_pose(owner, [name] if name else [], [frame])
        world, pose = samples.rig_world[0], samples.pose[name][0] if name else None
    if pose is None:
        return world
    return np.asarray(world @ pose @ child_offset(rest_bones(owner)[name]))


def attach(empty: Object, target: Node, target_matrix: Array) -> None:
    """Parent the empty so that it stays where it is while the target has this matrix."""
    empty.parent = target.block
    if target.bone:
        empty.parent_type, empty.parent_bone = "BONE", target.bone
    empty.matrix_parent_inverse = Matrix(np.linalg.pinv(target_matrix).tolist())


def delete_unused(candidates: Iterable[Object], still_pinning: set[Object]) -> None:
    """Delete lock empties. One that something of the user's needs stays, as a plain empty."""
    doomed = {each for each in candidates if each not in still_pinning and not each.library}
    users = bpy.data.user_map(subset=list(doomed)) if doomed else {}
    while kept := {
        empty
        for empty in doomed
        if any(
            user not in doomed
            and not isinstance(user, CONTAINERS)
            and not (tags.role_of(user) == names.HELPER_ROLE or tags.is_kept(user))
            for user in users[empty]
        )
    }:
        doomed -= kept
        for empty in kept:
            tags.clear(empty)
            empty.hide_viewport = False
    actions = {each.animation_data.action for each in doomed if each.animation_data}
    bpy.data.batch_remove(list(doomed))
    bpy.data.batch_remove([action for action in actions if action and not action.users])
    delete_unused_helpers()
    bare = [c for c in bpy.data.collections if _is_ours(c) and not c.objects and not c.children]
    bpy.data.batch_remove(bare)
