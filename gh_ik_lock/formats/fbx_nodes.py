"""The nodes and takes of an FBX file: where they are, and new keys for them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..motion import channels, rotations
from ..motion.arrays import Array, LocalMatrices, Matrices, Quaternions, Seconds, Vectors
from . import fbx_curves, fbx_layers
from .fbx_curves import Keys
from .fbx_scene import FbxScene, name_of
from .fbx_tree import Tree, pack
from .nodes import off_axis
from .timing import NTSC, Timing, timings

PROPERTIES = {"location": "Lcl Translation", "rotation": "Lcl Rotation", "scale": "Lcl Scaling"}
AXES = ("d|X", "d|Y", "d|Z")
ORDERS = ("XYZ", "XZY", "YZX", "YXZ", "ZXY", "ZYX", "XYZ")
#: For each property: a change of less than this leaves an axis's curve as it is.
UNCHANGED = {"Lcl Translation": 1e-6, "Lcl Rotation": 1e-4, "Lcl Scaling": 1e-6}
#: By the header's time mode.
RATES = {1: 120, 2: 100, 3: 60, 4: 50, 5: 48, 6: 30, 7: 30, 10: 25, 11: 24, 15: 96, 16: 72} | {
    mode: rate * NTSC for mode, rate in ((8, 30), (9, 30), (13, 24), (17, 60), (18, 120))
}
CUSTOM_RATE = 14
#: How a node takes its parent's scale: along its own axes, as any matrix does, or not at all.
OWN_AXES, PLAINLY, NOT_SCALED = range(3)
JOINTS = ("LimbNode", "Limb")


@dataclass
class FbxTake:
    stack: int
    #: Its lowest layer, and those over it that move a node and are not switched off.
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
        self._styles: dict[int, int] = {}

    def _take(self, stack: int) -> FbxTake:
        layers = {x: self._plain(x) for x, _ in self.scene.inputs(stack, "AnimationLayer")}
        any_solo, (lowest, *upper) = any(x.get("Solo") for x in layers.values()), layers or [0]
        playing = [x for x in upper if fbx_layers.is_on(layers[x], any_solo=any_solo)]
        return FbxTake(
            stack, lowest, list(filter(self.holders_in, playing)), self.holders_in(lowest)
        )

    def _plain(self, number: int) -> dict[str, Any]:
        return {name: x[0] for name, x in self.scene.settings_of(number).items() if x}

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
        own = self.takes[take]
        layers = (own.holders, *map(self.holders_in, own.upper_layers))
        holders = (holder for layer in layers for holder in layer.values())
        return [curve for holder in holders for curve in self.curves_of(holder).values()]

    def all_key_times(self, take: int) -> Seconds:
        stored = {self.scene.objects[x].first("KeyTime").raw[0]: x for x in self.curves_in(take)}
        times: Seconds = np.concatenate([[], *(self.keys(x).times for x in stored.values())])
        return np.unique(times)

    def key_times(self, take: int) -> Seconds:
        """Within the take's own range, which is all that a game plays of its keys."""
        times = self.all_key_times(take)
        stated = self._plain(self.takes[take].stack)
        start, stop = (stated.get(x, 0) / self.scene.ticks for x in ("LocalStart", "LocalStop"))
        curves = (x for x in self.curves_in(take) if fbx_curves.has_ends(self.scene.objects[x]))
        if start < stop and any(self.keys(curve).goes_on for curve in curves):
            times = np.r_[start, times, stop]
        overlaps = len(times) and max(start, times.min()) < min(stop, times.max())
        return np.unique(times.clip(start, stop)) if overlaps else times

    def set_rate(self, rate: float) -> None:
        """The header's, at which an engine samples every take."""
        header = self.scene.tree.root.first("GlobalSettings")
        mode = next((mode for mode, own in RATES.items() if abs(own - rate) < 1e-4), CUSTOM_RATE)
        header.set("TimeMode", ("enum", "", ""), "I", mode)
        header.set("CustomFrameRate", ("double", "Number", ""), "D", rate)

    def timings(self, *, one_rate: bool = False) -> list[Timing]:
        scene, times = self.scene, [self.key_times(take) for take in range(len(self.takes))]
        stated = RATES.get(scene.setting("TimeMode", 0), scene.setting("CustomFrameRate", 0.0))
        return timings(times, stated=stated if 0 < stated < np.inf else 0.0, one_rate=one_rate)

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
            self._settings[node] = self.scene.settings_of(node)
        return np.array(self._settings[node].get(name, otherwise))

    def values(self, take: int | None, node: int, prop: str, seconds: Seconds) -> Vectors:
        still = self._setting(node, prop, (float(prop == "Lcl Scaling"),) * 3)
        values = np.tile(still.astype(float), (len(seconds), 1))
        if take is None:
            return values
        if holder := self.takes[take].holders.get((node, prop)):
            values = self._keyed(holder, values, seconds)
        for layer in self.takes[take].upper_layers:
            if holder := self.holders_in(layer).get((node, prop)):
                own, weight = self._keyed(holder, values, seconds), self._weight(layer, seconds)
                order, settings = self._joint(node)[1], self._plain(layer)
                values = fbx_layers.mixed(values, own, weight, prop, order, settings)
        return values

    def _keyed(self, holder: int, otherwise: Vectors, seconds: Seconds) -> Vectors:
        values, curves = otherwise.copy(), self.curves_of(holder)
        for column, axis in enumerate(AXES):
            if axis in curves and len((keys := self.keys(curves[axis])).times):
                values[:, column] = keys.at(seconds)
            elif still := self.scene.objects[holder].settings().get(axis):
                values[:, column] = still[0]
        return values

    def _weight(self, layer: int, seconds: Seconds) -> Array:
        percent = np.full(len(seconds), float(self._plain(layer).get("Weight", 100)))
        for holder, prop in self.scene.inputs(layer, "AnimationCurveNode"):
            for keys in map(self.keys, self.curves_of(holder).values() if prop == "Weight" else ()):
                percent = keys.at(seconds) if len(keys.times) else percent
        return np.asarray(percent.clip(0, 100) / 100)

    def merge_layers(self, take: int, seconds: Seconds) -> None:
        """Key the lowest layer with what all of them play, and take the nodes out of the others."""
        own = self.takes[take]
        if not own.upper_layers:
            return
        upper = [each for layer in own.upper_layers for each in self.holders_in(layer).items()]
        merged = {where: self.values(take, *where, seconds) for where, _ in upper}
        flags, own.upper_layers = self._style(take), []
        for (node, prop), values in merged.items():
            for axis, column in enumerate(values.T):
                self.set_keys(take, node, prop, axis, Keys.new(seconds, column, flags))
        self.remove_holders([holder for _, holder in upper])
        name = name_of(self.scene.objects[own.stack])
        self.notes.append(f"The animation layers of '{name}' are now merged into one")

    def remove_holders(self, holders: Collection[int]) -> None:
        """With the curves that nothing else uses."""
        curves = {curve for holder in holders for curve in self.curves_of(holder).values()}
        self.scene.remove({*holders, *(curves - self._shared)})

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

    def _inherited(self, take: int | None, node: int, seconds: Seconds) -> tuple[Array, Array]:
        """The scale that a node sheds along its parent's axes, and takes on along its own."""
        kind, parent = self._setting(node, "InheritType", (PLAINLY,))[0], self.parent_of(node)
        if not parent or kind not in (OWN_AXES, NOT_SCALED):
            return np.ones((1, 3)), np.ones((1, 3))
        above = self._inherited(take, parent, seconds)[1]
        shed = above * self.values(take, parent, "Lcl Scaling", seconds)
        shed = np.where(shed == 0, 1.0, shed)
        return shed, shed if kind == OWN_AXES else above

    def inherits_oddly(self, take: int | None, node: int, seconds: Seconds) -> bool:
        """Whether it is elsewhere than a reader shows it that takes no notice of the type."""
        shed, taken = self._inherited(take, node, seconds)
        return not np.allclose(shed[:, :, None], taken[:, None], rtol=1e-4)

    def local(self, take: int | None, node: int, seconds: Seconds) -> LocalMatrices:
        place, angles, scale = (self.values(take, node, x, seconds) for x in PROPERTIES.values())
        before, order, after = self._joint(node)
        turn = channels.to_quaternions(np.radians(angles), order)
        turn = rotations.multiply(before, rotations.multiply(turn, after))
        shed, taken = self._inherited(take, node, seconds)
        local = rotations.compose(place + self._pivot_shift(node, turn, scale), turn, scale * taken)
        local[:, :3, :3] /= shed[:, :, None]
        return local

    def in_scene(self, node: int | None) -> Matrices:
        """Where a node is in the file's scene, without any take."""
        world = np.eye(4)
        while node:
            world, node = self.local(None, node, np.zeros(1))[0] @ world, self.parent_of(node)
        return world

    def _values_for(
        self, take: int | None, node: int, seconds: Seconds, matrices: LocalMatrices
    ) -> tuple[dict[str, Vectors], dict[str, Vectors], bool]:
        """By part: its values now, and those that give the matrices. And whether pivots move it."""
        old = {part: self.values(take, node, x, seconds) for part, x in PROPERTIES.items()}
        (shed, taken), own = self._inherited(take, node, seconds), matrices.copy()
        own[:, :3, :3] *= shed[:, :, None] / taken[:, None]
        place, turn, scale = rotations.decompose(own, np.where(old["scale"] < 0, -1, 1))
        before, order, after = self._joint(node)
        keyed = rotations.multiply(
            rotations.inverse(before), rotations.multiply(turn, rotations.inverse(after))
        )
        shift = self._pivot_shift(node, turn, scale)
        angles = np.degrees(channels.follow(keyed, order, np.radians(old["rotation"])))
        new = {"location": place - shift, "rotation": angles, "scale": scale}
        return old, new, bool(np.ptp(shift, axis=0).any())

    def put(
        self,
        take: int,
        node: int,
        seconds: Seconds,
        matrices: LocalMatrices,
        parts: Collection[str],
    ) -> None:
        self.merge_layers(take, seconds)
        old, new, swings = self._values_for(take, node, seconds, matrices)
        flags, parts = self._style(take), {*parts, "location"} if swings else parts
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

    def set_rest(self, node: int, local: Matrices) -> None:
        """Where it is without any take. From now on it inherits its parent's scale plainly."""
        self.scene.objects[node].set("InheritType", ("enum", "", ""), "I", PLAINLY)
        self._settings.pop(node, None)
        for part, values in self._values_for(None, node, np.zeros(1), local[None])[1].items():
            prop = PROPERTIES[part]
            self.scene.objects[node].set(prop, (prop, "", "A"), "DDD", *values[0].round(12))
        del self._settings[node]

    def clear_settings(self, node: int, names: Collection[str]) -> None:
        table = self.scene.objects[node].first("Properties70")
        table.children = [row for row in table.children if row[0] not in names]
        self._settings.pop(node, None)

    def set_parent(self, node: int, parent: int | None) -> None:
        self.scene.redirect(node, self._parents.pop(node, 0), node, parent or 0)
        self._parents |= {node: parent} if parent else {}

    def _style(self, take: int) -> int:
        """Stepped or smooth if all the take's curves are, and else straight."""
        if take not in self._styles:
            styles = (x.style for x in map(self.keys, self.curves_in(take)) if x.moves)
            first = next(styles, fbx_curves.LINEAR)
            is_shared = first == fbx_curves.LINEAR or all(x == first for x in styles)
            self._styles[take] = first if is_shared else fbx_curves.LINEAR
        return self._styles[take]

    def trim(self, take: int, seconds: Seconds) -> None:
        self.merge_layers(take, seconds)
        scene, own, length = self.scene, self.takes[take], seconds[-1] - seconds[0]
        for layer, _ in scene.inputs(own.stack, "AnimationLayer"):
            for holder in dict(scene.inputs(layer, "AnimationCurveNode")):
                for axis, curve in self.curves_of(holder).items():
                    if len((keys := self.keys(curve)).times):
                        self._replace(holder, axis, keys.trimmed(seconds))
        stop, name = round(length * scene.ticks), name_of(scene.objects[own.stack])
        for kind in ("Local", "Reference"):
            for end, time in (("Start", 0), ("Stop", stop)):
                scene.objects[own.stack].set(kind + end, ("KTime", "Time", ""), "L", time)
            for entry in (x for x in scene.tree.root.first("Takes").all("Take") if x[0] == name):
                entry.first(f"{kind}Time").raw = [pack("L", 0), pack("L", stop)]

    def set_keys(self, take: int, node: int, prop: str, axis: int, keys: Keys) -> None:
        """Old keys before and after the new ones stay."""
        holder = self._holder(take, node, prop)
        old = self.curves_of(holder).get(AXES[axis])
        self._replace(holder, AXES[axis], keys if old is None else self.keys(old).around(keys))

    def _replace(self, holder: int, axis: str, keys: Keys) -> None:
        scene = self.scene
        curve = old = self.curves_of(holder).get(axis)
        if curve is None or curve in self._shared:
            curve = scene.add("AnimationCurve", "", "AnimCurve")
            scene.objects[curve].add("Default", "D", keys.values[0])
            scene.objects[curve].add("KeyVer", "I", 4008)
            if old is None:
                scene.connect(curve, holder, axis)
            else:
                scene.redirect(old, holder, curve, holder)
        self.write_keys(curve, keys)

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
        self.make_joint(root)
        scene.connect(root, parent or 0)
        self.models.append(root)
        self._parents |= {root: parent} if parent else {}
        rest = off_axis([self.local(None, child, np.zeros(1))[0] for child in children])
        self.set_rest(root, rest)
        for child in children:
            self.set_parent(child, root)
            self._shift(child, -rest[:3, 3])
        self._add_to_bind_poses(root, children)
        return root

    def make_joint(self, node: int) -> None:
        scene = self.scene
        scene.remove([x for x, _ in scene.inputs(node, "NodeAttribute")])
        scene.objects[node][2] = JOINTS[0]
        joint = scene.add("NodeAttribute", self.name_of(node), "NodeAttribute", JOINTS[0])
        scene.objects[joint].add("TypeFlags", "S", "Skeleton")
        scene.connect(joint, node)

    def _shift(self, node: int, way: Vectors) -> None:
        """In every take."""
        if not way.any():
            return
        prop, zero = PROPERTIES["location"], np.zeros(1)
        place = self.values(None, node, prop, zero)[0] + way
        self.scene.objects[node].set(prop, (prop, "", "A"), "DDD", *place)
        del self._settings[node]
        for holder in filter(None, (take.holders.get((node, prop)) for take in self.takes)):
            for axis, curve in self.curves_of(holder).items():
                if step := way[AXES.index(axis)]:
                    keys = self.keys(curve)
                    self._replace(holder, axis, replace(keys, values=keys.values + step))

    def _add_to_bind_poses(self, root: int, children: Sequence[int]) -> None:
        """A bind pose must have every ancestor of its joints."""
        world = self.in_scene(root)
        for pose in (self.scene.objects[each] for each in self.scene.all("Pose")):
            if any(each.first("Node")[0] in children for each in pose.all("PoseNode")):
                entry = pose.add("PoseNode")
                entry.add("Node", "L", root)
                entry.add("Matrix", "d", world.T.ravel())
                pose.first("NbPoseNodes")[0] += 1

    def encode(self, ending: str) -> bytes:
        return self.scene.tree.encode()
