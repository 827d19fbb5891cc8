"""How far to shift a foot so that it stays put in each contact and eases back between them."""

import numpy as np

from ..motion.rotations import Array, length
from .contacts import Contacts
from .signals import ease, frames_in
from .tracks import LimbTrack, PlantSettings

SPOTS_TRIED = 9
COST_OF_SHIFT = 0.05
COMFORTABLE_REACH = 0.985
SETTLE_SECONDS = 0.13
HURRIED_SECONDS = 0.35
DEEPEST_PRESS = 0.016


def held_path(on_ball: Array, rocking: Array, ball: Array, heel: Array) -> Array:
    """The travel, from the contact's first frame, of whichever part is on the ground."""
    ball_stays = np.tile((on_ball[1:] & on_ball[:-1])[:, None], 3)
    ball_stays[:, 2] &= ~(rocking[1:] | rocking[:-1])
    steps = np.where(ball_stays, np.diff(ball, axis=0), np.diff(heel, axis=0))
    return np.concatenate([np.zeros((1, 3)), np.cumsum(steps, axis=0)])


def pin_shifts(
    track: LimbTrack,
    contacts: Contacts,
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool] = (False, False),
) -> Array:
    """The foot's shift on every frame. At a `joined` end it meets motion that is left as it is."""
    count, spans = len(track.ball), contacts.spans
    choices = []
    for span in spans:
        path = held_path(
            contacts.on_ball[span], contacts.rocking[span], track.ball[span], contacts.heel[span]
        )
        spots = _spots(path, contacts.on_ball[span])
        if joined[0] and span.start == 0:
            spots = path[:1]
        elif joined[1] and span.stop == count:
            spots = path[-1:]
        choices.append((spots[:, None] - path) / track.size)
    costs = [
        _cost(track.at(span), tried, contacts.on_ball[span], settings)
        for span, tried in zip(spans, choices, strict=True)
    ]
    shifts = np.zeros((count, 3))
    for index, span in enumerate(spans):
        cost = costs[index] + _cost_of_hurry(index, spans, choices, costs, fps)
        shifts[span] = _limited(choices[index][cost.argmin()], track, settings) * track.size
    _fade_between(shifts, spans, fps, settings, joined)
    return _no_longer_than(shifts, settings.max_shift * track.size)


def _spots(path: Array, on_ball: Array) -> Array:
    """Places along the slide where the foot might stay."""
    middle = (path.min(axis=0) + path.max(axis=0)) / 2
    along = path[np.linspace(0, len(path) - 1, SPOTS_TRIED).astype(int)]
    spots = np.concatenate([[np.median(path, axis=0), middle], along, (along + middle) / 2])
    spots[:, 2] = np.median(path[on_ball, 2] if on_ball.any() else path[:, 2])
    return spots


def _cost(track: LimbTrack, shifts: Array, on_ball: Array, settings: PlantSettings) -> Array:
    """A good spot moves the foot little and keeps it within reach."""
    distance = length(shifts)
    cost = COST_OF_SHIFT * (distance**2).mean(axis=1)
    cost += 10 * np.maximum(distance.max(axis=1) - settings.max_shift, 0)
    if track.is_jointed:
        leg = (track.ankle - track.hip) / track.size
        strain = np.maximum(length(leg + shifts) - np.maximum(length(leg), COMFORTABLE_REACH), 0)
        # A heel that may lift relieves much of the strain.
        cost += ((strain * np.where(on_ball & track.has_ball, 0.6, 1.0)) ** 2).max(axis=1)
    return np.asarray(cost)


def _cost_of_hurry(
    index: int, spans: list[slice], choices: list[Array], costs: list[Array], fps: float
) -> Array:
    """A foot that is only briefly in the air should land much as it was shifted on leaving."""
    cost = np.zeros(len(choices[index]))
    for other, own_edge, other_edge in ((index - 1, 0, -1), (index + 1, -1, 0)):
        if 0 <= other < len(spans):
            gap = spans[max(index, other)].start - spans[min(index, other)].stop + 1
            miss = length(choices[index][:, None, own_edge] - choices[other][:, other_edge])
            hurry = COST_OF_SHIFT * (HURRIED_SECONDS * fps / gap) ** 4
            cost += (hurry * miss**2 + costs[other]).min(axis=1)
    return cost


def _limited(shifts: Array, track: LimbTrack, settings: PlantSettings) -> Array:
    if track.is_leg:
        shifts[:, 2] = np.maximum(shifts[:, 2], -DEEPEST_PRESS)
    return _no_longer_than(shifts, settings.max_shift)


def _no_longer_than(shifts: Array, most: float) -> Array:
    return np.asarray(shifts * (most / np.maximum(length(shifts), most))[:, None])


def _fade_between(
    shifts: Array,
    spans: list[slice],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool],
) -> None:
    """Each contact's shift dies away after it and, mirrored in time, builds up before it."""
    count, fade = len(shifts), frames_in(settings.fade, fps) + 1
    backwards = [slice(count - span.stop, count - span.start) for span in reversed(spans)]
    for view, runs, is_joined in ((shifts, spans, joined[1]), (shifts[::-1], backwards, joined[0])):
        limits = [run.start for run in runs[1:]] + [count - 1 if is_joined else count + fade]
        for run, limit in zip(runs, limits, strict=False):
            tail = _tail(view[run], min(fade, limit - run.stop + 1), fps)[: count - run.stop]
            view[run.stop : run.stop + len(tail)] += tail


def _tail(held: Array, frames: int, fps: float) -> Array:
    """Carry on from the last held shift at its own speed, and be gone after so many frames."""
    steps = np.arange(1, frames)[:, None]
    back = min(frames_in(1 / 40, fps), len(held) - 1)
    speed = (held[-1] - held[-1 - back]) / max(back, 1)
    settling = np.maximum(1 - steps / max(min(frames, SETTLE_SECONDS * fps), 1), 0) ** 2
    return np.asarray(held[-1] * (1 - ease(steps / max(frames, 1))) + speed * steps * settling)
