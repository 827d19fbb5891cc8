"""The target's feet and knees on the ground whenever the source's are, by Auto Lock's solve."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..cleanup.calibration import calibrated
from ..cleanup.feet import toe_bend
from ..cleanup.floor import Footing
from ..cleanup.hips import Room
from ..cleanup.leeway import Aim
from ..cleanup.settings import PlantSettings
from ..cleanup.soles import TIP
from ..cleanup.solve import solve
from ..cleanup.tracks import LEVEL, UP, Figure, LimbTrack
from ..motion import rotations, two_bone
from ..motion.arrays import Axes, PerFrame, Quaternions, Rows
from ..motion.rotations import cross, eased, inverse, multiply, unit
from ..motion.signals import frames_in, path_of, running_max, smooth_cover
from ..solve.quantity import ACCELERATION, SPEED, VALUE, unknown
from ..solve.solver import fitted
from .build import NONE, Build, Member, Pose
from .hulls import Shape
from .performance import Performance, Tread

#: The tracks of a target's legs in a pose, and then those of their knees.
Tracker = Callable[[Pose], list[LimbTrack]]

#: Unlike builds need more room than a clean-up does.
SETTINGS = PlantSettings(max_shift=0.6)
HIP_ROOM = 0.4
RISE_SECONDS, CLEARING_SECONDS = 0.12, 0.1
#: A body that is no higher lies or sits on the floor, which then counts for more than its feet.
LYING, LYING_WEIGHT = 0.04, 10.0
#: Skin that is no deeper is not worth another solve.
SUNK = 0.004
MOST_SOLVES = 3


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
        pose.shift(self.build, UP * self._rise(pose)[:, None])
        plain, raised = pose.copy(), np.zeros((len(self.build.legs), len(pose)))
        for _ in range(MOST_SOLVES):
            pose.places[:], pose.turns[:] = plain.places, plain.turns
            shortfalls = self._hold(pose, raised)
            depths = np.array([self._depth(pose, x) for x in self.build.legs])
            if depths.max() < SUNK:
                break
            raised += [self._covered(each) for each in depths]
        return shortfalls

    def _tracks(self, pose: Pose) -> list[LimbTrack]:
        tracks = self.tracks_of(pose)
        figure = Figure(tracks, tracks[0].hip, tracks[0].rotation, np.zeros(len(pose)))
        return calibrated(figure, path_of(self.source.belt[:-1]), self.source.fps)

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

    def _depth(self, pose: Pose, leg: Member) -> PerFrame:
        """How much deeper than the source's the skin of a knee is."""
        was, now = self._undersides(pose, _knee_of(leg))
        return np.asarray((was.clip(max=0) - now).clip(0))

    def _rise(self, pose: Pose) -> PerFrame:
        """The smooth move of the whole body that puts it on what bears it."""
        source, frames = self.source, RISE_SECONDS * self.source.fps
        rise = unknown(len(pose)).near(ACCELERATION, frames**4).near(SPEED, frames**2)
        rise.near(VALUE, 1e-6)
        for leg, track in zip(self.build.legs, self._tracks(pose), strict=False):
            tread = source.ends[leg.title]
            errors = _footing(tread, track).errors(track)
            rise.near(VALUE, 1.0 * tread.contacts.firm, -errors)
        was, now = self._undersides(pose, _body)
        if not np.isfinite(now).all():
            return fitted(rise)
        lies = 1 - eased(was / LYING - 1)
        found = fitted(rise.near(VALUE, LYING_WEIGHT * lies, np.where(lies > 0, was - now, 0)))
        return np.asarray(found + self._covered(was.clip(max=0) - now - found))

    def _hold(self, pose: Pose, raised: PerFrame) -> list[PerFrame]:
        source, legs, count = self.source, self.build.legs, len(pose)
        tracks = self._tracks(pose)
        aims = [self._foot_aim(leg, track) for leg, track in zip(legs, tracks, strict=False)]
        kneels = np.zeros(count, bool)
        for leg, track, more in zip(legs, tracks[len(legs) :], raised, strict=True):
            tread = source.knees.get(leg.title)
            if tread and tread.contacts.spans:
                was, now = self._undersides(pose, _knee_of(leg))
                level = np.where(np.isfinite(was), was, tread.level) + more
                level += np.where(np.isfinite(now), track.heights.min(axis=1) - now, 0)
                footing = _footing(replace(tread, level=level), track)
                aims.append(Aim(track, track, tread.contacts, footing, creep=tread.creep[:-1]))
                kneels |= running_max(tread.contacts.planted, frames_in(SETTINGS.fade, source.fps))
        for number, more in enumerate(raised):
            thick = tracks[number].thickness + float(more.max())
            aims[number] = replace(aims[number], source=replace(tracks[number], thickness=thick))
        was, now = self._undersides(pose, _body)
        down = (now - was.clip(max=0)).clip(0, HIP_ROOM)
        room = Room(down, np.full(count, HIP_ROOM), kneels, np.ones(count, bool))
        solved = solve(aims, room, np.zeros(count, bool), source.fps, SETTINGS, lambda _: None)
        pose.shift(self.build, solved.hips_shift)
        for leg, before, after in zip(legs, tracks, solved.limbs, strict=False):
            _bend(self.build, pose, leg, before, after)
        return solved.shortfalls[: len(legs)]

    def _foot_aim(self, leg: Member, track: LimbTrack) -> Aim:
        source = self.source
        tread, start = source.ends[leg.title], track
        footing = _footing(tread, track)
        if self.is_exact:
            its = next(x for x in source.build.legs if x.title == leg.title)
            has_balls = NONE not in (its.toe, leg.toe)
            way = source.pose.places[:, its.toe if has_balls else its.end]
            way = way - (track.ball if has_balls else track.ankle)
            rise = tread.heights.min(axis=1) - track.heights.min(axis=1)
            start = track.moved(way * LEVEL + UP * rise[:, None])
            start = replace(start, hip=track.hip, knee=track.knee)
        gaps = footing.gaps(start)
        # The rest of the sole is going to be lifted out of the ground, or put on its level.
        rest, is_put = gaps[:, :TIP].min(axis=1), tread.contacts.firm & ~footing.bears[:, TIP]
        tips = gaps[:, TIP] - np.where(is_put, rest - footing.level, rest.clip(max=0))
        start = start.with_toes(toe_bend(start, tips.clip(max=track.size), source.fps))
        return Aim(track, start, tread.contacts, footing, creep=tread.creep[:-1])


