"""What Auto Lock Contacts found and did. Lengths are in the scene's units."""

from dataclasses import dataclass, field

import numpy as np

from ...locks.model import Lock
from ...motion import ranges
from ...motion.rotations import Array
from .clip_reports import LoopReport, RootMotionReport, in_words, speed_in_words

#: Shares of the grounded frames, of the slide before, and of a leg, past which the user is warned.
MUCH_UNHELD, MUCH_LEFT, VISIBLE = 1 / 3, 0.2, 0.005
FAR_MOVED, SUNK = 0.1, 0.01
PATH_ADVICE = (
    "The body's path does not fit its steps. "
    'Path From Feet (path="FEET", or --path feet) would do better than bending the legs'
)
NO_GROUND = "Nothing bears the feet, as in a swim, a flight, a fall or a hang"
TOLD_NO_GROUND = "It is set to have no ground"
HARMS = {
    "slide": "slid further",
    "depth": "sunk deeper",
    "jolt": "jolted",
    "change": "moved too far",
}


@dataclass(frozen=True)
class Contact:
    """Slide is the diagonal of the box that the planted skin covers on the ground."""

    #: From the first touch to the last.
    first: int
    last: int
    slide_before: float
    slide_after: float
    #: The first and the last frame on which it is held still, if any. Beside those it lands
    #: and leaves.
    held: tuple[int, int] | None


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
    #: The frames on which the foot is on the ground, and those of them that no lock holds.
    grounded_frames: int = 0
    unheld_frames: int = 0
    #: How far its sole is still under the ground at most.
    depth: float = 0.0
    #: On each frame: the height that its ball has on the ground; minus infinity without a floor.
    ground: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    #: The frames on which its knee jumps, where it did not before.
    knee_jumps: tuple[int, ...] = ()
    #: The frames that were left as they are, by what would have got worse: a key of `HARMS`.
    spared: dict[str, tuple[int, ...]] = field(default_factory=dict)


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
    #: The floor's height; None on terrain, or without a floor.
    floor: float | None = None
    #: The furthest that the body was moved over the ground.
    path_change: float = 0.0
    #: The feet slid because of the way that the body takes, and that way was kept.
    path_is_off: bool = False
    is_on_terrain: bool = False
    #: The way that a clip on the spot is meant to go: a unit vector in the world, and in words.
    ground_direction: tuple[float, float, float] = (0.0, 0.0, 0.0)
    bearing: str = ""
    #: The furthest that any joint was moved.
    largest_change: float = 0.0
    #: Why it was taken to have no ground, and left as it is; else empty.
    no_ground: str = ""
    #: What else was done to the clip.
    loop: LoopReport | None = None
    root_motion: RootMotionReport | None = None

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
    def unheld_share(self) -> float:
        """Of the frames on which a foot is on the ground, the share that no lock holds."""
        grounded = sum(limb.grounded_frames for limb in self.limbs)
        return sum(limb.unheld_frames for limb in self.limbs) / max(grounded, 1)

    @property
    def frames_out_of_reach(self) -> list[int]:
        return sorted({frame for limb in self.limbs for frame in limb.frames_out_of_reach})

    @property
    def depth(self) -> float:
        """How far a sole is still under the ground at most."""
        return max(limb.depth for limb in self.limbs)

    @property
    def advice(self) -> str:
        """What would do better; empty if nothing is known to."""
        return PATH_ADVICE if self.path_is_off and not self.root_motion else ""

    @property
    def leaves_much_slide(self) -> bool:
        return self.slide_after > max(MUCH_LEFT * self.slide_before, VISIBLE * self.leg_length)

    @property
    def leg_length(self) -> float:
        return float(np.mean([limb.length for limb in self.limbs]))

    @property
    def summary(self) -> str:
        count, missed = len(self.contacts), len(self.frames_out_of_reach)
        before, after = self.in_words(self.slide_before), self.in_words(self.slide_after)
        parts = [
            f"{count} contact{'s' * (count != 1)}",
            f"slide {before} before, {after} after",
            f"{missed} frame{'s' * (missed != 1)} out of reach",
            f"feet held for {1 - self.unheld_share:.0%} of their time on the ground",
        ]
        parts = parts if count else parts[:-1]
        parts = [f"Left as it is. {self.no_ground}"] if self.no_ground else parts
        if self.largest_change:
            parts.append(f"largest change {self.in_words(self.largest_change)}")
        if self.path_change > VISIBLE * self.leg_length:
            parts.append(f"path changed by {self.in_words(self.path_change)}")
        if self.ground_speed and not self.root_motion:
            parts.append(speed_in_words(self.ground_speed, self.bearing, self.leg_length))
        parts += ["the path from the feet would do better"] * bool(self.advice)
        others = (each.summary for each in (self.loop, self.root_motion) if each)
        return ". ".join(["; ".join(parts), *others])

    @property
    def warnings(self) -> list[str]:
        found = [
            f"'{limb.bone}' is out of reach by up to {self.in_words(limb.shortfall)} on "
            f"{ranges.describe(np.array(limb.frames_out_of_reach))}"
            for limb in self.limbs
            if limb.frames_out_of_reach
        ]
        found += [
            f"The limb of '{limb.bone}' bends abruptly on "
            f"{ranges.describe(np.array(limb.knee_jumps))}"
            for limb in self.limbs
            if limb.knee_jumps
        ]
        found += [
            f"'{limb.bone}' was left as it is on {ranges.describe(np.array(frames))}, "
            f"where it would have {HARMS[harm]}"
            for limb in self.limbs
            for harm, frames in limb.spared.items()
        ]
        if self.no_ground or any(limb.spared for limb in self.limbs):
            pass
        elif not self.contacts:
            found.append("No contacts were found. Raise the sensitivity, or check the frame range")
        elif bare := [f"'{limb.bone}'" for limb in self.limbs if not limb.contacts]:
            found.append(
                f"No contacts were found for {', '.join(bare)}, so nothing is held there. "
                "Raise the sensitivity, or lock by hand"
            )
        elif self.unheld_share > MUCH_UNHELD:
            found.append(
                f"No lock holds {self.unheld_share:.0%} of the frames on which a foot is on the "
                "ground. Raise the sensitivity"
            )
        # On terrain or on a new path, feet are meant to go elsewhere.
        is_elsewhere = self.is_on_terrain or self.path_change > VISIBLE * self.leg_length
        for limb in () if is_elsewhere else self.limbs:
            moved = float(np.linalg.norm((limb.path_after - limb.path_before)[:, :2], axis=1).max())
            slid = max((contact.slide_before for contact in limb.contacts), default=0.0)
            if moved > max(FAR_MOVED * limb.length, 3 * slid):
                found.append(
                    f"'{limb.bone}' was moved by {self.in_words(moved)}, far more than it slid. "
                    "If it is in the air, lower the sensitivity or remove its lock"
                )
        if self.leaves_much_slide:
            found.append(
                f"{self.in_words(self.slide_after)} of slide is left in a contact, on average. "
                "Allow more Foot Shift or Hip Drop, or check the stride and the rig's limits"
            )
        if self.depth > SUNK * self.leg_length:
            found.append(
                f"A foot is still {self.in_words(self.depth)} under the ground. "
                "Check the rig's limits, and any locks of yours there"
            )
        found += [note for each in (self.loop, self.root_motion) if each for note in each.warnings]
        return [*self.notes, *found, *([self.advice] if found and self.advice else [])]

    def in_words(self, distance: float) -> str:
        return in_words(distance, self.leg_length)
