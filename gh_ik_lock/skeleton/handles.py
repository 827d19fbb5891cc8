"""Every bone that an animator may hold a limb by, whichever way its IK/FK switch stands."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ..blender import layers
from ..blender.bones import pose_bones
from ..blender.dependencies import drivers_of
from ..blender.paths import constraint_path, custom_property_path, split_bone
from ..blender.sampling import play_pose
from ..motion.arrays import PerFrame
from .controls import IKChain, chains_behind, fk_controls, ik_chains, ik_switch
from .model import IKSwitch, Limb


def limb_handles(
    rig: Object, limb: Limb, all_chains: list[IKChain] | None = None
) -> list[tuple[str, IKSwitch | None]]:
    """The IK control and then the FK end, each with the switch that gives it its effect.

    A plain limb has only its end. Where the IK constraint's influence is animated by other means
    than a switch, both are listed without one, and `driving_control` says which is in charge at
    a frame. An IK target that is an object is not listed: see `driving_object`.
    `all_chains` are the rig's, where the caller has read them.
    """
    bones = pose_bones(rig)
    chains = chains_behind(bones[limb.lower], all_chains or ik_chains(rig))
    if not chains:
        return [(limb.end, None)]
    controls = [limb.control] if limb.control else []
    if parallel := fk_controls(bones[limb.end]):
        return [(name, ik_switch(rig, name)) for name in (*controls, parallel[0])]
    if limb.control == limb.end:
        return [(limb.end, None)]
    chain = next((x for x in chains if x.control == limb.control), chains[0])
    on, off = _switches(rig, chain)
    is_switched = on is not None or _is_animated(rig, chain)
    by_ik = [(name, on or ik_switch(rig, name)) for name in controls]
    by_fk = [(limb.end, off)]
    return [*by_ik, *by_fk] if is_switched else by_ik if chain.is_active else by_fk


class Setting(NamedTuple):
    """A property of the rig, and the value at which it gives a limb to one of its handles."""

    path: str
    value: float
    label: str

    def share(self, rig: Object, frames: Iterable[float]) -> PerFrame:
        """How much of the limb the handle has on each frame, from 0 to 1."""
        played = play_pose(
            rig, [split_bone(self.path)[0]], frames, paths=[self.path], with_channels=False
        )
        return np.asarray(1 - np.abs(played.values[self.path] - self.value))


def setting_for(rig: Object, limbs: Iterable[Limb], bone: str) -> Setting | None:
    """What switches this bone's part in one of these limbs on and off, if anything does."""
    switch = ik_switch(rig, bone)
    for limb in (x for x in limbs if switch is None and bone in (x.control, x.end, x.toe)):
        chains = chains_behind(pose_bones(rig)[limb.lower], ik_chains(rig))
        chain = next((x for x in chains if x.constraint and not x.is_muted), None)
        if chain is None or chain.constraint is None or fk_controls(pose_bones(rig)[limb.end]):
            continue
        is_ik = bone == limb.control
        switch = _switches(rig, chain)[0 if is_ik else 1]
        if switch is None and _is_animated(rig, chain):
            label = f"the influence of '{chain.constraint[1]}' on '{chain.constraint[0]}'"
            return Setting(_influence_path(chain), float(is_ik), label)
    if switch is None:
        return None
    path = custom_property_path(switch.owner, switch.prop)
    return Setting(path, switch.active_value, f"{switch.prop} on '{switch.owner}'")


def _influence_path(chain: IKChain) -> str:
    return constraint_path(*chain.constraint) if chain.constraint else ""


def _is_animated(rig: Object, chain: IKChain) -> bool:
    path = _influence_path(chain)
    is_keyed = bool(path) and any(layer.clip.find(path) for layer in layers.playing(rig))
    return is_keyed or any(curve.data_path == path for curve in drivers_of(rig))


def _switches(rig: Object, chain: IKChain) -> tuple[IKSwitch | None, IKSwitch | None]:
    """For IK and for FK, where a bone's property drives the influence as it is or inverted."""
    path = _influence_path(chain)
    driver = next((x.driver for x in drivers_of(rig) if x.data_path == path), None)
    if driver is None or len(driver.variables) != 1:
        return None, None
    variable = driver.variables[0]
    formula = (
        re.sub(r"\s|\.0\b", "", driver.expression) if driver.type == "SCRIPTED" else variable.name
    )
    value = {variable.name: 1.0, f"1-{variable.name}": 0.0}.get(formula)
    source = variable.targets[0]
    if value is not None and variable.type == "SINGLE_PROP" and source.id == rig:
        for bone in pose_bones(rig):
            for prop in bone.keys():  # noqa: SIM118
                if custom_property_path(bone.name, prop) == source.data_path:
                    return IKSwitch(bone.name, prop, value), IKSwitch(bone.name, prop, 1 - value)
    return None, None
