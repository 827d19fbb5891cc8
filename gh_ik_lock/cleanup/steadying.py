"""The two options that calm a motion before it is planted: against jitter, and against swivel."""

from dataclasses import replace

import numpy as np

from ..motion import signals
from ..motion.rotations import (
    Array,
    from_rotation_vector,
    inverse,
    multiply,
    same_sign,
    unit,
)
from ..motion.signals import frames_in
from ..solve.quantity import VALUE, unknown
from ..solve.solver import fitted
from .contacts import Contacts
from .feet import across_foot
from .tracks import UP, Figure, LimbTrack

#: A planted foot that turns by more than this is meant to.
PIVOT = np.radians(30)
SWIVEL_FADE_SECONDS = 0.06
HELD = 1e9


def without_jitter(figure: Figure, seconds: float, fps: float) -> Figure:
    """The feet and the hips, without what is faster than about that."""
    radius = frames_in(seconds, fps)

    def calm(values: Array) -> Array:
        return signals.without_jitter(values, radius)

    def calming(rotation: Array) -> Array:
        return multiply(unit(calm(same_sign(rotation))), inverse(rotation))

    body = figure.with_hips(calm(figure.hips) - figure.hips, calming(figure.rotation))
    limbs = []
    for before, track in zip(figure.limbs, body.limbs, strict=True):
        turn = multiply(
            calming(before.rotation), multiply(before.rotation, inverse(track.rotation))
        )
        limbs.append(track.with_foot(calm(before.ball), turn) if track.is_chosen else track)
    return replace(body, limbs=limbs)


def without_swivel(track: LimbTrack, contacts: Contacts, untouched: Array, fps: float) -> LimbTrack:
    """The foot keeps one heading through each contact, unless it pivots."""
    across = across_foot(track)
    heading = np.unwrap(np.arctan2(across[:, 1], across[:, 0]))
    wanted = np.zeros(len(heading))
    for span in contacts.spans:
        if np.ptp(heading[span]) < PIVOT:
            kept = heading[span][untouched[span]] if untouched[span].any() else heading[span]
            wanted[span] = np.median(kept) - heading[span]
    turn = unknown(len(heading)).smooth(1.0, SWIVEL_FADE_SECONDS * fps)
    fixed = untouched | contacts.left_alone | (not track.is_chosen)
    angle = fitted(turn.near(VALUE, HELD * (contacts.planted | fixed), wanted)) * ~fixed
    return track.with_foot(track.ball, from_rotation_vector(UP * angle[:, None]))
