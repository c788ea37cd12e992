"""A synthetic section with two fluorochrome labels, whose true indices are known."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.types import Array

#: The red, green and blue of calcein, of alizarin and of the tissue's own glow.
GREEN, RED, GLOW = (0.1, 1.0, 0.35), (1.0, 0.25, 0.05), (0.55, 1.0, 0.95)


class LabelledSection(NamedTuple):
    """A photograph on a dark ground, with its truth."""

    #: (size, size, 3) uint8.
    image: Array
    #: (3, size, size): the light of the first label, the second and the tissue, before any noise.
    light: Array
    bone: Array
    pixel_size: float
    #: The true M.Pm/B.Pm in per cent, and Ir.L.Wi in micrometres.
    mineralising: float
    distance: float
    #: The true B.Pm and dL.Pm in micrometres, which weight those when sections are pooled.
    perimeter: float
    double: float


def labelled_section(
    seed: int = 0,
    size: int = 768,
    pixel_size: float = 1.0,
    *,
    distance: float = 12.0,
    labelled: float = 0.5,
    bone_share: float = 0.3,
    colours: int = 2,
    width: float = 1.2,
    uneven: float = 0.2,
    blur: float = 1.0,
    noise: float = 4.0,
) -> LabelledSection:
    """Trabeculae with curved labels that are broken, vary in brightness and in places merge.

    Each label lies under about the share ``labelled`` of the surface, and the two are typically
    ``distance`` µm apart. With one colour both are green. A label's profile is a Gaussian of
    ``width`` µm, whose logarithm has the SD ``uneven``. ``blur`` is the lens's Gaussian in µm, and
    ``noise`` is the camera's in grey levels.

    Examples
    --------
    >>> labelled_section(size=256).image.shape
    (256, 256, 3)
    """
    from scipy import ndimage, special
    from skimage.measure import find_contours

    rng = np.random.default_rng([seed, 2])

    def waves(scale: float) -> Array:
        """A smooth random field of unit variance, with features of this many micrometres."""
        spectrum = np.fft.rfft2(rng.normal(size=(size, size)))
        field = np.fft.irfft2(
            ndimage.fourier_gaussian(spectrum, scale / pixel_size, size), (size,) * 2
        )
        return np.asarray((field - field.mean()) / field.std())

    solid = ndimage.gaussian_filter(np.abs(waves(85)), 22 / pixel_size)
    solid = np.quantile(solid, bone_share) - solid
    bone = solid > 0
    inwards, feet = ndimage.distance_transform_edt(bone, return_indices=True)
    depth = np.where(bone, inwards - 0.5, 0.5 - ndimage.distance_transform_edt(~bone))
    depth = ndimage.gaussian_filter(depth, 1) * pixel_size

    # What happened at each place on the surface: where each label lies, and how deep.
    active, threshold = waves(45), special.ndtri(1 - labelled)
    has = [(0.87 * active + 0.5 * waves(35) > threshold) & (waves(5) < 1.6) for _ in range(2)]
    outer = 5 * np.exp(0.25 * waves(60))
    depths = [outer + distance * (1 + 0.4 * waves(40)).clip(0), outer]

    light = np.empty((3, size, size))
    for line, there, deep in zip(light, has, depths, strict=False):
        sigma = width * np.exp(uneven * waves(30))
        profile = np.exp(-0.5 * ((depth - deep[*feet]) / sigma) ** 2)
        line[:] = 230 * np.exp(0.25 * waves(25)) * profile * (there[*feet] & bone)
    lacunae = ndimage.gaussian_filter(1.0 * (waves(3) > 2.4), 1)
    marrow = (9 + 9 * waves(2.5).clip(0)) * (waves(14) < 0.6)
    light[2] = np.where(bone, (46 + 4 * waves(20)) * (1 - 0.7 * lacunae), marrow)
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    light = ndimage.gaussian_filter(light, blur / pixel_size, axes=(1, 2)) * (
        1 - 0.12 * (x**2 + y**2)
    )
    image = 8 + np.tensordot(light, [GREEN, RED if colours == 2 else GREEN, GLOW], (0, 0))
    image += rng.normal(size=image.shape) * noise * np.sqrt(0.5 + image / 100)

    outlines = find_contours(solid, 0)
    steps = np.vstack([np.diff(outline, axis=0) for outline in outlines])
    places = np.vstack([outline[:-1] for outline in outlines]).T
    lengths = np.hypot(*steps.T)
    normals = np.array([ndimage.map_coordinates(g, places, order=1) for g in np.gradient(solid)])
    normals /= np.hypot(*normals) * pixel_size
    at = tuple(places.round().astype(int))
    # A label is missing where the bone is too thin to hold it, or where it lies beyond the frame.
    first, second = (
        there[at]
        & (
            ndimage.map_coordinates(depth, places + deep[at] * normals, order=1)
            > 0.9 * deep[at] - pixel_size / 2
        )
        for there, deep in zip(has, depths, strict=True)
    )
    double = lengths * (first & second)
    return LabelledSection(
        image.round().clip(0, 255).astype(np.uint8),
        light,
        bone,
        pixel_size,
        float(50 * (lengths @ first + lengths @ second) / lengths.sum()),
        float(double @ (depths[0] - outer)[at] / double.sum()) if double.any() else np.nan,
        float(lengths.sum() * pixel_size),
        float(double.sum() * pixel_size),
    )
