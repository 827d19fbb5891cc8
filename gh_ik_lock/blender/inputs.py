"""Notice edits to whatever moves some bones and objects. Blender reports none before it plays."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache
from hashlib import sha256
from operator import attrgetter
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from .. import names
from ..motion.channels import WIDTHS, rotation_property
from . import nla, tags
from .curves import Clip, is_playing, key_points
from .dependencies import Dependencies, Node, drivers_of, object_pointers
from .keyed import DELTAS
from .paths import bone_path, split_bone, split_constraint

#: On a curve with more keys, the handles do not show.
MOST_KEYS_WITH_HANDLES = 400
STRIP_FACTS = (*nla.TIMING, "blend_type", "extrapolation", "use_reverse", "use_animated_influence")
DATA_FACTS = ("use_nla", "action_blend_type", "action_extrapolation", "action_influence")
NUMBERS = ("FLOAT", "INT", "BOOLEAN", "ENUM")
#: A constraint's settings that move nothing, or that Blender writes as it plays.
LOOKS = ("name", "active", "show_expanded", "set_inverse_pending")
INHERITING = attrgetter("use_inherit_rotation", "inherit_scale", "use_local_location")
READS = attrgetter("data_path", "bone_target", "transform_type", "transform_space")

Channel = tuple[str, int]


class Inputs:
    """It keeps names alone, so it outlives an undo. The playhead is no input."""

    def __init__(
        self,
        nodes: Iterable[Node],
        ignored: Container[tuple[str, str]] = (),
        results: Container[Object] = (),
    ) -> None:
        """Neither the constraints `ignored`, by bone and name, nor the objects `results` count."""
        self._ignored = ignored
        self._bones: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for block, bone, _ in Dependencies(ignored).upstream(nodes, results):
            if isinstance(block, Object):
                self._bones[block.name, block.library.filepath if block.library else None].add(bone)

    def stamp(self) -> str:
        """A short text that changes when an input does."""
        facts = sha256()
        for key in sorted(self._bones, key=str):
            if owner := bpy.data.objects.get(key):
                for fact in self._facts(owner, self._bones[key]):
                    facts.update(_as_bytes(fact))
        return facts.hexdigest()[:16]

    def _facts(self, owner: Any, bones: set[str]) -> Iterator[object]:
        if tags.role_of(owner) == names.HELPER_ROLE:
            yield owner.get(names.RECORDED_TAG)
            return
        animated: set[Channel] = set()
        for curve in drivers_of(owner):
            animated.add((path := curve.data_path, curve.array_index))
            if split_bone(path)[0] in bones:
                yield from _driver_facts(curve)
        yield from self._keys(owner, bones, animated)
        yield owner.parent and owner.parent.name, owner.parent_bone
        yield np.array(owner.matrix_parent_inverse)
        for name in (*WIDTHS, *DELTAS):
            yield _unkeyed(getattr(owner, name), name, animated)
        yield from self._settings(owner, "", animated)
        if owner.pose:
            yield from self._posing(owner, bones, animated)
        elif owner.type == "CURVE":
            yield from _path_facts(owner.data)

    def _keys(self, owner: Any, bones: set[str], animated: set[Channel]) -> Iterator[object]:
        data = owner.animation_data
        if data is None:
            return
        yield [getattr(data, name) for name in DATA_FACTS]
        strips = [each.strip for each in nla.placed_strips(owner) if not each.muted]
        for player in (*strips, data):
            clip = Clip.played_by(player)
            own = [x for x in clip.curves if self._counts(x, bones)] if clip else []
            if own and player != data:
                yield [getattr(player, name) for name in STRIP_FACTS]
                own += player.fcurves if not tags.serves_locks(player.action) else ()
            for curve in own:
                animated.add((curve.data_path, curve.array_index))
                yield from _curve_facts(curve)

    def _counts(self, curve: Any, bones: set[str]) -> bool:
        path = curve.data_path
        is_ours = split_bone(path)[0] in bones and split_constraint(path) not in self._ignored
        return is_ours and is_playing(curve)

    def _posing(self, rig: Any, bones: set[str], animated: set[Channel]) -> Iterator[object]:
        for name in sorted(bones - {""}):
            if (bone := rig.pose.bones.get(name)) and (rest := bone.bone):
                yield hash(rest.matrix_local.copy().freeze()), INHERITING(rest)
                for each in ("location", rotation_property(bone.rotation_mode), "scale"):
                    yield _unkeyed(getattr(bone, each)[:], bone_path(name, each), animated)
                yield from self._settings(bone, name, animated)

    def _settings(self, holder: Any, bone: str, animated: set[Channel]) -> Iterator[object]:
        yield bone, holder.rotation_mode
        for key, value in holder.items():
            is_number = isinstance(value, int | float) and not key.startswith(names.TAG_PREFIX)
            path = f'["{bpy.utils.escape_identifier(key)}"]'
            if is_number and (bone_path(bone, "")[:-1] + path, 0) not in animated:
                yield key, value
        for name, constraint in holder.constraints.items():
            if (bone, name) in self._ignored:
                continue
            yield name, [getattr(*each).name for each in object_pointers(constraint)]
            if not tags.is_ours(constraint):
                yield _constraint_facts(constraint, animated)


@cache
def _setting_names(kind: str) -> tuple[str, ...]:
    settings = (
        x for x in getattr(bpy.types, kind).bl_rna.properties if x.type in (*NUMBERS, "STRING")
    )
    return tuple(x.identifier for x in settings if not x.is_readonly and x.identifier not in LOOKS)


def _constraint_facts(constraint: Any, animated: set[Channel]) -> list[object]:
    path = constraint.path_from_id() + "."
    names = (x for x in _setting_names(type(constraint).__name__) if (path + x, 0) not in animated)
    if (path + "enabled", 0) in animated or (path + "mute", 0) in animated:
        names = (x for x in names if x not in ("enabled", "mute"))
    values = (getattr(constraint, name) for name in names)
    return [x if isinstance(x, int | float | str) else np.ravel(x).tolist() for x in values]


def _driver_facts(curve: Any) -> Iterator[object]:
    driver = curve.driver
    targets = (x for variable in driver.variables for x in variable.targets)
    yield curve.mute, driver.expression, [(x.id and x.id.name, *READS(x)) for x in targets]
    if curve.keyframe_points:
        yield key_points(curve)


def _path_facts(path: Any) -> Iterator[object]:
    """Of a curve that something follows."""
    yield path.path_duration, path.use_path_follow, path.twist_mode
    clip = Clip.played_by(path.animation_data)
    for curve in clip.curves if clip else ():
        yield from _curve_facts(curve)
    for spline in path.splines:
        yield spline.use_cyclic_u, [(x.co[:], x.tilt) for x in spline.points]
        yield [(x.co[:], x.handle_left[:], x.handle_right[:], x.tilt) for x in spline.bezier_points]


def _as_bytes(fact: object) -> bytes:
    return fact.tobytes() if isinstance(fact, np.ndarray) else repr(fact).encode()


def _unkeyed(values: Iterable[float], path: str, animated: set[Channel]) -> list[float]:
    return [value for index, value in enumerate(values) if (path, index) not in animated]


def _curve_facts(curve: Any) -> Iterator[object]:
    points = curve.keyframe_points
    yield curve.data_path, curve.array_index, curve.extrapolation
    for modifier in curve.modifiers:
        settings = (x.identifier for x in modifier.bl_rna.properties if x.type in NUMBERS)
        yield [np.ravel(getattr(modifier, name)).tolist() for name in settings]
    is_sparse = len(points) <= MOST_KEYS_WITH_HANDLES
    for part in ("co", "handle_left", "handle_right") if is_sparse else ("co",):
        yield key_points(curve, part)
    if is_sparse:
        kinds = np.empty(len(points), np.int32)
        points.foreach_get("interpolation", kinds)
        yield kinds
