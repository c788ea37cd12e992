"""The colour of bare glass, and what stands out from it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_hueseg.core.types import Array
from napari_hueseg.image import morphology as morph
from napari_hueseg.image.windows import Window
from napari_hueseg.section.light import centred, surface, terms
from napari_hueseg.section.views import View

#: The faintest tissue, which is fat, takes this share of the light.
FAINTEST = 0.02
#: Glass shows along at least this share of the edge of a picture that is not a field.
LEAST_EDGE = 0.3
#: How much of its brightest channel the dimmest may lack: in a lamp, and in a pink like eosin's.
MOST_TINT, MOST_PINK = 0.3, 0.17
MOST_BLOTCHES = 0.12


@dataclass(frozen=True, eq=False)
class Glass:
    """Bare glass, whose colour may change slowly over the picture."""

    window: Window
    #: (3, 6): a quadratic surface for each channel.
    weights: Array
    colour: tuple[float, float, float]
    #: How far even glass strays from that, as a share of the light, as the tiles of a mosaic do.
    blotches: float

    def through(self, view: View) -> Array:
        """(3, h, w): the share of the light that each cell lets through."""
        y, x = centred(self.window, *view.centres())
        lamp = np.stack([surface(weights, y, x) for weights in self.weights]).clip(1)
        return np.where(view.valid, view.rgb / lamp, np.float32(1))


def smoothed(values: Array) -> Array:
    """The mean of the 3 × 3 cells around each cell of (..., h, w) values."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, "edge")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return np.asarray((rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9)


def find_glass(view: View) -> Glass | None:
    """The even, bright and nearly colourless ground that much of the picture's edge shows."""
    edge = morph.boundary(morph.eroded(view.valid & ~morph.boundary(view.valid), 1))
    grey = view.rgb.mean(axis=0)
    ring = view.rgb[:, edge]  # (3, n)
    top = ring.max(axis=0)
    pale = (grey[edge] > 0.75 * np.quantile(grey, 0.99)) & (np.ptp(ring, axis=0) < MOST_TINT * top)
    pale &= np.minimum(ring[0], ring[2]) - ring[1] < MOST_PINK * top
    if pale.sum() <= LEAST_EDGE * len(pale):
        return None
    rgb = smoothed(view.rgb)
    roughness = smoothed(np.abs(grey - rgb.mean(axis=0))) / rgb.mean(axis=0).clip(1)
    limit = np.clip(2 * np.quantile(roughness[edge][pale], 0.25), FAINTEST / 5, FAINTEST / 2.5)
    even = (roughness < limit) & view.valid
    ring = rgb[:, edge][:, pale & even[edge]]
    if ring.shape[1] <= LEAST_EDGE * len(pale):
        return None
    # The mode of the edge's colours, by a kernel density estimate over all of them.
    colour = ring[:, _nearness(ring[:, :, None], ring[:, None]).sum(axis=1).argmax()]

    rows, columns = np.nonzero(even)
    y, x = centred(view.window, *view.centres())
    design, colours = terms(y[rows], x[columns]), rgb[:, rows, columns]  # (n, 6), (3, n)
    change = np.zeros((3, 6))
    for _ in range(5):  # each fit reaches further from the mode
        trust = _nearness(colours, colour[:, None] + change @ design.T) + 1e-9
        weighted = design.T * (trust / trust.sum())
        normal = weighted @ design + 1e-4 * np.eye(6)
        change = np.linalg.solve(normal, weighted @ (colours.T - colour)).T
    red, green, blue = np.average(colours, axis=1, weights=trust).tolist()
    change[:, 0] += colour
    glass = Glass(view.window, change, (red, green, blue), 0)
    strays = np.abs(1 - glass.through(view)[:, edge & even]).max(axis=0)
    # Where tissue takes much of the edge, its even parts would pass for blotches.
    share = np.interp(even[edge].mean(), (0.55, 0.75), (0, 1.5))
    return replace(glass, blotches=min(float(share * np.quantile(strays, 0.85)), MOST_BLOTCHES))


def _nearness(colours: Array, centres: Array) -> Array:
    """A Gaussian kernel on (3, ...) colours, as wide as the faintest tissue."""
    gaps = np.abs(colours - centres).max(axis=0) / (FAINTEST * centres.mean(axis=0).clip(1))
    return np.asarray(np.exp(-gaps * gaps))


def find_lamp(view: View) -> Array:
    """(3, 1, 1): about the colour that glass would have in a field, which may show none."""
    some = view.rgb[:, ::3, ::3].reshape(3, -1)
    lamp = np.sort(some)[:, -some.shape[1] // 100]
    return np.asarray(lamp.clip(max((1 - MOST_PINK) * lamp.max(), 1))[:, None, None])


def stained(through: Array, blotches: float) -> Array:
    """The cells that differ from glass by more than its noise does, with no halo around them."""
    soft = smoothed(through)
    depth, sharp = np.abs(1 - soft).max(axis=0), np.abs(1 - through).max(axis=0)
    bare = depth[::4, ::4] < FAINTEST
    grain = (through[:, ::4, ::4] - soft[:, ::4, ::4])[:, bare]
    # Smoothing leaves a third of the noise, and the median deviation is two thirds of the usual.
    noise = np.median(np.abs(grain)) / 2 if grain.size else 0.0
    clear = depth > max(FAINTEST, 5 * noise, blotches)
    # Fat may show only in the mean of a wider patch. It has grain, which a grey smear lacks.
    grey = soft.mean(axis=0)
    haze, rough = smoothed(smoothed(np.stack([1 - grey, np.abs(through.mean(axis=0) - grey)])))
    is_rough = rough > max(1.3 * noise, FAINTEST / 6)
    clear &= is_rough | (depth > 5 * FAINTEST) | (np.ptp(soft, axis=0) > depth / 2)
    clear |= is_rough & (haze > max(0.6 * FAINTEST, 2 * noise, blotches))
    clear &= (sharp > depth / 3) | (depth < 2 * FAINTEST)
    return np.asarray(clear & (depth > ndimage.maximum_filter(depth, 9) / 8))
