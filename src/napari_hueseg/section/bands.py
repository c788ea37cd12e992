"""Following a dense band, straight or gently curved, by its two edges.

A band is a chain of straight links, each a few rows long. A link earns the least of three things:
the rise at its left edge, the fall at its right, and the height of its inside over both its sides.
It pays a toll, so that a chain ends where its edges do and gains nothing by joining separate blobs.
"""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.jit import kernel
from napari_hueseg.core.types import Array

#: A link's length in rows, and the most columns that it may move by.
LINK, REACH = 12, 16
#: A link's move is that of the link before it, or a neighbour in this list.
MOVES = np.arange(-REACH, REACH + 1, 2)
#: How many cells to each side a band is compared with.
BESIDE = 8
#: The change in value that makes a full edge. A larger one earns no more.
FULL_STEP = 0.5
#: What a link pays for its length, and for a bend, as shares of what it can earn.
TOLL, BEND = 0.25, 0.25
#: By what share of a band's width its edges may stray.
STRAY = 1 / 12


class Band(NamedTuple):
    """Measures in cells."""

    #: The length of full edge that it has on both sides, less the tolls.
    score: float
    length: float
    width: float
    #: (h, w): how far each cell lies to one side of its middle, which is infinite past its ends.
    across: Array

    @property
    def outside(self) -> Array:
        """(h, w): how far each cell is from the band, which is negative within it."""
        return np.asarray(np.abs(self.across) - self.width / 2)


def best_band(values: Array, valid: Array, widths: Array, least: float) -> Band | None:
    """The band of (h, w) values that scores most, if over ``least``. The ``widths`` must rise."""
    down, sideways = _downwards(values, valid, widths), _downwards(values.T, valid.T, widths)
    best = down if down.score >= sideways.score else sideways._replace(across=sideways.across.T)
    return best if best.score > least else None


def _downwards(values: Array, valid: Array, widths: Array) -> Band:
    """The best band that runs more or less from top to bottom."""
    levels = np.pad(values / FULL_STEP, ((0, 0), (REACH + BESIDE,) * 2), "edge").astype(
        np.float32, order="C"
    )
    pairs = levels[:, :-1] + levels[:, 1:]
    steps = np.zeros((len(values), values.shape[1] + 2 * REACH), np.float32)  # into each cell
    first = REACH + BESIDE
    rises = (pairs[:, first + 2 : -first] - pairs[:, first : -first - 2]) / 2
    steps[:, REACH + 2 : -REACH - 1] = rises.clip(-1, 1) * (valid[:, :-3] & valid[:, 3:])
    chain = np.zeros((len(values) // LINK, 3))
    score, width = _best_chain(_along_links(steps), _along_links(levels), widths, chain)

    y = np.arange(len(values))
    link = np.minimum(y // LINK, len(chain) - 1)
    used, start, move = chain[link].T
    stretch = np.hypot(1, move / LINK)
    middle = np.where(used, start + move * (y - link * LINK + 0.5) / LINK - 0.5, np.inf)
    across = (np.arange(values.shape[1]) - middle[:, None]) / stretch[:, None]
    return Band(score, float(stretch @ used), width, across)


@kernel
def _along_links(padded: Array) -> Array:
    """(links, moves, w): the mean value along each link, by the column at which it starts."""
    means = np.zeros((len(padded) // LINK, len(MOVES), padded.shape[1] - 2 * REACH), np.float32)
    for y in range(len(means) * LINK):
        for m in range(len(MOVES)):
            shift = round(MOVES[m] * (y % LINK + 0.5) / LINK)
            out, row = means[y // LINK, m], padded[y, REACH + shift :]
            for x in range(len(out)):
                out[x] += row[x] * np.float32(1 / LINK)
    return means


def _best_chain(edges: Array, levels: Array, widths: Array, chain: Array) -> tuple[float, float]:
    """The best score and its width. ``chain`` gets each link's use, middle column and move."""
    links, moves, columns = edges.shape
    # The sum of the levels before each column, and the mean of ``BESIDE`` from it onwards.
    sums, beside = np.zeros((2, *levels.shape), np.float32)
    np.cumsum(levels[..., :-1], axis=2, out=sums[..., 1:])
    beside[..., :-BESIDE] = (sums[..., BESIDE:] - sums[..., :-BESIDE]) / BESIDE
    steps, earned = np.stack([edges, -edges]), np.empty(columns, np.float32)
    best, best_width, stray, flat = 0.0, 0.0, 0, steps.reshape(-1)
    for width in widths.tolist():
        while stray < int(width * STRAY):
            stray += 1
            np.maximum(np.maximum(flat[:-2], flat[2:]), flat[1:-1], out=flat[1:-1])
        totals = np.zeros((links + 1, moves + 2, columns + 2 * REACH), np.float32)
        _add_links(steps[0], steps[1], sums, beside, width, earned, totals)
        if (highest := float(totals.max())) > best:
            best, best_width = highest, width
            _trace(totals, chain)
    return best, best_width


@kernel
def _add_links(
    rises: Array,
    falls: Array,
    sums: Array,
    beside: Array,
    width: float,
    earned: Array,
    totals: Array,
) -> None:
    """The best score of a chain that ends with each link, by the column at which that link ends."""
    links, moves, columns = rises.shape
    bend, toll, zero = np.float32(BEND * LINK), np.float32(TOLL), np.float32(0)
    for i in range(links):
        for m in range(moves):
            length = np.float32(np.hypot(LINK, MOVES[m]))
            span = round(width * length / LINK)
            count, share = max(columns - span - 1, 0), np.float32(1 / span)
            first, last = sums[i, m, BESIDE:], sums[i, m, BESIDE + span :]
            left, right = beside[i, m], beside[i, m, BESIDE + span :]
            for x in range(count):
                earned[x] = (last[x] - first[x]) * share - max(left[x], right[x])
            rise, fall = rises[i, m], falls[i, m, span:]
            for x in range(count):
                earned[x] = (min(earned[x], min(rise[x], fall[x])) - toll) * length
            at = REACH + span // 2
            a, b, c = totals[i, m, at:], totals[i, m + 1, at:], totals[i, m + 2, at:]
            out = totals[i + 1, m + 1, at + MOVES[m] :]
            for x in range(count):
                out[x] = max(max(b[x], max(a[x], c[x]) - bend) + earned[x], zero)


def _trace(totals: Array, chain: Array) -> None:
    """Go back from the highest total to where its chain began."""
    i, m, x = np.unravel_index(totals.argmax(), totals.shape)
    chain[:] = 0
    while totals[i, m, x] > 0:
        i, move = i - 1, MOVES[m - 1]
        x -= move
        chain[i] = 1, x - REACH, move
        bent = m - 1 if totals[i, m - 1, x] > totals[i, m + 1, x] else m + 1
        if totals[i, bent, x] - BEND * LINK > totals[i, m, x]:
            m = bent
