"""Read the animation under a rig's pulls, and remember it: most edits move an empty alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from bpy.types import Object

from ...blender import keyed, scenes
from ...blender.bones import constraints_of, pose_bones, rest_bones
from ...blender.edits import Name
from ...blender.journal import temporarily
from ...blender.sampling import PoseSamples, play_pose, samples_of
from ...motion import ranges, shear
from ...motion.arrays import Array, Frames, Vectors
from ...skeleton import Skeleton, recognise
from ...skeleton.character import trunk_of
from ...skeleton.drives import Drive, drives_of
from ...skeleton.rigged import Rigged, share_of
from ..store import Store
from .layout import Layout


@dataclass
class Reading:
    """It refers to no lock, so it outlasts an edit."""

    skeleton: Skeleton
    drives: list[Drive]
    #: What it was read for.
    asked: object
    rigged: Rigged
    animated: PoseSamples
    #: The bones that inherit an uneven scale.
    sheared: set[str]
    #: The goals that have no part in the animation, once that is known.
    idle: set[Name] | None = None
    #: By a lock's key: `Pin.ahead` in the last solve.
    ahead: dict[str, Vectors] = field(default_factory=dict)
    #: The last solve's, on each frame.
    unknowns: Array | None = None
    #: The frame on show, while it is posed otherwise than it is keyed.
    posed: PoseSamples | None = None


def read(store: Store, known: Reading | None) -> tuple[Layout, Reading]:
    """`known` is a reading since which nothing but goals was edited."""
    rig = store.rig
    skeleton = known.skeleton if known else recognise(rig)
    drives = known.drives if known else drives_of(rig, skeleton)
    layout = Layout(store, skeleton, drives)
    frames = ranges.whole_frames(span for lock in layout.pulling for span in lock.spans)
    asked = layout.drives, layout.carried, frames.tobytes(), layout.silenced - store.pulls
    if known and known.asked == asked:
        return layout, known
    trunk = trunk_of(rig, skeleton, layout.drives, layout.carried)
    bones = [x for x in dict.fromkeys([*trunk, *layout.read_bones()]) if x in pose_bones(rig)]
    animated = _played(layout, bones, frames)
    used = [drive for drive in layout.drives if share_of(drive, animated).any()]
    rigged = Rigged(rig, skeleton, used, trunk)
    rests = (rest_bones(rig)[name] for name in bones)
    parents = {x.name: x.parent.name for x in rests if x.parent and x.inherit_scale == "FULL"}
    sheared = {bone for bone, above in parents.items() if shear.is_uneven(animated.pose[above])}
    return layout, Reading(skeleton, drives, asked, rigged, animated, sheared)


def _paths(layout: Layout) -> list[str]:
    return list({drive.switch.path for drive in layout.drives if drive.switch})


def _played(layout: Layout, bones: list[str], frames: Frames) -> PoseSamples:
    rig, paths = layout.rig, _paths(layout)
    if not paths and (plain := keyed.plain_motion(rig, bones, frames, layout.silenced)):
        return samples_of(plain[1], bones, frames, plain[0], plain[1].pose())
    with _silence(layout):
        return play_pose(rig, bones, frames, paths=paths, with_channels=False)


def as_shown(layout: Layout, played: PoseSamples) -> PoseSamples | None:
    """The frame on show with what is posed and not keyed; None if that is as it was played."""
    rig, bones, paths = layout.rig, list(played.pose), _paths(layout)
    if not paths and keyed.follow_keys_alone(rig, bones, layout.silenced):
        pose = keyed.KeyedBones(rig, bones, played.frames, None).pose()
    else:
        with _silence(layout):
            pose = shown_pose(rig, bones)
    world = np.array([rig.matrix_world])
    values = {path: np.array([rig.path_resolve(path)]) for path in paths}
    before, now = [played.rig_world, *played.pose.values()], [world, *(pose[x] for x in bones)]
    is_same = np.allclose(now, before, atol=1e-5)
    return None if is_same else PoseSamples(played.frames, world, pose, values=values)


def shown_pose(rig: Object, bones: list[str]) -> dict[str, Array]:
    scenes.view_layer_of(scenes.scene_of(rig)).update()
    return {bone: np.array([pose_bones(rig)[bone].matrix]) for bone in bones}


@contextmanager
def _silence(layout: Layout) -> Iterator[None]:
    with temporarily() as scratch:
        for bone, name in layout.silenced:
            if constraint := constraints_of(layout.rig, bone).get(name):
                scratch.set(constraint, "enabled", False)
        yield
