"""The arms: out of the body and the floor, and touching what the source's touch.

Lengths are in `Shape.size`. Weights are beside 1 for a radian of the upper arm.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..cleanup.planting import FEWEST_FRAMES
from ..motion import rotations
from ..motion.arrays import Array, Mask, PerFrame, Points
from ..motion.signals import both_ends, frames_in, running_max, smooth, smooth_cover
from ..solve.quantity import ACCELERATION, SPEED, VALUE, Quantity
from ..solve.solver import Linearised, Round, minimise
from .arm import CLAVICLE, ELBOW, WIDTH, Arm, ArmPose
from .build import NONE, Build, Pose
from .clearance import GIVEN_UP, Clearance
from .hulls import Shape
from .performance import Performance
from .stand_in import stand_in
from .touches import APPROACH_SECONDS, Skinned, handholds, touching

#: For each unknown, and the time that a change of them takes.
COSTS, SECONDS = np.repeat([0.4, 0.1, 0.1, 0.1], [3, 3, 1, 3]), 0.1
#: For the way that the upper arm and the forearm lie in the world; the last of each is its twist.
FACING = np.array([(0.9, 0.9, 0.2), (0.8, 0.8, 0.2)])
#: The same for a hand that is free, and for one that touches.
PALM = (0.4, 1.3)
#: For a handhold, with the force at which it gives way.
HOLD = (300.0, 10.0)
RANGE, MOST_SHRUG, ELBOW_RANGE = 100.0, np.radians(30), np.radians([3, 150])
#: The share of their weight that limits and touches have in each round.
FIRMNESS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1, 1, 1, 1, 1)
#: The weight against a step. In the end an arm only comes out, or it would swing to and fro.
DAMPING = (0.5, 0.5, 0.5, 0.5, 1, 1, 2, 3, 6, 12, 25, 50)
#: The rounds that look for hollows.
MEASURED = (4, 7, 9)
#: Frames a second that are enough to solve.
RATE = 30
#: A long take is solved in pieces, which fade into each other.
FRAMES_AT_ONCE, OVERLAP = 1500, 90
#: A hand may have so many times the source's acceleration and, at that rate, so much more.
#: The last is the weight beyond that.
LIVELIER, GENTLE, CALM = 1.25, 0.004, 3000.0
LONGEST_STEP, SETTLED = 0.4, 2e-3


class Miss(NamedTuple):
    """What the target's build ruled out."""

    arm: str
    #: What it does not reach. Empty where the arm is inside the body instead.
    region: str
    frames: Mask


@dataclass(frozen=True)
class Wish:
    """What is asked of one arm."""

    arm: Arm
    #: None without a skin.
    clearance: Clearance | None
    #: The frames on which its hand holds on to the world, and the source's wrist.
    held: Mask
    wrist: Points
    #: From 0 to 1: whether it holds or touches anything.
    firm: PerFrame


