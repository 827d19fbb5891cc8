"""The bones that have to be played to know where every joint is.

Most bones of a control rig, such as those of a face that is not animated, only ride on another.
Their joints are measured as points on that one, which spares Blender most of its work.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from bpy.types import FCurve, Object

from ..blender import layers, tags
from ..blender.bones import pose_bones
from ..blender.curves import evaluate, is_playing, key_points
from ..blender.dependencies import Dependencies, Node, drivers_of
from ..blender.paths import split_bone
from ..blender.sampling import PoseSamples, play_pose
from ..blender.typed import driver_of
from ..motion import fk
from ..motion.arrays import Frames, Points
from ..motion.rotations import transform
from .measure import Figure, rounding_noise

#: So many frames are looked at, besides those on which something is at its furthest.
SPREAD = 12
#: A rider keeps its place to within this many times the rounding.
SAME_PLACE = 5


class Ahead(NamedTuple):
    played: list[str]
    #: For some of those: the joints that ride on it, in its own space.
    riders: dict[str, Points]


def bones_ahead(rig: Object, keyed: list[str], frames: Frames, held: Iterable[float]) -> Ahead:
    """All that moves when the keyed bones do. `held` has a frame of each lock."""
    everyone = pose_bones(rig)
    if not (drivers_of(rig) or any(not tags.is_ours(x) for b in everyone for x in b.constraints)):
        below = (x.name for bone in keyed for x in everyone[bone].children_recursive)
        return Ahead(list(dict.fromkeys([*keyed, *below])), {})
    animated, extremes = _animated(rig, frames)
    groups = _moved_alike(rig, keyed, animated)
    spread = frames[:: max(1, len(frames) // SPREAD)]
    moments = np.unique(np.r_[spread, extremes, list(held)])
    seen = play_pose(rig, [x for own in groups for x in own], moments, with_channels=False)
    allowed, figure = SAME_PLACE * rounding_noise(seen), Figure(rig)
    riders: dict[str, Points] = {}
    for own in groups:
        riders |= _carriers(figure, own, seen, allowed)
    return Ahead(list(dict.fromkeys([*keyed, *riders])), riders)


def _animated(rig: Object, frames: Frames) -> tuple[set[str], list[float]]:
    """The bones that keys or the clock change, and the frames on which each goes furthest."""
    drivers = ((split_bone(x.data_path)[0], driver_of(x)) for x in drivers_of(rig))
    scripted = ((bone, x) for bone, x in drivers if x.type == "SCRIPTED")
    found = {bone for bone, x in scripted if "frame" in x.expression or not x.is_simple_expression}
    whole, extremes = np.unique(frames.round()), []
    for layer in layers.playing(rig):
        widest: dict[str, tuple[float, FCurve]] = {}
        for curve in filter(is_playing, layer.clip.curves):
            bone, values = split_bone(curve.data_path)[0], key_points(curve)[:, 1]
            span = np.inf if curve.modifiers else float(np.ptp(values)) if len(values) else 0.0
            # A strip may bring in a pose that is itself still.
            found |= {bone} if span or layer.placed else set()
            if span > widest.get(bone, (0.0,))[0]:
                widest[bone] = span, curve
        for _, curve in widest.values():
            values = evaluate(curve, layer.action_time(whole))
            extremes += whole[[values.argmin(), values.argmax()]].tolist()
    return found, extremes


def _moved_alike(rig: Object, keyed: list[str], animated: Collection[str]) -> list[list[str]]:
    """The bones ahead, grouped by all that moves them. Those that need fewest others come first."""
    bones = pose_bones(rig).keys()
    needs = Dependencies().upstream_of_each([Node(rig, bone) for bone in bones])
    baked = {Node(rig, bone) for bone in keyed}
    causes = {x for x in set[Node]().union(*needs) if x.block != rig or x.bone in animated} | baked
    groups: dict[frozenset[Node], list[str]] = {}
    for bone, own in sorted(zip(bones, needs, strict=True), key=lambda each: len(each[1])):
        if not baked.isdisjoint(own):
            groups.setdefault(frozenset(own & causes), []).append(bone)
    return list(groups.values())


def _carriers(
    figure: Figure, bones: list[str], seen: PoseSamples, allowed: float
) -> dict[str, Points]:
    """Each takes those after it that keep their place on it."""
    ends = figure.carried_points(bones)[:, :2, :3]
    places = np.array(
        [transform(seen.world(x)[:, None], y) for x, y in zip(bones, ends, strict=True)]
    )
    waiting, found = np.arange(len(bones)), {}
    while len(waiting):
        bone, waiting = bones[waiting[0]], waiting[1:]
        world = seen.world(bone)
        own = transform(fk.inverted(world[0]), places[waiting, 0])
        gaps = np.abs(transform(world[:, None], own[:, None]) - places[waiting])
        rides = gaps.max(axis=(1, 2, 3), initial=0) <= allowed
        found[bone], waiting = own[rides].reshape(-1, 3), waiting[~rides]
    return found
