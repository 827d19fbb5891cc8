"""Read the clip that a source plays, with its contacts."""

from dataclasses import dataclass, replace

import numpy as np

from ...blender.curves import Clip
from ...blender.sampling import sample_pose
from ...blender.scenes import frames_per_second, scene_of
from ...cleanup.contacts import Contacts
from ...cleanup.floor import LOWER_SHARE, NEAR, TOUCHING, Floor, footing_on, own_level
from ...cleanup.labelling import AIR
from ...cleanup.planting import FEWEST_FRAMES, LimbFix, Planting, plant
from ...cleanup.settings import PlantSettings
from ...cleanup.tracks import Figure, LimbTrack
from ...cleanup.verdict import CREEPING
from ...motion import fk, rotations
from ...motion.arrays import Array, Frames, Matrices
from ...motion.ranges import true_runs
from ...motion.rotations import length
from ...motion.signals import span_mask, velocity
from ...retarget.build import Pose
from ...retarget.performance import Performance, Tread
from ...size import Load
from ...skeleton import Skeleton
from .. import room
from ..cleanup.choice import Handle, HeldLimb
from ..cleanup.overruling import ground_of
from ..cleanup.reading import read_motion
from .cast import Cast
from .stage import stage_of

#: A scale that is nearer to 1 is rounding. One of the hips that is this far off is the unit's.
UNSCALED, ANOTHER_UNIT = 1e-4, 0.3


@dataclass(frozen=True)
class Reel:
    """All that a retarget needs of a source's clip. It refers to nothing in the file."""

    name: str
    performance: Performance
    #: The frames that get keys. A single pose has more rows than that.
    times: Frames
    #: From its armature on the first frame: to the world, and to the space of its motion.
    world: Matrices
    stage: Matrices
    #: What is left of a bone's matrices without its turn, if that is anything.
    stretches: dict[str, Array]
    repeats: bool

    @property
    def frames(self) -> range:
        first = int(np.floor(self.times[0] + 0.01))
        return range(first, first + len(self.performance.pose))


def limbs_to_watch(skeleton: Skeleton, *, with_arms: bool) -> list[HeldLimb]:
    """The legs, the arms, and the knees."""
    arms = skeleton.arms if with_arms else ()
    own = (
        HeldLimb((Handle(x.end, x),), x, toe=x.toe, needs_floor=x.kind != "LEG")
        for x in (*skeleton.legs, *arms)
    )
    return [*own, *(HeldLimb((), x, is_knee=True, needs_floor=True) for x in skeleton.legs)]


