"""What FBX, glTF and BVH have in common: a tree of nodes, and takes that move them."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from ..motion.arrays import LocalMatrices, Matrices, Seconds

PARTS = ("location", "rotation", "scale")
#: The custom property by which an importer tells which node a bone or an object was.
NODE_TAG = "gh_ik_lock_node"
#: From a file that has Y up to Blender's world.
Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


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

    def encode(self, ending: str) -> bytes: ...
