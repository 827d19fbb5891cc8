"""The target's feet and knees on the ground whenever the source's are, by Auto Lock's solve."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from ..cleanup import soles
from ..cleanup.calibration import calibrated
from ..cleanup.feet import toe_bend
from ..cleanup.floor import NEAR, Footing
from ..cleanup.hips import Room
from ..cleanup.leeway import Aim
from ..cleanup.settings import PlantSettings
from ..cleanup.soles import BALL, TIP
from ..cleanup.solve import solve
from ..cleanup.tracks import LEVEL, UP, Figure, LimbTrack
from ..cleanup.verdict import CREEPING
from ..motion import rotations, two_bone
from ..motion.arrays import Numbers, PerFrame, Points, Quaternions, Rows, Vectors
from ..motion.rotations import IDENTITY, cross, eased, inverse, length, multiply, unit
from ..motion.signals import frames_in, path_of, smooth, smooth_cover
from ..solve.quantity import ACCELERATION, SPEED, VALUE, unknown
from ..solve.solver import fitted
from .build import NONE, Build, Member, Pose
from .hulls import Shape
from .performance import Performance, Tread
from .pillow import raise_head
from .tempering import stands_up, turn_hips

#: The tracks of a target's legs in a pose, and then those of their knees.
Tracker = Callable[[Pose], list[LimbTrack]]

#: Unlike builds need more room than a clean-up does.
SETTINGS = PlantSettings(max_shift=0.6)
HIP_ROOM = 0.4
RISE_SECONDS, CLEARING_SECONDS = 0.12, 0.1
#: A body that is no higher lies or sits on the floor, which then counts for more than its feet.
LYING, LYING_WEIGHT = 0.04, 10.0
#: Skin that is no deeper is not worth another solve.
SUNK = 0.006
#: Beside 1 for a radian of it: the weight with which the hips roll for the feet.
ROLL, ROLL_SECONDS, MOST_ROLL = 5.0, 0.15, np.radians(10)
MOST_SOLVES = 3
#: On another build a foot and its knee cannot always both stay, and then the knee gives.
KNEE_GRIP = 1e-3
#: The body sinks for a knee with this weight and this far, and then the solve a little more.
#: Where a long foot keeps a short shin higher still, the knee stays in the air.
KNEELING, DIP, LAST_DIP = 3.0, 0.25, 0.04
#: Beside 1 for a foot's move: its speed and its height against the source's. The hips go along.
KEEPS_PACE, KEEPS_HEIGHT, STRAY_SECONDS, SWAY_SECONDS = 10.0, 10.0, 0.08, 0.3


class _Pivoting(LimbTrack):
    """A clean-up lets a sole twist about any skin near its spot, and a long one would wander."""

    @cached_property
    def touches(self) -> Points:
        """It twists on its heel, its tip, or the joint of its ball."""
        pose = self.pose
        spots = self.sole.spots(pose, between=True)[: len(self.ball) - 1]
        before, after = (
            soles.places(soles.FootPose(*(x[rows] for x in pose)), spots)
            for rows in (slice(-1), slice(1, None))
        )
        turns = multiply(self.rotation[1:], inverse(self.rotation[:-1]))
        twists, steps = UP * rotations.to_rotation_vector(turns), after - before
        steps[:, BALL] -= cross(twists, before[:, BALL] - self.ball[:-1])
        return np.asarray(before[:1] + path_of(steps))


@dataclass(frozen=True)
class Stance:
    source: Performance
    build: Build
    #: The source's and the target's, where they have skin.
    shapes: tuple[Shape | None, Shape | None]
    tracks_of: Tracker
    #: Whether the feet go to the source's own footprints.
    is_exact: bool

    def stand(self, pose: Pose) -> list[PerFrame]:
        """Changes the pose. Returns how far each leg falls short on each frame."""
        legs = self.build.legs
        if len(legs) == 2:
            self._level(pose)
        pose.shift(self.build, UP * self._rise(pose)[:, None])
        if shape := self.shapes[1]:
            floor = self._undersides(pose, _body)[0].clip(max=0)
            raise_head(shape, pose, floor, self.source.fps)
            sunk = self._covered(floor - shape.lowest(pose, shape.body))
            pose.shift(self.build, UP * sunk[:, None])
        strays = self._strays(pose)
        if not self.is_exact:
            pose.shift(self.build, together := self._eased(strays.mean(axis=0), SWAY_SECONDS))
            strays -= together
        # The solve knows only a sole and a round knee. What other skin sinks is made up for.
        plain, knees = pose.copy(), np.zeros((len(legs), len(pose)))
        for _ in range(MOST_SOLVES):
            pose.places[:], pose.turns[:] = plain.places, plain.turns
            shortfalls = self._hold(pose, strays, knees)
            depths = np.array([self._depths(pose, leg) for leg in legs])
            if depths[:, 0].max() < SUNK * self._size:
                break
            knees += [self._covered(each) for each in depths[:, 0]]
        for leg, sunk in zip(legs, depths[:, 1], strict=True):
            self._lift_out(pose, leg, sunk)
        return shortfalls

    def _lift_out(self, pose: Pose, leg: Member, sunk: PerFrame) -> None:
        """That makes the shin lean, whose skin may then sink again."""
        for _ in range(MOST_SOLVES if leg.end != NONE else 0):
            if sunk.max() < SUNK * self._size:
                break
            joints = pose.places[:, [leg.upper, leg.lower, leg.end]].swapaxes(0, 1)
            goal = joints[2] + UP * self._covered(sunk)[:, None]
            _bend(self.build, pose, leg, joints, goal - joints[0], IDENTITY, IDENTITY)
            sunk = self._depths(pose, leg)[1]

    @property
    def _size(self) -> float:
        return self.shapes[1].size if self.shapes[1] else 1.0

    def _balls(self, pose: Pose, leg: Member) -> tuple[Points, Points]:
        """Of the source and of the target; where either has no toe, the ankles."""
        own = next(x for x in self.source.build.legs if x.title == leg.title)
        pairs = (own.toe, leg.toe), (own.end, leg.end), (own.lower, leg.lower)
        first, second = next(pair for pair in pairs if NONE not in pair)
        return self.source.pose.places[:, first], pose.places[:, second]

    def _strays(self, pose: Pose) -> Vectors:
        """[leg, frame] a smooth move of each foot, with which it keeps pace with the source's.

        A wider stance would otherwise skate whenever the hips turn.
        """
        source, found = self.source, np.zeros((len(self.build.legs), len(pose), 3))
        frames = STRAY_SECONDS * source.fps
        for leg, stray in zip(self.build.legs, found, strict=True):
            own, its = self._balls(pose, leg)
            stray[:] = (own - its) * LEVEL
            if self.is_exact:
                continue
            steps = np.diff(own, axis=0) - source.belt[:-1]
            is_low = 1 - eased(source.ends[leg.title].heights.min(axis=1)[1:] / NEAR - 1)
            rests = np.maximum(is_low, source.ends[leg.title].contacts.planted[1:])
            rests *= 1 - eased(length(steps) * source.fps / CREEPING - 0.5)
            for axis in (0, 1):
                move = unknown(len(pose)).smooth(1.0, frames)
                move.near(SPEED, KEEPS_PACE * source.fps**2 * rests, np.diff(stray[:, axis]))
                stray[:, axis] = fitted(move)
        return found

    def _eased(self, moves: Vectors, seconds: float) -> Vectors:
        return smooth(moves, frames_in(seconds, self.source.fps))

    def _tracks(self, pose: Pose) -> list[LimbTrack]:
        tracks = self.tracks_of(pose)
        figure = Figure(tracks, tracks[0].hip, tracks[0].rotation, np.zeros(len(pose)))
        tracks = calibrated(figure, path_of(self.source.belt[:-1]), self.source.fps)
        # Without a toe there is no such joint, and a twist about the ankle would drag the skin.
        toeless = {number for number, leg in enumerate(self.build.legs) if leg.toe == NONE}
        return [
            each
            if n in toeless
            else _Pivoting(**{x.name: getattr(each, x.name) for x in fields(each)})
            for n, each in enumerate(tracks)
        ]

    def _covered(self, depths: PerFrame) -> PerFrame:
        return smooth_cover(depths.clip(0), frames_in(CLEARING_SECONDS, self.source.fps))

    def _undersides(
        self, pose: Pose, rows_of: Callable[[Shape], Rows]
    ) -> tuple[PerFrame, PerFrame]:
        """The heights of some skin on the source and on the target; infinite without any."""
        found = []
        for shape, own in zip(self.shapes, (self.source.unscaled, pose), strict=True):
            found.append(shape.lowest(own, rows_of(shape)) if shape else np.full(len(own), np.inf))
        return found[0] * self.source.scale, found[1]

    def _depths(self, pose: Pose, leg: Member) -> Numbers:
        """[2, frame] how much further than the source's a knee and a foot are under the floor."""
        was, now = np.array([self._undersides(pose, _of(leg, x)) for x in range(3)]).swapaxes(0, 1)
        knee, ankle, foot = (was.min(axis=0).clip(max=0) - now).clip(0)
        share = stands_up(pose.axes(self.build, leg.lower)[..., 2])
        return np.maximum([knee, foot], [ankle * (1 - share), ankle * share])

    def _level(self, pose: Pose) -> None:
        """Where both feet are down, the hips roll to let them, or one knee would have to bend."""
        build, source = self.build, self.source
        treads = [source.ends[leg.title] for leg in build.legs]
        pairs = zip(treads, self._tracks(pose), strict=False)
        errors = [_footing(tread, track).errors(track) for tread, track in pairs]
        across = np.subtract(*(pose.places[:, leg.upper] for leg in build.legs)) * LEVEL
        roll = unknown(len(pose)).smooth(1.0, ROLL_SECONDS * source.fps)
        wanted = (errors[1] - errors[0]) / length(across).clip(1e-6)
        both = treads[0].contacts.firm & treads[1].contacts.firm
        roll.near(VALUE, ROLL * both, wanted.clip(-MOST_ROLL, MOST_ROLL))
        turn_hips(build, pose, unit(cross(across, UP)) * fitted(roll)[:, None])

    def _rise(self, pose: Pose) -> PerFrame:
        """The smooth move of the whole body that puts it on what bears it."""
        source, frames = self.source, RISE_SECONDS * self.source.fps
        rise = unknown(len(pose)).near(ACCELERATION, frames**4).near(SPEED, frames**2)
        rise.near(VALUE, 1e-6)
        legs, tracks = self.build.legs, self._tracks(pose)
        for leg, track, knee in zip(legs, tracks, tracks[len(legs) :], strict=False):
            tread = source.ends[leg.title]
            rise.near(VALUE, 1.0 * tread.contacts.firm, -_footing(tread, track).errors(track))
            if (kneels := source.knees[leg.title].contacts.firm).any():
                rise.near(VALUE, KNEELING * kneels, self._knee_rise(pose, leg, knee).clip(-DIP))
        was, now = self._undersides(pose, _trunk)
        if not np.isfinite(now).all():
            return fitted(rise)
        lies = 1 - eased(was / LYING - 1)
        found = fitted(rise.near(VALUE, LYING_WEIGHT * lies, np.where(lies > 0, was - now, 0)))
        return np.asarray(found + self._covered(was.clip(max=0) - now - found))

    def _knee_rise(self, pose: Pose, leg: Member, track: LimbTrack) -> PerFrame:
        """What would put a knee's skin as high as the source's."""
        was, now = self._undersides(pose, _of(leg, 0))
        was = np.where(np.isfinite(was), was, self.source.knees[leg.title].level)
        return np.asarray(was - np.where(np.isfinite(now), now, track.heights.min(axis=1)))

    def _hold(self, pose: Pose, strays: Vectors, knees: Numbers) -> list[PerFrame]:
        """`knees` are how much higher than usual each is to be, [leg, frame]."""
        source, legs, count = self.source, self.build.legs, len(pose)
        pose.shift(self.build, UP * knees.max(axis=0)[:, None])
        tracks = self._tracks(pose)
        parts = zip(legs, tracks, strays, strict=False)
        aims = [self._foot_aim(pose, *each) for each in parts]
        for leg, track, more in zip(legs, tracks[len(legs) :], knees, strict=True):
            tread = source.knees.get(leg.title)
            if tread and tread.contacts.spans:
                rise = (self._knee_rise(pose, leg, track) + more).clip(-LAST_DIP)
                level = track.heights.min(axis=1) + rise
                footing = _footing(replace(tread, level=level), track)
                aim = Aim(track, track, tread.contacts, footing, creep=source.belt[:-1])
                aims.append(replace(aim, grip=KNEE_GRIP))
        was, now = self._undersides(pose, _body)
        down = (now - was.clip(max=0)).clip(0, HIP_ROOM) * (1 - eased(knees.max(axis=0) / SUNK))
        everywhere = np.ones(count, bool)
        room = Room(down, np.full(count, HIP_ROOM), everywhere, everywhere)
        solved = solve(aims, room, ~everywhere, source.fps, SETTINGS, lambda _: None)
        pose.shift(self.build, solved.hips_shift)
        for leg, before, after in zip(legs, tracks, solved.limbs, strict=False):
            foot = multiply(after.rotation, inverse(before.rotation))
            toes = multiply(after.toes, inverse(before.toes))
            joints = np.array([before.hip, before.knee, before.ankle])
            _bend(self.build, pose, leg, joints, after.ankle - after.hip, foot, toes)
        return solved.shortfalls[: len(legs)]

    def _foot_aim(self, pose: Pose, leg: Member, track: LimbTrack, stray: Vectors) -> Aim:
        source = self.source
        tread = source.ends[leg.title]
        footing = _footing(tread, track)
        moved = track.moved(stray + UP * self._lift(tread, track, footing)[:, None])
        start = replace(moved, hip=track.hip)
        gaps = footing.gaps(start)
        # The rest of the sole is going to be lifted out of the ground, or put on its level.
        rest, is_put = gaps[:, :TIP].min(axis=1), tread.contacts.firm & ~footing.bears[:, TIP]
        tips = gaps[:, TIP] - np.where(is_put, rest - footing.level, rest.clip(max=0))
        start = start.with_toes(toe_bend(start, tips.clip(max=track.size), source.fps))
        # A sole that shuffles twists about no one spot, so its ball goes as the source's does.
        own, its = np.diff(self._balls(pose, leg), axis=1)
        is_shuffle = (tread.shuffles[1:] | tread.shuffles[:-1])[:, None]
        creep = np.where(is_shuffle, own - its + tread.contacts.slips(track), source.belt[:-1])
        return Aim(moved, start, tread.contacts, footing, creep=creep)

    def _lift(self, tread: Tread, track: LimbTrack, footing: Footing) -> PerFrame:
        """Near the floor a sole is about as high as the source's, however long the foot is."""
        heights, firm = tread.heights.min(axis=1), tread.contacts.firm
        wanted = np.where(firm, -footing.errors(track), heights - track.heights.min(axis=1))
        is_low = np.maximum(1 - eased(heights / NEAR - 1), firm | self.is_exact)
        lift = unknown(len(heights)).smooth(1.0, STRAY_SECONDS * self.source.fps)
        return fitted(lift.near(VALUE, KEEPS_HEIGHT * is_low, wanted))


