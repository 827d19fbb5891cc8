"""A source's clip with its contacts. It needs no rig, so it outlasts the file that it came from."""

from dataclasses import dataclass, replace

import numpy as np

from ..cleanup.calibration import FLAT
from ..cleanup.contacts import Contacts
from ..cleanup.course import lap_moves
from ..cleanup.soles import BALL, HEEL
from ..motion.arrays import Array, Mask, Matrices, Numbers, PerFrame, Rows, Vectors
from ..motion.rotations import angle_between, apply, length, swing, to_matrix, unit
from .build import NONE, Build, Pose

#: A clip whose last pose is this near to its first is a loop.
SAME_POSE = 0.003
#: A foot that mostly stands further from its rest pose is meant to.
TIPTOE = np.radians(30)
LAP_MARGIN_SECONDS = 1.2


@dataclass(frozen=True)
class Tread:
    """How a foot, a hand or a knee meets the ground."""

    contacts: Contacts
    #: [frame, part] the heights that its sole is to have, and those of its parts that bear.
    heights: Numbers
    bears: Mask
    #: The height of the lowest of those, in a contact.
    level: PerFrame
    on_floor: Mask
    #: The frames beside a contact on which the sole slides slowly. They count as firm.
    shuffles: Mask

    def at(self, rows: Rows | slice) -> "Tread":
        arrays = self.heights, self.bears, self.level, self.on_floor, self.shuffles
        return Tread(self.contacts.at(rows), *(each[rows] for each in arrays))

    def moved(self, moves: Matrices) -> "Tread":
        """By a matrix for each frame, which keeps up as up."""
        scale, rise = moves[:, 2, 2], moves[:, 2, 3]
        return replace(
            self,
            heights=self.heights * scale[:, None] + rise[:, None],
            level=self.level * scale + rise,
        )


@dataclass(frozen=True)
class Performance:
    build: Build
    pose: Pose
    fps: float
    #: By the limb's title.
    ends: dict[str, Tread]
    knees: dict[str, Tread]
    #: False in a swim, a flight, a fall or a hang.
    has_ground: Mask
    #: From each frame to the next: the move of the ground under a clip on the spot.
    belt: Vectors
    #: The stretches between cuts.
    parts: list[slice]
    #: The length of its legs, where `pose` is measured in another figure's.
    scale: float = 1.0

    @property
    def unscaled(self) -> Pose:
        """In its own leg lengths, as its skin is."""
        return Pose(self.pose.places / self.scale, self.pose.turns)

    def at(self, rows: Rows | slice) -> "Performance":
        pose = self.pose.at(rows)
        return replace(
            self,
            pose=pose,
            ends={title: x.at(rows) for title, x in self.ends.items()},
            knees={title: x.at(rows) for title, x in self.knees.items()},
            has_ground=self.has_ground[rows],
            belt=self.belt[rows],
            parts=[slice(0, len(pose))],
        )

    def moved(self, moves: Matrices) -> "Performance":
        moves = np.broadcast_to(moves, (len(self.pose), 4, 4))
        return replace(
            self,
            pose=self.pose.moved(moves),
            ends={title: x.moved(moves) for title, x in self.ends.items()},
            knees={title: x.moved(moves) for title, x in self.knees.items()},
            belt=apply(moves[:, :3, :3], self.belt),
            scale=self.scale * float(moves[0, 2, 2]),
        )

    def with_flat_feet(self) -> "Performance":
        """Capture's rest pose does not tell how a foot lies on the floor, but its steps do."""
        build, axes = self.build, self.build.axes.copy()
        for leg in build.legs:
            tread = self.ends[leg.title]
            stands = tread.contacts.firm & (tread.contacts.parts == BALL)
            for joint in (x for x in (leg.end, leg.toe) if x != NONE and stands.any()):
                heels = (tread.heights[:, HEEL] - tread.heights[:, BALL])[stands]
                ups = self.pose.turns[stands, joint, 2][heels <= np.quantile(heels, FLAT)]
                up = unit(np.median(ups, axis=0))
                if angle_between(up, axes[joint][:, 2]) < TIPTOE:
                    axes[joint] = to_matrix(swing(axes[joint][:, 2], up)) @ axes[joint]
        return replace(self, build=replace(build, axes=axes))

    def played_on(self) -> tuple["Performance", slice]:
        """A loop with some of the laps before and after it, so that what is solved loops too.

        With it, where its own frames are.
        """
        count, lap = len(self.pose), self._lap()
        if lap is None:
            return self, slice(0, count)
        margin = round(LAP_MARGIN_SECONDS * self.fps)
        laps, rows = np.divmod(np.arange(-margin, count + margin), count - 1)
        longer = self.at(rows).moved(lap_moves(lap, laps))
        own = slice(margin, margin + count)
        longer.pose.places[own], longer.pose.turns[own] = self.pose.places, self.pose.turns
        return longer, own

    def _lap(self) -> Array | None:
        build, ends = self.build, self.pose.at(np.array([0, -1]))
        turn = ends.turns[1, build.hips] @ ends.turns[0, build.hips].T
        angle, lap = np.arctan2(turn[1, 0], turn[0, 0]), np.eye(4)
        angle *= abs(angle) > SAME_POSE
        lap[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        way = ends.places[1, build.hips] - lap[:3, :3] @ ends.places[0, build.hips]
        lap[:3, 3] = way * (np.abs(way) > SAME_POSE * self.scale)
        gaps = length(ends.moved(lap).places[0] - ends.places[1])[build.carried[build.hips]]
        return lap if gaps.max() < SAME_POSE * self.scale and len(self.pose) > 2 else None
