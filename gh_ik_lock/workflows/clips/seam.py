"""Measure where the clip that plays meets its next lap."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_bones
from ...blender.sampling import sample_pose
from ...blender.typed import present
from ...cleanup.course import Course
from ...cleanup.root_motion import SHORTEST_TRAVEL
from ...cleanup.seams import comes_back
from ...cleanup.tracks import LEVEL, UP
from ...motion import fk, rotations
from ...motion.rotations import Array, length
from ...skeleton import recognise
from ...skeleton.naming import hint
from .playing import assigned_clip, clip_times
from .travel import Reading, read_travel

#: Of a leg, or in radians: a gap that shows.
OPEN = 1e-3
#: This many poses show how far a clip gets from its first.
POSES = 24


@dataclass(frozen=True)
class SeamReading:
    reading: Reading
    times: Array
    #: The move in the world from one lap to the next.
    lap: Array
    #: The widest gap between a joint's ends, and the largest change of its speed there.
    gap: float
    kink: float
    #: The same gap for the legs alone.
    gap_of_legs: float
    is_closed: bool
    is_cycle: bool

    @property
    def size(self) -> float:
        return self.reading.travel.size

    @property
    def cut(self) -> str:
        """Says why it cannot be closed; empty if it has no cut."""
        if self.is_closed or len(self.reading.travel.parts) == 1:
            return ""
        first, last = self.times[self.reading.travel.main][[0, -1]]
        return (
            "The clip has a cut or a calibration pose, so it cannot loop. Give its action the "
            f"manual frame range {first:g} to {last:g}, or trim it to that"
        )


def read_seam(rig: Object, frames: tuple[int, int]) -> SeamReading:
    skeleton, times = recognise(rig), clip_times(assigned_clip(rig), frames)
    reading = read_travel(rig, skeleton, "", frames, times)
    lap, size, hips = _lap(reading), reading.travel.size, present(skeleton.hips)
    rows = np.r_[0, 1, np.arange(2, len(times) - 2, 1 + len(times) // POSES), -2, -1]
    samples = sample_pose(rig, rest_bones(rig).keys(), times[rows])
    world = {bone: samples.world(bone) for bone in rest_bones(rig).keys()}  # noqa: SIM118
    # Scenery, such as an IK target that nothing uses, stays behind while the body travels.
    is_still = np.allclose(lap, np.eye(4), atol=1e-6)
    going = {bone for bone, x in world.items() if is_still or travels(x, lap, size)}

    def joints(bones: list[str]) -> Array:
        own = [world[bone] for bone in bones if bone in going] or [samples.rig_world]
        return np.array(own)[..., :3, 3].swapaxes(0, 1)

    def gap_of(points: Array) -> float:
        return float(length(rotations.transform(lap, points[0]) - points[-1]).max())

    points, steps = joints(skin_bones(rig)), np.diff(times)[[0, -1]] / reading.travel.fps
    first, second = rotations.transform(lap, points[:2])
    kink = (second - first) / steps[0] - (points[-1] - points[-2]) / steps[1]
    starts = {bone: lap @ x[0] if bone in going else x[0] for bone, x in world.items()}
    return SeamReading(
        reading,
        times,
        lap,
        gap=gap_of(points),
        kink=float(length(kink).max()),
        gap_of_legs=gap_of(joints([x for leg in skeleton.legs for x in leg.chain])),
        is_closed=all(_apart(x[-1], starts[bone], size) < OPEN for bone, x in world.items()),
        is_cycle=comes_back(points - world[hips][:, None, :3, 3], gap_of(points), size),
    )


def skin_bones(rig: Object) -> list[str]:
    bones = rest_bones(rig)
    skin = [x.name for x in bones if x.use_deform and not hint(x.name).is_mechanism]
    return skin or list(bones.keys())


def _lap(reading: Reading) -> Array:
    """What is too small to be meant is left out, and so gets closed."""
    clip = reading.travel
    body = (clip.root_course if clip.is_on_root else clip.body).at(np.array([0, -1]))
    goes = not clip.goes_nowhere and body.distance > SHORTEST_TRAVEL * clip.size
    way = (body.place[1] - body.place[0]) * (LEVEL * goes + UP * clip.climbs)
    ends = Course(body.place[0] + [0 * way, way], np.array([0, clip.meant_turn(body)]))
    return np.asarray(fk.inverted(reading.upright) @ ends.since(0)[1] @ reading.upright)


def travels(world: Array, lap: Array, size: float) -> bool:
    """Whether it ends nearer to where the lap would take it than to where it started."""
    return _apart(world[-1], lap @ world[0], size) < _apart(world[-1], world[0], size)


def _apart(one: Array, other: Array, size: float) -> float:
    axes = length((one - other)[:3, :3].T) / max(float(length(other[:3, :3].T).max()), 1e-9)
    return float(length(one[:3, 3] - other[:3, 3]) / size + axes.mean())
