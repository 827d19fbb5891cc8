"""The joints of a BVH file: where they are, and new numbers for them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..motion import channels, rotations
from ..motion.arrays import LocalMatrices, Seconds, Vectors
from .bvh_text import Bvh, Joint, completed
from .nodes import Y_UP

#: A channel that moves less than this, in degrees or in the file's units, is not needed.
UNCHANGED = {"rotation": 5e-3, "position": 2e-5}
KINDS = {"location": "position", "rotation": "rotation"}


class BvhNodes:
    """A `NodeFile` of one take, whose nodes are the joints' numbers. Times are every frame's."""

    to_blender = Y_UP

    def __init__(self, bvh: Bvh) -> None:
        self.bvh, self._joints = bvh, dict(enumerate(bvh.joints))
        self.notes: list[str] = []
        self._order = list(self._joints)
        columns = iter(np.array([row.split() for row in bvh.rows], "S").T)
        #: By node and channel: its numbers as text.
        self._words = {
            node: {channel.lower(): next(columns) for channel in joint.channels}
            for node, joint in self._joints.items()
        }

    def name_of(self, node: int) -> str:
        return self._joints[node].name

    def parent_of(self, node: int) -> int | None:
        earlier = reversed(self._order[: self._order.index(node)])
        return next((x for x in earlier if self._joints[x].depth < self._joints[node].depth), None)

    def _values(self, node: int, kind: str) -> Vectors:
        still = self._joints[node].offset if kind == "position" else ("0",) * 3
        values = np.tile(np.array(still, float), (len(self.bvh.rows), 1))
        for column, axis in enumerate("xyz"):
            if axis + kind in self._words[node]:
                values[:, column] = self._words[node][axis + kind].astype(float)
        return values

    def _rotation_order(self, node: int) -> str:
        """The file lists the outermost turn first, and Blender the innermost."""
        full = completed(self._joints[node].channels, "rotation")
        return "".join(x[0].upper() for x in reversed(full) if x.lower().endswith("rotation"))

    def local(self, take: int, node: int, seconds: Seconds) -> LocalMatrices:
        angles = np.radians(self._values(node, "rotation"))
        turn = channels.to_quaternions(angles, self._rotation_order(node))
        return rotations.compose(self._values(node, "position"), turn, np.ones(3))

    def put(
        self,
        take: int,
        node: int,
        seconds: Seconds,
        matrices: LocalMatrices,
        parts: Collection[str],
    ) -> None:
        place, turn, _ = rotations.decompose(matrices)
        source = np.radians(self._values(node, "rotation"))
        angles = np.degrees(channels.follow(turn, self._rotation_order(node), source))
        for part, values in (("location", place), ("rotation", angles)):
            if part in parts:
                self._put(node, KINDS[part], values)

    def _put(self, node: int, kind: str, values: Vectors) -> None:
        joint, words = self._joints[node], self._words[node]
        moves = np.abs(values - self._values(node, kind)).max(axis=0) > UNCHANGED[kind]
        if any(
            moved and axis + kind not in words for axis, moved in zip("xyz", moves, strict=True)
        ):
            joint = self._joints[node] = replace(joint, channels=completed(joint.channels, kind))
            self.notes.append(f"'{joint.name}' now has all three {kind} channels, which it needed")
        for axis, column in zip("xyz", values.T, strict=True):
            if axis + kind in map(str.lower, joint.channels):
                words[axis + kind] = np.char.mod("%.6f", column.round(6) + 0.0).astype("S")

    def add_root(self, name: str, children: Sequence[int]) -> int:
        root = len(self._joints)
        self._joints = {
            x: replace(joint, depth=joint.depth + 1) for x, joint in self._joints.items()
        }
        own = completed(completed((), "rotation"), "position")
        self._joints[root], self._order = Joint(name, 0, ("0",) * 3, own), [root, *self._order]
        self._words[root] = {channel.lower(): np.full(len(self.bvh.rows), b"0") for channel in own}
        return root

    def trim(self, take: int, seconds: Seconds) -> None:
        rate = (len(seconds) - 1) / (seconds[-1] - seconds[0])
        rows = slice(round(seconds[0] * rate), round(seconds[-1] * rate) + 1)
        self.bvh = replace(self.bvh, rows=self.bvh.rows[rows])
        self._words = {x: {y: z[rows] for y, z in own.items()} for x, own in self._words.items()}

    def encode(self, ending: str) -> bytes:
        joints = [self._joints[node] for node in self._order]
        columns = [
            self._words[x][name.lower()] for x in self._order for name in self._joints[x].channels
        ]
        rows = [b" ".join(row).decode() for row in zip(*columns, strict=True)]
        return replace(self.bvh, joints=joints, rows=rows).encode()
