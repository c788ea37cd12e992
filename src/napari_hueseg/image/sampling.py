"""The fixed sample of pixels that a recipe is fitted on.

Pixels are taken at full resolution, because a thumbnail's averaging invents colours. Their places
depend on the image's shape and on which pixels are valid, never on chunks or threads.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import Array
from napari_hueseg.image.lazy import BLOCK
from napari_hueseg.image.patches import MAX_PATCHES, PATCH, batches, scatter, spread_patches
from napari_hueseg.image.source import Source, Tile
from napari_hueseg.image.windows import Window, grid, whole

#: Reads (n, d) values from a tile at (n, 2) points, given the (n, 4) bounds of each point's patch.
Probe = Callable[[Tile, Array, Array], Array]

#: Steps of about 4 px in eight directions: just past the reach of the low-pass filter.
_STEPS = np.array([[0, 4], [3, 3], [4, 0], [3, -3], [0, -4], [-3, -3], [-4, 0], [-3, 3]])


class Sample(NamedTuple):
    """(d, n) values at the sampled pixels, and at a pixel a short step from each."""

    values: Array
    beside: Array


def sample(source: Source, count: int, probe: Probe) -> Sample:
    """Probe about ``count`` valid pixels, or all of them if there are no more than that."""
    if source.mask is None:
        patches = spread_patches(source.shape)
        areas = _areas(patches)
        found = _draw(source, patches, _share_out(count, areas), probe, among_valid=False)
        # Listing the valid pixels means reading them all, which is a last resort on a slide.
        wanted = min(count, areas.sum())
        if found.values.shape[1] >= (
            wanted if areas.sum() == np.prod(source.shape) else wanted / 8
        ):
            return found
    patches, areas = patches_with_valid_pixels(source)
    found = _draw(source, patches, _share_out(count, areas), probe, among_valid=True)
    if not found.values.size:
        raise NoPixels
    return found


class NoPixels(HuesegError):
    """Nothing is left to fit."""

    def __init__(self, *_: object) -> None:
        super().__init__("No pixel is left to segment: all are masked out, transparent or NaN.")


def _areas(patches: list[Window]) -> Array:
    return np.array([(patch.bottom - patch.top) * (patch.right - patch.left) for patch in patches])


def _share_out(count: int, areas: Array) -> Array:
    total = int(areas.sum())
    return np.asarray(np.diff(np.cumsum(areas) * min(count, total) // total, prepend=0))


def patches_with_valid_pixels(source: Source) -> tuple[list[Window], Array]:
    """Up to ``MAX_PATCHES`` patches, with the number of valid pixels that each stands for."""

    def census(block: Window) -> Array:
        # The mask alone is enough, and is much cheaper to read than a slide.
        valid = source.read(block).valid if source.mask is None else source.mask_in(block)
        patches = block.split((PATCH, PATCH))
        if valid is None:
            return _areas(patches)
        return np.array([np.count_nonzero(valid[patch.within(block).slices]) for patch in patches])

    blocks = grid(source.shape, BLOCK)
    counts = list(thread_map(census, blocks))
    areas = np.concatenate(counts)
    if not areas.any():
        raise NoPixels
    chosen = np.flatnonzero(areas)
    if len(chosen) > MAX_PATCHES:
        marks = scatter(MAX_PATCHES)[0] * areas.sum()
        chosen, hits = np.unique(np.cumsum(areas).searchsorted(marks, "right"), return_counts=True)
        areas[chosen] = hits * PATCH * PATCH
    starts = np.cumsum([0, *map(len, counts)])
    owners = starts.searchsorted(chosen, "right") - 1
    split = {owner: blocks[owner].split((PATCH, PATCH)) for owner in set(owners)}
    return [split[b][i - starts[b]] for b, i in zip(owners, chosen, strict=True)], areas[chosen]


def _draw(
    source: Source, patches: list[Window], counts: Array, probe: Probe, among_valid: bool
) -> Sample:
    bounds = np.repeat(np.array([patch[:4] for patch in patches]), counts, axis=0)
    ends = np.cumsum(counts)
    unit = scatter(len(bounds))
    height, width = bounds[:, 1] - bounds[:, 0], bounds[:, 3] - bounds[:, 2]
    offsets = (unit[0] * height).astype(int), (unit[1] * width).astype(int)
    if counts.sum() == _areas(patches).sum():
        offsets = np.divmod(np.arange(len(bounds)) - np.repeat(ends - counts, counts), width)
    points = np.stack([bounds[:, 0] + offsets[0], bounds[:, 2] + offsets[1]], axis=1)

    def read(batch: tuple[Window, list[int]]) -> tuple[Array, Array, Array]:
        outer, members = batch
        tile = source.read(outer)
        rows = np.concatenate([np.arange(ends[i] - counts[i], ends[i]) for i in members])
        frames = bounds.take(rows, axis=0) - np.repeat([outer.top, outer.left], 2)
        here = points.take(rows, axis=0) - (outer.top, outer.left)
        if among_valid and tile.valid is not None:
            inside = [(patches[i].within(outer), counts[i]) for i in members]
            here = np.concatenate([_valid_points(tile.valid, *patch) for patch in inside])
        there = here + _STEPS.take(rows & 7, axis=0)
        for axis in range(2):
            there[:, axis].clip(frames[:, 2 * axis], frames[:, 2 * axis + 1] - 1, there[:, axis])
        if tile.valid is not None:
            there = np.where(tile.valid[*there.T][:, None], there, here)
            keep = tile.valid[*here.T]
            rows, here, there, frames = rows[keep], here[keep], there[keep], frames[keep]
        values = probe(tile, np.concatenate([here, there]), np.concatenate([frames, frames]))
        return rows, values[: len(rows)], values[len(rows) :]

    in_place = source.needs_no_copy
    jobs = (
        [(whole(source.shape), [*range(len(patches))])]
        if in_place
        else batches(patches, source.data)
    )
    rows, *columns = (np.concatenate(part) for part in zip(*thread_map(read, jobs), strict=True))
    order = rows.argsort(kind="stable")
    return Sample(*(np.ascontiguousarray(c.take(order, axis=0).T, np.float32) for c in columns))


def _valid_points(valid: Array, patch: Window, count: int) -> Array:
    """``count`` of a patch's valid pixels, one from each equal run of them."""
    places = np.flatnonzero(valid[patch.slices])
    if not len(places):
        places = np.zeros(1, int)  # dropped later, as it is not valid
    ranks = (np.arange(count) + scatter(count)[0]) * len(places) / max(count, 1)
    rows, columns = np.divmod(places[ranks.astype(int)], patch.shape[1])
    return np.stack([rows + patch.top, columns + patch.left], axis=1)
