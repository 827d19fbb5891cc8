"""Poses over many frames. They are played in a scratch scene, so the user's is not disturbed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy.types import Object, Scene

from ..motion.arrays import ChannelValues, Frames, Mask, PerFrame, PoseMatrices, Rows, WorldMatrices
from ..motion.channels import WIDTHS, rotation_property
from . import keyed, scenes
from .bones import pose_bones
from .constraints import add_constraint
from .dependencies import Dependencies, Node
from .journal import Journal, temporarily
from .paths import split_bone
from .stand_in import stand_ins
from .still_drivers import rest_still_drivers
from .typed import present

#: Blender checks all of an object's constraints whenever one of them changes.
ON_ONE_PROBE = 40


@dataclass(frozen=True)
class PoseSamples:
    """Arrays with one row per frame."""

    frames: Frames
    rig_world: WorldMatrices
    #: Final matrices of the sampled bones and their parents.
    pose: dict[str, PoseMatrices]
    #: channels[bone][property]: location, scale and the rotation in use, before constraints.
    channels: dict[str, dict[str, ChannelValues]] = field(default_factory=dict)
    #: Of the objects that were asked for.
    objects: dict[Object, WorldMatrices] = field(default_factory=dict)
    #: Values of the rig's data paths that were asked for.
    values: dict[str, PerFrame] = field(default_factory=dict)

    def at(self, rows: Rows | Mask | slice) -> "PoseSamples":
        """The same on some of the frames."""
        pose = {bone: matrices[rows] for bone, matrices in self.pose.items()}
        channels = {
            bone: {name: values[rows] for name, values in own.items()}
            for bone, own in self.channels.items()
        }
        objects = {block: matrices[rows] for block, matrices in self.objects.items()}
        values = {path: each[rows] for path, each in self.values.items()}
        return PoseSamples(self.frames[rows], self.rig_world[rows], pose, channels, objects, values)

    def world(self, bone: str) -> WorldMatrices:
        return np.asarray(self.rig_world @ self.pose[bone])


@dataclass(frozen=True)
class _Order:
    """What to read on each frame."""

    bones: list[str]
    channels: list[str]
    objects: Sequence[Object]
    paths: Sequence[str]


def sample_pose(
    rig: Object, bones: Iterable[str], frames: Iterable[float], *, with_channels: bool = True
) -> PoseSamples:
    """These bones on these frames: from the keys where nothing else moves them, else played."""
    names, times = list(bones), np.array(list(frames))
    if plain := keyed.plain_motion(rig, names, times):
        world, from_keys = plain
        return samples_of(from_keys, names, times, world, from_keys.pose())
    return play_pose(rig, names, times, with_channels=with_channels)


def sample_object(owner: Object, frames: Frames) -> WorldMatrices:
    return sample_pose(owner, [], frames).rig_world


def samples_of(
    from_keys: keyed.KeyedBones,
    bones: list[str],
    frames: Frames,
    world: WorldMatrices,
    pose: dict[str, PoseMatrices],
) -> PoseSamples:
    names = [name for bone in bones for name in (bone, from_keys.parents[bone]) if name]
    channels = {name: from_keys.channels[name] for name in names}
    return PoseSamples(frames, world, {name: pose[name] for name in names}, channels)


def play_pose(
    rig: Object,
    bones: Iterable[str],
    frames: Iterable[float],
    *,
    objects: Sequence[Object] = (),
    paths: Sequence[str] = (),
    with_channels: bool = True,
) -> PoseSamples:
    """Have Blender evaluate these bones. Hidden rigs work too, and `rig` may be any object."""
    times = np.array(list(frames))
    asked = [pose_bones(rig)[name] for name in bones]
    names = list(dict.fromkeys(b.name for bone in asked for b in (bone, bone.parent) if b))
    nodes = [Node(rig), *(Node(rig, name) for name in names), *map(Node, objects)]
    dependencies = Dependencies()
    needed = dependencies.upstream([*nodes, *(Node(rig, split_bone(p)[0], True) for p in paths)])
    with temporarily() as scratch:
        if dependencies.needs_real_scene(needed):
            scene, copies = _borrow_scene(rig, scratch), {}
        else:
            scene = scenes.scratch_scene("GH IK Lock sampling", scenes.scene_of(rig), scratch)
            copies = stand_ins(rig, needed, len(times), scene, scratch) if names else {}
        _add_probe(scene, [n._replace(block=copies.get(n.block, n.block)) for n in nodes], scratch)
        modes = (pose_bones(rig)[name].rotation_mode for name in names)
        used = {"location", "scale", *map(rotation_property, modes)}
        order = _Order(names, sorted(used) if with_channels and names else [], objects, paths)
        return _sweep(scene, rig, copies, times, order)


def _borrow_scene(rig: Object, scratch: Journal) -> Scene:
    scene = scenes.scene_of(rig)
    frame, subframe = scene.frame_current, scene.frame_subframe
    # Moving the playhead drops whatever is posed and not keyed.
    scenes.view_layer_of(scene).update()
    for each in (x for x in scene.objects if x.animation_data and not x.library):
        scenes.keep_pose(each, scratch)
    scratch.on_failure(lambda: scene.frame_set(frame, subframe=subframe))
    if scene.render.frame_map_old != scene.render.frame_map_new:
        scratch.set(scene.render, "frame_map_new", scene.render.frame_map_old)
    return scene


def _add_probe(scene: Scene, nodes: list[Node], scratch: Journal) -> None:
    """Blender evaluates whatever a visible object depends on, hidden or not."""
    probes: list[Object] = []
    scratch.on_failure(lambda: bpy.data.batch_remove(probes))
    for start in range(0, len(nodes), ON_ONE_PROBE):
        probes.append(probe := bpy.data.objects.new("GH IK Lock probe", None))
        for block, bone, _ in nodes[start : start + ON_ONE_PROBE]:
            add_constraint(probe, "COPY_LOCATION", target=block, subtarget=bone, influence=0)
        scene.collection.objects.link(probe)


def _sweep(
    scene: Scene, rig: Object, copies: dict[Object, Object], times: Frames, order: _Order
) -> PoseSamples:
    placed = [copies.get(each, each) for each in (rig, *order.objects)]
    all_bones = pose_bones(placed[0]) if order.bones else ()
    widths = {"matrix": 16, **{key: WIDTHS[key] for key in order.channels}} if order.bones else {}
    buffers = {key: np.empty((len(all_bones), width), np.float32) for key, width in widths.items()}
    tables = {key: np.empty((len(times), len(order.bones), width)) for key, width in widths.items()}
    worlds = np.empty((len(times), len(placed), 4, 4))
    values = np.empty((len(times), len(order.paths)))
    rows, layer = None, scene.view_layers[0]
    for step, time in enumerate(scenes.with_progress(times.tolist())):
        scene.frame_set(int(time // 1), subframe=time % 1)
        evaluated = [each.evaluated_get(present(layer.depsgraph)) for each in placed]
        if rows is None:
            rows = np.array([pose_bones(evaluated[0]).find(name) for name in order.bones])
            if copies:
                rest_still_drivers(placed[0], evaluated[0])
        for key, buffer in buffers.items():
            pose_bones(evaluated[0]).foreach_get(key, buffer.ravel())
            tables[key][step] = buffer[rows]
        worlds[step] = [each.matrix_world for each in evaluated]
        if order.paths:
            values[step] = [evaluated[0].path_resolve(path) for path in order.paths]
    by_bone = list(enumerate(order.bones))
    return PoseSamples(
        frames=times,
        rig_world=worlds[:, 0],
        # Blender stores a matrix column by column.
        pose={b: tables["matrix"][:, row].reshape(-1, 4, 4).swapaxes(1, 2) for row, b in by_bone},
        channels={b: {key: tables[key][:, row] for key in order.channels} for row, b in by_bone},
        objects={each: worlds[:, 1 + row] for row, each in enumerate(order.objects)},
        values={path: values[:, row] for row, path in enumerate(order.paths)},
    )
