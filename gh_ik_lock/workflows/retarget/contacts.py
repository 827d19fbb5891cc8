"""The source's contacts on the keyed target: measured for the report, and as live locks."""

from dataclasses import replace

import numpy as np

from ...blender.journal import Journal
from ...cleanup.calibration import calibrated
from ...cleanup.planting import Planting, Step
from ...cleanup.settings import PlantSettings
from ...cleanup.soles import BALL
from ...locks.create import create_locks
from ...locks.model import Lock
from ...motion import fk, ranges
from ...motion.arrays import Frames, Matrices
from ...motion.rotations import length
from ...retarget.performance import Performance
from ...retarget.transfer import Transfer
from ...skeleton import recognise
from ...skeleton.surface import Surface
from ..cleanup import edited
from ..cleanup.choice import choose
from ..cleanup.measuring import measure
from ..cleanup.plan import MovePlan
from ..cleanup.reading import Poses, Reading, read_motion
from ..cleanup.tracking import joints_of
from .report import RetargetReport
from .target import Target

SETTINGS = PlantSettings()


class Keyed:
    """A target that plays its new clip."""

    def __init__(
        self, target: Target, source: Performance, stage: Matrices, frames: range, times: Frames
    ) -> None:
        self.target, self.source, self.stage, rig = target, source, stage, target.rig
        self.skeleton, build = (
            recognise(rig) if target.has_controls else target.skeleton,
            target.build,
        )
        treads = [source.ends.get(x.title) for x in (*build.legs, *build.arms)]
        treads += [source.knees.get(x.title) for x in build.legs]
        crawls = any(x and x.contacts.spans for x in treads[len(build.legs) :])
        self.held = choose(rig, self.skeleton, None, frames, crawls)
        self.treads = treads[: len(self.held)]
        times = np.r_[times, np.full(len(frames) - len(times), times[-1])]
        surface = Surface(rig, self.skeleton) if target.has_controls else target.surface
        motion = read_motion(surface, self.held, frames, times=times)
        self.motion = replace(motion, samples=replace(motion.samples, frames=np.array(frames)))
        self.planting = self._planting()

    def _planting(self) -> Planting:
        """The contacts, with nothing left to change."""
        source, figure = self.source, self.motion.figure
        to_tracks = self.motion.to_tracks[0] @ fk.inverted(self.stage)
        belt = source.belt @ to_tracks[:3, :3].T
        tracks = calibrated(figure, np.cumsum(belt, axis=0), source.fps)
        found = Planting.unchanged(replace(figure, limbs=tracks), source.parts)
        found.has_ground[:], found.ground_velocity[:] = source.has_ground, belt * source.fps
        found.floor[source.has_ground] = to_tracks[2, 3]
        for fix, tread in zip(found.limbs, self.treads, strict=True):
            fix.ground[source.has_ground] = to_tracks[2, 3]
            for span in tread.contacts.spans if tread else ():
                assert tread is not None
                own = tread.contacts.at(span)
                fix.steps.append(Step(span, own, fix.sole, bool(tread.on_floor[span.start])))
                fix.is_down[span] = own.parts == BALL
        return found

    def lock(self, journal: Journal) -> list[Lock]:
        rig, fade, fps = self.target.rig, SETTINGS.fade, self.source.fps
        plan = MovePlan(rig, self.skeleton, self.motion, self.held, self.planting, fade, fps)
        made = create_locks(rig, plan.requests(), journal)
        edited.stamp(made, journal)
        return made

    def report(self, result: Transfer) -> RetargetReport:
        motion, rig, count = self.motion, self.target.rig, len(result.pose)
        plain, scale = self._reading(result), float(length(motion.to_tracks[0, :3, 0]))
        shortfalls = iter(result.shortfalls * scale * self.target.size)
        limbs = [
            replace(fix, shift=now.ankle - was.ankle, shortfall=next(shortfalls, fix.shortfall))
            for fix, was, now in zip(self.planting.limbs, plain.tracks, motion.tracks, strict=True)
        ]
        poses = Poses(np.arange(count), np.arange(count), self.source.fps)
        planting = replace(self.planting, limbs=limbs)
        found = measure(rig, self.skeleton, self.held, plain, motion, planting, poses, SETTINGS)
        return RetargetReport.of(found, *self._misses(result))

    def _reading(self, result: Transfer) -> Reading:
        """As a plain copy of the rotations would be read."""
        motion, pose = self.motion, self.target.matrices(result.plain, self.stage, {})
        samples = replace(motion.samples, pose={bone: pose[bone] for bone in motion.samples.pose})
        tracks = []
        for held, track in zip(self.held, motion.tracks, strict=True):
            own = joints_of(self.target.rig, held, samples, motion.to_tracks, track.has_ball)
            moving = "hip", "knee", "ankle", "ball", "rotation", "shin", "toes"
            tracks.append(replace(track, **{name: getattr(own, name) for name in moving}))
        return replace(motion, samples=samples, figure=replace(motion.figure, limbs=tracks))

    def _misses(self, result: Transfer) -> list[str]:
        notes = []
        for arm, region, frames in result.misses:
            when = ranges.describe(self.motion.samples.frames[frames])
            what = f"cannot reach the {region}" if region else "cannot keep out of the body"
            notes.append(f"On this build the {arm} {what} on {when}")
        return notes
