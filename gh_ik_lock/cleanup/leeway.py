"""Where a limb's sole is held, and how far it may stray. Lengths are in leg lengths."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..motion.arrays import Array, Mask, PerFrame
from ..motion.ranges import true_runs
from ..motion.rotations import eased
from ..motion.signals import frames_from, frames_in, path_of, running_max
from .contacts import Contacts
from .ends import DEEPEST
from .floor import Footing
from .soles import BALL, HEEL
from .tracks import LimbTrack

RELEASE_SECONDS = 0.12
#: A heel without skin is a guess, and sinks so far rather than lift the ball.
HEEL_GIVE = 0.003
#: A foot is moved by no more than this share of its slide, and a little.
OF_THE_SLIDE, STRAY = 0.7, 0.004
GRAZING, GRAZING_COST = 0.04, 20.0
ROUNDING = 1e-4


@dataclass(frozen=True)
class Aim:
    """What is asked of one limb."""

    #: As animated. Its knee keeps as near to this as it can.
    source: LimbTrack
    #: Where it would be if nothing held it.
    start: LimbTrack
    contacts: Contacts
    footing: Footing
    #: Whether it must keep to its way over the ground, whose heights were taken there.
    keeps_course: bool = False
    #: From each frame to the next: how far the skin that touches is meant to go.
    creep: Array | float = 0.0
    #: For a knee: the share of the usual weight with which it is kept on its spot.
    grip: float = 1.0


class Leeway:
    def __init__(self, aim: Aim, size: float, frozen: Mask, fps: float, fade: int) -> None:
        track, contacts, footing = aim.start, aim.contacts, aim.footing
        #: [frame, part] over the ground, before the solve.
        self.gaps = gaps = footing.gaps(track) / size
        if not track.sole.is_skin:
            tilt = (gaps[:, BALL] - gaps[:, HEEL]).clip(0)
            gaps[:, HEEL] += tilt * (contacts.parts == BALL) * (tilt < HEEL_GIVE)
        bears = footing.bears | footing.on_floor[:, None] | ~contacts.planted[:, None]
        lowest = np.where(bears, gaps - ROUNDING * np.eye(3)[BALL], np.inf).argmin(axis=1)
        #: The lowest part, or -1. The ball counts as that where no other is lower.
        self.touching = np.where(bears.any(axis=1), lowest, -1)
        #: Over the ground: where the sole is held, and the least that each of its parts keeps.
        self.level = footing.level / size
        animated = footing.gaps(replace(aim.source, toes=track.toes)) / size
        self.lowest = self._lowest(aim, animated, frozen, fps)
        slips = contacts.slips(track) / size
        #: From each frame to the next: the slide that is kept.
        self.creep = np.zeros_like(slips) + aim.creep / size
        for span in contacts.spans:
            self._keep_to(span.start + np.flatnonzero((frozen & contacts.firm)[span]), span, slips)
        #: A sole that grazes the ground is not lifted off it by what happens nearby.
        self.grazed = animated.min(axis=1).clip(0)
        self.grazing: PerFrame = GRAZING_COST * (1 - eased(self.grazed / GRAZING))
        self.grazing *= footing.is_solid & (not aim.keeps_course)
        #: How far the foot may be moved along X and Y, in and beside each contact.
        self.slid = _slid(aim, path_of(slips), fade)
        hovers = running_max(footing.errors(track).clip(0) * contacts.firm / size, 2 * fade)
        #: In the air it sinks no further than the contacts beside it, or it would scuff.
        self.most_sunk = np.where(contacts.firm | aim.keeps_course, np.inf, hovers + STRAY)

    def _lowest(self, aim: Aim, animated: Array, frozen: Mask, fps: float) -> Array:
        contacts, footing, gaps = aim.contacts, aim.footing, self.gaps
        # Beside frames that must not change, a foot comes out of the ground by degrees.
        kept = 1 - eased(frames_from(frozen) / (frames_in(RELEASE_SECONDS, fps) + 1))
        lowest = np.where(footing.is_solid[:, None], gaps.clip(max=0) * kept[:, None], -np.inf)
        # If it has to stay deep there, lifting it on the way in would only make it plunge.
        depths = -gaps.min(axis=1)
        for run in true_runs(depths > 0):
            if (depths[run][frozen[run]] > DEEPEST).any():
                lowest[run] = np.minimum(lowest[run], gaps[run])
        # A foot that lands on a rung or leaves it is not pressed into it.
        on_rung = footing.bears & (contacts.planted & ~contacts.firm & ~footing.on_floor)[:, None]
        return np.where(on_rung, np.minimum(animated, self.level[:, None]), lowest)

    def _keep_to(self, stuck: Array, span: slice, slips: Array) -> None:
        """A contact goes by those of its frames that must not change."""
        if len(stuck):
            heights = self.gaps[stuck, self.touching[stuck]]
            self.level[span] = np.interp(np.arange(span.start, span.stop), stuck, heights)
            self.lowest[span] = np.minimum(self.lowest[span], self.level[span, None])
        # Between two of them, what slide there is can only be evened out.
        for between in itertools.starmap(slice, itertools.pairwise(stuck)):
            self.creep[between] = slips[between].mean(axis=0)


def _slid(aim: Aim, path: Array, fade: int) -> Array:
    slid = np.zeros((len(path), 2))
    for span in aim.contacts.spans:
        slid[span] = OF_THE_SLIDE * np.ptp(path[span, :2], axis=0) + STRAY
    near = np.transpose([running_max(each, fade) for each in slid.T])
    return np.where(slid > 0, slid, np.where((near > 0) & (not aim.keeps_course), near, np.inf))
