"""Sample a rig, and describe its limbs in the terms of the maths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_matrix
from ...blender.dependencies import Dependencies, Node
from ...blender.sampling import PoseSamples, play_pose, sample_pose
from ...blender.stepping import new_poses
from ...cleanup.steps import are_jumps
from ...cleanup.tracks import LEVEL, UP, Figure, LimbTrack, body_size
from ...errors import IKLockError
from ...locks.edit import silenced
from ...locks.live.limbs import end_of
from ...locks.model import Lock
from ...locks.pose import locked_pose
from ...locks.store import Store
from ...motion import fk, ranges, rotations
from ...motion.rotations import Array, length
from ...skeleton import Skeleton
from ...skeleton.surface import Surface
from .choice import HeldLimb
from .deck import moving_ground
from .tracking import joints_of, track_of

#: Hips that are turned further than this from the way that the rig was built have turned around.
WIDEST_STRAFE = np.radians(100)
MOSTLY = 0.75
#: In leg lengths: how far a leg swings against the others in a walk, at least.
STRIDE = 0.4
#: In leg lengths: a walker's hips are this far from its ankles at least, unlike a crawler's.
EXTENDED = 0.75
TRUNK, HAND, FAR = 0.13, 0.1, 1e3
UPRIGHT = np.cos(np.radians(2))


@dataclass(frozen=True)
class Reading:
    """A rig's motion on the frames to clean."""

    samples: PoseSamples
    #: From armature space to the tracks' space: the world, turned so that the body's up is Z.
    to_tracks: Array
    figure: Figure
    #: The sampled bones that move with the hips.
    under_hips: frozenset[str]
    #: The bones that take the whole rig along, where the hips do not; and those that they carry.
    roots: tuple[str, ...]
    under_roots: frozenset[str]
    #: Whether the animation moves on before and after these frames.
    joined: tuple[bool, bool]

    @property
    def tracks(self) -> list[LimbTrack]:
        return self.figure.limbs

    @property
    def size(self) -> float:
        return body_size(self.tracks)

    @property
    def from_world(self) -> Array:
        return np.asarray(self.to_tracks[0] @ fk.inverted(self.samples.rig_world[0]))


@dataclass(frozen=True)
class Poses:
    """The frames that show a pose of their own: all that are animated, or the steps of them."""

    rows: Array
    #: For every frame, the number of the pose that it shows.
    shown: Array
    fps: float
    #: The same rows for each limb by itself, if they are stepped.
    of_limbs: tuple[Array, ...] = ()

    @classmethod
    def of(
        cls, rig: Object, held_limbs: list[HeldLimb], motion: Reading, animated: slice, fps: float
    ) -> "Poses":
        frames = motion.samples.frames
        rows = np.arange(len(frames))[animated]
        bones = [bone for held in held_limbs for bone in held.keyed_bones]
        own = [_changes(held, motion.samples, rows) for held in held_limbs]
        is_new = new_poses(rig, bones, frames[rows])
        # Limbs may be stepped under hips that are not.
        if is_new is None and own and all(map(are_jumps, own)):
            is_new = np.any(own, axis=0)
        of_limbs: tuple[Array, ...] = ()
        if is_new is not None:
            of_limbs = tuple(rows[x] for x in own)
            rows = rows[np.r_[True, is_new[1:]]]
        shown = np.searchsorted(rows, np.arange(len(frames)), "right") - 1
        return cls(rows, shown.clip(0), fps, of_limbs)

    @property
    def rate(self) -> float:
        """Poses a second."""
        return self.fps / float(np.median(np.diff(self.rows)) if len(self.rows) > 1 else 1)

    @property
    def are_even(self) -> bool:
        """Whether each lasts as long as the next, and moves every limb that moves at all."""
        own = [len(rows) for rows in self.of_limbs if len(rows) > 1]
        is_shared = min(own, default=len(self.rows)) > MOSTLY * len(self.rows)
        return is_shared and len(set(np.diff(self.rows).tolist())) < 2

    def of_tracks(self, tracks: list[LimbTrack]) -> list[LimbTrack]:
        return [track.at(self.rows) for track in tracks]


def _changes(held: HeldLimb, samples: PoseSamples, rows: Array) -> Array:
    """On which of these rows the limb's own channels have new values."""
    own = (samples.channels.get(bone, {}).values() for bone in held.keyed_bones)
    values = np.column_stack([0 * rows, *(x[rows] for each in own for x in each)])
    return np.append(True, np.abs(np.diff(values, axis=0)).max(axis=1) > 1e-7)


