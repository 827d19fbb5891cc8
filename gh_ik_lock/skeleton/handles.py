"""Every bone that an animator may hold a limb by, whichever way its IK/FK switch stands."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ..blender.bones import pose_bones, with_ancestors
from ..blender.paths import custom_property_path, split_bone
from ..blender.sampling import play_pose
from ..motion.arrays import PerFrame
from .controls import IKChain, chains_behind, ik_chains, parallel_sources
from .model import IKSwitch, Limb
from .switches import blend_of
from .ties import carriers, controls_among, is_at


def limb_handles(
    rig: Object, limb: Limb, all_chains: list[IKChain] | None = None
) -> list[tuple[str, IKSwitch | None]]:
    """The IK control and then the FK end, each with the switch that gives it its effect.

    A plain limb has only its end. Where the IK constraint's influence is animated by other means
    than a switch, both are listed without one, and `driving_control` says which is in charge at
    a frame. An IK target that is an object is not listed: see `driving_object`.
    `all_chains` are the rig's, where the caller has read them.
    """
    all_chains = all_chains or ik_chains(rig)
    chains = chains_behind(pose_bones(rig)[limb.lower], all_chains)
    twin = fk_twin(rig, limb, all_chains)
    if not chains or limb.control == limb.end:
        return [((twin or limb).end, None)]
    blend = blend_of(rig, pose_bones(rig)[limb.lower], all_chains)
    by_ik = [(limb.control, blend and blend.switch(rig, for_ik=True))] if limb.control else []
    by_fk = [((twin or limb).end, blend and blend.switch(rig, for_ik=False))]
    chain = next((x for x in chains if x.control == limb.control), chains[0])
    return [*by_ik, *by_fk] if blend or twin else by_ik if chain.is_active else by_fk


def fk_twin(rig: Object, limb: Limb, chains: list[IKChain]) -> Limb | None:
    """The chain of controls that this limb copies when it is posed joint by joint."""
    bones = pose_bones(rig)
    if limb.tip or not bones[limb.lower].constraints:
        return None
    solved = {name for chain in chains for name in chain.bones}
    upper, lower, end = (
        [x.name for x in parallel_sources(bones[joint]) if x.name not in solved]
        for joint in limb.joints
    )
    for knee in controls_among(rig, lower):
        above = [x for x in with_ancestors(rig, [knee]) if is_at(bones[limb.upper], bones[x])]
        hips = controls_among(rig, [x for x in reversed(above) if x in upper])
        ankles = controls_among(rig, [x for x in end if knee in with_ancestors(rig, [x])])
        if hips and ankles:
            line = with_ancestors(rig, ankles[:1])
            chain = tuple(line[line.index(hips[0]) :])
            return replace(
                limb, upper=hips[0], lower=knee, end=ankles[0], chain=chain, control=None
            )
    return None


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
    chains = ik_chains(rig)
    for limb in limbs if chains and bone in pose_bones(rig) else ():
        is_ik = _side_of(rig, limb, bone, chains)
        blend = is_ik is not None and blend_of(rig, pose_bones(rig)[limb.lower], chains)
        if not blend:
            continue
        if switch := blend.switch(rig, for_ik=bool(is_ik)):
            path = custom_property_path(switch.owner, switch.prop)
            return Setting(path, switch.active_value, f"{switch.prop} on '{switch.owner}'")
        return Setting(blend.path, blend.for_ik if is_ik else 1 - blend.for_ik, blend.label(rig))
    return None


def _side_of(rig: Object, limb: Limb, bone: str, chains: list[IKChain]) -> bool | None:
    """Whether this bone poses the limb by its IK or its FK. None if it does neither."""
    if (limb.control and limb.control in (bone, *carriers(rig, bone))) or bone == limb.pole:
        return True
    if twin := fk_twin(rig, limb, chains):
        return False if twin.upper in with_ancestors(rig, [bone]) else None
    return False if bone in (limb.end, limb.toe) else None


def skin_behind(rig: Object, limbs: Iterable[Limb], bone: str) -> tuple[str, str] | None:
    """For a hand's or a foot's control: where the skin's joint should be, and that joint."""
    chains = ik_chains(rig)
    for limb in limbs if chains else ():
        shown, twin = limb.skinned or limb.end, fk_twin(rig, limb, chains)
        if shown != bone and bone == (twin or limb).end:
            return bone, shown
        for chain in chains_behind(pose_bones(rig)[limb.lower], chains):
            is_led = chain.target and bone in (chain.control, chain.target) and not limb.tip
            if is_led and chain.target and shown != chain.target:
                return chain.target, shown
    return None
