"""The part of `rebuilding` that knows glTF: its skins, and the numbers of its nodes."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from ..motion import fk
from ..motion.arrays import Matrices
from .gltf_check import Json
from .gltf_nodes import GltfNodes

UNSIGNED_SHORT = 5123
#: The extensions that may list nodes, or that hide which joints a vertex has.
NEED_EVERY_NODE = ("VRM", "MSFT_lod", "KHR_draco", "KHR_physics", "KHR_interactivity", "OMI_")


class GltfRebuilder:
    """Axes and unit are those of every glTF file."""

    def __init__(self, nodes: GltfNodes) -> None:
        self.old, self.new, self._gltf = GltfNodes(nodes.gltf.copy()), nodes, nodes.gltf
        self._tree = tree = nodes.gltf.tree
        entries = dict(enumerate(tree.get("nodes", [])))
        self.skinned = {x for x, entry in entries.items() if {"mesh", "skin"} <= entry.keys()}
        self.filled = {x for x in entries if entries[x].keys() & {"mesh", "camera", "extensions"}}
        self.rigid = self.filled - self.skinned
        self.can_remove = not any(
            name.startswith(NEED_EVERY_NODE) for name in tree.get("extensionsUsed", [])
        )
        self.weighted: set[int] = set()
        for skin, attributes, name in self._joint_sets():
            joints = np.array(skin["joints"])
            if self.can_remove and (weights := attributes.get(name.replace("JOINTS", "WEIGHTS"))):
                used = self._gltf.floats(attributes[name])[self._gltf.floats(weights) > 0]
                joints = joints[np.isin(np.arange(len(joints)), used)]
            self.weighted.update(joints.tolist())

    def _joint_sets(self) -> Iterator[tuple[Json, Json, str]]:
        """For each of the vertices' lists of joints: its skin, what holds it, and its name."""
        nodes = self._tree.get("nodes", [])
        for mesh, skin in {nodes[x]["mesh"]: nodes[x]["skin"] for x in self.skinned}.items():
            for attributes in (x["attributes"] for x in self._tree["meshes"][mesh]["primitives"]):
                for name in [each for each in attributes if each.startswith("JOINTS_")]:
                    yield self._tree["skins"][skin], attributes, name

    def make_root(self, node: int, name: str, joints: Collection[int]) -> None:
        """It is a joint of each of the character's skins. A file of clips alone gets a skin."""
        self._tree["nodes"][node]["name"] = name
        skins = [x for x in self._tree.get("skins", []) if {*x["joints"]} & {node, *joints}]
        if not skins:
            skins.append({"joints": [node, *joints]})
            self._tree.setdefault("skins", []).append(skins[0])
        for skin in skins:
            skin["skeleton"] = node
            if node not in skin["joints"]:
                # Through any joint, the skin's own space is known.
                to_skin = self.old.in_scene(skin["joints"][0]) @ self._binds(skin)[0]
                bind = fk.inverted(self.old.in_scene(node)) @ to_skin
                self._set_binds(skin, np.r_[self._binds(skin), [bind]])
                skin["joints"].append(node)

    def _binds(self, skin: Json) -> Matrices:
        count = len(skin["joints"])
        if "inverseBindMatrices" not in skin:
            return np.tile(np.eye(4), (count, 1, 1))
        return (
            self._gltf.floats(skin["inverseBindMatrices"])[:count].reshape(-1, 4, 4).swapaxes(1, 2)
        )

    def _set_binds(self, skin: Json, binds: Matrices) -> None:
        skin["inverseBindMatrices"] = self._gltf.add_floats(binds.swapaxes(1, 2).reshape(-1, 16))

    def rebind(self, change: Matrices, spaces: Mapping[int, Matrices]) -> None:
        for skin in self._tree.get("skins", []):
            own = np.array([spaces.get(joint, np.eye(4)) for joint in skin["joints"]])
            self._set_binds(skin, fk.inverted(own) @ self._binds(skin))
        for node in self.skinned:
            self.new.set_rest(node, np.eye(4))

    def remove(self, nodes: Collection[int]) -> None:
        tree = self._tree
        self._remove_joints(nodes)
        kept = [node for node in self.old.models if node not in nodes]
        numbers = {node: number for number, node in enumerate(kept)}
        for animation in self._gltf.animations:
            self._renumber_channels(animation, numbers)
        tree["nodes"] = [tree["nodes"][node] for node in kept]
        for kind, name in (("nodes", "children"), ("scenes", "nodes"), ("skins", "joints")):
            for entry in (each for each in tree.get(kind, []) if name in each):
                entry[name] = [numbers[node] for node in entry[name] if node in numbers]
                if not entry[name]:
                    del entry[name]
        for skin in tree.get("skins", []):
            if (top := skin.pop("skeleton", None)) in numbers:
                skin["skeleton"] = numbers[top]
        if "animations" in tree:
            tree["animations"] = [each for each in tree["animations"] if each["channels"]]

    def _remove_joints(self, nodes: Collection[int]) -> None:
        done: dict[tuple[int, int], int] = {}
        for skin, attributes, name in self._joint_sets():
            stays = np.array([joint not in nodes for joint in skin["joints"]])
            if not stays.all() and (key := (id(skin), attributes[name])) not in done:
                rows = self._gltf.floats(attributes[name]).astype(int)
                numbers = ((np.cumsum(stays) - 1) * stays).take(rows, mode="clip")
                done[key] = self._gltf.add_floats(numbers, UNSIGNED_SHORT)
                self._tree["bufferViews"][-1]["target"] = 34962
            attributes[name] = done.get((id(skin), attributes[name]), attributes[name])
        for skin in self._tree.get("skins", []):
            self._set_binds(skin, self._binds(skin)[[x not in nodes for x in skin["joints"]]])

    def _renumber_channels(self, animation: Json, numbers: Mapping[int, int]) -> None:
        def stays(target: Json) -> bool:
            node = target.get("node")
            is_idle = node in self.skinned and target["path"] != "weights"
            return node is None or (node in numbers and not is_idle)

        channels = animation["channels"] = [x for x in animation["channels"] if stays(x["target"])]
        used = {old: new for new, old in enumerate(dict.fromkeys(x["sampler"] for x in channels))}
        animation["samplers"] = [animation["samplers"][number] for number in used]
        for channel in channels:
            channel["sampler"] = used[channel["sampler"]]
            if "node" in channel["target"]:
                channel["target"]["node"] = numbers[channel["target"]["node"]]
