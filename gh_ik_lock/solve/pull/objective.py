"""A pull's tasks and limits, linearised for the solver."""

from collections.abc import Iterator

import numpy as np

from ...character import Contact, Role
from ...character.model import LEFT
from ...motion.arrays import Array, Mask, PerFrame, Rows
from ...motion.rotations import TINY, between, length
from .. import limits, tasks
from ..body import Pose, Trunk, exponential
from ..quantity import VALUE, Quantity, yielding
from ..solver import Linearised, Round
from .blends import on_rows
from .bounds import PULL_FORCE, Bounds
from .given import lead_of
from .terms import EXACT, OWN, Start, Term
from .wishes import FACING, Wishes

#: The most that a limit weighs in the first rounds. Soft at first, it finds where it matters.
FIRMNESS = (100.0, 1e3, 1e4)
#: Far from the answer, steps are damped by the limbs' tension. Newton's method then takes over.
LONGEST_STEP, DAMPING, DECAY = 0.6, 0.3, 0.5
#: From this round on, the longest step shrinks, so that a frame which swings to and fro settles.
WEARY, SHRINKS = 14, 0.7
#: The other limits' curvature is left out, so steps stay damped by this share of their force.
STEADY = 0.1
#: The round at which a solve that is nearly right starts.
WARM = 6
#: Past this far off, more imbalance costs little more: the body leans on what it reaches for.
TOPPLING = 0.12
#: A goal is ahead of the chest while the sine of its angle is under this.
AHEAD = 0.3
#: The weights of a pinned knee's side of its limb, and of a point of the trunk at half weight.
AIMED_KNEE, HALF_HELD = 20.0, 100.0


class _Round:
    """The terms on the frames of one round."""

    def __init__(self, start: Start, this: Round, rounds_skipped: int) -> None:
        self.intent, self.this, self.number = start.intent, this, this.number + rounds_skipped
        is_whole = len(this.rows) == len(start.values)
        self.rows: Rows | slice = slice(None) if is_whole else this.rows
        self.pose = Pose(start.body if is_whole else start.body.at(this.rows), this.values)
        self.firm = FIRMNESS[self.number] if self.number < len(FIRMNESS) else np.inf

    def near(self, quantity: Quantity, term: Term) -> Quantity:
        return quantity.near(VALUE, term.weight[self.rows], term.low[self.rows])

    def within(self, quantity: Quantity, term: Term) -> Quantity:
        weight, low, high, most = (x[self.rows] if isinstance(x, np.ndarray) else x for x in term)
        return quantity.within(VALUE, np.minimum(weight, self.firm), low, high, most)

    def pins(self, *, aims: bool = True) -> list[Quantity]:
        """Of knees and elbows, and of the trunk."""
        limbs = np.flatnonzero(self.intent.knee.weight.any(axis=0)).tolist()
        found = [each for number in limbs for each in self._knee_pin(number, aims)]
        return found + [each for own in self.intent.on_trunk for each in self._trunk_pin(own)]

    def _knee_pin(self, number: int, aims: bool) -> Iterator[Quantity]:
        intent, rows = self.intent, self.rows
        limb, goal = intent.character.limbs[number], intent.knees[rows, number]
        weight = intent.knee.weight[rows, number] * intent.motion.shares[rows, number]
        thigh = intent.motion.lengths[rows, number, 0]
        force = 3 * PULL_FORCE * np.minimum(5 * weight, 1)
        apart = tasks.distance(self.pose, limb.upper, goal)
        yield apart.within(VALUE, min(EXACT, self.firm) * (weight > 0), thigh, thigh, force)
        miss = tasks.joint_at(self.pose, limb.lower, goal)
        yield miss.near(VALUE, aims * AIMED_KNEE * weight[:, None] ** 2)

    def _trunk_pin(self, contact: Contact) -> Iterator[Quantity]:
        own, joint = on_rows(contact, self.rows), contact.joint
        # The hips cannot leave a joint, so they go all the way whatever their pull.
        share = lead_of(own.weight, own.ramp) * (own.pull if joint else 1)
        place = tasks.point(self.pose, joint, own.point, between(own.point, own.goal, share))
        yield self._held(place, own.weight, own.pulling)
        if self.intent.character.joints[joint].role is not Role.CARRIED:
            bow = exponential(np.outer(self.intent.bow[self.rows] * (joint == 0), LEFT))[0]
            turn = tasks.orientation(self.pose, joint, own.turn @ bow)
            yield self._held(turn, own.turn_weight, own.pulling)

    def _held(self, miss: Quantity, share: PerFrame, pulling: PerFrame) -> Quantity:
        """From nothing to exact, as its lock takes hold."""
        weight = HALF_HELD * share / np.maximum(1 - share, TINY)
        weight = np.minimum(weight, min(10 * EXACT, self.firm))
        force = 3 * PULL_FORCE / np.maximum(pulling, TINY)
        return miss.near(VALUE, yielding(weight, force, length(miss.values))[:, None])

    def linearised(
        self, posture: Term, reach: Quantity, others: list[Quantity], *, is_curved: bool
    ) -> Linearised:
        tension, strain = self._forces(reach)
        last_step = self.this.last_step[:, None]
        caution = ((last_step / LONGEST_STEP) ** 2).clip(DECAY**self.number, 1)
        load = np.abs(tension).sum(axis=1, keepdims=True) + strain
        damping = caution * DAMPING * load + STEADY * strain
        own = self.near(tasks.posture(self.pose), posture).near(VALUE, damping, self.pose.values)
        return Linearised(
            [own, reach, *others],
            is_final=self.firm == np.inf or _are_idle([reach, *others]),
            longest_step=LONGEST_STEP * SHRINKS ** max(self.number - WEARY, 0),
            curvature=self.pose.reach_curvature(tension * (1 - caution)) if is_curved else 0.0,
        )

    def _forces(self, reach: Quantity) -> tuple[Array, Array | float]:
        """The tension in each limb, and the sum of the other limits' forces."""
        if (forces := self.this.forces) is None:
            return -reach.force.clip(-PULL_FORCE / 2, PULL_FORCE / 2), 0.0
        # What a stiff limit shows now is mostly what the last step overshot by.
        first_other = len(reach.bounds) * reach.values.shape[1]
        tension = forces[:, :first_other].reshape(len(forces), len(reach.bounds), -1).sum(axis=1)
        return tension, np.abs(forces[:, first_other:]).sum(axis=1, keepdims=True)