def read_motion(
    surface: Surface,
    held_limbs: list[HeldLimb],
    frames: range,
    handmade: Sequence[Lock] = (),
    roots: tuple[str, ...] = (),
    terrain: Object | None = None,
    times: Array | None = None,
) -> Reading:
    """`times` are the frames themselves, for a clip whose ends lie between two."""
    rig, skeleton, parts = surface.rig, surface.skeleton, _other_parts(surface.skeleton, held_limbs)
    names = [name for held in held_limbs for name in held.sampled_bones]
    with silenced(handmade):
        padded = np.r_[frames.start - 1, frames if times is None else times, frames.stop]
        wider = sample_pose(rig, [*names, *roots, *parts], padded)
        handles = (handle for held in held_limbs for handle in held.handles)
        targets = {x.target: play_pose(x.target, [], frames).rig_world for x in handles if x.target}
    everything = np.array([wider.world(name) for name in names])
    if not np.isfinite(everything).all() or not np.linalg.det(wider.rig_world).all():
        raise IKLockError(
            f"'{rig.name}' is scaled to nothing or has broken keys on some frames. "
            "Repair them, or leave them out of the frame range"
        )
    start, end = (np.abs(everything[:, a] - everything[:, a + 1]).max() > 1e-6 for a in (0, -2))
    samples = replace(wider.at(slice(1, -1)), objects=targets)
    deck = None if times is not None else moving_ground(rig, skeleton, samples, terrain)
    on_deck = samples if deck is None else replace(samples, rig_world=deck @ samples.rig_world)
    to_tracks = uprighting(skeleton, on_deck) @ on_deck.rig_world
    under_hips = _under(rig, [skeleton.hips] if skeleton.hips else [], list(samples.pose))
    # While it is locked, a free foot goes with its leg.
    free = (held.limb for held in held_limbs if held.limb and held.limb.is_free)
    under_hips |= {limb.end for limb in free if limb.upper in under_hips}
    tracks = [
        replace(
            track_of(surface, held, samples, to_tracks, terrain is not None),
            needs_floor=held.needs_floor,
            knee_of=[x.limb for x in held_limbs].index(held.limb) if held.is_knee else None,
            hangs_from_hips=(held.limb.upper if held.limb else held.bone) in under_hips,
            is_chosen=held.is_chosen,
            reserved=np.isin(samples.frames, _frames_held(_leg_of(held, held_limbs), handmade)),
        )
        for held in held_limbs
    ]
    hips = to_tracks @ samples.pose[skeleton.hips] if skeleton.hips else to_tracks
    place, turn, _ = rotations.decompose(hips)
    lowest = _lowest_of(surface, parts, samples, to_tracks, body_size(tracks))
    figure = Figure(tracks, place, turn, place[:, 2] - lowest, _shared_floor(surface, to_tracks[0]))
    under_roots = _under(rig, roots, list(samples.pose))
    return Reading(
        samples, to_tracks, figure, under_hips, roots, under_roots, (bool(start), bool(end))
    )


def _other_parts(skeleton: Skeleton, held_limbs: list[HeldLimb]) -> dict[str, float]:
    """The joints by which a body may lie on the floor, each with its radius without skin."""
    held = {each.limb.end for each in held_limbs if each.limb}
    parts = dict.fromkeys(filter(None, [skeleton.hips, *skeleton.spine[-1:]]), TRUNK)
    return parts | {x: HAND for arm in skeleton.arms if arm.end not in held for x in arm.joints}


def _lowest_of(
    surface: Surface, parts: dict[str, float], samples: PoseSamples, to_tracks: Array, size: float
) -> Array:
    scale, lowest = float(length(to_tracks[0, :3, 0])), np.full(len(to_tracks), FAR * size)
    heights = [
        (to_tracks @ samples.pose[bone])[:, 2, 3]
        - max(surface.radius(bone, size / scale) * scale, usual * size)
        for bone, usual in parts.items()
    ]
    return np.asarray(np.min(heights or [lowest], axis=0))


def _shared_floor(surface: Surface, to_tracks: Array) -> float | None:
    up = surface.up
    if surface.floor is None or rotations.unit(to_tracks[:3, :3] @ up)[2] < UPRIGHT:
        return None
    return float(rotations.transform(to_tracks, up * surface.floor)[2])


def facings(
    rig: Object, skeleton: Skeleton, samples: PoseSamples, upright: Array
) -> tuple[Array, Array]:
    """On each frame: the way that the rig was built to face, and the way that its hips do."""
    axes, forward = (upright @ samples.rig_world)[:, :3, :3], np.array(skeleton.forward)
    if skeleton.hips is None:
        return axes @ forward * LEVEL, axes @ forward * LEVEL
    from_rest = samples.pose[skeleton.hips] @ fk.inverted(rest_matrix(rig, skeleton.hips))
    posed, up = from_rest[:, :3, :3] @ forward, rotations.undone(axes[0]) @ UP
    left, right = (skeleton.limb("LEG", side) for side in ("LEFT", "RIGHT"))
    if left and right and abs(rotations.unit(posed).mean(axis=0) @ rotations.unit(up)) > 0.7:
        # Some rest poses are no figure at all, and then only the line between the legs tells.
        line = (rest_matrix(rig, left.upper) - rest_matrix(rig, right.upper))[:3, 3]
        posed = rotations.unit(rotations.cross(from_rest[:, :3, :3] @ line, up))
        forward = rotations.unit(posed.mean(axis=0))
    built = _squared(forward, rotations.unit(posed.mean(axis=0)))
    return axes @ built * LEVEL, (axes @ posed[..., None])[..., 0] * LEVEL