def reach(
    source: Performance,
    build: Build,
    pose: Pose,
    shapes: tuple[Shape | None, Shape | None],
    is_exact: bool,
) -> list[Miss]:
    """Changes the pose. The change is smooth, so fast capture is solved on some of its frames."""
    every, step = np.arange(len(pose)), max(round(source.fps / RATE), 1)
    step = step if len(pose) > FEWEST_FRAMES * step else 1
    rows = np.arange(0, len(pose) + step - 1, step).clip(max=len(pose) - 1)
    values, shares = np.zeros((len(rows), WIDTH * len(build.arms))), np.zeros(len(rows))
    missed: dict[tuple[str, str], Mask] = {}
    for start in range(0, max(len(rows) - OVERLAP, 1), FRAMES_AT_ONCE - OVERLAP):
        own = np.arange(start, min(start + FRAMES_AT_ONCE, len(rows)))
        piece = replace(source.at(rows[own]), fps=source.fps / step)
        reaching = Reaching(piece, build, pose.at(rows[own]), shapes, is_exact)
        found, misses = reaching.solve()
        share = np.minimum(own - own[0], own[-1] - own).clip(max=OVERLAP) ** 2 + 1
        values[own, : found.shape[1]] += found * share[:, None]
        shares[own] += share
        for arm, region, frames in misses:
            missed.setdefault((arm, region), np.zeros(len(rows), bool))[own] |= frames
    if values.any():
        values = np.transpose([np.interp(every, rows, each / shares) for each in values.T])
        values = smooth(values, step // 2)
        for each in (wish.arm for wish in reaching.wishes):
            whole = Arm(build, pose, each.limb, reaching.size, each.columns.start)
            ArmPose(whole, values).apply(build, pose)
    return [Miss(*what, frames[(every + step // 2) // step]) for what, frames in missed.items()]


class Reaching:
    def __init__(
        self,
        source: Performance,
        build: Build,
        pose: Pose,
        shapes: tuple[Shape | None, Shape | None],
        is_exact: bool,
    ) -> None:
        self.source, self.count, self.is_exact = source, len(pose), is_exact
        own, its = shapes
        if its and not own and (guess := stand_in(source.build)):
            own = Shape(source.build, guess)
        self.size, self.own_size = (x.size if x else 1.0 for x in (its, own))
        self.own_size *= source.scale
        skin = Skinned.of(its, pose) if its and build.arms else None
        shown = Skinned.of(own, source.unscaled) if own and skin else None
        twins, self.wishes = {x.title: x for x in source.build.arms}, list[Wish]()
        for limb in build.arms:
            if (twin := twins.get(limb.title)) is None or NONE in (twin.end, limb.end):
                continue
            held, clearance = handholds(source, twin, is_exact), None
            if skin and limb.title in skin.probes:
                clearance = Clearance(skin, limb, touching(source, shown, twin))
            touches = clearance.touching.touches.values() if clearance else ()
            firm = np.max([held, *(touch.weight for touch in touches)], axis=0)
            arm = Arm(build, pose, limb, self.size, WIDTH * len(self.wishes))
            wrist = source.pose.places[:, twin.end] / self.size
            self.wishes.append(Wish(arm, clearance, held, wrist, firm))

    def solve(self) -> tuple[Array, list[Miss]]:
        """The unknowns, [frame, unknown]."""
        values, misses = np.zeros((self.count, WIDTH * len(self.wishes))), []
        if not any(x.clearance or x.held.any() for x in self.wishes):
            return values, []
        values = minimise(self._objective, values, len(FIRMNESS), SETTLED)
        for wish in self.wishes:
            own = dict(wish.clearance.misses) if wish.clearance else {}
            if self.is_exact:
                away = ArmPose(wish.arm, values).frames[-1][0] - wish.wrist
                own["handhold"] = wish.held & (rotations.length(away) > GIVEN_UP)
            misses += [Miss(wish.arm.limb.title, *each) for each in own.items() if each[1].any()]
        return values, misses

    def _objective(self, this: Round) -> Linearised:
        values, firmness = this.values, FIRMNESS[this.number]
        count, width = values.shape
        posture = Quantity(values, np.broadcast_to(np.eye(width), (count, width, width)))
        frames = SECONDS * self.source.fps
        posture.near(SPEED, frames**2).near(ACCELERATION, frames**4)
        posture.near(VALUE, np.tile(COSTS, len(self.wishes))).near(
            VALUE, DAMPING[this.number], values
        )
        low, high = np.full((2, count, width), np.inf) * [[[-1]], [[1]]]
        for arm in (wish.arm for wish in self.wishes):
            least, most = low[:, arm.columns], high[:, arm.columns]
            least[:, CLAVICLE], most[:, CLAVICLE] = -MOST_SHRUG, MOST_SHRUG
            least[:, ELBOW] = (ELBOW_RANGE[0] - arm.bend[:, None]).clip(max=0)
            most[:, ELBOW] = (ELBOW_RANGE[1] - arm.bend[:, None]).clip(0)
        quantities = [posture.within(VALUE, RANGE, low, high)]
        posed = {wish.arm.limb.title: ArmPose(wish.arm, values) for wish in self.wishes}
        for wish, own in zip(self.wishes, posed.values(), strict=True):
            quantities += [*_facing(own, wish), self._calm(wish, own, firmness)]
            quantities += self._holds(wish, own, firmness)
            if skin := wish.clearance:
                skin.follow(posed)
                quantities += skin.quantities(firmness, finds_hollows=this.number in MEASURED)
        quantities = [each for each in quantities if each.bands.any()]
        return Linearised(quantities, is_final=firmness == 1, longest_step=LONGEST_STEP)

    def _calm(self, wish: Wish, own: ArmPose, firmness: float) -> Quantity:
        """A hand jolts little more than the source's, whatever it meets and the body does."""
        end, rate = own.arm.limb.end, self.source.fps / RATE
        place = own.frame(end)[0]
        shown = rotations.length(np.diff(wish.wrist, 2, axis=0)) * self.size / self.own_size
        most = (LIVELIER * running_max(shown, 1) + GENTLE / rate**2)[:, None]
        most = most * np.maximum(np.abs(rotations.unit(np.diff(place, 2, axis=0))), 3**-0.5)
        moves = Quantity(place, own.slopes(end, place[:, None], np.eye(3)))
        return moves.within(ACCELERATION, CALM * firmness * rate**4, -most, most)

    def _holds(self, wish: Wish, own: ArmPose, firmness: float) -> Iterator[Quantity]:
        if not wish.held.any():
            return
        end, fps = wish.arm.limb.end, self.source.fps
        place = own.frame(end)[0]
        away = Quantity(place - wish.wrist, own.slopes(end, place[:, None], np.eye(3)))
        weight, most = HOLD[0] * firmness, HOLD[1]
        yield away.near(SPEED, weight * fps**2 * both_ends(wish.held)[:, None])
        if self.is_exact:
            share = smooth_cover(1.0 * wish.held, frames_in(APPROACH_SECONDS, fps))[:, None] ** 4
            away.within(VALUE, weight * share, 0, 0, most)


def _facing(own: ArmPose, wish: Wish) -> Iterator[Quantity]:
    """Each bone keeps the way that it lies, and the palm the way that it faces."""
    weights = *FACING, PALM[0] + np.ptp(PALM) * wish.firm[:, None]
    for joint, axes, weight in zip(own.arm.joints[1:], own.arm.axes[1:], weights, strict=True):
        back = axes.swapaxes(1, 2)
        turn = rotations.to_rotation_vector(rotations.from_matrix(back @ own.frame(joint)[1]))
        yield Quantity(turn, back @ own.spins(joint)).near(VALUE, weight)
