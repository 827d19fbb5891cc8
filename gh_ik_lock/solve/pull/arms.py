"""What arms and hands do besides reaching. Arrays are [frame, limb], and leave legs as they are."""

import numpy as np

from ...character.model import LEFT, UP
from ...motion import rotations
from ...motion.arrays import Directions, Numbers, Points, Quaternions, Vectors
from ...motion.rotations import (
    about,
    apply,
    dot,
    eased,
    length,
    multiply,
    power,
    rotate,
    swing,
    unit,
)
from ..body import Trunk
from .intent import Intent

#: The share of the trunk's tilt by which a free arm falls back.
FALLS = 0.9
#: As a share of the arm: how far the hand is drawn in halfway through a reach.
DRAWN_IN = 0.12
#: The forearm takes this share of a wrist's twist, past what a wrist does without it.
FOREARM_SHARE, WRIST_TWIST = 0.5, np.radians(15)


def falling(intent: Intent, pose: Trunk, carried: Quaternions) -> Quaternions:
    """An arm that hangs goes on hanging while the trunk tilts, but not into the trunk."""
    character, own = intent.character, unit(intent.end.animated - intent.roots)
    # A lean takes the arms along.
    lean = rotations.from_rotation_vector(apply(intent.motion.turns[:, 0], intent.lean))
    upright = swing(rotate(carried, UP), rotate(lean, UP)[:, None])
    fall = power(upright, FALLS * eased(-1.4 * own[..., 2]) * character.arms)
    before = rotate(carried, own)
    after = rotate(fall, before)
    outward = apply(pose.turns[:, character.chest, None], LEFT * character.sides)
    inward = dot(before - after, outward).clip(0)
    return multiply(swing(after, after + outward * inward[..., None]), fall)


def arcs(intent: Intent, home: Directions, start: Vectors, goal: Vectors) -> Vectors:
    """A hand goes round its shoulder, by the middle of the arm's range. All start from there."""
    share = intent.end.lag
    first, last = rotations.to_rotation_vector(swing(home, np.array([start, goal])))
    line = rotate(rotations.from_rotation_vector(rotations.between(first, last, share)), home)
    # The elbow stays soft until the very end.
    longest = length(goal) - (length(goal) - intent.soft).clip(0) * (1 - share**16)
    reach = length(start) + (longest - length(start)) * share
    reach -= DRAWN_IN * intent.sizes * (4 * share * (1 - share)) ** 2 * intent.end.pull
    return np.asarray(line * reach[..., None])


def _palms(intent: Intent) -> Numbers:
    return np.array([limb.girth for limb in intent.character.limbs])


def above_the_floor(intent: Intent, wrists: Points) -> Points:
    """On its way, a hand keeps its fingers' length from the floor."""
    end, clear = intent.end, intent.floor[:, None] + length(intent.character.tips) + _palms(intent)
    lowest = np.minimum(clear, np.minimum(end.animated, end.goal)[..., 2])
    rise = (lowest - wrists[..., 2]).clip(0) * ~intent.legs * (1 - intent.knee.weight)
    return np.asarray(wrists + UP * rise[..., None])


def hand_turns(intent: Intent, free: Quaternions, lower: Quaternions) -> Quaternions:
    """A hand that reaches goes with its forearm, unless a lock holds its turn or a pivot."""
    end = intent.end
    is_loose = 1 - end.turn_weight / np.maximum(end.weight, end.turn_weight).clip(rotations.TINY)
    by_elbow = intent.knee.weight * (1 - end.weight)
    reaches = np.maximum(intent.own_way * is_loose * ~end.is_pivot, by_elbow)
    held = power(free, (1 - end.weight) * (1 - end.turn_weight))
    share = reaches * ~intent.legs * (1 - end.turn_weight)
    return multiply(rotations.blend(held, lower, share), held)


def finger_lifts(intent: Intent, hips: Points, wrists: Points, turns: Quaternions) -> Quaternions:
    """The wrist bends, away from the body, until the fingers are out of the floor."""
    end, tips = intent.end, intent.character.tips
    way = rotate(turns, apply(intent.motion.turns[:, intent.character.uppers + 2], tips))
    # Fingers that are in the floor without a pull stay there.
    plain = (end.place + apply(end.turn, tips))[..., 2] + intent.engaged * end.weight
    room = wrists[..., 2] - np.minimum(intent.floor[:, None] + _palms(intent), plain)
    room /= length(tips).clip(1e-6)
    # The bare minimum would come all at once, as the fingers meet the floor.
    least = np.arccos(room.clip(0, 1))
    least += (np.pi / 2 - room.clip(0, np.pi / 2) - least) * intent.engaged * end.weight
    needed = (least - rotations.angle_between(way, -UP)).clip(0)
    axis = rotations.cross(-UP, unit(way) + unit((wrists - hips) * (1, 1, 0)))
    return about(axis, needed * (1 - end.turn_weight) * ~(intent.legs | end.is_pivot))


def twisted(intent: Intent, lower: Quaternions, hand: Quaternions) -> Quaternions:
    """The forearm, with its share of a twist of the wrist."""
    line, wrist = unit(rotate(lower, intent.bones[1])), multiply(hand, rotations.inverse(lower))
    cosine, sine = np.abs(wrist[..., 0]), dot(wrist[..., 1:], line) * np.sign(wrist[..., 0])
    twist = 2 * np.arctan2(np.abs(sine), cosine)
    size = np.minimum(FOREARM_SHARE * twist, (twist - WRIST_TWIST).clip(0))
    # Near half a turn, about any axis, either way round is as short.
    size *= eased(2 * (np.pi - twist)) * eased(5 * np.hypot(sine, cosine))
    return multiply(about(line, np.sign(sine) * size * intent.end.pulling * ~intent.legs), lower)
