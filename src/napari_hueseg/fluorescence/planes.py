"""A photograph's colours or a slide's channels, as planes of light at the working resolution."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_hueseg.core.types import AnyArray, Array, PixelSize
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.patches import scatter
from napari_hueseg.image.slide import Slide, mean_side, scaled
from napari_hueseg.image.windows import Window, grid

#: Finer pixels are averaged, up to this size in µm. A label is a few times as wide.
COARSEST = 1.0
#: A fit reads at most this many windows of this side.
_WINDOWS, _SIDE = 12, 512
#: Pure black that is this many pixels wide may be fill.
_FILL = 9
#: A printed scale bar is this white, over at least these rows and columns.
_WHITE, _STRIP = 245, (3, 49)


@dataclass(frozen=True, eq=False)
class Planes:
    """The light of a slide."""

    #: One (H, W) array for each channel, or a single (H, W, 1|3|4) photograph.
    arrays: list[AnyArray]
    #: The slide's colours at the same size. Where they are transparent, nothing was scanned.
    picture: AnyArray
    #: How many of those pixels are averaged each way.
    step: int
    shape: tuple[int, int]
    pixel_size: PixelSize
    is_colour: bool
    #: Whether wide areas of pure black are fill around a scan, rather than its ground.
    has_fill: bool = False

    @classmethod
    def of(cls, slide: Slide) -> Planes:
        slide.check_one_plane()
        widths = np.array([level.shape[1] for level in slide.levels])
        most = max(COARSEST / mean_side(slide.pixel_size), 1) * 1.01
        level = int(np.flatnonzero(widths[0] / widths <= most)[-1])
        picture = slide.levels[level]
        step = min(int(most * widths[level] / widths[0]), *picture.shape[:2])
        shape = picture.shape[0] // step, picture.shape[1] // step
        arrays = [channel.levels[level] for channel in slide.channels] or [picture]
        is_colour = not (slide.channels or slide.is_grey or picture.ndim == 2)
        size = scaled(slide.pixel_size, slide.shape, shape)
        return cls(arrays, picture, step, shape, size, is_colour)

    def pixels(self, micrometres: float) -> float:
        """A length in pixels, which pass for micrometres if their size is not known."""
        return micrometres / mean_side(self.pixel_size)

    def read(self, window: Window) -> tuple[Array, Array]:
        """float32 (planes, h, w), and which (h, w) pixels were scanned.

        The others repeat the nearest that was, so that fill and a scale bar have no edge.
        """
        from scipy import ndimage

        (height, width), step = window.shape, self.step
        fine = Window(
            step * window.top, step * window.bottom, step * window.left, step * window.right
        )
        parts = [
            np.atleast_3d(cut(array, fine))[..., : 3 if self.is_colour else 1]
            for array in self.arrays
        ]
        light = np.nan_to_num(np.moveaxis(np.dstack(parts), 2, 0).astype(np.float32, order="C"))
        scanned = np.ones(window.shape, bool)
        if self.picture.shape[2:] == (4,):
            scanned = cut(self.picture, fine)[::step, ::step, 3] > 0
        if step > 1:
            light = light.reshape(-1, height, step, width, step).mean(axis=(2, 4))
        if self.is_colour and self.picture.dtype == np.uint8:
            scanned &= ~_white_box(light)
        if self.has_fill:
            scanned &= ~black_areas(light.any(axis=0))
        if scanned.any() and not scanned.all():
            nearest = ndimage.distance_transform_edt(~scanned, None, False, return_indices=True)
            light = light[:, *nearest]
        return light, scanned

    def sample_windows(self) -> list[Window]:
        """What a fit reads: all of a small slide, or windows spread over a large one."""
        windows = grid(self.shape, (_SIDE, _SIDE))
        if len(windows) > _WINDOWS:
            # Most of a whole slide is empty, so those that differ most from the usual are taken.
            rows, columns = (-(-side // _SIDE) for side in self.shape)
            y, x = (scatter(8 * _WINDOWS) * [[rows], [columns]]).astype(int)
            spread = [windows[place] for place in np.unique(y * columns + x)]
            strips = (part._replace(bottom=min(part.top + 64, part.bottom)) for part in spread)
            light = np.array([self.read(strip)[0].mean(axis=(1, 2)) for strip in strips])
            contrast = abs(light - np.quantile(light, 0.1, axis=0)) / (light.std(axis=0) + 1e-9)
            best = np.argsort(-contrast.sum(axis=1), kind="stable")[:_WINDOWS]
            windows = [spread[place] for place in best]
        return windows

    def around(
        self, marks: Marks, most: int, halo: int
    ) -> Iterator[tuple[Array, tuple[int, int], tuple[int, int]]]:
        """For some of the marks: the light nearby, the mark's place in it, and its corner."""
        count = len(marks.rows)
        for place in np.linspace(0, count - 1, min(count, most)).astype(int):
            row, column = int(marks.rows[place]), int(marks.columns[place])
            top, _, left, *_ = window = Window(row, row + 1, column, column + 1).grown(
                halo, self.shape
            )
            yield self.read(window)[0], (row - top, column - left), (top, left)


def black_areas(has_light: Array) -> Array:
    """The wide areas of an (h, w) mask that have no light at all."""
    from scipy import ndimage

    return np.asarray(~has_light if has_light.all() else ndimage.grey_opening(~has_light, _FILL))


def _white_box(rgb: Array) -> Array:
    """A scale bar that is printed on a photograph: level white strips, and what lies between."""
    from scipy import ndimage

    white = rgb.min(axis=0) >= _WHITE
    if not white.any():
        return np.asarray(white)
    strips = ndimage.grey_closing(ndimage.grey_opening(white, _STRIP), _STRIP[1])
    return np.asarray(ndimage.maximum_filter(strips, 4 * _STRIP[0] + 1))
