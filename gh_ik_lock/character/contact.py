"""A point of the body that is held."""

from dataclasses import dataclass

from ..motion.arrays import Axes, PerFrame, Points, Vectors


@dataclass(frozen=True)
class Contact:
    """All the locks on one joint. Each array has a row for each frame."""

    joint: int
    #: The point as it is animated, and where the locks take it while the body stays as it is.
    point: Points
    place: Points
    #: From 0 to 1: how much of the way to its goal that is, and how far its blend has got.
    weight: PerFrame
    ramp: PerFrame
    #: From 0 to 1: how much of what is out of reach the body makes up, and the share of the
    #: weight that comes from locks with any pull. Those give way before the others.
    pull: PerFrame
    pulling: PerFrame
    #: The joint's turn under the locks, and their weight on it.
    turn: Axes
    turn_weight: PerFrame
    #: In a blend: how much nearer to the goal the animation brings the limb's root by the hold.
    ahead: Vectors
    #: The point is not the joint itself, so that turning the joint would move it.
    is_pivot: bool = False
    #: It only turns the hips, and holds nothing.
    leans: bool = False
    #: The animator drags or pins it in a pose, so there is no animation to keep to.
    is_posed: bool = False

    @property
    def goal(self) -> Points:
        """Where the point is to be at full weight."""
        weight = self.weight[:, None]
        goal: Points = self.point + (self.place - self.point) / (weight + (weight == 0))
        return goal
