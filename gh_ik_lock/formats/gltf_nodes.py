"""The nodes and animations of a glTF file: where they are, and new keys for them."""

from collections.abc import Collection, Sequence

import numpy as np

from ..motion import rotations
from ..motion.arrays import Array, LocalMatrices, Matrices, Seconds
from . import vrm
from .gltf_check import WIDTHS, Json
from .gltf_data import Gltf
from .nodes import Y_UP
from .timing import Timing, timings

PATHS = {"location": "translation", "rotation": "rotation", "scale": "scale"}
AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
CUBIC = "CUBICSPLINE"
TO_WXYZ, TO_XYZW = [3, 0, 1, 2], [1, 2, 3, 0]


def sampled(gltf: Gltf, sampler: Json, seconds: Seconds) -> Array:
    """A curve's values, as a player works them out."""
    times, values = gltf.floats(sampler["input"])[:, 0], gltf.floats(sampler["output"])
    kind = sampler.get("interpolation", "LINEAR")
    is_turn = values.shape[1] == 4
    # A key of a mesh's shapes has a row for each shape.
    values = values.reshape(len(times) * (3 if kind == CUBIC else 1), -1)
    slopes, values = values, values[1::3] if kind == CUBIC else values
    row = (np.searchsorted(times, seconds, "right") - 1).clip(0)
    after = np.minimum(row + 1, len(times) - 1)
    span = (times[after] - times[row])[:, None]
    share = ((seconds - times[row])[:, None] / np.maximum(span, 1e-12)).clip(0, 1)
    start, end = values[row], values[after]
    if kind == "STEP":
        return np.asarray(start)
    if kind == CUBIC:
        bulge = (1 - share) * slopes[3 * row + 2] - share * slopes[3 * after]
        return np.asarray(
            start + (end - start) * share**2 * (3 - 2 * share) + share * (1 - share) * span * bulge
        )
    if is_turn:
        start, end = rotations.unit(start[:, TO_WXYZ]), rotations.unit(end[:, TO_WXYZ])
        return rotations.multiply(rotations.blend(start, end, share[:, 0]), start)[:, TO_XYZW]
    return np.asarray(start + share * (end - start))


def _with_tangents(seconds: Seconds, values: Array) -> Array:
    """Three rows to a key."""
    slopes = np.gradient(values, seconds, axis=0) if len(seconds) > 1 else 0 * values
    return np.asarray(np.stack([slopes, values, slopes], axis=1).reshape(-1, values.shape[1]))


def _is_turn(animation: Json, sampler: Json) -> bool:
    turns = (x for x in animation["channels"] if x["target"]["path"] == "rotation")
    return any(animation["samplers"][x["sampler"]] is sampler for x in turns)


def _composed(values: dict[str, Array]) -> LocalMatrices:
    return rotations.compose(
        values["translation"], values["rotation"][..., TO_WXYZ], values["scale"]
    )


