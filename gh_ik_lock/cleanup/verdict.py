"""Where a result is worse than what went in. Lengths are in leg lengths."""

import numpy as np

from ..motion.arrays import Mask, PerFrame
from ..motion.ranges import true_runs
from ..motion.rotations import length
from ..motion.signals import accelerations, both_ends, frames_in, running_max
from .contacts import Contacts
from .floor import Footing
from .ground_motion import LOW
from .tracks import GRAVITY, LEVEL, LimbTrack

#: Less than this does not show.
UNSEEN = 0.004
#: In leg lengths a second: a faster foot is meant to move.
CREEPING = 0.6
#: A joint may accelerate so many times as hard as it does about then, and by this share of gravity.
SHARPER, GENTLE = 1.25, 0.85
#: What a walker's steps hide besides, in shares of gravity; and what mending a fault may take.
IN_STRIDE, FOR_A_FAULT = 3.0, 60.0
#: A foot is moved by no more than this, and so many times what was wrong with it about then.
TIDYING, ABOUT_SECONDS = 0.033, 0.5
#: A nearly straight leg moves its knee far for a small move of its foot.
JOINTS = np.array([1.0, 0.5, 1.0, 1.0])


def harms(
    before: LimbTrack,
    after: LimbTrack,
    contacts: Contacts,
    footing: Footing,
    busy: PerFrame,
    fps: float,
) -> dict[str, Mask]:
    """The frames that are worse, by what is. `busy` is 1 for walking or rough motion."""
    size, count = before.size, len(busy)
    slides, with_body = np.zeros((3, count)), before.moved(-before.hip)
    for own, track in zip(slides, (before, after, with_body), strict=True):
        for span, slide in zip(contacts.spans, contacts.slides(track), strict=True):
            own[span] = slide / size
    depths = [
        (-footing.gaps(x).min(axis=1) / size).clip(0) * footing.is_solid for x in (before, after)
    ]
    off = np.abs(footing.errors(before)) * contacts.firm / size
    # A long slide is meant, unless the motion is rough or the foot only goes with the body.
    unmeant = TIDYING / 2 + busy + (slides[0] - 2 * slides[2]).clip(0)
    fault = running_max(
        np.max([slides[0].clip(max=unmeant), depths[0], off], axis=0),
        frames_in(ABOUT_SECONDS, fps),
    )

    step = frames_in(1 / 30, fps)
    was, now = (accelerations(x.joints / size, fps) / GRAVITY for x in (before, after))
    usual = np.transpose([running_max(each, 2 * step) for each in was.T])
    allowed = GENTLE + busy * (IN_STRIDE + FOR_A_FAULT * fault)
    moved = (length(after.joints - before.joints) * JOINTS).max(axis=1) / size
    return {
        "slide": (slides[1] > slides[0] + UNSEEN) | _creeps_more(before, after, footing, busy, fps),
        "depth": depths[1] > running_max(depths[0], frames_in(ABOUT_SECONDS, fps)) + UNSEEN,
        "jolt": (now - SHARPER * usual).max(axis=1) > allowed,
        "change": moved > TIDYING * (1 + 2 * busy) + (1 + busy) * fault + TIDYING / 2,
    }


def _creeps_more(
    before: LimbTrack, after: LimbTrack, footing: Footing, busy: PerFrame, fps: float
) -> Mask:
    """Holding one part of a slow slide must not lengthen the whole of it."""
    is_low = both_ends(footing.gaps(before).min(axis=1) < LOW * before.size)
    was, now = (_least_slips(x) for x in (before, after))
    worse = np.zeros(len(busy), bool)
    for run in true_runs(is_low & (was * fps < CREEPING)):
        worse[run] = (now - was)[run].sum() > UNSEEN + TIDYING * busy[run].max()
    return np.asarray(worse & (busy < 1))


def _least_slips(track: LimbTrack) -> PerFrame:
    heights = np.maximum(track.heights[1:], track.heights[:-1]) / track.size
    touches = heights < heights.min(axis=1, keepdims=True) + 3 * UNSEEN
    slips = length(np.diff(track.touches, axis=0) * LEVEL) / track.size
    return np.asarray(slips.min(axis=1, where=touches, initial=np.inf))
