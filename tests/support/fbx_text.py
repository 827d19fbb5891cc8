"""FBX as text, as Autodesk's programs write it."""

import numpy as np

from gh_ik_lock.formats import fbx_tree
from gh_ik_lock.formats.fbx_nodes import PROPERTIES, FbxNodes

SECOND = 46_186_158_000


def _word(raw):
    value = fbx_tree.unpack(raw)
    if isinstance(value, str):
        return '"{}"'.format("::".join(reversed(value.split("\0\1"))))
    return (
        "T" if chr(raw[0]) in "BC" else f"{value:.15g}" if isinstance(value, float) else str(value)
    )


def _lines(element, indent=""):
    if element.raw and chr(element.raw[0][0]) in fbx_tree.ARRAYS:
        values = element[0].view("<i4") if element.name == "KeyAttrDataFloat" else element[0]
        yield f"{indent}{element.name}: *{len(values)} {{"
        yield f"{indent}\ta: {','.join(map(str, values.tolist()))}"
        yield f"{indent}}} "
    elif not any(chr(raw[0]) == "R" for raw in element.raw):
        is_block = element.children or element.is_block
        yield f"{indent}{element.name}: {', '.join(map(_word, element.raw))}{' {' * bool(is_block)}"
        for child in element.children:
            yield from _lines(child, indent + "\t")
        yield from [f"{indent}}}"] * bool(is_block)


def as_text(path):
    root = fbx_tree.parse(path.read_bytes()).root
    lines = (line for each in root.children for line in _lines(each))
    path.write_text("\n".join(["; FBX 7.4.0 project file", "; ---", *lines, ""]))
    return path


def as_old_text(path):
    """Its nodes and first take, in the layout of version 6100."""
    nodes = FbxNodes(fbx_tree.parse(path.read_bytes()))
    seconds, models, links, channels = nodes.key_times(0), [], [], []
    ticks = np.round(seconds * SECOND).astype(int)
    for node in nodes.models:
        name, parent = nodes.name_of(node), nodes.parent_of(node)
        rest, keys = [], []
        for letter, prop in zip("TRS", PROPERTIES.values(), strict=True):
            still = ",".join(map(str, nodes.values(None, node, prop, seconds[:1])[0]))
            rest.append(f'Property: "{prop}", "{prop}", "A+",{still}')
            keys.append(f'Channel: "{letter}" {{')
            for axis, values in zip("XYZ", nodes.values(0, node, prop, seconds).T, strict=True):
                pairs = ",".join(f"{x},{y:.7f},L" for x, y in zip(ticks, values, strict=True))
                keys += [f'Channel: "{axis}" {{', "Default: 0", "KeyVer: 4005"]
                keys += [f"KeyCount: {len(ticks)}", f"Key: {pairs}", "}"]
            keys.append("}")
        kind = "Limb" if parent else "Null"
        models += [f'Model: "Model::{name}", "{kind}" {{', "Properties60:  {", *rest, "}"]
        models += [f'TypeFlags: "{"Skeleton" if parent else "Null"}"', "}"]
        above = nodes.name_of(parent) if parent else "Scene"
        links.append(f'Connect: "OO", "Model::{name}", "Model::{above}"')
        channels += [f'Model: "Model::{name}" {{', 'Channel: "Transform" {', *keys, "}", "}"]
    lines = [
        *("; FBX 6.1.0 project file", "FBXHeaderExtension:  {", "FBXVersion: 6100", "}"),
        *("Objects:  {", *models, "}", "Connections:  {", *links, "}"),
        *("Takes:  {", 'Take: "Walk" {', f"LocalTime: {ticks[0]},{ticks[-1]}", *channels, "}", "}"),
        *("Version5:  {", "Settings:  {", 'FrameRate: "30"', "}", "}", ""),
    ]
    path.write_text("\n".join(lines))
    return path