def _trunk(shape: Shape) -> Rows:
    return shape.trunk


def _body(shape: Shape) -> Rows:
    return shape.body


def _of(leg: Member, part: int) -> Callable[[Shape], Rows]:
    """That part of `Shape.leg`, on either figure."""
    return lambda shape: shape.leg(next(x for x in shape.build.legs if x.title == leg.title))[part]


def _footing(tread: Tread, track: LimbTrack) -> Footing:
    """The ground gives way as far as the source sinks into it."""
    count, ground = len(tread.level), tread.heights.min(axis=1).clip(max=0)
    bears = tread.bears | ((np.arange(3) == TIP) & (track.tip is None) & tread.on_floor[:, None])
    return Footing(
        np.repeat(ground[:, None], 3, axis=1),
        np.ones(count, bool),
        (tread.level - ground).clip(0 if track.is_leg else -np.inf),
        bears,
        tread.on_floor,
        np.tile(UP, (count, 1)),
    )


def _bend(
    build: Build,
    pose: Pose,
    leg: Member,
    joints: Points,
    goal: Vectors,
    foot: Quaternions,
    toes: Quaternions,
) -> None:
    """`joints` are its hip, knee and ankle. `goal` is from the hip."""
    thigh, shin = np.diff(joints, axis=0)
    upper, lower = two_bone.solve(thigh, shin, goal, unit(cross(thigh, shin)))
    above = IDENTITY
    for joint, turn in ((leg.upper, upper), (leg.lower, lower), (leg.end, foot), (leg.toe, toes)):
        if joint != NONE:
            change = rotations.to_matrix(multiply(turn, inverse(above)))
            pose.turn(build, joint, change.reshape(-1, 3, 3))
            above = turn
