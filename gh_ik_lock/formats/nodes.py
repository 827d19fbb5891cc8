"""What FBX, glTF and BVH have in common: a tree of nodes, and takes that move them."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from ..motion.arrays import LocalMatrices, Matrices, Seconds
from ..motion.rotations import decompose, inverse, length, multiply

PARTS = ("location", "rotation", "scale")
#: The custom property by which an importer tells which node a bone or an object was.
NODE_TAG = "gh_ik_lock_node"
#: From a file that has Y up to Blender's world.
Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


ROUNDING = 1e-6
#: As a share of the hips' height: 0.3 mm on a human.
BESIDE_AXIS = 3e-4


def differing(old: LocalMatrices, new: LocalMatrices) -> set[str]:
    """Which of the PARTS."""
    (place, turn, scale), (new_place, new_turn, new_scale) = map(decompose, (old, new))
    gaps = (
        np.abs(new_place - place).max() / max(np.abs(new_place).max(), 1e-2),
        length(multiply(new_turn, inverse(turn))[:, 1:]).max(),
        np.abs(new_scale - scale).max(),
    )
    return {part for part, gap in zip(PARTS, gaps, strict=True) if gap > ROUNDING}


def off_axis(children: Sequence[Matrices]) -> Matrices:
    """A small move for a root that has a child right on its Y axis.

    Blender's FBX importers connect such a child, and it then ignores the keys of its location.
    """
    move = np.eye(4)
    for x, y, z in (child[:3, 3] for child in children):
        if np.hypot(x, z) < BESIDE_AXIS * y / 2:
            move[2, 3] = -BESIDE_AXIS * y
    return move


class NodeFile(Protocol):
    """Nodes and takes are numbers. Matrices have a row for each of the seconds."""

    #: What had to change besides curves.
    notes: list[str]

    @property
    def to_blender(self) -> Matrices:
        """From the file's axes and units to Blender's."""

    def name_of(self, node: int) -> str: ...

    def parent_of(self, node: int) -> int | None: ...

    def local(self, take: int, node: int, seconds: Seconds) -> LocalMatrices:
        """The node within its parent."""

    def put(
        self,
        take: int,
        node: int,
        seconds: Seconds,
        matrices: LocalMatrices,
        parts: Collection[str],
    ) -> None:
        """Key these of the PARTS, so that `local` gives the matrices."""

    def add_root(self, name: str, children: Sequence[int]) -> int:
        """A new joint between these nodes and their parent, which moves none of them."""

    def trim(self, take: int, seconds: Seconds) -> None:
        """Keep only these frames of a take, and have it start at time zero."""

    def encode(self, ending: str) -> bytes: ...
