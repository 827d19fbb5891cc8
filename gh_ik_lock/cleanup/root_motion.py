"""Root motion: which way the root takes, and how the body moves, to extract it or remove it."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion import fk, rotations
from ..motion.rotations import Array, length
from ..motion.signals import frames_in, smooth_ends
from .course import WIDEST_SWAY, Course, shortest_turn
from .cuts import SAME_HEADING
from .settings import RootSettings
from .tracks import LEVEL, UP

#: Hips that turn further than this do not keep one heading.
SPIN = np.radians(270)

# Lengths are in leg lengths.
#: A clip that ends nearer than this, strays less and turns less stays where it is.
SHORTEST_TRAVEL, FARTHEST_STRAY, TURN_ON_THE_SPOT = 0.15, 1.0, np.radians(35)
#: A smaller turn over a whole clip is taken for the twist of a stride.
LEAST_TURN = np.radians(20)
#: Hips and feet that all swing further than this have turned, even if they turn back.
FARTHEST_TWIST = np.radians(100)
#: A root that is this near to being under the body starts where it is.
UNDER_BODY = 0.3
#: The body moves by less than the first against a root that is only a copy of it, and by less
#: than the second against one that was animated to carry it.
COPIED, CARRIED = 0.01, 1.0
#: A clip whose feet and hips end this much higher or lower climbs on.
CLIMB = 0.15
STILL, LEVEL_ROOT = 0.02, np.radians(2)
LANDING_SECONDS = 0.15


@dataclass(frozen=True)
class Travel:
    """A clip as root motion sees it, with Z up."""

    body: Course
    feet: list[Course]
    #: Its matrices.
    root: Array
    fps: float
    size: float
    #: How far its legs are set from the middle of its body.
    girth: float
    #: The stretches between cuts, and the longest of them.
    parts: list[slice]
    main: slice
    is_loop: bool

    @property
    def start(self) -> int:
        return int(self.main.start)

    @property
    def goes_nowhere(self) -> bool:
        """A lean, a lunge or a twist is no travel: it leaves a foot where it was."""
        body, *feet = (each.at(self.main) for each in (self.body, *self.feet))
        ways = [(each.place[-1] - each.place[0]) * LEVEL for each in (body, *feet)]
        moves = all(way @ rotations.unit(ways[0]) > SHORTEST_TRAVEL * self.size for way in ways)
        turns = all(abs(shortest_turn(each.turn)) > TURN_ON_THE_SPOT for each in (body, *feet))
        # In a whole spin, hips that lean out go all the way round.
        stray = FARTHEST_STRAY * (2 if abs(body.turn) > SPIN else 1)
        return not (moves or turns or body.reach > stray * self.size)

    @property
    def leaves_root(self) -> bool:
        """Whether hips and feet all end well off its start and its root, as when it gets up."""
        body, *feet = (each.at(self.main).place for each in (self.body, *self.feet))

        def ends_beyond(start: Array) -> bool:
            away = rotations.unit((body[-1] - start) * LEVEL)
            return all((x[-1] - start) @ away > UNDER_BODY * self.size for x in (body, *feet))

        return ends_beyond(body[0]) and ends_beyond(self.root[self.main][-1, :3, 3])

    def meant_turn(self, course: Course) -> float:
        """Its turn from end to end, unless that is only a drift or the twist of a stride."""
        turn = shortest_turn(course.turn)
        apart = [abs(shortest_turn(foot.at(self.main).turn - turn)) for foot in self.feet]
        feet_share_it = abs(turn) > LEAST_TURN / 2 and max(apart, default=np.inf) < abs(turn) / 3
        # However slight a turn, it is meant if the pose closes with it.
        is_meant = abs(turn) > LEAST_TURN or self.is_loop or feet_share_it
        return turn if is_meant and not self.goes_nowhere else 0.0

    def straightened(self, course: Course) -> Course:
        """Without sway and twist if it keeps to a line, and otherwise as it is."""
        own = course.at(self.main)
        along = rotations.unit((own.place[-1] - own.place[0]) * LEVEL)
        aside = rotations.cross(UP, along)
        sway = (course.place - own.place[0]) @ aside
        if self.changes_heading or np.abs(sway[self.main]).max() > WIDEST_SWAY * self.size:
            return course
        # Hips that end with another twist than the feet have not turned the figure.
        turn = self.meant_turn(own) * (abs(shortest_turn(own.turn)) <= LEAST_TURN)
        place = course.place - np.outer(sway, aside) * (abs(turn) < SAME_HEADING)
        ends = [self.start, self.main.stop - 1]
        return Course(place, np.interp(np.arange(len(place)), ends, [0, turn]))

    @property
    def changes_heading(self) -> bool:
        """Whether the feet turn with the hips. Else those only twist."""
        courses = (each.at(self.main) for each in (self.body, *self.feet))
        return all(abs(x.turn) > LEAST_TURN or np.ptp(x.heading) > FARTHEST_TWIST for x in courses)

    @property
    def root_course(self) -> Course:
        return Course.of(self.root, self.start)

    @property
    def root_tilts(self) -> bool:
        """As one does that is the body's centre, like a Biped's."""
        ups = (self.root @ fk.inverted(self.root[self.start]))[:, :3, 2]
        return bool(rotations.angle_between(ups, UP).max() > LEVEL_ROOT)

    @property
    def is_on_root(self) -> bool:
        """Whether the root has been given a way of its own, and takes the body along."""
        own, body = self.root_course.at(self.main), self.body.at(self.main)
        apart = Course(own.seen(body.place - own.place), body.heading - own.heading)
        moves = own.reach > STILL * self.size or abs(own.turn) > LEAST_TURN
        keeps_up = apart.reach < CARRIED * self.size and apart.distance < max(
            0.3 * body.distance, SHORTEST_TRAVEL * self.size
        )
        turns_apart = abs(own.turn) > LEAST_TURN and np.ptp(apart.heading) > LEVEL_ROOT
        is_own = apart.reach > COPIED * self.size or turns_apart
        is_own = is_own and abs(shortest_turn(apart.turn)) < 2 * LEAST_TURN
        return bool(moves and keeps_up and is_own and not self.root_tilts)

    def smoothed(self, course: Course, seconds: float) -> Course:
        radius = frames_in(seconds, self.fps) if seconds else 0
        return Course.joined([course.at(x).smoothed(radius, self.is_loop) for x in self.parts])

    def without_sway(self, course: Course) -> Course:
        return Course.joined(
            [course.at(x).without_sway(self.fps, self.size, self.is_loop) for x in self.parts]
        )

    @property
    def rise(self) -> Array:
        """As far as both the hips and the feet have risen or sunk: a jump, but not a crouch."""
        lowest = np.min([each.place[:, 2] for each in self.feet or [self.body]], axis=0)
        hips, feet = (x - x[self.start] for x in (self.body.place[:, 2], lowest))
        rise = np.median([np.zeros(len(hips)), hips, feet], axis=0)
        rise = smooth_ends(rise, frames_in(LANDING_SECONDS, self.fps))
        return np.asarray(rise - rise[self.start])

    @property
    def climbs(self) -> bool:
        return bool(abs(self.rise[self.main][-1]) > CLIMB * self.size)


@dataclass(frozen=True)
class Plan:
    #: The root's new matrices.
    root: Array
    #: How the body moves on each frame; None if it stays as it is in the world.
    move: Array | None = None


def extraction(clip: Travel, missing: Array | None, settings: RootSettings) -> Plan:
    """`missing` is the travel that the feet of a clip on the spot ask for."""
    first = clip.root[clip.start]
    if missing is None and clip.is_on_root and settings.is_plain:
        return Plan(clip.root)
    stays = clip.goes_nowhere and not clip.leaves_root
    if missing is None and stays and not settings.height:
        return Plan(clip.root)
    body, move = clip.body, None
    if missing is not None:
        added = Course(missing, 0 * body.heading)
        added = clip.smoothed(clip.straightened(added) if clip.is_loop else added, settings.smooth)
        move = added.since(clip.start)
        # A cycle's own sway and twist belong to the body.
        body = (
            added
            if clip.goes_nowhere and (clip.is_loop or not clip.changes_heading)
            else Course(body.place + move[:, :3, 3], body.heading)
        )
    elif stays:
        body = body.at(np.full(len(clip.root), clip.start))
    body = clip.smoothed(clip.straightened(body), settings.smooth)
    course = _as_asked(body, clip.rise, settings)
    course = Course(course.place, course.heading - course.heading[clip.start])
    offset = first[:3, 3] - course.place[clip.start]
    # A game's cycle may lean far out, and must keep its place beside the character's other clips.
    near = CARRIED if clip.is_loop or missing is not None else UNDER_BODY
    if length((first[:3, 3] - clip.body.place[clip.start]) * LEVEL) > near * clip.size + clip.girth:
        offset = offset * UP + (clip.body.place[clip.start] - course.place[clip.start]) * LEVEL
    upright = first.copy()
    upright[:3, 3] = 0
    return Plan(course.shifted(offset).matrices @ upright, move)


def removal(clip: Travel, settings: RootSettings) -> Plan:
    if clip.is_on_root:
        own = clip.root_course
        course = _as_asked(own, own.place[:, 2], settings)
    elif clip.goes_nowhere and not settings.height:
        return Plan(clip.root)
    else:
        body = (
            clip.body.at(np.full(len(clip.root), clip.start))
            if clip.goes_nowhere
            else clip.without_sway(clip.body)
        )
        course = _as_asked(body, clip.rise, settings)
    move = fk.inverted(course.since(clip.start))
    rides = clip.is_on_root or clip.root_tilts
    return Plan(
        move @ clip.root if rides else np.tile(clip.root[clip.start], (len(move), 1, 1)), move
    )


def _as_asked(course: Course, rise: Array, settings: RootSettings) -> Course:
    place = course.place * LEVEL + UP * rise[:, None] * settings.height
    return replace(course, place=place, heading=course.heading * settings.turn)
