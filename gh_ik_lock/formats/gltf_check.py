"""The rules of glTF that reading one relies on, so that a broken file is told what it breaks."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from .files import malformed

FLOAT = 5126
TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", FLOAT: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
INTERPOLATIONS = ("LINEAR", "STEP", "CUBICSPLINE")
LARGEST = 3.403e38  # in single precision

#: An object of the file's JSON.
Json: TypeAlias = dict[str, Any]
#: A test of a value, and what it asks for in words.
Rule = tuple[Callable[[Any], bool], str]


def _one_of(*values: object) -> Rule:
    return lambda x: x in values, f"one of {', '.join(map(str, values))}"


def _numbers(count: int) -> Rule:
    def fits(value: object) -> bool:
        return isinstance(value, list) and len(value) == count and all(map(NUMBER[0], value))

    return fits, f"{count} numbers"


def _index(items: object, name: str) -> Rule:
    count = len(items) if isinstance(items, list) else 0
    return lambda x: type(x) is int and 0 <= x < count, f"an index into the {count} {name}"


SIZE: Rule = lambda x: type(x) is int and x >= 0, "a whole number"
NUMBER: Rule = lambda x: type(x) in (int, float) and abs(x) < LARGEST, "a number"
TEXT: Rule = lambda x: isinstance(x, str), "text"
LIST: Rule = lambda x: isinstance(x, list), "a list"
OBJECT: Rule = lambda x: isinstance(x, dict), "an object"

# In a path, * is each item of a list, % each value of an object, and ! marks what must be there.
VALUES = {
    "accessors.*.componentType! accessors.*.sparse.indices!.componentType!": _one_of(*TYPES),
    "accessors.*.type!": _one_of(*WIDTHS),
    "accessors.*.count! accessors.*.byteOffset accessors.*.sparse.count!": SIZE,
    "bufferViews.*.byteLength! bufferViews.*.byteOffset bufferViews.*.byteStride": SIZE,
    "buffers.*.byteLength! bufferViews.*.target": SIZE,
    "animations.*.samplers!.*.interpolation": _one_of(*INTERPOLATIONS),
    "animations.*.channels!.*.target!.path! animations.*.name nodes.*.name": TEXT,
    "meshes.*.name skins.*.name scenes.*.name materials.*.name images.*.name": TEXT,
    "asset.generator asset.copyright": TEXT,
    "animations.*.channels.*.target.extensions.KHR_animation_pointer.pointer": TEXT,
    "accessors.*.min.* accessors.*.max.*": NUMBER,
    "buffers.*.uri images.*.uri extensionsRequired.* extensionsUsed.*": TEXT,
    "nodes.*.translation nodes.*.scale": _numbers(3),
    "nodes.*.rotation": _numbers(4),
    "nodes.*.matrix": _numbers(16),
    "materials.* textures.*": OBJECT,
}
#: By the list that they point into.
INDICES = {
    "accessors": "animations.*.samplers.*.input! animations.*.samplers.*.output! "
    "skins.*.inverseBindMatrices meshes.*.primitives!.*.indices "
    "meshes.*.primitives.*.attributes!.% meshes.*.primitives.*.targets.*.%",
    "buffers": "bufferViews.*.buffer!",
    "bufferViews": "accessors.*.bufferView images.*.bufferView "
    "accessors.*.sparse.indices.bufferView! accessors.*.sparse.values!.bufferView!",
    "cameras": "nodes.*.camera",
    "materials": "meshes.*.primitives.*.material",
    "meshes": "nodes.*.mesh",
    "nodes": "nodes.*.children.* scenes.*.nodes.* skins.*.joints!.* skins.*.skeleton "
    "animations.*.channels.*.target.node",
    "scenes": "scene",
    "skins": "nodes.*.skin",
}


def tidied(value: Any) -> Any:
    """JSON has one kind of number, so 12.0 is an index too. Some writers put null for 'none'."""
    if isinstance(value, dict):
        kept = ((key, x) for key, x in value.items() if x is not None)
        return {key: x if key == "extras" else tidied(x) for key, x in kept}
    if isinstance(value, list):
        return list(map(tidied, value))
    is_whole = isinstance(value, float) and abs(value) < 2**53 and value == math.floor(value)
    return int(value) if is_whole else value


def require_valid(tree: Json) -> None:
    indices = {paths: _index(tree.get(name), name) for name, paths in INDICES.items()}
    for paths, rule in (VALUES | indices).items():
        for path in paths.split():
            _require_all(tree, path, rule)
    for where, animation in _found(tree, ["animations", "*"], ""):
        _require_all(
            animation, "channels.*.sampler!", _index(animation["samplers"], "samplers"), where
        )
    for where, skin in _found(tree, ["skins", "*"], ""):
        _require(f"{where}.joints", skin["joints"], (bool, "a list of nodes"))
        if (index := skin.get("inverseBindMatrices")) is not None:
            binds = tree["accessors"][index]
            if binds["type"] != "MAT4" or binds["count"] < len(skin["joints"]):
                raise malformed("glTF", f"{where[1:]} lacks a bind matrix for each joint")
    _require_tree(tree.get("nodes", []))


def _require_all(top: Any, path: str, rule: Rule, start: str = "") -> None:
    for where, value in _found(top, path.split("."), start):
        _require(where, value, rule)


def _require(where: str, value: object, rule: Rule) -> None:
    fits, wanted = rule
    if not fits(value):
        raise malformed("glTF", f"{where[1:]} is {json.dumps(value)[:60]}, and must be {wanted}")


def _found(value: Any, steps: list[str], where: str) -> Iterator[tuple[str, Any]]:
    if not steps:
        yield where, value
        return
    step, key = steps[0], steps[0].rstrip("!")
    _require(where, value, LIST if step == "*" else OBJECT)
    if step == "*":
        inner = [(f"[{number}]", each) for number, each in enumerate(value)]
    elif key == "%":
        inner = [(f".{name}", each) for name, each in value.items()]
    else:
        inner = [(f".{key}", value[key])] if key in value else []
    if step != key and not inner:
        raise malformed("glTF", f"{where[1:]} has no {key}")
    for name, each in inner:
        yield from _found(each, steps[1:], where + name)


def _require_tree(nodes: list[Json]) -> None:
    parents: dict[int, int] = {}
    for number, node in enumerate(nodes):
        for child in node.get("children", ()):
            if child in parents:
                raise malformed("glTF", f"nodes[{child}] is listed as a child twice")
            parents[child] = number
    reached = [number for number in range(len(nodes)) if number not in parents]
    for number in reached:
        reached += nodes[number].get("children", ())
    if len(reached) < len(nodes):
        first = min(parents.keys() - set(reached))
        raise malformed("glTF", f"the parents of nodes[{first}] go round in a circle")
