"""What switches a limb between its IK and its FK, read from the constraints that do it."""

import re
from itertools import islice
from typing import NamedTuple

from bpy.types import FCurve, Object, PoseBone

from ..blender import layers
from ..blender.bones import pose_bones
from ..blender.paths import constraint_path, custom_property_path, split_bone
from ..blender.typed import driver_of, named
from .controls import IKChain, chains_behind, sources
from .model import IKSwitch
from .ties import copies_of


class Blend(NamedTuple):
    """The constraint whose influence decides, and the value of that for IK."""

    bone: str
    constraint: str
    for_ik: float

    @property
    def path(self) -> str:
        return constraint_path(self.bone, self.constraint)

    def switch(self, rig: Object, *, for_ik: bool) -> IKSwitch | None:
        """Where a bone's property drives the influence as it is or inverted."""
        curve = _driver(rig, self.path)
        ends = curve and _ends(curve)
        source = driver_of(curve).variables[0].targets[0] if curve and ends else None
        if not (source and ends and source.id == rig):
            return None
        path = source.data_path.replace('].["', ']["')
        owner = named(pose_bones(rig), bone := split_bone(path)[0])
        wanted = float(ends.index(self.for_ik if for_ik else 1 - self.for_ik))
        props = list(owner.keys()) if owner else []
        own = (x for x in props if custom_property_path(bone, x) == path)
        return next((IKSwitch(bone, prop, wanted) for prop in own), None)

    def label(self, rig: Object) -> str:
        text = f"the influence of '{self.constraint}' on '{self.bone}'"
        return f"{text}, by its driver," if _driver(rig, self.path) else text


def blend_of(rig: Object, lower: PoseBone, chains: list[IKChain]) -> Blend | None:
    """For the limb with this knee or elbow. None where nothing changes over time."""
    behind = chains_behind(lower, chains)
    for bone in sources(lower, active_only=False) if behind else ():
        was_ik = False
        for tie, other in reversed(copies_of(bone)):
            is_ik = bool(chains_behind(other, chains))
            blend = Blend(bone.name, tie.name, float(is_ik))
            if is_ik != was_ik and not tie.mute and _is_animated(rig, blend.path):
                return blend
            was_ik = is_ik
    own = (Blend(*x.constraint, 1.0) for x in behind if x.constraint and not x.is_muted)
    return next((x for x in islice(own, 1) if _is_animated(rig, x.path)), None)


def _driver(rig: Object, path: str) -> FCurve | None:
    return rig.animation_data.drivers.find(path) if rig.animation_data else None


def _is_animated(rig: Object, path: str) -> bool:
    return bool(_driver(rig, path)) or any(x.clip.find(path) for x in layers.playing(rig))


def _ends(curve: FCurve) -> tuple[float, float] | None:
    """The influences for a property of 0 and of 1, if those are on and off."""
    driver = driver_of(curve)
    if len(driver.variables) != 1 or driver.variables[0].type != "SINGLE_PROP":
        return None
    name = driver.variables[0].name
    formula = re.sub(r"[\s()]|\.0\b", "", driver.expression) if driver.type == "SCRIPTED" else name
    if formula in (name, f"{name}==1"):
        ends = 0.0, 1.0
    elif formula in (f"1-{name}", f"-{name}+1", f"{name}==0", f"not{name}"):
        ends = 1.0, 0.0
    else:
        return None
    if curve.modifiers or curve.keyframe_points:
        ends = round(curve.evaluate(ends[0]), 3), round(curve.evaluate(ends[1]), 3)
    return ends if sorted(ends) == [0, 1] else None
