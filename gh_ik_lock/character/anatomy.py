"""How far people's joints turn. The angles are degrees about left, back and top."""

from dataclasses import replace

import numpy as np

from ..motion import rotations
from ..motion.arrays import Vectors
from .model import BACK, UP, Joint, Limb, Range, Role

#: Forward is positive. Each bone of a spine bends this far at most, or the back would kink.
SPINE, VERTEBRA = ((-25, -32, -35), (85, 32, 35)), 35
NECK = (-55, -30, -65), (45, 30, 65)
#: These are for the left side. Backward, inward and a turn to the left are positive.
HIP = (-120, -45, -40), (22, 20, 45)
CLAVICLE = (-15, -32, -25), (15, 12, 20)
#: The shin over its foot: forward is positive.
ANKLE = (-45, -28, -30), (38, 28, 30)


def human_ranges(
    joints: list[Joint], limbs: list[Limb], chest: int, head: int, flat_feet: bool
) -> list[Range]:
    """Without `flat_feet` at rest, nothing tells how far an ankle is bent."""

    def of(name: str, parent: int, child: int, angles: object, side: int = 1) -> Range:
        ends = np.radians(np.array(angles) * (1, side or 1, side or 1))
        return Range(parent, child, ends.min(axis=0), ends.max(axis=0), np.eye(3), np.eye(3), name)

    def along(own: Range, up: Vectors, ahead: Vectors, bone: Vectors) -> Range:
        """At rest a leg need not be straight down, nor a foot flat and straight ahead."""
        left = rotations.unit(rotations.cross(up, ahead))
        axes = np.column_stack([left, rotations.cross(up, left), up])
        child = rotations.to_matrix(rotations.swing(up, bone)) @ axes
        return replace(own, parent_axes=axes, child_axes=child)

    most = VERTEBRA * (sum(joint.role is Role.SPINE for joint in joints) + 0.3)
    found = [of("spine", 0, chest, np.clip(SPINE, -most, most))] * bool(chest)
    found += [of("neck", chest, head, NECK)] * (head != chest)
    for limb in limbs:
        top, knee, ankle = (joints[each] for each in (limb.upper, limb.lower, limb.end))
        if limb.is_leg:
            found.append(
                along(of("hip", 0, limb.upper, HIP, limb.side), UP, -BACK, top.rest - knee.rest)
            )
            bend = along(
                of("ankle", limb.end, limb.lower, ANKLE),
                limb.upright,
                limb.tip - 1e-6 * BACK,
                knee.rest - ankle.rest,
            )
            found += [bend] * flat_feet
        elif joints[top.parent].role is Role.CLAVICLE:
            found.append(of("clavicle", chest, top.parent, CLAVICLE, limb.side))
    return found