def read_reel(cast: Cast, name: str, first: int, last: int) -> Reel:
    rig, build, clip = cast.rig, cast.build, Clip.played_by(cast.rig.animation_data)
    frames = range(first, max(last + 1, first + FEWEST_FRAMES))
    load = Load(limbs=len(build.legs) + 3, watched=2 * len(build.bones))
    room.require_room(rig, len(frames), load, is_whole_clip=True)
    times = np.array(frames, float)
    if clip and clip.frames == (first, last):
        times = times.clip(*np.round(clip.extent, 2))
    held, fps = limbs_to_watch(cast.skeleton, with_arms=True), frames_per_second(scene_of(rig))
    motion = read_motion(cast.surface, held, frames, times=times)
    ground = ground_of(clip.action) if clip else "AUTO"
    settings = PlantSettings(hands_and_knees=True, ground=ground)
    planting = plant(motion.figure, fps, settings, only_find=True)
    pairs = list(zip(motion.tracks, planting.limbs, strict=True))
    figure = replace(motion.figure, limbs=[replace(x, sole=fix.sole) for x, fix in pairs])

    samples = sample_pose(rig, build.bones[1:], times)
    unit = float(np.median(length(samples.pose[build.bones[build.hips]][:, :3, 1])))
    unit = unit if abs(unit - 1) > ANOTHER_UNIT and unit else 1.0
    floor = _floor_of(figure, planting, float(motion.to_tracks[0, 2, 3]))
    stage = stage_of(cast, motion.to_tracks[0], floor, unit)
    to_stage = stage @ fk.inverted(motion.to_tracks[0])
    places, turns, stretches = [], [], {}
    for bone, roll in zip(build.bones, build.rolls, strict=True):
        matrices = to_stage @ motion.to_tracks @ samples.pose.get(bone, np.eye(4))
        turn = rotations.to_matrix(rotations.decompose(matrices)[1])
        places.append(matrices[:, :3, 3].copy())
        turns.append(turn @ roll.T)
        left = turn.swapaxes(1, 2) @ matrices[:, :3, :3] * cast.size
        if np.abs(left - np.eye(3)).max() > UNSCALED:
            stretches[bone] = left
    treads = [
        _tread(track, fix, planting, Floor(floor, NEAR * track.size), fps, bool(build.skin))
        for track, fix in zip(figure.limbs, planting.limbs, strict=True)
    ]
    moves = np.broadcast_to(to_stage, (len(frames), 4, 4))
    treads, titles = [x.moved(moves) for x in treads], [x.title for x in (*build.legs, *build.arms)]
    performance = Performance(
        replace(build, home=stage @ np.diag([*[cast.size * unit] * 3, 1])),
        Pose(np.stack(places, axis=1), np.stack(turns, axis=1)),
        fps,
        dict(zip(titles, treads, strict=False)),
        dict(zip(titles, treads[len(titles) :], strict=False)),
        planting.has_ground,
        planting.ground_velocity @ to_stage[:3, :3].T / fps,
        planting.parts,
    )
    if not figure.limbs[0].sole.is_known:
        performance = performance.with_flat_feet()
    keyed, repeats = times[: last - first + 1], bool(clip and clip.cycle)
    return Reel(name, performance, keyed, motion.to_tracks[0], stage, stretches, repeats)


def _floor_of(figure: Figure, planting: Planting, origin: float) -> float:
    """The one that the character's clips share, or else that of this clip's steps."""
    if figure.floor is not None:
        return figure.floor
    heights = [
        np.median(track.heights[step.span].min(axis=1))
        for track, fix in zip(figure.limbs, planting.limbs, strict=True)
        for step in fix.steps
        if step.is_on_floor and track.is_leg
    ]
    if heights:
        return float(np.quantile(heights, LOWER_SHARE))
    return own_level(figure) if planting.has_ground.any() else origin


def _with_shuffles(
    contacts: Contacts, track: LimbTrack, planting: Planting, floor: Floor, fps: float
) -> Contacts:
    """A sole that slides slowly over the floor is followed too, or a wider stance would skate."""
    lowest = track.heights.argmin(axis=1)
    moves = (
        velocity(track.touches, 1, fps)[np.arange(len(lowest)), lowest] - planting.ground_velocity
    )
    is_down = np.abs(track.heights.min(axis=1) - floor.height) < TOUCHING * track.size
    shuffles = is_down & planting.has_ground & (length(moves) < CREEPING * track.size)
    shuffles = span_mask([x for x in true_runs(shuffles) if contacts.firm[x].any()], len(lowest))
    parts = np.where(contacts.planted | ~shuffles, contacts.parts, lowest)
    return replace(contacts, parts=parts, firm=contacts.firm | shuffles)


def _tread(
    track: LimbTrack, fix: LimbFix, planting: Planting, floor: Floor, fps: float, has_skin: bool
) -> Tread:
    """A skin shows how a foot is meant to meet the floor. Bare capture is put on it, and held."""
    count = len(track.ball)
    contacts = Contacts(np.full(count, AIR), np.zeros(count, bool), np.zeros(count, bool))
    for step in fix.steps:
        contacts.parts[step.span], contacts.firm[step.span] = step.contact.parts, step.contact.firm
    held = contacts.firm
    if has_skin and track.is_leg:
        contacts = _with_shuffles(contacts, track, planting, floor, fps)
    footing = footing_on(floor, track, contacts)
    heights, level = track.heights, floor.height + footing.level
    if has_skin:
        level = level + footing.errors(track)
    else:
        for step in (each for each in fix.steps if each.is_on_floor):
            level[step.span], footing.on_floor[step.span] = floor.height, True
        heights = heights.clip(floor.height)
    return Tread(contacts, heights, footing.bears, level, footing.on_floor, contacts.firm & ~held)
