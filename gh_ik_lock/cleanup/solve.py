"""Contacts, floor, hips and legs together: the smallest smooth change that satisfies them all."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.rotations import Array
from ..solve.solver import Linearised, Round, minimise
from .hips import Hips, Room
from .leeway import Aim
from .legs import Leg
from .settings import PlantSettings, Progress
from .tracks import LimbTrack, body_size

#: The weight of the limits in each round. Soft at first, they find the frames where they matter.
FIRMNESS = (0.1, 1, 5, 25, 100, 400, 2e3, 1e4, 4e4, 1e5, 1e5, 1e5)
#: The rounds before which heels and hips are called on, if a knee is strained by then.
HEELS_HELP, HIPS_HELP = range(1, 9), range(4, 9)
#: The rounds that look at the skin. On every round, a straight knee would keep that from settling.
MEASURED = (3, 6, 9)
#: In leg lengths. Hips that would move less are left alone, and so need no lock.
NEGLIGIBLE = 0.002
SETTLED = 1e-6


@dataclass(frozen=True)
class Solved:
    limbs: list[LimbTrack]
    #: On each frame of a contact: how far the foot is from its spot.
    shortfalls: list[Array]
    hips_shift: Array


def solve(
    aims: list[Aim],
    room: Room,
    untouched: Array,
    fps: float,
    settings: PlantSettings,
    done: Progress,
) -> Solved:
    """Nothing changes on the frames that are `untouched`."""
    size, first = body_size([aim.source for aim in aims]), len(room.axes)
    moving = [n for n, aim in enumerate(aims) if aim.start.is_chosen and aim.start.knee_of is None]
    legs = {
        number: Leg(aims[number], first + 4 * at, size, untouched, fps, settings)
        for at, number in enumerate(moving)
    }
    knees = [(legs[x.start.knee_of], x) for x in aims if x.start.knee_of is not None]
    for leg, aim in knees:
        leg.free_near(aim.contacts.planted)
    kneeling = [(leg, aim) for leg, aim in knees if aim.contacts.spans]
    unknowns = _settled(room, list(legs.values()), kneeling, fps, done)
    hips = Hips(room, unknowns)
    hips.shift[:, 2] = np.clip(hips.shift[:, 2], -room.down, room.up)
    # A straight leg turns the least change of its length into a plain bend.
    needs_all = any(leg.knee and leg.knee.is_ever_straight for leg in legs.values())
    if 0 < np.abs(hips.shift).max() < NEGLIGIBLE and not needs_all:
        return solve(aims, room.without_any(), untouched, fps, settings, done)
    results = {
        number: leg.result(hips, unknowns[leg.first : leg.first + 4])
        for number, leg in legs.items()
    }
    shift, limbs, shortfalls = hips.shift * size, [], []
    for number, aim in enumerate(aims):
        track, short = aim.start.moved(shift * aim.start.hangs_from_hips), np.zeros(len(shift))
        if aim.start.knee_of is not None:
            knee = results[aim.start.knee_of][0].knee
            track = replace(track, knee=knee, ankle=knee, ball=knee)
        track, short = results.get(number, (track, short))
        limbs.append(track)
        shortfalls.append(short)
    return Solved(limbs, shortfalls, shift)


def _settled(
    room: Room, legs: list[Leg], kneeling: list[tuple[Leg, Aim]], fps: float, done: Progress
) -> Array:
    """The unknowns, indexed [unknown, frame]."""
    strained = np.zeros(len(room.up), dtype=bool)

    def objective(this: Round) -> Linearised:
        nonlocal room, strained
        number, values = this.number, this.values
        done(number / len(FIRMNESS))
        hips, own = Hips(room, values.T), {x: values.T[x.first : x.first + 4] for x in legs}
        for leg in legs:
            (leg.measure if number in MEASURED else leg.follow)(hips, own[leg])
        if number in HEELS_HELP:
            now = np.any([leg.loosen(own[leg]) for leg in legs], axis=0)
            # A strain that passes by the next round was the solve's own overshoot.
            lasting, strained = strained & now, now
            if number in HIPS_HELP:
                room = hips.room = room.also_near(lasting, fps)
        quantities = hips.quantities(fps, FIRMNESS[number])
        quantities += [x for leg in legs for x in leg.quantities(hips, own[leg], FIRMNESS[number])]
        quantities += [x for leg, aim in kneeling for x in leg.kneeling(hips, own[leg], aim)]
        fixed = np.concatenate([room.is_fixed()[room.axes], *(leg.is_fixed() for leg in legs)])
        return Linearised(quantities, fixed.T, is_final=number >= HIPS_HELP[0])

    start = np.zeros((len(room.up), len(room.axes) + 4 * len(legs)))
    return minimise(objective, start, len(FIRMNESS), SETTLED).T
