"""Synthetic sections of cancellous bone, stained for TRAP, whose cells are known."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import draw, measure

from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import Array

NAMES = ("bone", "other", "osteoclasts", "osteoblasts", "osteocytes", "empty lacunae")
ROLES: tuple[Role, ...] = ("bone", "background", "cells", "cells", "cells", "cells")
BONE, MARROW, OSTEOCLAST, OSTEOBLAST, OSTEOCYTE, EMPTY = range(1, 7)
#: Micrometres. Every length in this module is in both pixels and micrometres.
PIXEL_SIZE = 1.0

#: The optical densities of fast green, haematoxylin and the TRAP product, in red, green and blue.
_STAINS = np.array([[0.62, 0.2, 0.3], [0.75, 0.72, 0.3], [0.2, 1.15, 0.75]])


class TrapSection(NamedTuple):
    #: (H, W, 3) uint8.
    image: Array
    #: (H, W) uint8, where i is ``NAMES[i - 1]``.
    labels: Array
    #: The (n, 2) x and y of the cells of each label.
    centres: dict[int, Array]
    #: The true indices, with the keys and units of ``Measurements``.
    truth: dict[str, float]

    def dabs(self, count: int = 8, seed: int = 0, classes: int = len(NAMES)) -> Array:
        """(H, W) dabs for the first ``classes``: ``count`` on cells, twice that on tissue."""
        rng, marks = np.random.default_rng(seed), np.zeros_like(self.labels)
        for label in range(1, classes + 1):
            if label in self.centres:
                places = rng.permutation(self.centres[label])[:count, ::-1] - 0.5
            else:
                inner = ndimage.binary_erosion(self.labels == label, iterations=4)
                places = rng.choice(np.argwhere(inner), 2 * count)
            for place in places:
                marks[draw.disk(place, 2.5, shape=marks.shape)] = label
        return marks


def trap_section(
    seed: int = 0,
    shape: tuple[int, int] = (768, 1024),
    *,
    bone: float = 0.28,
    osteoclasts: float = 6.0,
    osteoblasts: float = 0.15,
    empty: float = 0.2,
) -> TrapSection:
    """A blurred, noisy field, whose stains' strengths and lamp vary with the seed.

    It has this share of ``bone``, and of lacunae that are ``empty``. Where there is room, it has
    ``osteoclasts`` on each millimetre of surface and this share of it under ``osteoblasts``.

    >>> section = trap_section(1, (300, 400))
    >>> section.image.shape, section.truth["N.Oc/B.Pm"] > 0
    ((300, 400, 3), True)
    """
    rng = np.random.default_rng(seed)
    field = _noise(rng, shape, 42)
    field = np.abs(field - 0.3) + 0.05 * _noise(rng, shape, 12)
    field = ndimage.gaussian_filter(field, 9)
    field -= np.quantile(field, bone)
    canvas = _Canvas(rng, field)
    covered = canvas.line_surface(osteoclasts / 1000, osteoblasts)
    canvas.fill_bone(empty)
    on_surface = {label: len(canvas.centres[label]) for label in covered}
    canvas.fill_marrow()
    centres = {label: np.reshape(found, (-1, 2)) for label, found in canvas.centres.items()}
    surface, lacunae = len(canvas.surface), len(centres[OSTEOCYTE]) + len(centres[EMPTY])
    truth = {
        "B.Ar/T.Ar": 100 * float(np.mean(field < 0)),
        "B.Pm": surface / 1000,
        "N.Oc/B.Pm": 1000 * on_surface[OSTEOCLAST] / surface,
        "Oc.Pm/B.Pm": 100 * covered[OSTEOCLAST] / surface,
        "N.Ob/B.Pm": 1000 * on_surface[OSTEOBLAST] / surface,
        "Ob.Pm/B.Pm": 100 * covered[OSTEOBLAST] / surface,
        "N.Ot/B.Ar": 1e6 * len(centres[OSTEOCYTE]) / int(np.sum(field < 0)),
        "empty lacunae": 100 * len(centres[EMPTY]) / max(lacunae, 1),
    }
    return TrapSection(canvas.photograph(), canvas.labels, centres, truth)


def _noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Array:
    """Smooth, with a standard deviation of 1."""
    spectrum = ndimage.fourier_gaussian(np.fft.rfft2(rng.normal(size=shape)), sigma, shape[1])
    noise = np.fft.irfft2(spectrum, shape)
    return np.asarray(noise / noise.std())


class _Canvas:
    """The amount of each stain, and the labels. Bone is where a field is below 0."""

    def __init__(self, rng: np.random.Generator, field: Array) -> None:
        self.rng, is_bone = rng, field < 0
        self.labels = np.where(is_bone, BONE, MARROW).astype(np.uint8)
        self.centres: dict[int, list[Array]] = {label: [] for label in range(OSTEOCLAST, EMPTY + 1)}
        self.stains = np.where(is_bone[..., None], (0.75, 0.04, 0.02), (0.06, 0.17, 0.04))
        #: The distance from the surface, which is negative in bone.
        self.height = np.where(
            is_bone,
            -ndimage.distance_transform_edt(is_bone),
            ndimage.distance_transform_edt(~is_bone),
        )
        #: Each outline as points one pixel apart.
        self.outlines = [_resampled(line) for line in measure.find_contours(field, 0)]
        self.surface = np.vstack(self.outlines)
        #: The pixels of marrow beside the bone, and the index of the nearest point of the surface.
        self.beside = np.argwhere((self.height > 0) & (self.height < 26))
        self.along = KDTree(self.surface).query(self.beside)[1]

    def line_surface(self, osteoclasts: float, osteoblasts: float) -> dict[int, int]:
        """Put cells along the surface, some touching. Returns the length that each kind covers."""
        rng, covered, end = self.rng, {OSTEOCLAST: 0, OSTEOBLAST: 0}, 0
        for outline in self.outlines:
            start, end = end + 12, end + len(outline)
            while start < end - 90:
                if (chance := rng.random()) < 16 * osteoclasts:
                    label, lengths = OSTEOCLAST, rng.integers(22, 70, 1 + (rng.random() < 0.25))
                elif chance < 16 * osteoclasts + 0.42 * osteoblasts:
                    label, lengths = OSTEOBLAST, rng.integers(10, 15, rng.integers(3, 8))
                else:
                    label, lengths = MARROW, np.empty(0, int)
                gap = rng.uniform(0, 4)
                for length in lengths[start + np.cumsum(lengths) < end - 12].tolist():
                    covered[label] += length * self._on_surface(label, start, length, gap)
                    start += length
                start += 14
        return covered

    def _on_surface(self, label: int, start: int, length: int, gap: float) -> bool:
        """A rounded cell that follows the surface, ``gap`` away. False if there is no room."""
        rng, large = self.rng, label == OSTEOCLAST
        thick = rng.uniform(12, 20) if large else rng.uniform(9, 12)
        pixels = self.beside[span := (self.along >= start) & (self.along < start + length)]
        across = 2 * (self.height[*pixels.T] - gap) / thick - 1
        along = 2 * (self.along[span] + 0.5 - start) / length - 1
        pixels = pixels[np.abs(along) ** 2.4 + np.abs(across) ** 2.4 < 1]
        if (
            not 0.6 < len(pixels) / (length * thick) < 1.2
            or (self.labels[*pixels.T] != MARROW).any()
        ):
            return False
        self.labels[*pixels.T] = label
        self.centres[label].append(pixels.mean(axis=0)[::-1] + 0.5)
        if large:
            self.stains[*pixels.T] = 0.03, 0.12, rng.uniform(0.6, 1.3)
            for place in rng.choice(pixels, length // 11):
                self._spot(place, 2.8, 2.2, (0.03, 0.5, 0.45), label)
        else:
            self.stains[*pixels.T] = 0.2, rng.uniform(0.5, 0.7), 0.12
            self._spot(pixels.mean(axis=0) + rng.normal(size=2), 3, 2.6, (0.2, 0.95, 0.1), label)
        return True

    def fill_bone(self, empty: float) -> None:
        for place in self._scattered(self.height < -8, 34):
            label = EMPTY if self.rng.random() < empty else OSTEOCYTE
            lacuna = self._spot(place, self.rng.uniform(4.5, 6.5), 3.4, (0.08, 0.03, 0.01), BONE)
            self.labels[lacuna] = label
            self.centres[label].append(place[::-1] + 0.5)
            if label == OSTEOCYTE:
                self._spot(place, 3.6, 2.6, (0.1, self.rng.uniform(0.8, 1.3), 0.03), label)

    def fill_marrow(self) -> None:
        """Nuclei, fat cells, and a few red cells that are too far from bone to count as on it."""
        rng = self.rng
        for place in self._scattered((self.labels == MARROW) & (self.height > 9), 10):
            self._spot(
                place, rng.uniform(2.4, 3.6), 2.5, (0.05, rng.uniform(0.5, 1.2), 0.03), MARROW
            )
        for place in self._scattered(self.height > 55, 120):
            if rng.random() < 0.85:
                self._spot(place, rng.uniform(22, 30), 22, (0.01, 0.01, 0), MARROW)
            else:
                self.labels[self._spot(place, 13, 9, (0.03, 0.12, 0.9), MARROW)] = OSTEOCLAST
                self.centres[OSTEOCLAST].append(place[::-1] + 0.5)

    def _scattered(self, allowed: Array, spacing: int) -> Array:
        """The allowed (n, 2) places of a jittered grid."""
        height, width = allowed.shape
        places = (
            np.mgrid[2 : height - spacing : spacing, 2 : width - spacing : spacing].reshape(2, -1).T
        )
        places = places + self.rng.integers(0, round(0.6 * spacing), places.shape)
        return np.asarray(places[allowed[*places.T]])

    def _spot(
        self, place: Array, long: float, short: float, stains: tuple[float, ...], on: int
    ) -> tuple[Array, Array]:
        """Stain the pixels of an ellipse that have the label ``on``, and return them."""
        turn = self.rng.uniform(0, np.pi)
        rows, columns = draw.ellipse(place[0], place[1], long, short, self.labels.shape, turn)
        keep = self.labels[rows, columns] == on
        self.stains[rows[keep], columns[keep]] = stains
        return rows[keep], columns[keep]

    def photograph(self) -> Array:
        rng, shape = self.rng, self.labels.shape
        grain = np.exp(0.14 * _noise(rng, shape, 1.2) + 0.08 * _noise(rng, shape, 30))
        density = (self.stains * grain[..., None] * rng.uniform(0.8, 1.25, 3)) @ _STAINS
        light = ndimage.gaussian_filter(np.exp(-density), rng.uniform(0.7, 1.2), axes=(0, 1))
        light = light * rng.uniform(232, 250, 3) + rng.normal(0, 4, light.shape)
        return np.asarray(light.round().clip(0, 255), np.uint8)


def _resampled(line: Array) -> Array:
    lengths = np.append(0, np.cumsum(np.hypot(*np.diff(line, axis=0).T)))
    steps = np.arange(0.5, lengths[-1])
    return np.column_stack([np.interp(steps, lengths, axis) for axis in line.T])
