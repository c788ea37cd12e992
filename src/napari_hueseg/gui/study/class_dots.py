"""Teaching by whole classes of a segmentation, in place of dabs."""

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.resample import nearest

#: The lattice has this many dots along the image. A class keeps at most so many of them, so that
#: later dabs can outweigh them.
_DOTS, _MOST_PER_CLASS = 64, 100
_LARGEST_SIDE = 2048


def reduced(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The grid over an (H, W) image on which its classes are marked."""
    return tuple(-(-side // -(-max(shape) // _LARGEST_SIDE)) for side in shape)


def dots(labels: AnyArray, clear_of: int = 0) -> tuple[tuple[int, ...], Marks]:
    """A lattice of marks that have the (h, w) labels under them, and the grid that they are on.

    Dots at a class's edge are left out, unless the class is too thin to have any others. So are
    those just outside the class ``clear_of``, where a seam may lie that is yet to be taught.
    """
    grid = reduced(tuple(labels.shape))
    plane: Array = np.asarray(nearest(labels, grid)).astype(np.uint8)
    step = max(max(grid) // _DOTS, 2)
    marked = np.zeros(grid, bool)
    marked[step // 2 :: step, step // 2 :: step] = True
    if clear_of:
        marked &= (plane == clear_of) | ~ndimage.maximum_filter(plane == clear_of, step + 3)
    inner = ndimage.minimum_filter(plane, 3) == ndimage.maximum_filter(plane, 3)
    marked &= inner | ~np.isin(plane, plane[marked & inner])
    marks, kept = Marks.of(plane * marked), list[int]()
    for label in np.unique(marks.labels):
        own = np.flatnonzero(marks.labels == label)
        kept += np.random.default_rng(0).permutation(own)[:_MOST_PER_CLASS].tolist()
    return grid, marks.take(np.array(sorted(kept), int))
