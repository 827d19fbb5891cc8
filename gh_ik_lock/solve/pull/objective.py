"""A pull's tasks and limits, linearised for the solver."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...character import Contact, Role
from ...character.model import LEFT
from ...motion.arrays import Array, PerFrame, Rows
from ...motion.rotations import TINY, between, length
from .. import limits, tasks
from ..body import Pose, exponential
from ..quantity import VALUE, Quantity, yielding
from ..solver import Linearised, Round
from .given import lead_of
from .terms import EXACT, FACING, OWN, PULL_FORCE, Term, Terms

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

    def __init__(self, terms: Terms, rows: Rows, values: Array, number: int) -> None:
        self.terms, self.rows, self.number = terms, rows, number
        self.pose = Pose(
            terms.body if len(rows) == len(terms.gives) else terms.body.at(rows), values
        )
        self.firm = FIRMNESS[number] if number < len(FIRMNESS) else np.inf

    def near(self, quantity: Quantity, term: Term) -> Quantity:
        return quantity.near(VALUE, term.weight[self.rows], term.low[self.rows])

    def within(self, quantity: Quantity, term: Term) -> Quantity:
        weight, low, high, most = (x[self.rows] if isinstance(x, np.ndarray) else x for x in term)
        return quantity.within(VALUE, np.minimum(weight, self.firm), low, high, most)

    def pins(self, *, aims: bool = True) -> list[Quantity]:
        """Of knees and elbows, and of the trunk."""
        intent, rows, found = self.terms.intent, self.rows, []
        for number in np.flatnonzero(intent.knee.weight.any(axis=0)):
            limb, goal = intent.character.limbs[number], intent.knees[rows, number]
            weight = (intent.knee.weight * intent.motion.shares)[rows, number]
            thigh, force = (
                intent.motion.lengths[rows, number, 0],
                3 * PULL_FORCE * np.minimum(5 * weight, 1),
            )
            apart = tasks.distance(self.pose, limb.upper, goal)
            found.append(
                apart.within(VALUE, min(EXACT, self.firm) * (weight > 0), thigh, thigh, force)
            )
            found.append(
                tasks.joint_at(self.pose, limb.lower, goal).near(
                    VALUE, aims * AIMED_KNEE * weight[:, None] ** 2
                )
            )
        for contact in intent.on_trunk:
            # The hips cannot leave a joint, so they go all the way whatever their pull.
            share = lead_of(contact.weight, contact.ramp) * (contact.pull if contact.joint else 1)
            goal = between(contact.point, contact.goal, share)
            place = tasks.point(self.pose, contact.joint, contact.point[rows], goal[rows])
            found.append(self._held(place, contact, contact.weight))
            if intent.character.joints[contact.joint].role is not Role.CARRIED:
                bow = exponential(np.outer(intent.bow[rows] * (contact.joint == 0), LEFT))[0]
                turn = tasks.orientation(self.pose, contact.joint, contact.turn[rows] @ bow)
                found.append(self._held(turn, contact, contact.turn_weight))
        return found

    def _held(self, miss: Quantity, contact: Contact, shares: PerFrame) -> Quantity:
        """From nothing to exact, as its lock takes hold."""
        share, most = (
            shares[self.rows],
            min(10 * EXACT, self.firm),
        )
        weight = np.minimum(HALF_HELD * share / np.maximum(1 - share, TINY), most)
        force = 3 * PULL_FORCE / np.maximum(contact.pulling[self.rows], TINY)
        return miss.near(VALUE, yielding(weight, force, length(miss.values))[:, None])

    def linearised(
        self, posture: Term, reach: Quantity, others: list[Quantity], this: Round
    ) -> Linearised:
        pose, forces, rows = self.pose, this.forces, len(reach.bounds) * reach.values.shape[1]
        caution = np.clip((this.last_step[:, None] / LONGEST_STEP) ** 2, DECAY**self.number, 1)
        tension, strain = -reach.force.clip(-PULL_FORCE / 2, PULL_FORCE / 2), 0.0
        if forces is not None:
            # What a stiff limit shows now is mostly what the last step overshot by.
            tension = forces[:, :rows].reshape(len(forces), len(reach.bounds), -1).sum(axis=1)
            strain = np.abs(forces[:, rows:]).sum(axis=1, keepdims=True)
        damping = (
            caution * DAMPING * (np.abs(tension).sum(axis=1, keepdims=True) + strain)
            + STEADY * strain
        )
        own = self.near(tasks.posture(pose), posture).near(VALUE, damping, pose.values)
        is_final = np.full(len(tension), self.firm == np.inf)
        if self.firm < np.inf:
            is_final = ~np.any(
                [
                    (np.abs(x.force) > 1e-6).reshape(len(tension), -1).any(axis=1)
                    for x in (reach, *others)
                ],
                axis=0,
            )
        curvature = pose.reach_curvature(tension * (1 - caution))
        return Linearised(
            [own, reach, *others],
            None,
            is_final,
            LONGEST_STEP * SHRINKS ** max(self.number - WEARY, 0),
            curvature,
        )


def reaching(terms: Terms, is_warm: bool, this: Round) -> Linearised:
    now, rows = _Round(terms, this.rows, this.values, this.number + WARM * is_warm), this.rows
    pose, character, attention = now.pose, terms.character, terms.attention[rows]
    reach = now.within(now.within(limits.reach(pose), terms.reach), terms.soft_elbows)
    mass, (weight, wanted, *_) = tasks.centre_of_mass(pose, terms.masses[rows]), terms.balance
    off = length(mass.values - wanted[rows])[:, None]
    found = [
        now.near(tasks.bends(pose), terms.bends),
        mass.near(VALUE, weight[rows] / np.hypot(1, off / TOPPLING), wanted[rows]),
        tasks.gaze(pose, character.head, terms.sight[rows]).near(VALUE, terms.gaze[rows, None]),
        tasks.facing(pose, character.chest, terms.heading[rows]).within(
            VALUE, FACING * attention, -AHEAD, AHEAD
        ),
        now.within(limits.heights(pose), terms.heights),
        *now.pins(),
    ]
    if character.ranges:
        ankles, ranges = terms.angles
        found.append(
            now.within(now.near(limits.joint_angles(pose, terms.axes[rows]), ankles), ranges)
        )
    if len((arms := terms.arms)[0]):
        found.append(
            now.within(limits.alignments(pose, arms[0], character.chest, arms[1]), terms.shoulders)
        )
    return now.linearised(terms.posture, reach, found, this)


class Closing:
    """The least change to a mix of poses that closes what the mixing has opened."""

    def __init__(self, terms: Terms, mixed: Array, calmed: Array) -> None:
        """A limb that pulls may stay as far short as it is in the mix."""
        self.terms, self.posture = terms, terms.posture._replace(low=calmed)
        weight, low, high, most = terms.reach
        now = Pose(terms.body, mixed).limbs.reach
        self.reach = Term(
            weight,
            low + (now - low).clip(max=0) * terms.gives,
            high + (now - high).clip(0) * terms.gives,
            most,
        )
        self.limits: list[tuple[Callable[[Pose, Rows], Quantity], Term]] = [
            (lambda pose, _: limits.heights(pose), terms.settled_heights)
        ]
        if not all(each.name for each in terms.character.ranges):
            own = terms.angles[1]
            own = own._replace(weight=own.weight * (own.weight == OWN))
            self.limits.append(
                (lambda pose, rows: limits.joint_angles(pose, terms.axes[rows]), own)
            )

    def __call__(self, this: Round) -> Linearised:
        now = _Round(self.terms, this.rows, this.values, this.number + 1)
        linearised = now.linearised(
            self.posture,
            now.within(limits.reach(now.pose), self.reach),
            [
                *now.pins(aims=False),
                *(now.within(x(now.pose, this.rows), y) for x, y in self.limits),
            ],
            this,
        )
        # So near the answer, a folded limb's curvature would only lead away.
        return replace(linearised, curvature=0.0)
