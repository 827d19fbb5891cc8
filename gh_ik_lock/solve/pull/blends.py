"""While a contact on a limb blends in, the body goes straight to the pose that it will end in.

So it moves with the whole of the blend, evenly, whatever limits that pose meets. A frame on which
several blend is a mix of one pose for each: with those on that have got at least as far.
"""

from collections.abc import Sequence
from dataclasses import fields
from typing import TypeVar

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array, Rows
from ...motion.rotations import TINY, between
from ..correction import Correction
from .given import lead_of
from .manner import Manner

PerFrames = TypeVar("PerFrames", Motion, Contact, Manner, Correction)
#: One pose in so many is solved from nothing.
SEEDED = 8


def on_rows(each: PerFrames, rows: Rows | slice) -> PerFrames:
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
        self.poses, self.frames = np.nonzero(self.shares.T > 0)
        self.used = self.frames, self.poses
        #: [frame] whether it mixes several.
        self.is_mix = (self.shares > 0).sum(axis=1) > 1
        looks_ahead = [contacts[number].ahead.any(axis=1) for number in self._ramps]
        # Any other frame is its own pose.
        self._is_extra = np.any([self.is_mix, *looks_ahead], axis=0)[self.frames]
        #: The solve has a row for each frame, and then one for each extra pose. These are their
        #: frames, and the row of each pose that is used.
        self.sources = np.concatenate([np.arange(count), self.frames[self._is_extra]])
        self.rows = np.where(self._is_extra, count + self._is_extra.cumsum() - 1, self.frames)

    def contacts(self) -> list[Contact]:
        """With every row of the solve."""
        found = [on_rows(contact, self.sources) for contact in self._contacts]
        extra, levels = slice(len(self.shares), None), self._levels[self.used][self._is_extra]
        for number, ramps in self._ramps.items() if len(levels) else ():
            own, ramp = on_rows(found[number], extra), ramps[self.sources[extra]]
            stretch = np.where(ramp > 0, (ramp >= levels) / ramp.clip(TINY), 1)
            own.place[:] = between(own.point, own.place - own.ahead * own.weight[:, None], stretch)
            own.ahead[:] = 0
            own.weight[:] = (own.weight * stretch).clip(0, 1)
            own.ramp[:] = (own.ramp * stretch).round(9)
        return found

    def seeds(self, contacts: Sequence[Contact]) -> Rows:
        """Poses that are solved first, as starts for those between. None serves across a change."""
        kinds = np.array([self.poses, *(each.weight[self.rows] > 0 for each in contacts)])
        is_first = np.r_[True, np.diff(kinds).any(axis=0) | (np.diff(self.frames) != 1)]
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