def _body(shape: Shape) -> Rows:
    """All that is no limb, with the tops of the legs."""
    own = (x.rows for x in shape.pieces.values() if x.joint not in _limb_joints(shape.build))
    return np.unique(np.concatenate([np.zeros(0, int), *own]))


def _limb_joints(build: Build) -> set[int]:
    return {joint for limb in build.limbs for joint in (limb.upper, limb.lower, limb.end)}


def _knee_of(leg: Member) -> Callable[[Shape], Rows]:
    return lambda shape: shape.knee(next(x for x in shape.build.legs if x.title == leg.title))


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


def _bend(build: Build, pose: Pose, leg: Member, before: LimbTrack, after: LimbTrack) -> None:
    thigh, shin = before.knee - before.hip, before.ankle - before.knee
    upper, lower = two_bone.solve(thigh, shin, after.ankle - after.hip, unit(cross(thigh, shin)))
    foot = multiply(after.rotation, inverse(before.rotation))
    toes = multiply(after.toes, inverse(before.toes))
    above = rotations.IDENTITY
    for joint, turn in ((leg.upper, upper), (leg.lower, lower), (leg.end, foot), (leg.toe, toes)):
        if joint != NONE:
            pose.turn(build, joint, _against(turn, above))
            above = turn


def _against(turn: Quaternions, above: Quaternions) -> Axes:
    return rotations.to_matrix(multiply(turn, inverse(above)))
