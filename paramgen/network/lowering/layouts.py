"""The orders in which the microkernels read int8 weights. See `kernels/microkernels.h`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.network.program import InstructionSet

COLUMNS, BLOCK_ROWS, LANES, MOST_TAPS = 4, 8, 4, 81


class Layout(NamedTuple):
    """Rows and terms are each split into axes of the sizes given, after one for all the rest. An
    order lists those axes as they are stored. The rows' axes are numbered before the terms'."""

    rows: tuple[int, ...]
    terms: tuple[int, ...]
    order: tuple[int, ...]

    def arranged(self, weights: Array) -> Array:
        """Takes rows x terms, which the axes must divide."""
        rows, terms = weights.shape
        outer_rows, outer_terms = rows // np.prod(self.rows), terms // np.prod(self.terms)
        split = weights.reshape(outer_rows, *self.rows, outer_terms, *self.terms)
        return split.transpose(self.order).reshape(-1)


class Microkernels(NamedTuple):
    tile: Layout
    tile_rows: int  # Rows are padded to a multiple of this,
    terms: int  # and the depth to one of this. A block leaves out the terms that are left over.
    run_terms: int  # Each row of a window is padded to a multiple of this.
    panel_bytes: int  # for each element
    block: Layout
    raised_rows: slice  # those of a block whose weights are stored with 128 added
    two_taps: Layout  # of a depthwise filter, where the rows are channels


MICROKERNELS = {
    InstructionSet.PORTABLE: Microkernels(
        tile=Layout((4,), (1,), (0, 2, 3, 1)),
        tile_rows=4,
        terms=4,
        run_terms=1,
        panel_bytes=2,
        block=Layout((8,), (1,), (0, 2, 3, 1)),
        raised_rows=slice(None),
        two_taps=Layout((4,), (1,), (0, 2, 3, 1)),
    ),
    InstructionSet.ARM_DSP: Microkernels(
        tile=Layout((2,), (2, 2), (0, 2, 4, 3, 1)),
        tile_rows=2,
        terms=4,
        run_terms=4,
        panel_bytes=2,
        block=Layout((4, 2), (2, 2), (0, 3, 5, 1, 4, 2)),
        raised_rows=slice(None, None, 2),
        two_taps=Layout((2, 2), (2,), (0, 3, 1, 4, 2)),
    ),
    InstructionSet.HELIUM: Microkernels(
        tile=Layout((2,), (16,), (0, 2, 1, 3)),
        tile_rows=2,
        terms=16,
        run_terms=1,
        panel_bytes=1,
        block=Layout((4,), (16,), (0, 2, 1, 3)),
        raised_rows=slice(0),
        two_taps=Layout((4,), (1,), (0, 2, 3, 1)),
    ),
}


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def tile_shape(kernels: Microkernels, rows: int, runs: int, terms: int) -> tuple[int, int, int]:
    """The rows, the terms of a run and the depth, with their padding."""
    run = rounded_up(terms, kernels.run_terms)
    return rounded_up(rows, kernels.tile_rows), run, rounded_up(runs * run, kernels.terms)


def in_tiles(kernels: Microkernels, filters: Array) -> Array:
    """Takes rows x runs x terms, where a run is one row of a window."""
    rows, runs, terms = filters.shape
    all_rows, run, depth = tile_shape(kernels, rows, runs, terms)
    padded = np.zeros((all_rows, depth), np.int8)
    padded[:rows, (np.arange(runs)[:, None] * run + np.arange(terms))] = filters
    return kernels.tile.arranged(padded)


def lane_channels(channels: int) -> Array:
    """A depthwise convolution's channels in fours. The last four end with the last channel."""
    firsts = np.minimum(np.arange(0, channels, LANES), channels - LANES)
    return (firsts[:, None] + np.arange(LANES)).reshape(-1)


def in_lanes(kernels: Microkernels, filters: Array) -> Array:
    """Takes `lane_channels` x an odd number of taps. All but the first tap go in twos."""
    groups = len(filters) // LANES
    paired = kernels.two_taps.arranged(filters[:, 1:]).reshape(groups, filters[:LANES, 1:].size)
    return np.hstack([filters[:, 0].reshape(groups, LANES), paired])


def in_blocks(kernels: Microkernels, weights: Array) -> Array:
    """Takes rows x depth. What fills no block stays in its plain order, so nothing is padded."""
    count, depth = len(weights) // BLOCK_ROWS, weights.shape[1]
    rows, terms = count * BLOCK_ROWS, depth - depth % kernels.terms
    body = weights[:rows, :terms].astype(np.int8)
    body[kernels.raised_rows] ^= -128
    blocks = kernels.block.arranged(body).reshape(count, BLOCK_ROWS * terms)
    tails = weights[:rows, terms:].reshape(count, BLOCK_ROWS * (depth - terms))
    return np.concatenate([np.hstack([blocks, tails]).reshape(-1), weights[rows:].reshape(-1)])
