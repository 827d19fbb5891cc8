"""What Auto Lock Contacts found and did. Lengths are in the scene's units."""

from dataclasses import dataclass, field

import numpy as np

from ...cleanup.planting import OUT_OF_REACH, LimbFix, Planting
from ...cleanup.tracks import LimbTrack
from ...locks.model import Lock
from ...motion import ranges
from ...motion.rotations import Array, length

#: Legs of such a length are taken to be in metres.
LIFE_SIZE = (0.1, 2.5)


@dataclass(frozen=True)
class Contact:
    """Slide is the diagonal of the box that the planted part covers on the ground."""

    first: int
    last: int
    slide_before: float
    slide_after: float


@dataclass(frozen=True)
class LimbReport:
    bone: str
    length: float
    contacts: tuple[Contact, ...]
    frames_out_of_reach: tuple[int, ...]
    shortfall: float
    #: The ball of the foot on each frame, over ground that stands still.
    path_before: Array = field(repr=False, compare=False)
    path_after: Array = field(repr=False, compare=False)


@dataclass(frozen=True)
class AutoLockReport:
    limbs: tuple[LimbReport, ...]
    frames: range
    fps: float
    hip_drop: float
    #: In units a second; zero unless the clip moves on the spot.
    ground_speed: float
    #: Empty after a bake.
    locks: tuple[Lock, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def contacts(self) -> list[Contact]:
        return [contact for limb in self.limbs for contact in limb.contacts]

    @property
    def slide_before(self) -> float:
        """The mean over all contacts."""
        return float(np.mean([contact.slide_before for contact in self.contacts] or 0.0))

    @property
    def slide_after(self) -> float:
        return float(np.mean([contact.slide_after for contact in self.contacts] or 0.0))

    @property
    def frames_out_of_reach(self) -> list[int]:
        return sorted({frame for limb in self.limbs for frame in limb.frames_out_of_reach})

    @property
    def leg_length(self) -> float:
        return float(np.mean([limb.length for limb in self.limbs]))

    @property
    def summary(self) -> str:
        count, missed = len(self.contacts), len(self.frames_out_of_reach)
        return (
            f"{count} contact{'s' * (count != 1)}; slide {self.in_words(self.slide_before)} "
            f"before, {self.in_words(self.slide_after)} after; "
            f"{missed} frame{'s' * (missed != 1)} out of reach"
        )

    @property
    def warnings(self) -> list[str]:
        found = [
            f"'{limb.bone}' is out of reach by up to {self.in_words(limb.shortfall)} on "
            f"{ranges.describe(np.array(limb.frames_out_of_reach))}"
            for limb in self.limbs
            if limb.frames_out_of_reach
        ]
        if not self.contacts:
            found.append("No contacts were found. Raise the sensitivity, or check the frame range")
        return [*self.notes, *found]

    def in_words(self, distance: float) -> str:
        """Motion capture often comes in units of its own, where centimetres would mislead."""
        if LIFE_SIZE[0] <= self.leg_length <= LIFE_SIZE[1]:
            return f"{100 * distance:.2f} cm"
        return f"{100 * distance / self.leg_length:.2f}% of a leg"


def describe(
    bones: list[str], tracks: list[LimbTrack], planting: Planting, frames: range, fps: float
) -> AutoLockReport:
    belt = np.cumsum(planting.ground_velocity, axis=0) / fps
    limbs = tuple(
        _limb_report(bone, track, fix, frames, belt)
        for bone, track, fix in zip(bones, tracks, planting.limbs, strict=True)
        if track.is_chosen
    )
    speed = float(length(planting.ground_velocity).max())
    return AutoLockReport(limbs, frames, fps, float(planting.hip_drop.max()), speed)


def _limb_report(
    bone: str, track: LimbTrack, fix: LimbFix, frames: range, belt: Array
) -> LimbReport:
    contacts = tuple(
        Contact(frames[step.span][0], frames[step.span][-1], step.slide_before, step.slide_after)
        for step in fix.steps
    )
    missed = frames.start + np.flatnonzero(fix.shortfall > OUT_OF_REACH * track.size)
    paths = track.ball - belt, fix.carried(track, track.ball) - belt
    shortfall = float(fix.shortfall.max())
    return LimbReport(bone, track.size, contacts, tuple(missed.tolist()), shortfall, *paths)
