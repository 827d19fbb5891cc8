"""VRM avatars and their animations, which are glTF with a map of the humanoid's joints."""

from typing import Any

import numpy as np

from ..errors import IKLockError
from .files import malformed
from .gltf_check import Json
from .gltf_data import Gltf

AVATAR, OLD_AVATAR, ANIMATION = "VRMC_vrm", "VRM", "VRMC_vrm_animation"
#: VRM 0 has other names for the first two joints of a thumb.
OLD_NAMES = {
    f"{side}Thumb{old}": f"{side}Thumb{new}"
    for side in ("left", "right")
    for old, new in (("Proximal", "Metacarpal"), ("Intermediate", "Proximal"))
}
#: A half turn about Y does this to a place, and to a rotation. VRM 0 faces -Z.
TURNED = {"translation": (-1, 1, -1), "rotation": (-1, 1, -1, 1)}


def _inside(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _kind(tree: Json) -> str:
    return next((x for x in (AVATAR, ANIMATION, OLD_AVATAR) if _inside(tree, "extensions", x)), "")


def humanoid(tree: Json) -> dict[str, int]:
    """By VRM 1's name for a joint, such as `leftUpperLeg`: its node. Empty for plain glTF."""
    bones = _inside(tree, "extensions", _kind(tree), "humanoid", "humanBones") or {}
    if isinstance(bones, list):
        bones = {OLD_NAMES.get(name := str(_inside(x, "bone")), name): x for x in bones}
    if not isinstance(bones, dict):
        raise malformed("VRM", "its humanBones are no list of joints")
    found = {name: _inside(entry, "node") for name, entry in bones.items()}
    found = {name: node for name, node in found.items() if node not in (None, -1)}
    for name, node in found.items():
        if type(node) is not int or not 0 <= node < len(tree.get("nodes", [])):
            raise malformed("VRM", f"its humanoid's {name} is a node that is not there")
    return found


def require_fit(tree: Json, ending: str) -> None:
    """`tree` is empty for a file of another format."""
    if ending == ".vrm" and _kind(tree) not in (AVATAR, OLD_AVATAR):
        raise IKLockError("Only a VRM avatar can be written as .vrm. Choose another format")
    if ending == ".vrma" and not humanoid(tree):
        raise IKLockError(
            "Only a file with a VRM humanoid can be written as .vrma. "
            "Retarget the clip onto a .vrm first, or choose another format"
        )


def as_animation(gltf: Gltf) -> Gltf:
    """An avatar's skeleton and its clips, without all that a VRM animation may not have."""
    if _kind(gltf.tree) == ANIMATION:
        return gltf
    joints, is_old = humanoid(gltf.tree), _kind(gltf.tree) == OLD_AVATAR
    signs = {path: np.array(x) if is_old else 1 for path, x in TURNED.items()}
    nodes = [
        {name: node[name] for name in ("name", "children", "scale", "matrix") if name in node}
        | {
            path: (node[path] * signs[path] if is_old else np.array(node[path])).tolist()
            for path in TURNED
            if path in node
        }
        for node in gltf.tree["nodes"]
    ]
    bones = {name: {"node": x} for name, x in joints.items() if not name.endswith("Eye")}
    tree: Json = {name: gltf.tree[name] for name in ("asset", "scene") if name in gltf.tree} | {
        "scenes": [{"nodes": each.get("nodes", [])} for each in gltf.tree.get("scenes", [])],
        "nodes": nodes,
        "extensionsUsed": [ANIMATION],
        "extensions": {ANIMATION: {"specVersion": "1.0", "humanoid": {"humanBones": bones}}},
        **{"accessors": [], "bufferViews": [], "buffers": [{"byteLength": 0}], "animations": []},
    }
    made = Gltf(tree, [bytearray()])
    allowed = [{"node": x["node"], "path": "rotation"} for x in bones.values()]
    allowed.append({"node": joints.get("hips"), "path": "translation"})
    for animation in gltf.animations:
        channels, samplers = list[Json](), list[Json]()
        for channel in (each for each in animation["channels"] if each["target"] in allowed):
            sampler = animation["samplers"][channel["sampler"]]
            values = gltf.floats(sampler["output"]) * signs[channel["target"]["path"]]
            keys = {
                "input": made.add_floats(gltf.floats(sampler["input"])),
                "output": made.add_floats(values),
            }
            channels.append(channel | {"sampler": len(samplers)})
            samplers.append(sampler | keys)
        tree["animations"] += [animation | {"channels": channels, "samplers": samplers}] * bool(
            channels
        )
    return made
