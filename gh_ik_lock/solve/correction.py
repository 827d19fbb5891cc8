"""What a solve changes in a motion."""

from dataclasses import dataclass

from ..motion.arrays import Array, Mask, Points, Quaternions


@dataclass(frozen=True)
class Correction:
    #: [frame, joint] where each joint is to be, and its turn from the animation.
    places: Points
    turns: Quaternions
    #: [frame, limb] where each end is aimed, which may be beyond its reach.
    aims: Points
    #: [frame, limb] the part of an end's turn that lifts a heel, or keeps fingers off the floor.
    lifts: Quaternions
    #: [frame, limb] the turn of the limb as a whole, from where its locks alone would have it.
    swings: Quaternions
    #: [frame, limb] where a pinned knee or elbow is wanted.
    knees: Points
    #: [frame] false where the locks alone give this pose.
    is_needed: Mask
    #: [frame, pose] the unknowns and their calming, from which a similar solve can start.
    unknowns: Array
