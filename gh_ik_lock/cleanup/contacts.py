"""When each foot is down, on which part, and for how much of that it is held."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..motion.arrays import Array, Mask, Rows, Vectors
from ..motion.ranges import true_runs
from ..motion.rotations import length
from ..motion.signals import both_ends, frames_in, least_speed, path_of, span_mask, velocity
from .evidence import Evidence
from .labelling import AIR, labels
from .settings import PlantSettings
from .soles import BALL, TIP, twists
from .tracks import LEVEL, LimbTrack

#: The usual evidence in a contact that is only just long enough.
TYPICAL = 0.7
#: For this long at either end, a foot that is so much faster than usual is still on its way.
EDGE_SECONDS, ARRIVING = 0.07, 8.0
#: In leg lengths a second: a faster foot lands or leaves, unless it always slips nearly so.
LANDING, UNEVEN, IN_STRIDE = 0.55, 2.0, (0.15, 0.25)
#: Noise adds to that speed, up to the noise of generated motion.
OF_NOISE, NOISIEST = 4.5, 0.3
#: As shares of the floor's blur: how far a sole may be above the rest of its contact while it
#: stays level, and while it rises or sinks by more leg lengths a second than this.
RAISED, LEVEL_SPEED = (1.5, 0.5), 0.2
#: In leg lengths a second: what rounding makes of a foot that is dead still.
PINNED = 0.02
#: In leg lengths: how far from a joint the spot may be that its foot spins on.
OFF_CENTRE = 0.05


@dataclass(frozen=True)
class Contacts:
    """Of one limb. A contact lasts from the first touch to the last."""

    #: [frame] the part of the sole that is down, or `AIR`.
    parts: Rows
    #: It is held here. At the ends of a contact it may still land or leave as it is animated to.
    firm: Mask
    #: The user's own locks, and the contacts that they touch.
    left_alone: Mask

    @property
    def planted(self) -> Mask:
        return np.asarray(self.parts != AIR)

    @cached_property
    def spans(self) -> list[slice]:
        return true_runs(self.planted)

    @cached_property
    def held(self) -> Mask:
        """[step, part] what stays from each frame to the next."""
        parts = _of_steps(self.parts)
        return np.asarray((parts[:, None] == np.arange(3)) & both_ends(self.firm)[:, None])

    def at(self, frames: slice | Rows) -> "Contacts":
        return Contacts(self.parts[frames], self.firm[frames], self.left_alone[frames])

    def tiled(self, start: int, period: int) -> "Contacts":
        """With every lap of a loop as the one from that frame."""
        return self.at(start + (np.arange(len(self.parts)) - start) % period)

    def only(self, spans: list[slice]) -> "Contacts":
        kept = span_mask(spans, len(self.parts))
        return replace(self, parts=np.where(kept, self.parts, AIR), firm=self.firm & kept)

    def leaving(self, frames: Mask) -> "Contacts":
        """Without the contacts that touch these frames. All of that is left alone."""
        kept = self.only([span for span in self.spans if not frames[span].any()])
        return replace(kept, left_alone=self.left_alone | frames | (self.planted ^ kept.planted))

    def loosened(self, frames: Mask) -> "Contacts":
        """Not firm on these frames, where they are at an end of a contact."""
        firm = np.zeros_like(self.firm)
        for span in self.spans:
            if len(rows := span.start + np.flatnonzero((self.firm & ~frames)[span])):
                firm[rows[0] : rows[-1] + 1] = True
        return replace(self, firm=firm)

    def slips(self, track: LimbTrack) -> Vectors:
        """From each frame to the next: the move of the skin that is held."""
        return np.asarray((np.diff(track.touches, axis=0) * self.held[..., None]).sum(axis=1))

    def slides(self, track: LimbTrack) -> list[float]:
        """For each contact: the diagonal of the box that the held skin covers on the ground."""
        path = path_of(self.slips(track)) * LEVEL
        return [float(length(np.ptp(path[span], axis=0))) for span in self.spans]


def find_contacts(evidence: Evidence, settings: PlantSettings) -> list[Contacts]:
    tracks, fps = evidence.tracks, evidence.fps
    scores = np.array([evidence.of(number) for number in range(len(tracks))]) / fps
    found = []
    for number, parts in enumerate(labels(scores, TYPICAL * settings.shortest_contact)):
        track, nothing = tracks[number], np.zeros(len(parts), bool)
        own = Contacts(parts, _firm(evidence, number, parts), nothing)
        own = own.only([_touching(evidence, number, own.firm, span) for span in own.spans])
        path, gap = evidence.paths[number][:, BALL], frames_in(settings.fade, fps)
        own = own.only([x for span in own.spans for x in _split(track, path, span, gap, settings)])
        found.append(own.leaving(nothing if track.reserved is None else track.reserved))
    return found


def _firm(evidence: Evidence, number: int, parts: Rows) -> Mask:
    """Without the ends of each contact on which it moves more, or is higher, than in the rest."""
    paths, fps, firm = evidence.paths[number], evidence.fps, np.zeros(len(parts), bool)
    held = np.diff(paths, axis=0)[np.arange(len(parts) - 1), _of_steps(parts)]
    path, heights = path_of(held), paths[..., 2].min(axis=1)
    is_level = least_speed(heights[:, None], frames_in(1 / 30, fps)) * fps < LEVEL_SPEED
    stays_level = np.abs(velocity(heights, frames_in(1 / 30, fps), fps)) < LEVEL_SPEED
    track = evidence.tracks[number]
    # Where the sole's shape is a guess, so are the end of its toe and the spot that it spins on.
    is_sure = (parts != TIP) | track.sole.is_known
    spun = np.r_[0, np.cumsum(twists(track.pose))] * OFF_CENTRE * (not track.sole.is_known)
    edge = frames_in(EDGE_SECONDS, fps)
    landing = evidence.sensitivity * np.hypot(LANDING, OF_NOISE * min(evidence.noise, NOISIEST))
    for span in true_runs(parts != AIR):
        raised = (heights[span] - np.quantile(heights[span], 0.25)) / evidence.blur
        is_down = is_sure[span] & (raised < np.where(stays_level[span], *RAISED))
        window = min(evidence.windows[number], span.stop - span.start - 1)
        moves = (path[span][window:] - path[span][: -window or None]) * fps / max(window, 1)
        speed = length(moves)
        pace = evidence.pace[span].mean()
        most = max(landing, np.clip(UNEVEN * speed.min(), *np.multiply(IN_STRIDE, pace)))
        is_arriving = speed > ARRIVING * np.median(speed) + PINNED + evidence.noise
        is_arriving[edge:-edge] = False
        is_arriving &= ~(is_level[span][window:] & (length(moves * LEVEL) < PINNED))
        # A walker's sole that is as low as it gets has arrived.
        bears = (raised <= 0) & (evidence.walks[span] > 0.5)
        is_arriving &= ~(bears[window:] & bears[: -window or None])
        is_off = is_arriving | ~is_down[window:] | ~is_down[: -window or None]
        spin = (spun[span][window:] - spun[span][: -window or None]) * fps / max(window, 1)
        worth = np.where(is_off, -1e-3, (1 - np.hypot(speed, spin) / most).clip(-1))
        if worth.max() > 0:
            start, stop = _best_run(worth)
            firm[span][start : stop + window] = True
        else:
            firm[span][heights[span].argmin()] = True
    return firm


def _touching(evidence: Evidence, number: int, firm: Mask, span: slice) -> slice:
    """Without the ends on which a foot that has lifted merely hangs still."""
    heights, held = evidence.paths[number][span, :, 2].min(axis=1), np.flatnonzero(firm[span])
    raised = (heights - np.median(heights[held])) / evidence.blur
    # A heel strikes while it still sinks, and a toe has left as soon as it rises.
    before, after = np.flatnonzero(raised > 1), np.flatnonzero(raised > RAISED[1])
    start = before[before < held[0]].max(initial=-1) + 1
    stop = after[after > held[-1]].min(initial=len(heights))
    return slice(span.start + int(start), span.start + int(stop))


def _best_run(worth: Array) -> tuple[int, int]:
    """The start and the stop of the stretch with the greatest sum."""
    totals = np.r_[0, np.cumsum(worth)]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return int(totals[:stop].argmin()), stop


def _of_steps(parts: Rows) -> Rows:
    """From a frame to the next, the ball is held only if it is down on both."""
    return np.where(parts[:-1] == BALL, parts[1:], parts[:-1])


def _split(
    track: LimbTrack, path: Array, run: slice, gap: int, settings: PlantSettings
) -> list[slice]:
    """Split a contact that creeps so far that one spot would drag the leg out of shape."""
    points, count = path[run], run.stop - run.start
    spread = length(points - (points.min(axis=0) + points.max(axis=0)) / 2).max()
    if spread <= settings.max_shift or count < 4 * gap:
        return [run]
    # The foot shuffles where it moves fastest anyway, if that is well between the two ends.
    between = np.minimum(length(points - points[0]), length(points - points[-1]))
    merit, margin = length(velocity(points, gap // 2 + 1, 1)) * between, max(gap, count // 10)
    cut = run.start + margin + int(merit[margin:-margin].argmax()) - gap // 2
    halves = slice(run.start, cut), slice(cut + gap, run.stop)
    return [part for half in halves for part in _split(track, path, half, gap, settings)]
