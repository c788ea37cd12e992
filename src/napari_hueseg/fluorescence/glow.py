"""Telling bone from the ground by its faint glow, and by any dabs."""

from dataclasses import dataclass, replace

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.fluorescence.planes import Planes
from napari_hueseg.image.marks import Marks

#: In µm: the Gaussians for colour and for texture, and the widest label that the fit ignores.
_SMOOTHING, _TEXTURE, _WIDEST_LABEL = 1.5, 5.0, 15.0
#: The ground has the colour of this darkest share of the picture.
_DARKEST = 0.05
#: Bone covers at least this share of the picture.
_LEAST_BONE = 0.03
#: The peaks on both sides of a valley in a histogram are this many times as high as it.
_SHALLOW, _DEEP = 1.1, 1.8
#: At most this many dabbed pixels of each class are learned from.
_DABBED = 48
#: The kernel's width, as a change in the logarithm of the light, and the regression's ridge.
_KERNEL, _RIDGE = 0.3, 0.05


@dataclass(frozen=True, eq=False)
class Glow:
    """Bone is what differs enough from the ground. Dabs correct that by kernel regression."""

    planes: Planes
    #: (planes,) each: the camera's noise, and the usual colours of the ground and of bone.
    noise: Array
    ground: Array
    bone: Array
    #: How far marrow and bone are from the ground's colour, in units of the noise.
    levels: tuple[float, float]
    #: Whether those are two distinct classes, or the user has dabbed both.
    is_clear: bool
    #: (n, planes + 1) features of dabbed pixels, and the (n,) weights of their kernels.
    dabbed: Array | None = None
    weights: Array | None = None

    @classmethod
    def fit(cls, planes: Planes, sample: list[tuple[Array, Array]]) -> Glow:
        from scipy import ndimage

        size = round(planes.pixels(_WIDEST_LABEL) / 2) + 1
        colours, bases, steps = [], [], []
        for light, scanned in sample:
            smooth = _smoothed(planes, light, _SMOOTHING)[:, ::2, ::2]
            opened = ndimage.grey_opening(smooth, (1, size, size))
            colours.append(smooth[:, scanned[::2, ::2]][:, ::3])
            bases.append(opened[:, scanned[::2, ::2]][:, ::3])
            steps.append(abs(np.diff(light[:, ::8], axis=2))[:, scanned[::8, 1:]])
        colour, base = np.hstack(colours), np.hstack(bases)  # (planes, n), with and without labels
        # The upper quartile of the differences between neighbours is 1.63 standard deviations.
        noise = np.quantile(np.hstack([*steps, colour[:, :1] * 0]), 0.75, axis=1) / 1.63
        noise = np.maximum(noise, np.ptp(base, axis=1) / 50 + 1e-12)
        if planes.is_colour:
            noise = np.full(3, noise.mean())
        brightness = (base / noise[:, None]).sum(axis=0)
        ground = np.median(base[:, brightness <= np.quantile(brightness, _DARKEST)], axis=1)
        distance, base_distance = (
            np.linalg.norm((part - ground[:, None]) / noise[:, None], axis=0)
            for part in (colour, base)
        )
        is_bone, is_clear = _upper_class(np.log1p(base_distance))
        other = float(np.quantile(distance[~is_bone], 0.75))
        if not is_bone.any() or (bone := float(np.quantile(distance[is_bone], 0.1))) <= other:
            return cls(planes, noise, ground, ground, (0, np.inf), False)
        usual = np.median(base[:, is_bone], axis=1)
        return cls(planes, noise, ground, usual, (other, bone), is_clear)

    @property
    def halo(self) -> int:
        return round(4 * self.planes.pixels(2 * _SMOOTHING + _TEXTURE)) + 12

    def inverted(self, sample: list[tuple[Array, Array]]) -> Glow:
        """For bone that is darker than its marrow."""
        dark = np.hstack([light[:, (self.score(light) < 0) & scanned] for light, scanned in sample])
        return replace(self, bone=np.median(dark, axis=1), levels=self.levels[::-1])

    def taught(self, bone: Marks, other: Marks) -> Glow:
        """With dabs on bone and off it, at the working resolution."""
        features, errors = [], []
        for marks, wanted in ((bone, 1), (other, -1)):
            count = len(marks.rows)
            for place in np.linspace(0, count - 1, min(count, _DABBED)).astype(int):
                light, at = self.planes.around(marks.rows[place], marks.columns[place], self.halo)
                features.append(self._features(light)[:, *at])
                errors.append(wanted - self.score(light)[at])
        if not features:
            return self
        dabbed = np.array(features)
        gram = _kernel(dabbed, dabbed) + _RIDGE * np.eye(len(dabbed))
        is_clear = self.is_clear or bool(len(bone.rows) and len(other.rows))
        return replace(
            self, is_clear=is_clear, dabbed=dabbed, weights=np.linalg.solve(gram, errors)
        )

    def score(self, light: Array) -> Array:
        """(h, w): about 1 in bone and −1 elsewhere."""
        smooth = _smoothed(self.planes, light, _SMOOTHING)
        difference = (smooth - self.ground[:, None, None]) / self.noise[:, None, None]
        other, bone = self.levels
        score = (2 * (np.linalg.norm(difference, axis=0) - other) / (bone - other) - 1).clip(-1, 1)
        if self.dabbed is not None:
            for row, features in zip(score, np.moveaxis(self._features(light), 0, 2), strict=True):
                row += _kernel(features, self.dabbed) @ self.weights
        return _smoothed(self.planes, score.clip(-1, 1), _SMOOTHING)

    def _features(self, light: Array) -> Array:
        """(planes + 1, h, w): the logarithms of the light in each plane, and of its roughness."""
        smooth = _smoothed(self.planes, light, _SMOOTHING) - self.ground[:, None, None]
        smooth = (smooth / self.noise[:, None, None]).astype(np.float32)
        total = smooth.sum(axis=0)
        rough = abs(total - _smoothed(self.planes, total, _TEXTURE))
        rough = _smoothed(self.planes, rough, _TEXTURE / 2)
        return (
            np.arcsinh(np.vstack([smooth / 3, rough[None]]))
            * np.r_[[1.0] * len(light), 0.5][:, None, None]
        )


def _upper_class(values: Array) -> tuple[Array, bool]:
    """Which values lie above the last deep valley of their histogram, and whether there is one.

    Fat, marrow and bone may each have a peak. With no deep valley, the first shallow one is taken,
    or else Otsu's threshold.
    """
    from scipy import ndimage, signal
    from skimage.filters import threshold_otsu

    counts, edges = np.histogram(values, np.arange(-0.2, values.max() + 0.2, 0.02))
    density = ndimage.gaussian_filter1d(counts / counts.sum(), 3) + 1e-4
    places, found = signal.find_peaks(-np.log(density), prominence=np.log(_SHALLOW))
    fits = edges[places] < np.quantile(values, 1 - _LEAST_BONE)
    deep = edges[places[fits & (found["prominences"] > np.log(_DEEP))]]
    threshold = [*deep[::-1], *edges[places[fits]], threshold_otsu(values)][0]
    return values > threshold, bool(len(deep))


def _smoothed(planes: Planes, light: Array, sigma: float) -> Array:
    from scipy import ndimage

    return np.asarray(ndimage.gaussian_filter(light, max(planes.pixels(sigma), 1), axes=(-2, -1)))


def _kernel(a: Array, b: Array) -> Array:
    squares = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return np.asarray(np.exp(-0.5 * squares / _KERNEL**2))