def _squared(at_rest: Array, posed: Array) -> Array:
    """A rest pose may be a stance with turned hips. The rig then faces along an axis near it."""
    between = at_rest + posed / 3
    axis = np.eye(3)[np.abs(between).argmax()] * np.sign(between)
    return max(at_rest, axis, key=lambda way: float(way @ posed))


def cycle_facing(built: Array, faces: Array) -> Array:
    """A game's cycle faces as its rig was built: its hips may be turned."""
    posed = faces.mean(axis=0)
    return rotations.unit(built if rotations.angle_between(built, posed) < WIDEST_STRAFE else posed)


def _leg_of(held: HeldLimb, held_limbs: list[HeldLimb]) -> HeldLimb:
    return next(x for x in held_limbs if x.limb == held.limb) if held.is_knee else held


def read_again(
    rig: Object, held_limbs: list[HeldLimb], motion: Reading, handmade: list[Lock]
) -> Reading:
    """The same limbs as the rig moves them now."""
    names = list(dict.fromkeys(name for held in held_limbs for name in held.sampled_bones))
    with silenced(handmade):
        samples = locked_pose(Store(rig), names, motion.samples.frames)
    tracks = []
    for held, before in zip(held_limbs, motion.tracks, strict=True):
        now = joints_of(rig, held, samples, motion.to_tracks, before.has_ball)
        moving = "hip", "knee", "ankle", "ball", "rotation", "shin", "toes"
        joints = {name: getattr(now, name) for name in moving}
        tracks.append(replace(before, **joints))
    return replace(motion, samples=samples, figure=replace(motion.figure, limbs=tracks))


def locks_on(held: HeldLimb, locks: Sequence[Lock]) -> list[Lock]:
    bones = [*held.keyed_bones, held.toe]
    return [lock for lock in locks if not _own_bones(lock).isdisjoint(bones)]


def _own_bones(lock: Lock) -> set[str]:
    return {lock.bone, *(lock.limb.bones if lock.limb else ())}


def _frames_held(held: HeldLimb, locks: Sequence[Lock]) -> Array:
    return ranges.whole_frames(span for lock in locks_on(held, locks) for span in lock.spans)


def _under(rig: Object, tops: Sequence[str], bones: list[str]) -> frozenset[str]:
    graph, nodes = Dependencies(), {Node(rig, top) for top in tops}
    return frozenset(
        name for name in bones if nodes and not nodes.isdisjoint(graph.upstream([Node(rig, name)]))
    )


def guessed_up(skeleton: Skeleton, rig_world: Array, from_world: Array) -> list[str]:
    """A note where neither the world nor the rest pose says that this is up."""
    up, rests = from_world[2, :3], rotations.unit(rig_world[:3, :3] @ skeleton.up)
    if up[2] > 0.7 or rests @ up > 0.7:
        return []
    return [
        f"The legs lie level and take steps, so {'XY'[int(abs(up[1]) > 0.7)]} was taken for up. "
        "If the character falls or flies, undo this, and leave the clip out"
    ]


def uprighting(skeleton: Skeleton, samples: PoseSamples) -> Array:
    """A quarter turn for a character that was imported with another axis as its up."""
    matrix = np.eye(4)
    legs = [leg for leg in skeleton.legs if {leg.upper, leg.end} <= samples.pose.keys()]
    if not legs:
        return matrix
    tops = np.array([samples.world(leg.upper)[:, :3, 3] for leg in legs])
    spans = tops - [end_of(leg, {leg.end: samples.world(leg.end)}) for leg in legs]
    height = spans.mean(axis=(0, 1))
    axis = np.round(rotations.unit(height) / 1.7)  # all zero unless it is nearly along one axis
    # Legs that are level may also be lying down; then they neither rest so nor walk across.
    rests_so = rotations.unit(samples.rig_world[0, :3, :3] @ skeleton.up) @ axis > 0.7
    travel, across = np.ptp(tops.mean(axis=0), axis=0), 1 - np.abs(axis)
    goes_across = length(travel * across) > length(height) + 2 * abs(travel @ axis)
    # A body that sits down, falls or rolls goes across too, but its legs stay side by side.
    stride = length(np.ptp((spans - spans.mean(axis=0)) * across, axis=1)).max()
    leg = length(np.diff(legs[0].places(samples.world)[:, 0], axis=0)).sum()
    walks = goes_across and stride > STRIDE * length(height) > STRIDE * EXTENDED * leg
    if axis[:2].any() and (rests_so or walks):
        matrix[:3, :3] = rotations.to_matrix(rotations.swing(axis, UP))
    return matrix
