"""The normal equations of one step. A frame is tied to its neighbours alone, so time is linear."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from math import log2
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Array
from .quantity import Quantity

#: Frames in a block: as many as the longest stencil reaches.
BLOCK = 2
#: For the equations of one piece of a long clip, and for what is kept to spare work on the pieces.
PIECE_BYTES, KEPT_BYTES = 8 << 20, 256 << 20
#: Larger than any block's inverse.
HUGE = 1e100
#: To factor a larger block, LAPACK starts threads too.
LARGEST_AT_ONCE = 31


def best_step(quantities: list[Quantity], width: int) -> Array:
    """The change of the unknowns that costs least, indexed [frame, unknown].

    The equations grow with the square of the width. So a long clip is taken in pieces, each of
    which is reduced to the blocks at its ends.
    """
    count = len(quantities[0].values)
    blocks, block_bytes = -(-count // BLOCK), 16 * (width * BLOCK) ** 2
    if blocks * block_bytes <= PIECE_BYTES:
        steps = _solved(_equations(quantities, width, 0, blocks))
    else:
        length = 2 ** max(int(log2(PIECE_BYTES / block_bytes)), 4)
        kept = KEPT_BYTES // (length * block_bytes)
        steps = _solved_in_pieces(partial(_equations, quantities, width), blocks, length, kept)
    return steps.reshape(-1, width)[:count]


def stacked(quantities: list[Quantity], width: int, frames: slice) -> tuple[Array, Array, Array]:
    """All their rows: the Jacobian [frame, row, unknown], the bands, and the forces."""
    count = len(quantities[0].values[frames])
    bands = np.concatenate([x.bands[:, frames].reshape(3, count, -1) for x in quantities], axis=2)
    force = np.concatenate([x.force[frames].reshape(count, -1) for x in quantities], axis=1)
    jacobian, row = np.zeros((*force.shape, width)), 0
    for each in quantities:
        size = each.values[0].size
        if isinstance(each.jacobian, Mapping):
            for column, slope in each.jacobian.items():
                jacobian[:, row, column] = slope[frames] if isinstance(slope, np.ndarray) else slope
        else:
            jacobian[:, row : row + size] = each.jacobian[frames].reshape(count, size, width)
        row += size
    return jacobian, bands, force


class _System(NamedTuple):
    """Blocks of frames, of which each is tied only to the next."""

    own: Array
    onward: Array
    pull: Array


def _equations(quantities: list[Quantity], width: int, start: int, stop: int) -> _System:
    """Of these blocks. The unknowns past the clip's end are zero."""
    count, first = len(quantities[0].values), start * BLOCK
    blocks, size, last = stop - start, width * BLOCK, min(stop * BLOCK, count)
    jacobian, weights, force = stacked(quantities, width, slice(first, last + 2))
    bands, pull = np.zeros((3, blocks * BLOCK, width, width)), np.zeros((blocks * BLOCK, width))
    bands[0, last - first :] = np.eye(width)
    pull[: last - first] = (force[:, None] @ jacobian)[: last - first, 0]
    for apart in range(3):
        end = max(min(last, count - apart) - first, 0)
        ahead = jacobian[apart : end + apart] * weights[apart, :end, :, None]
        bands[apart, :end] = jacobian[:end].swapaxes(1, 2) @ ahead
    ties = np.zeros((blocks, size, 2 * size))
    for frame, apart in product(range(BLOCK), range(3)):
        own, onward = (slice(at * width, (at + 1) * width) for at in (frame, frame + apart))
        ties[:, own, onward] = bands[apart, frame::BLOCK]
        if apart and frame + apart < BLOCK:
            ties[:, onward, own] = ties[:, own, onward].swapaxes(1, 2)
    return _System(ties[..., :size], ties[..., size:], pull.reshape(blocks, size, 1))


def _solved(system: _System) -> Array:
    (own, _, pull), rounds = _reduced(system, 1)
    return _filled(_divided(own, pull), rounds)


