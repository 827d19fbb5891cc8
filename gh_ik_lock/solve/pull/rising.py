"""A goal above all that a body can stretch to lifts its heels, and then its feet."""

from typing import NamedTuple

import numpy as np

from ...character import Role
from ...character.model import UP
from ...motion.arrays import Numbers, PerFrame, Radians, Vectors
from ...motion.rotations import TINY, eased, length
from .given import STRAIGHT, Given, lead_of

#: Once the feet are this far off the floor, the body hangs under its hands.
HANGING = 0.25
#: The share of its length by which a clavicle raises its shoulder.
SHRUG = 0.3
#: The feet rise by a little more than the hips, as a lifted heel also moves ahead.
SPARE = 1.05


class Rise(NamedTuple):
    #: [frame, limb] of the heels.
    lifts: Radians
    #: [frame] the moves of the hips, and of the balls of the feet.
    hips: Vectors
    feet: Vectors
    #: From 0 to 1.
    hanging: PerFrame


def rise_of(given: Given) -> Rise:
    end, stands = given.end, given.standing > 0
    bent = np.min(STRAIGHT * given.sizes - given.spans, axis=1, where=stands, initial=1.0)
    bent = bent.clip(0) * stands.any(axis=1)
    short = (end.arrival[..., 2] - _highest(given) - bent[:, None]).clip(0)

    holds = np.maximum(end.weight, given.knee.weight) * given.motion.shares * given.legs
    held = np.max([holds.max(axis=1, initial=0), *(x.weight for x in given.on_trunk)], axis=0)
    drive = given.drive * ~given.legs * (1 - held)[:, None] * given.character.hips_move
    # A body does not float up ahead of its hands.
    rise = np.max(short * drive * end.ramp**2, axis=1, initial=0)

    for hips in (each for each in given.on_trunk if each.joint == 0):
        lifted = (hips.goal - hips.point)[:, 2] * lead_of(hips.weight, hips.ramp) * hips.pulling
        rise += (SPARE * lifted - bent).clip(0) * (1 - holds.max(axis=1, initial=0))

    lifts = given.heels.lifts_by(rise[:, None]) * given.standing
    raised = (given.heels.lifted(lifts) - end.place)[..., 2]
    air = (rise - raised.max(axis=1, initial=0)).clip(0)
    hanging = eased(air / HANGING)
    shares = drive * short / np.maximum((drive * short).sum(axis=1, keepdims=True), TINY)
    feet = np.einsum("nl,nli->ni", shares * drive * hanging[:, None], end.arrival - given.roots)
    # Legs that hang are as they are animated, and no longer stretch.
    feet[:, 2] = air + bent * hanging
    return Rise(lifts, feet + UP * (rise - air)[:, None], feet, hanging)


def _highest(given: Given) -> Numbers:
    """The height that each hand gets to, on its goal's side, with the trunk upright."""
    character, places, roots = given.character, given.motion.places, given.roots
    has_clavicle = [character.joints[x].role is Role.CLAVICLE for x in character.carriers]
    shrug = SHRUG * length(roots - places[:, character.carriers]) * has_clavicle
    aside = np.minimum(length((given.end.arrival - roots)[..., :2]), given.sizes / 2)
    arm = np.sqrt(given.sizes**2 - aside**2)
    return np.asarray(places[:, :1, 2] + length(roots - places[:, :1]) + shrug + arm)
