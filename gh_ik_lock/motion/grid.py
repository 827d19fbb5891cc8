"""Thin points to one for each cell of a grid."""

import numpy as np

from .arrays import Rows, Vectors
from .rotations import dot, length

#: Turns a cell's place along the three axes into one number.
_NUMBERING = 2.0 ** np.array([0, 16, 32])


def outermost_in_cells(ways: Vectors, side: float, shift: Vectors | float = 0.0) -> Rows:
    """In each cell, the longest of these ways from a middle. `shift` moves them on the grid."""
    rows = np.argsort(-length(ways))
    cells = dot(np.floor((ways[rows] + shift) / side), _NUMBERING)
    return np.asarray(rows[np.unique(cells, return_index=True)[1]])