def factored(blocks: Array) -> tuple[Array, Array] | None:
    """The pivots of symmetric blocks, and matrices F with F Fᵀ as their inverse.

    None unless all are positive definite. `np.linalg.solve` would start threads for each block.
    """
    if (size := blocks.shape[1]) > LARGEST_AT_ONCE:
        return _factored_by_halves(blocks, size // 2)
    # With the identity below a block, its Cholesky factor has its own inverse below it.
    bordered = np.zeros((len(blocks), 2 * size, 2 * size))
    bordered[:, :size, :size] = blocks
    bordered[:, size:, :size] = identity = np.eye(size)
    bordered[:, size:, size:] = HUGE * identity
    try:
        factor = np.linalg.cholesky(bordered)
    except np.linalg.LinAlgError:
        return None
    return factor.diagonal(axis1=1, axis2=2)[:, :size] ** 2, factor[:, size:, :size]


def _factored_by_halves(blocks: Array, half: int) -> tuple[Array, Array] | None:
    if (first := factored(blocks[:, :half, :half])) is None:
        return None
    ties = first[1].swapaxes(1, 2) @ blocks[:, :half, half:]
    if (second := factored(blocks[:, half:, half:] - ties.swapaxes(1, 2) @ ties)) is None:
        return None
    whole = np.zeros(blocks.shape)
    whole[:, :half, :half], whole[:, half:, half:] = first[1], second[1]
    whole[:, :half, half:] = -first[1] @ ties @ second[1]
    return np.hstack([first[0], second[0]]), whole


def _divided(own: Array, sides: Array) -> Array:
    if (found := factored(own)) is None:
        return np.linalg.solve(own, sides)  # Rounding has left a block indefinite.
    return np.asarray(found[1] @ (found[1].swapaxes(1, 2) @ sides))


def _solved_in_pieces(
    equations: Callable[[int, int], _System], blocks: int, length: int, kept: int
) -> Array:
    """`length` is a power of two. All but the first `kept` pieces are reduced twice."""

    def piece(number: int) -> tuple[_System, list[Array]]:
        system = equations(number * length, (number + 1) * length + 1)
        # The last block is the first of the next piece, and is counted there.
        if number < pieces - 1:
            system.own[-1] = system.pull[-1] = 0
        return _reduced(system, 2)

    pieces, rounds = -(-(blocks - 1) // length), {}
    ends = _System(*(np.zeros((pieces + 1, *x.shape[1:])) for x in equations(0, 1)))
    for number in range(pieces):
        (own, onward, pull), own_rounds = piece(number)
        ends.own[number : number + 2] += own
        ends.pull[number : number + 2] += pull
        ends.onward[number] = onward[0]
        if number < kept:
            rounds[number] = own_rounds
    at_ends = _solved(ends)
    inner = (_filled(at_ends[n : n + 2], rounds.get(n) or piece(n)[1]) for n in range(pieces))
    return np.concatenate([*(each[:-1] for each in inner), at_ends[-1:]])


def _reduced(system: _System, left: int) -> tuple[_System, list[Array]]:
    """Eliminate every other block until so many are left. Each round tells how to fill them in."""
    (own, onward, pull), rounds = system, []
    while len(own) > left:
        size, odd, inner = own.shape[1], len(own) // 2, (len(own) - 1) // 2
        before, after = onward[: 2 * odd : 2], onward[1::2]
        ties = np.concatenate([before.swapaxes(1, 2), pull[1::2], after], axis=2)
        solved = _divided(own[1::2], ties)
        back, forth = before @ solved, after[:inner].swapaxes(1, 2) @ solved[:inner, :, size:]
        own, pull, onward = own[::2].copy(), pull[::2].copy(), np.zeros_like(own[::2])
        own[:odd] -= back[..., :size]
        own[1:] -= forth[..., 1:]
        pull[:odd] -= back[..., size : size + 1]
        pull[1:] -= forth[..., :1]
        onward[:odd] = -back[..., size + 1 :]
        rounds.append(solved)
    return _System(own, onward, pull), rounds


def _filled(even: Array, rounds: list[Array]) -> Array:
    for solved in reversed(rounds):
        size, odd, inner = even.shape[1], len(solved), len(even) - 1
        result = np.empty((len(even) + odd, size, 1))
        result[::2] = even
        result[1::2] = solved[..., size : size + 1] - solved[..., :size] @ even[:odd]
        result[1 : 2 * inner : 2] -= solved[:inner, :, size + 1 :] @ even[1:]
        even = result
    return even
