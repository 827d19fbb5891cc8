"""What Blender's FBX exporter has no option for, done to the file that it has written."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .fbx_nodes import AXES, FbxNodes
from .fbx_scene import FbxScene, name_of, rename
from .fbx_tree import Element

MATRICES = ("Transform", "TransformLink", "TransformAssociateModel", "Matrix")


def take_names(scene: FbxScene) -> list[str]:
    return [name_of(scene.objects[stack]) for stack in scene.all("AnimationStack")]


def rename_takes(scene: FbxScene, new_name: Callable[[str], str]) -> None:
    for number in (*scene.all("AnimationStack"), *scene.all("AnimationLayer")):
        rename(scene.objects[number], new_name(name_of(scene.objects[number])))
    for take in scene.tree.root.first("Takes").all("Take"):
        take[0] = new_name(take[0])
        for file_name in take.all("FileName"):
            file_name[0] = f"{take[0]}.tak"


def set_unit(nodes: FbxNodes, centimetres: float) -> None:
    """Change the unit, and every length with it. The exporter would scale the objects instead."""
    scene = nodes.scene
    factor = scene.setting("UnitScaleFactor", 1.0) / centimetres
    if np.isclose(factor, 1):
        return
    header = scene.tree.root.first("GlobalSettings")
    for name in ("UnitScaleFactor", "OriginalUnitScaleFactor"):
        header.set(name, ("double", "Number", ""), "D", centimetres)
    for each in scene.objects.values():
        _scale_settings(each, ("Lcl Translation",), factor)
        for part in (x for holder in (each, *each.all("PoseNode")) for x in holder.children):
            if part.name == "Vertices":
                part[0] = part[0] * factor
            elif part.name in MATRICES:
                part[0] = part[0] * np.r_[np.ones(12), factor, factor, factor, 1]
    holders = (each for take in nodes.takes for each in take.holders.items())
    for holder in (holder for (_, prop), holder in holders if prop == "Lcl Translation"):
        _scale_settings(scene.objects[holder], AXES, factor)
        for curve in nodes.curves_of(holder).values():
            keys = nodes.keys(curve)
            nodes.write_keys(curve, replace(keys, values=keys.values * factor))
            scene.objects[curve].first("Default")[0] *= factor


def _scale_settings(owner: Element, names: tuple[str, ...], factor: float) -> None:
    for row in (each for each in owner.first("Properties70").children if each[0] in names):
        for index in range(4, len(row.raw)):
            row[index] *= factor