class GltfNodes:
    """A `NodeFile`, whose nodes and takes are numbered as in the file."""

    to_blender = Y_UP

    def __init__(self, gltf: Gltf) -> None:
        self.gltf, self._nodes = gltf, gltf.tree.get("nodes", [])
        self.notes: list[str] = []
        self._parents = {
            child: number
            for number, node in enumerate(self._nodes)
            for child in node.get("children", ())
        }
        self._channels = [
            {(x["target"].get("node"), x["target"]["path"]): x for x in animation["channels"]}
            for animation in gltf.animations
        ]
        #: By take: the accessor of the new keys' times, and their interpolation.
        self._new_keys: dict[int, Json] = {}

    @property
    def models(self) -> list[int]:
        return list(range(len(self._nodes)))

    def name_of(self, node: int) -> str:
        return str(self._nodes[node].get("name") or f"Node_{node}")

    def parent_of(self, node: int) -> int | None:
        return self._parents.get(node)

    def timings(self, *, one_rate: bool = False) -> list[Timing]:
        animations = self.gltf.animations
        curved = [
            take
            for take, each in enumerate(animations)
            if any(x.get("interpolation") == CUBIC for x in each["samplers"])
        ]
        return timings(list(map(self.gltf.key_times, animations)), one_rate=one_rate, curved=curved)

    def _at_rest(self, node: int) -> dict[str, Array]:
        entry = self._nodes[node]
        if "matrix" not in entry:
            return {path: np.array(entry.get(path, rest), float) for path, rest in AT_REST.items()}
        place, turn, scale = rotations.decompose(np.reshape(entry["matrix"], (4, 4)).T)
        return {"translation": place, "rotation": turn[TO_XYZW], "scale": scale}

    def in_scene(self, node: int | None) -> Matrices:
        """Where a node is in the file's scene, without any take."""
        world = np.eye(4)
        while node is not None:
            world, node = _composed(self._at_rest(node)) @ world, self.parent_of(node)
        return world

    def _values(self, take: int, node: int, seconds: Seconds) -> dict[str, Array]:
        samplers = self.gltf.animations[take]["samplers"]
        return {
            path: sampled(self.gltf, samplers[channel["sampler"]], seconds)
            if (channel := self._channels[take].get((node, path)))
            else np.tile(rest, (len(seconds), 1))
            for path, rest in self._at_rest(node).items()
        }

    def local(self, take: int, node: int, seconds: Seconds) -> LocalMatrices:
        return _composed(self._values(take, node, seconds))

    def put(
        self,
        take: int,
        node: int,
        seconds: Seconds,
        matrices: LocalMatrices,
        parts: Collection[str],
    ) -> None:
        old = self._values(take, node, seconds)
        place, turn, scale = rotations.decompose(matrices, np.where(old["scale"] < 0, -1, 1))
        turn = rotations.same_sign(np.r_[old["rotation"][:1], turn[:, TO_XYZW]])[1:]
        if "matrix" in self._nodes[node]:
            self._nodes[node] |= {path: x.tolist() for path, x in self._at_rest(node).items()}
            del self._nodes[node]["matrix"]
            self.notes.append(
                f"The matrix of '{self.name_of(node)}' is now a translation, a rotation and a "
                "scale, because glTF animates only those"
            )
        if take not in self._new_keys:
            self._new_keys[take] = {
                "input": self.gltf.add_floats(seconds[:, None]),
                "interpolation": self._style(take),
            }
        for (part, path), values in zip(PATHS.items(), (place, turn, scale), strict=True):
            if part in parts:
                is_cubic = self._new_keys[take]["interpolation"] == CUBIC
                rows = _with_tangents(seconds, values) if is_cubic else values
                new = self._new_keys[take] | {"output": self.gltf.add_floats(rows)}
                self._set_sampler(take, node, path, new)

    def add_take(self, name: str, seconds: float) -> int:
        """An empty one. Its length will be that of its keys."""
        animations = self.gltf.tree.setdefault("animations", [])
        animations.append({"name": name, "channels": [], "samplers": []})
        self._channels.append({})
        return len(animations) - 1

    def _style(self, take: int) -> str:
        """Stepped if all that moves is, and smooth if any of it is."""
        kinds = {
            each.get("interpolation", "LINEAR")
            for each in self.gltf.animations[take]["samplers"]
            if np.ptp(self.gltf.floats(each["output"]), axis=0).max() > 1e-4
        }
        return "STEP" if kinds == {"STEP"} else CUBIC if CUBIC in kinds else "LINEAR"

    def trim(self, take: int, seconds: Seconds) -> None:
        gltf, animation = self.gltf, self.gltf.animations[take]
        times = None
        for sampler in animation["samplers"]:
            own = gltf.floats(sampler["input"])
            if own[0] < seconds[0] - 1e-6 or own[-1] > seconds[-1] + 1e-6:
                rows, times = (
                    sampled(gltf, sampler, seconds),
                    times or gltf.add_floats(seconds[:, None]),
                )
                rows = rotations.unit(rows) if _is_turn(animation, sampler) else rows
                if sampler.get("interpolation") == CUBIC:
                    rows = _with_tangents(seconds, rows)
                width = WIDTHS[gltf.tree["accessors"][sampler["output"]]["type"]]
                sampler |= {"input": times, "output": gltf.add_floats(rows.reshape(-1, width))}
        gltf.start_at_zero(animation, float(np.float32(seconds[0])))
        self._new_keys.pop(take, None)

    def set_rest(self, node: int, local: Matrices) -> None:
        """Where it is without any take."""
        entry, signs = self._nodes[node], np.where(self._at_rest(node)["scale"] < 0, -1, 1)
        place, turn, scale = rotations.decompose(local, signs)
        entry.pop("matrix", None)
        for (path, rest), values in zip(
            AT_REST.items(), (place, turn[TO_XYZW], scale), strict=True
        ):
            entry[path] = values.tolist()
            if np.allclose(values, rest, rtol=0, atol=1e-6):
                del entry[path]

    def set_parent(self, node: int, parent: int | None) -> None:
        """It stays in the scenes that it is in."""
        top, old = node, self._parents.get(node)
        while top in self._parents:
            top = self._parents[top]
        if old == parent:
            return
        scenes = [x["nodes"] for x in self.gltf.tree.get("scenes", []) if top in x.get("nodes", ())]
        for siblings in scenes if old is None else [self._nodes[old]["children"]]:
            siblings.remove(node)
        for siblings in (
            scenes if parent is None else [self._nodes[parent].setdefault("children", [])]
        ):
            siblings.append(node)
        if old is not None and not self._nodes[old]["children"]:
            del self._nodes[old]["children"]
        self._parents.pop(node, None)
        self._parents |= {} if parent is None else {node: parent}

    def _set_sampler(self, take: int, node: int, path: str, new: Json) -> None:
        channels, samplers = (self.gltf.animations[take][x] for x in ("channels", "samplers"))
        channel = self._channels[take].get((node, path))
        if channel is None:
            channel = self._channels[take][node, path] = {"target": {"node": node, "path": path}}
            channels.append(channel)
        elif sum(each["sampler"] == channel["sampler"] for each in channels) == 1:
            samplers[channel["sampler"]] |= new
            return
        channel["sampler"] = len(samplers)
        samplers.append(new)

    def add_root(self, name: str, children: Sequence[int]) -> int:
        tree, root, parent = self.gltf.tree, len(self._nodes), self.parent_of(children[0])
        lists = (
            [x.get("nodes", []) for x in tree.get("scenes", [])]
            if parent is None
            else [self._nodes[parent]["children"]]
        )
        for siblings in (each for each in lists if children[0] in each):
            siblings[:] = [
                root if x == children[0] else x for x in siblings if x not in children[1:]
            ]
        self._nodes.append({"name": name, "children": list(children)})
        self._parents |= dict.fromkeys(children, root) | ({} if parent is None else {root: parent})
        for skin in tree.get("skins", []):
            if not set(children).isdisjoint(skin["joints"]):
                self._add_joint(skin, root, children)
        return root

    def _add_joint(self, skin: Json, root: int, children: Sequence[int]) -> None:
        """As the last one, so that no vertex has to change."""
        if "inverseBindMatrices" in skin:
            binds = self.gltf.floats(skin["inverseBindMatrices"])[: len(skin["joints"])]
            child = next(each for each in children if each in skin["joints"])
            bind = (
                _composed(self._at_rest(child)) @ binds[skin["joints"].index(child)].reshape(4, 4).T
            )
            skin["inverseBindMatrices"] = self.gltf.add_floats(np.r_[binds, [bind.T.ravel()]])
        skin["joints"].append(root)
        if skin.get("skeleton") in children:
            skin["skeleton"] = root

    def encode(self, ending: str) -> bytes:
        gltf = vrm.as_animation(self.gltf) if ending == ".vrma" else self.gltf
        return gltf.encode(binary=ending != ".gltf")
