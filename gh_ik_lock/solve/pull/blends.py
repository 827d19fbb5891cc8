"""While a contact on a limb blends in, the body goes straight to the pose that it will end in.

So it moves with the whole of the blend, evenly, whatever limits that pose meets. A frame on which
several blend is a mix of one pose for each: with those on that have got at least as far.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TypeVar

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array, Rows
from ...motion.rotations import TINY, between
from .given import lead_of
from .terms import Manner

PerFrames = TypeVar("PerFrames", Motion, Contact, Manner)
#: One pose in so many is solved from nothing.
SEEDED = 8


def on_rows(each: PerFrames, rows: Rows) -> PerFrames:
    values = (getattr(each, field.name) for field in fields(each))
    return type(each)(*(x[rows] if isinstance(x, np.ndarray) else x for x in values))  # type: ignore[arg-type]


class Blends:
    def __init__(self, character: Character, contacts: Sequence[Contact], count: int) -> None:
        self._contacts = contacts
        self._ramps = {
            n: np.where(x.pulling > 0, x.ramp, 0)
            for n, x in enumerate(contacts)
            if x.joint not in character.trunk and x.pulling.any()
        }
        # [frame, pose] from 1 down.
        self._levels = -np.sort(-np.array([np.ones(count), *self._ramps.values()]).T)
        #: [frame, pose]
        self.shares = -np.diff(lead_of(self._levels, self._levels), append=0)
        #: The frame and the number of each pose that is used. Those of one number come together.
        self.poses, self.rows = np.nonzero(self.shares.T > 0)
        self.used = self.rows, self.poses
        #: The frames that mix several.
        self.mixes = np.flatnonzero((self.shares > 0).sum(axis=1) > 1)

    def contacts(self) -> list[Contact]:
        """With a row for each pose that is used."""
        found = [on_rows(contact, self.rows) for contact in self._contacts]
        for number, ramps in self._ramps.items():
            own, ramp = found[number], ramps[self.rows]
            stretch = np.where(ramp > 0, (ramp >= self._levels[self.used]) / ramp.clip(TINY), 1)
            place = between(own.point, own.place - own.ahead * own.weight[:, None], stretch)
            found[number] = replace(
                own,
                place=place,
                ahead=0 * place,
                weight=(own.weight * stretch).clip(0, 1),
                ramp=(own.ramp * stretch).round(9),
            )
        return found

    def seeds(self, contacts: Sequence[Contact]) -> Rows:
        """Poses that are solved first, as starts for those between. None serves across a change."""
        kinds = np.array([self.poses, *(each.weight > 0 for each in contacts)])
        is_first = np.r_[True, np.diff(kinds).any(axis=0) | (np.diff(self.rows) != 1)]
        number = np.arange(len(is_first))
        number -= np.maximum.accumulate(number * is_first)
        return np.flatnonzero((number % SEEDED == 0) | np.r_[is_first[1:], True])

    def by_frame(self, values: Array) -> Array:
        """[frame, pose, unknown] from a row for each pose that is used."""
        poses = np.zeros((*self.shares.shape, values.shape[1]))
        poses[self.used] = values
        return poses

    def mixed(self, values: Array) -> Array:
        return np.asarray(np.einsum("np,npw->nw", self.shares, self.by_frame(values)))
