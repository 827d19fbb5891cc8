"""What root motion and Close Loop did to a clip. Lengths are in the scene's units."""

from dataclasses import dataclass
from math import degrees

#: Legs of such a length are taken to be in metres.
LIFE_SIZE = (0.1, 2.5)
#: As a share of a leg: slide that a clean-up would be worth.
NOTABLE_SLIDE = 0.02


def in_words(distance: float, leg_length: float) -> str:
    """Motion capture often comes in units of its own, where centimetres would mislead."""
    if LIFE_SIZE[0] <= leg_length <= LIFE_SIZE[1]:
        return f"{100 * distance:.2f} cm"
    return f"{100 * distance / leg_length:.2f}% of a leg"


def speed_in_words(speed: float, bearing: str, leg_length: float) -> str:
    return f"ground speed {_per_second(speed, leg_length)} {bearing}".strip()


def _per_second(speed: float, leg_length: float) -> str:
    return f"{speed:.2f} {'m' if LIFE_SIZE[0] <= leg_length <= LIFE_SIZE[1] else 'units'}/s"


@dataclass(frozen=True)
class RootMotionReport:
    #: "EXTRACT" or "REMOVE".
    job: str
    #: The bone that has the root motion; empty for the armature object.
    root: str
    is_changed: bool
    #: In units a second: the root's, or the one at which a game must now move the character.
    ground_speed: float
    #: As the clip starts out: a unit vector in the world, and in the figure's own words.
    ground_direction: tuple[float, float, float]
    bearing: str
    #: Over the whole clip, in radians to the left.
    turn: float
    #: The mean over its contacts, for a clip on the spot that was given travel.
    slide: float | None
    leg_length: float
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        root = f"'{self.root}'" if self.root else "the object"
        if self.job == "REMOVE":
            parts = ["Root motion removed" if self.is_changed else "It is on the spot already"]
        elif self.is_changed or self.ground_speed:
            parts = [f"Root motion {'put' if self.is_changed else 'is already'} on {root}"]
        else:
            parts = [f"It does not travel, so {root} stays"]
        if self.ground_speed:
            parts.append(speed_in_words(self.ground_speed, self.bearing, self.leg_length))
        if abs(turn := degrees(self.turn)) >= 1 and (self.is_changed or self.ground_speed):
            parts.append(f"turns {abs(turn):.0f}° to the {'left' if turn > 0 else 'right'}")
        if self.slide is not None:
            parts.append(f"planted feet slide {in_words(self.slide, self.leg_length)}")
        return "; ".join(parts)

    @property
    def warnings(self) -> list[str]:
        slides = self.slide is not None and self.slide > NOTABLE_SLIDE * self.leg_length
        advice = "The feet do not agree on one travel, and still slide. Run Auto Lock Contacts"
        return [*self.notes, *[advice] * slides]


@dataclass(frozen=True)
class LoopReport:
    #: How far a joint ends from where the next lap starts it, at most.
    gap_before: float
    gap_after: float
    #: How much a joint's velocity changes from the last step to the first, in units a second.
    kink_before: float
    kink_after: float
    leg_length: float
    notes: tuple[str, ...] = ()
    #: False for a clip that ends in another pose than it starts in, such as a death.
    is_cycle: bool = True
    #: Its ends met already.
    was_closed: bool = False
    #: It is no cycle or has a cut, and was one of many clips.
    is_left_open: bool = False
    #: The frames of the cycle that the clip was cut to, if one was looked for.
    found: tuple[int, int] | None = None

    @property
    def summary(self) -> str:
        if self.is_left_open:
            return "Left open: it is no cycle"
        cycle = "Cycle on frames {} to {}. ".format(*self.found) if self.found else ""
        if self.was_closed:
            return f"{cycle}The loop is closed already"
        gaps = (in_words(each, self.leg_length) for each in (self.gap_before, self.gap_after))
        kinks = (_per_second(x, self.leg_length) for x in (self.kink_before, self.kink_after))
        return cycle + "Seam: gap {} before, {} after; change of speed {} before, {} after".format(
            *gaps, *kinks
        )

    @property
    def warnings(self) -> list[str]:
        if self.is_left_open:
            return list(self.notes)
        is_open = self.gap_after > NOTABLE_SLIDE / 10 * self.leg_length
        advice = "The seam is still open. Check what else moves the bones, such as an IK target"
        doubt = (
            f"The clip's ends were {in_words(self.gap_before, self.leg_length)} apart, so closing "
            "it changed much. If it is no cycle, leave it open; else Find Loop cuts out a stride"
        )
        return [*self.notes, *[advice] * is_open, *[doubt] * (not self.is_cycle)]