def _are_idle(quantities: list[Quantity]) -> Mask:
    """The frames on which none of these has any force."""
    forces = np.hstack([each.force.reshape(len(each.force), -1) for each in quantities])
    return np.asarray(~(np.abs(forces) > 1e-6).any(axis=1))


def reaching(wishes: Wishes, bounds: Bounds, is_warm: bool, this: Round) -> Linearised:
    now = _Round(wishes.start, this, WARM * is_warm)
    pose, rows, character = now.pose, now.rows, wishes.character
    reach = now.within(now.within(limits.reach(pose), bounds.reach), bounds.soft_elbows)

    mass, over = tasks.centre_of_mass(pose, wishes.masses[rows]), wishes.balance.low[rows]
    toppling = length(mass.values - over)[:, None] / TOPPLING
    gaze = tasks.gaze(pose, character.head, wishes.sight[rows])
    facing = tasks.facing(pose, character.chest, wishes.heading[rows])
    others = [
        now.near(tasks.bends(pose), wishes.bends),
        mass.near(VALUE, wishes.balance.weight[rows] / np.hypot(1, toppling), over),
        gaze.near(VALUE, wishes.gaze[rows, None]),
        facing.within(VALUE, FACING * wishes.attention[rows], -AHEAD, AHEAD),
        now.within(limits.heights(pose), bounds.heights),
        *now.pins(),
    ]
    if character.ranges:
        ankles, ranges = bounds.angles
        angles = limits.joint_angles(pose, bounds.axes[rows])
        others.append(now.within(now.near(angles, ankles), ranges))
    arms, ways = bounds.arms
    if len(arms):
        alignments = limits.alignments(pose, arms, character.chest, ways)
        others.append(now.within(alignments, bounds.shoulders))
    return now.linearised(wishes.posture, reach, others, is_curved=True)


class Closing:
    """The least change to a mix of poses that closes what the mixing has opened."""

    def __init__(self, wishes: Wishes, bounds: Bounds, mixed: Array, calmed: Array) -> None:
        """A limb that pulls may stay as far short as it is in the mix."""
        self.bounds, self.posture = bounds, Term(wishes.costs, calmed, calmed)
        body, reach = bounds.start.body, bounds.reach
        in_mix = body.limbs.reach_from(Trunk(body, mixed).roots)
        self.reach = reach._replace(
            low=reach.low + (in_mix - reach.low).clip(max=0) * bounds.gives,
            high=reach.high + (in_mix - reach.high).clip(0) * bounds.gives,
        )
        self.heights = bounds.settled_heights
        self.own_ranges: Term | None = None
        if not all(each.name for each in bounds.character.ranges):
            ranges = bounds.angles[1]
            self.own_ranges = ranges._replace(weight=ranges.weight * (ranges.weight == OWN))

    def __call__(self, this: Round) -> Linearised:
        now = _Round(self.bounds.start, this, 1)
        reach = now.within(limits.reach(now.pose), self.reach)
        others = [*now.pins(aims=False), now.within(limits.heights(now.pose), self.heights)]
        if self.own_ranges:
            angles = limits.joint_angles(now.pose, self.bounds.axes[now.rows])
            others.append(now.within(angles, self.own_ranges))
        # So near the answer, a folded limb's curvature would only lead away.
        return now.linearised(self.posture, reach, others, is_curved=False)
