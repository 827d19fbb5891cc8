"""The nodes and takes of an FBX file: where they are, and new keys for them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..motion import channels, rotations
from ..motion.arrays import Array, LocalMatrices, Matrices, Quaternions, Seconds, Vectors
from . import fbx_curves
from .fbx_curves import Keys
from .fbx_scene import FbxScene, name_of
from .fbx_tree import Tree

PROPERTIES = {"location": "Lcl Translation", "rotation": "Lcl Rotation", "scale": "Lcl Scaling"}
AXES = ("d|X", "d|Y", "d|Z")
ORDERS = ("XYZ", "XZY", "YZX", "YXZ", "ZXY", "ZYX", "XYZ")
#: For each property: a change of less than this leaves an axis's curve as it is.
UNCHANGED = {"Lcl Translation": 1e-6, "Lcl Rotation": 1e-4, "Lcl Scaling": 1e-6}


@dataclass
class FbxTake:
    stack: int
    #: Its lowest layer that moves a node, and those that lie over that.
    layer: int
    upper_layers: list[int]
    #: By (node, property): what holds its curves in that layer.
    holders: dict[tuple[int, str], int]


class FbxNodes:
    """A `NodeFile`, whose nodes are the ids of the file's models."""

    def __init__(self, tree: Tree) -> None:
        self.scene = scene = FbxScene(tree)
        self.notes: list[str] = []
        self.models = scene.all("Model")
        self._parents = {x: above for above in self.models for x, _ in scene.inputs(above, "Model")}
        self._moved = {
            holder: (node, prop)
            for node in self.models
            for holder, prop in scene.inputs(node, "AnimationCurveNode")
            if prop in UNCHANGED
        }
        self.takes = [self._take(stack) for stack in scene.all("AnimationStack")]
        self._settings: dict[int, dict[str, tuple[Any, ...]]] = {}
        self._stepped: dict[int, bool] = {}

    def _take(self, stack: int) -> FbxTake:
        layers = {x: self.holders_in(x) for x, _ in self.scene.inputs(stack, "AnimationLayer")}
        used = [layer for layer in layers if any(map(self.curves_of, layers[layer].values()))]
        layer = next(iter(used or layers), 0)
        return FbxTake(stack, layer, used[1:], layers.get(layer, {}))

    def holders_in(self, layer: int) -> dict[tuple[int, str], int]:
        own = self.scene.inputs(layer, "AnimationCurveNode")
        return {self._moved[holder]: holder for holder, _ in own if holder in self._moved}

    def curves_of(self, holder: int) -> dict[str, int]:
        return {axis: x for x, axis in reversed(self.scene.inputs(holder, "AnimationCurve"))}

    def keys(self, curve: int) -> Keys:
        return Keys.read(self.scene.objects[curve], self.scene.ticks)

    def write_keys(self, curve: int, keys: Keys) -> None:
        keys.write(self.scene.objects[curve], self.scene.ticks)

    def curves_in(self, take: int) -> list[int]:
        holders = self.takes[take].holders.values()
        return [curve for holder in holders for curve in self.curves_of(holder).values()]

    def all_key_times(self, take: int) -> Seconds:
        stored = {self.scene.objects[x].first("KeyTime").raw[0]: x for x in self.curves_in(take)}
        times: Seconds = np.concatenate([[], *(self.keys(x).times for x in stored.values())])
        return np.unique(times)

    def key_times(self, take: int) -> Seconds:
        """Within the take's own range, which is all that a game plays of its keys."""
        times = self.all_key_times(take)
        stack = self.scene.objects[self.takes[take].stack]
        stated = self.scene.defaults("AnimationStack") | stack.settings()
        start, stop = (
            stated.get(x, (0,))[0] / self.scene.ticks for x in ("LocalStart", "LocalStop")
        )
        overlaps = len(times) and max(start, times[0]) < min(stop, times[-1])
        return np.unique(times.clip(start, stop)) if overlaps else times

    @property
    def to_blender(self) -> Matrices:
        matrix = np.diag([0.0, 0.0, 0.0, 1.0])
        for row, name in enumerate(("CoordAxis", "FrontAxis", "UpAxis")):
            sign = self.scene.setting(f"{name}Sign", 1) * (-1 if row == 1 else 1)
            matrix[row, self.scene.setting(name, row)] = sign
        # Blender's importer leaves axes that are not right-handed as they are.
        matrix = matrix if np.linalg.det(matrix) > 0 else np.eye(4)
        matrix[:3] *= self.scene.setting("UnitScaleFactor", 1.0) / 100
        return matrix

    def name_of(self, node: int) -> str:
        return name_of(self.scene.objects[node])

    def parent_of(self, node: int) -> int | None:
        return self._parents.get(node)

    def _setting(
        self, node: int, name: str, otherwise: tuple[float, ...] = (0.0, 0.0, 0.0)
    ) -> Array:
        if node not in self._settings:
            self._settings[node] = (
                self.scene.defaults("Model") | self.scene.objects[node].settings()
            )
        return np.array(self._settings[node].get(name, otherwise))

    def values(self, take: int | None, node: int, prop: str, seconds: Seconds) -> Vectors:
        still = self._setting(node, prop, (float(prop == "Lcl Scaling"),) * 3)
        values = np.tile(still.astype(float), (len(seconds), 1))
        holder = None if take is None else self.takes[take].holders.get((node, prop))
        for axis, curve in self.curves_of(holder).items() if holder else ():
            if axis in AXES and len((keys := self.keys(curve)).times):
                values[:, AXES.index(axis)] = keys.at(seconds)
        return values

    def _joint(self, node: int) -> tuple[Quaternions, str, Quaternions]:
        """The turn before its keyed one, the order of that, and the turn after it."""
        if not self._setting(node, "RotationActive", (0,))[0]:
            return rotations.IDENTITY, "XYZ", rotations.IDENTITY
        before, after = (
            channels.to_quaternions(np.radians(self._setting(node, name)), "XYZ")
            for name in ("PreRotation", "PostRotation")
        )
        order = self._setting(node, "RotationOrder", (0,))[0]
        return before, ORDERS[order], rotations.inverse(after)

    def _pivot_shift(self, node: int, turn: Quaternions, scale: Vectors) -> Vectors:
        """How far a node moves by turning and scaling about its pivots."""
        offset, pivot, scale_offset, scale_pivot = (
            self._setting(node, kind + name)
            for kind in ("Rotation", "Scaling")
            for name in ("Offset", "Pivot")
        )
        arm = scale_offset + scale_pivot * (1 - scale) - pivot
        return np.asarray(offset + pivot + rotations.rotate(turn, arm))

    def local(self, take: int | None, node: int, seconds: Seconds) -> LocalMatrices:
        place, angles, scale = (self.values(take, node, x, seconds) for x in PROPERTIES.values())
        before, order, after = self._joint(node)
        turn = channels.to_quaternions(np.radians(angles), order)
        turn = rotations.multiply(before, rotations.multiply(turn, after))
        return rotations.compose(place + self._pivot_shift(node, turn, scale), turn, scale)

    def in_scene(self, node: int | None) -> Matrices:
        """Where a node is in the file's scene, without any take."""
        world = np.eye(4)
        while node:
            world, node = self.local(None, node, np.zeros(1))[0] @ world, self.parent_of(node)
        return world

    def put(
        self,
        take: int,
        node: int,
        seconds: Seconds,
        matrices: LocalMatrices,
        parts: Collection[str],
    ) -> None:
        old = {part: self.values(take, node, x, seconds) for part, x in PROPERTIES.items()}
        place, turn, scale = rotations.decompose(matrices, np.where(old["scale"] < 0, -1, 1))
        before, order, after = self._joint(node)
        own = rotations.multiply(
            rotations.inverse(before), rotations.multiply(turn, rotations.inverse(after))
        )
        shift = self._pivot_shift(node, turn, scale)
        new = {
            "location": place - shift,
            "rotation": np.degrees(channels.follow(own, order, np.radians(old["rotation"]))),
            "scale": scale,
        }
        flags = fbx_curves.CONSTANT if self._is_stepped(take) else fbx_curves.LINEAR
        parts = {*parts, "location"} if np.ptp(shift, axis=0).any() else parts
        for part, prop in (each for each in PROPERTIES.items() if each[0] in parts):
            is_new = not self.curves_of(self.takes[take].holders.get((node, prop), 0))
            differs = np.abs(new[part] - old[part]).max(axis=0) > UNCHANGED[prop]
            for axis in np.flatnonzero(differs | (is_new and differs.any())).tolist():
                self.set_keys(take, node, prop, axis, Keys.new(seconds, new[part][:, axis], flags))

    def add_take(self, name: str, seconds: float) -> int:
        """An empty one of this length."""
        scene = self.scene
        stack = scene.add("AnimationStack", name, "AnimStack")
        for setting in ("LocalStop", "ReferenceStop"):
            end = round(seconds * scene.ticks)
            scene.objects[stack].set(setting, ("KTime", "Time", ""), "L", end)
        scene.connect(layer := scene.add("AnimationLayer", name, "AnimLayer"), stack)
        self.takes.append(FbxTake(stack, layer, [], {}))
        return len(self.takes) - 1

    def _is_stepped(self, take: int) -> bool:
        if take not in self._stepped:
            verdicts = (x.is_stepped for x in map(self.keys, self.curves_in(take)) if x.moves)
            self._stepped[take] = next(verdicts, False) and all(verdicts)
        return self._stepped[take]

    def set_keys(self, take: int, node: int, prop: str, axis: int, keys: Keys) -> None:
        """Old keys before and after the new ones stay."""
        scene, holder = self.scene, self._holder(take, node, prop)
        curve = old = self.curves_of(holder).get(AXES[axis])
        if curve is None or curve in self._shared:
            curve = scene.add("AnimationCurve", "", "AnimCurve")
            scene.objects[curve].add("Default", "D", keys.values[0])
            scene.objects[curve].add("KeyVer", "I", 4008)
            if old is None:
                scene.connect(curve, holder, AXES[axis])
            else:
                scene.redirect(old, holder, curve, holder)
        self.write_keys(curve, keys if old is None else self.keys(old).around(keys))

    @cached_property
    def _shared(self) -> set[int]:
        holders = self.scene.all("AnimationCurveNode")
        users = Counter(x for holder in holders for x in self.curves_of(holder).values())
        return {curve for curve, count in users.items() if count > 1}

    def _holder(self, take: int, node: int, prop: str) -> int:
        scene, own = self.scene, self.takes[take]
        if (node, prop) not in own.holders:
            (still,) = self.values(None, node, prop, np.zeros(1))
            holder = own.holders[node, prop] = scene.add(
                "AnimationCurveNode", prop[4], "AnimCurveNode"
            )
            for axis, value in zip(AXES, still, strict=True):
                scene.objects[holder].set(axis, ("Number", "", "A"), "D", value)
            scene.connect(holder, own.layer)
            scene.connect(holder, node, prop)
        return own.holders[node, prop]

    def add_root(self, name: str, children: Sequence[int]) -> int:
        scene, parent = self.scene, self.parent_of(children[0])
        root = scene.add_model(name, "LimbNode")
        for prop in PROPERTIES.values():
            scene.objects[root].set(prop, (prop, "", "A"), "DDD", *[prop == "Lcl Scaling"] * 3)
        joint = scene.add("NodeAttribute", name, "NodeAttribute", "LimbNode")
        scene.objects[joint].add("TypeFlags", "S", "Skeleton")
        scene.connect(joint, root)
        scene.connect(root, parent or 0)
        for child in children:
            scene.redirect(child, parent or 0, child, root)
            self._parents[child] = root
        if parent:
            self._parents[root] = parent
        self._add_to_bind_poses(root, children)
        return root

    def _add_to_bind_poses(self, root: int, children: Sequence[int]) -> None:
        """A bind pose must have every ancestor of its joints."""
        world = self.in_scene(self.parent_of(root))
        for pose in (self.scene.objects[each] for each in self.scene.all("Pose")):
            if any(each.first("Node")[0] in children for each in pose.all("PoseNode")):
                entry = pose.add("PoseNode")
                entry.add("Node", "L", root)
                entry.add("Matrix", "d", world.T.ravel())
                pose.first("NbPoseNodes")[0] += 1

    def encode(self, ending: str) -> bytes:
        return self.scene.tree.encode()
