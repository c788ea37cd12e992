"""Telling bone from the ground by its faint glow, and by any dabs."""

from dataclasses import dataclass, replace

import numpy as np

from napari_hueseg.core.types import Array
from napari_hueseg.fluorescence.planes import Planes
from napari_hueseg.image.marks import Marks

#: In µm: the Gaussians for colour and for texture, and the widest label that the fit ignores.
_SMOOTHING, _TEXTURE, _WIDEST_LABEL = 1.5, 5.0, 25.0
#: The ground has the colour of this darkest share of the picture.
_DARKEST = 0.05
#: A pixel is flattened if the opening takes more than this off the logarithm of its light.
_FLATTENED = 0.2
#: Bone covers at least this share of the picture.
_LEAST_BONE = 0.03
#: The peaks on both sides of a valley in a histogram are this many times as high as it.
_SHALLOW, _DEEP = 1.1, 1.8
#: At most this many dabbed pixels of each class are learned from.
_DABBED = 64
#: The kernel's width, as a change in the logarithm of the light, and the regression's ridge.
_KERNEL, _RIDGE = 0.6, 0.5
#: In a photograph a change of hue counts this much more than one of brightness.
_HUE = 3.0
#: A dab has its full weight within this many micrometres, and this share of it far away.
_NEARBY, _AFAR = 120.0, 0.2


@dataclass(frozen=True, eq=False)
class Glow:
    """Bone is what differs enough from the ground. Dabs correct that by kernel regression."""

    planes: Planes
    #: (planes,) each: the camera's noise, and the usual colours of the ground and of what glows.
    noise: Array
    ground: Array
    tissue: Array
    #: How far marrow and bone are from the ground's colour, in units of the noise.
    levels: tuple[float, float]
    #: Whether those are two distinct classes.
    is_clear: bool
    #: (n, planes + 3) features of dabbed pixels, and the (n,) weights of their kernels.
    dabbed: Array | None = None
    weights: Array | None = None

    @classmethod
    def fit(cls, planes: Planes, sample: list[tuple[Array, Array]]) -> Glow:
        colours, bases, steps = [], [], []
        for light, scanned in sample:
            smooth = _smoothed(planes, light, _SMOOTHING)[:, ::2, ::2]
            opened = _without_labels(planes, smooth, 2)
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
        ground = np.median(colour[:, brightness <= np.quantile(brightness, _DARKEST)], axis=1)
        distance, base_distance = (
            np.linalg.norm((part - ground[:, None]) / noise[:, None], axis=0)
            for part in (colour, base)
        )
        # A broad label outlasts the opening, and its flattened top must not pass for a class.
        level = np.log1p(base_distance)
        flattened = np.log1p(distance) - level > _FLATTENED
        threshold, is_clear = _upper_valley(level[~flattened | flattened.all()])
        is_bone = level > threshold
        other = float(np.quantile(distance[~is_bone], 0.75))
        if not is_bone.any() or (bone := float(np.quantile(distance[is_bone], 0.1))) <= other:
            return cls(planes, noise, ground, ground, (other, 1e9), False)
        usual = np.median(base[:, is_bone], axis=1)
        return cls(planes, noise, ground, usual, (other, bone), is_clear)

    @property
    def halo(self) -> int:
        return round(4 * self.planes.pixels(2 * _SMOOTHING + 2 * _TEXTURE)) + 12

    def inverted(self) -> Glow:
        """For bone that is darker than its marrow."""
        return replace(self, levels=self.levels[::-1])

    def taught(self, bone: Marks, other: Marks) -> Glow:
        """With dabs on bone and off it, at the working resolution."""
        features, errors = [], []
        for marks, wanted in ((bone, 1), (other, -1)):
            for light, (row, column), corner in self.planes.around(marks, _DABBED, self.halo):
                features.append(self._features(light, corner)[row, column])
                errors.append(wanted - self.score(light)[row, column])
        if not features:
            return self
        dabbed = np.array(features)
        gram = _kernel(dabbed, dabbed) + _RIDGE * np.eye(len(dabbed))
        return replace(self, dabbed=dabbed, weights=np.linalg.solve(gram, errors))

    def score(self, light: Array, corner: tuple[int, int] = (0, 0)) -> Array:
        """(h, w): about 1 in bone and −1 elsewhere. Dabs need the (top, left) of the light."""
        smooth = _smoothed(self.planes, light, _SMOOTHING)
        if self.levels[0] > self.levels[1]:  # a label in dark bone must not pass for marrow
            smooth = _without_labels(self.planes, smooth)
        difference = (smooth - self.ground[:, None, None]) / self.noise[:, None, None]
        other, bone = self.levels
        score = (2 * (np.linalg.norm(difference, axis=0) - other) / (bone - other) - 1).clip(-1, 1)
        if self.dabbed is not None:
            # The features are smooth, so every third pixel of the slide stands for those near it.
            rows, columns = (
                np.unique(
                    ((np.arange(size) + at + 1) // 3 * 3 - at).clip(0, size - 1),
                    return_inverse=True,
                )
                for size, at in zip(score.shape, corner, strict=True)
            )
            features = self._features(light, corner)[np.ix_(rows[0], columns[0])]
            change = np.array([_kernel(row, self.dabbed) @ self.weights for row in features])
            score += change[np.ix_(rows[1], columns[1])]
        return _smoothed(self.planes, score.clip(-1, 1), _SMOOTHING)

    def _features(self, light: Array, corner: tuple[int, int]) -> Array:
        """(h, w, planes + 3): logarithms of each plane's light and of roughness, and the place."""
        light = (light - self.ground[:, None, None]) / self.noise[:, None, None]
        colour = np.arcsinh(_smoothed(self.planes, light, 2 * _SMOOTHING) / 3)
        if self.planes.is_colour:
            colour += _HUE * (colour - colour.mean(axis=0))
        total = _smoothed(self.planes, light.sum(axis=0), _SMOOTHING)
        rough = _smoothed(
            self.planes, abs(total - _smoothed(self.planes, total, _TEXTURE)), _TEXTURE
        )
        places = np.indices(rough.shape) + np.reshape(corner, (2, 1, 1))
        look = np.vstack([colour, np.arcsinh(rough)[None] / 2]) / _KERNEL
        return np.moveaxis(np.vstack([look, places / self.planes.pixels(_NEARBY)]), 0, 2)


def _upper_valley(values: Array) -> tuple[float, bool]:
    """The last deep valley of a histogram, and whether there is one.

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
    return float(threshold), bool(len(deep))


def _smoothed(planes: Planes, light: Array, sigma: float) -> Array:
    from scipy import ndimage

    return np.asarray(ndimage.gaussian_filter(light, max(planes.pixels(sigma), 1), axes=(-2, -1)))


def _without_labels(planes: Planes, light: Array, step: int = 1) -> Array:
    """(planes, h, w) light at every ``step``-th pixel, less its thin bright parts."""
    from scipy import ndimage

    size = round(planes.pixels(_WIDEST_LABEL) / step) + 1
    return np.asarray(ndimage.grey_opening(light, (1, size, size)))


def _kernel(a: Array, b: Array) -> Array:
    """How alike each two rows of features look, which counts for more if they lie close."""
    from scipy.spatial.distance import cdist

    alike, close = (
        np.exp(-0.5 * cdist(a[:, part], b[:, part], "sqeuclidean")) for part in np.s_[:-2, -2:]
    )
    return np.asarray(alike * (_AFAR + (1 - _AFAR) * close))
