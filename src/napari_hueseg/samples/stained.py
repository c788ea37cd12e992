"""Brightfield samples, among them synthetic bone sections with known truth."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import Array

BONE, OSTEOID, OTHER = 1, 2, 3
NAMES = ("bone", "osteoid", "other")
PIXEL_SIZE = 2.0
GLASS = (245, 244, 243)

#: The colours of bone, osteoid, marrow and fat.
STAINS = {
    "goldner": ((48, 140, 120), (205, 55, 60), (214, 150, 130), (243, 241, 238)),
    "masson": ((45, 85, 175), (190, 50, 70), (205, 130, 150), (240, 240, 243)),
    "von_kossa": ((22, 20, 20), (215, 80, 110), (232, 180, 195), (246, 244, 242)),
    "he": ((226, 118, 168), (240, 172, 200), (158, 104, 172), (244, 240, 244)),
    "hue_only": ((96, 168, 150), (96, 168, 150), (186, 108, 120), (186, 108, 120)),
    "intensity_only": ((110, 60, 90), (110, 60, 90), (225, 175, 205), (225, 175, 205)),
}


class Section(NamedTuple):
    """A synthetic section: uint8 RGB, labels that index ``NAMES``, and micrometres per pixel."""

    image: Array
    truth: Array
    pixel_size: float = PIXEL_SIZE


def stained_section() -> Array:
    """scikit-image's immunohistochemistry sample: colonic glands in DAB and haematoxylin."""
    from skimage import data

    return np.asarray(data.immunohistochemistry())


def photograph() -> Array:
    """scikit-image's coffee cup."""
    from skimage import data

    return np.asarray(data.coffee())


def bone_section(
    stain: str = "goldner", size: int = 768, bone_share: float = 0.25, seed: int = 0
) -> Section:
    """Synthetic trabecular bone with lacunae, osteoid seams, marrow cells and fat.

    ``stain`` is a key of ``STAINS``. Lacunae are bone in the truth, as an analyst would fill them.
    """
    from scipy import ndimage

    if stain not in STAINS:
        raise HuesegError(f"stain must be one of {', '.join(STAINS)}, not {stain!r}.")
    rng = np.random.default_rng(seed)

    def blobs(scale: float) -> Array:
        noise = ndimage.gaussian_filter(rng.normal(size=(size, size)), scale, mode="wrap")
        return np.asarray(noise / noise.std())

    ridges = np.abs(blobs(42))
    solid = ndimage.gaussian_filter(ridges, 9)
    bone = solid < np.quantile(solid, bone_share)
    has_seams = STAINS[stain][0] != STAINS[stain][1]
    seam = ndimage.binary_dilation(bone, iterations=5) & ~bone & (blobs(30) > 0.3) & has_seams
    fat = blobs(7) > 0.5
    lacunae = ndimage.binary_dilation(rng.random((size, size)) < 0.001, iterations=2)
    lacunae &= ndimage.binary_erosion(bone, iterations=6)
    tissue = np.select([lacunae, bone, seam, fat], [2, 0, 1, 3], 2)
    grain = np.array([2.0, 2.0, 11.0, 1.0])[tissue] * blobs(0.9) + 3 * blobs(14)
    if stain == "hue_only":
        grain += 14 * blobs(25)
    image = ndimage.gaussian_filter(np.array(STAINS[stain], float)[tissue], (0.6, 0.6, 0))
    image += grain[..., None] + rng.normal(0, 2.5, image.shape)
    truth = np.select([bone, seam], [BONE, OSTEOID], OTHER).astype(np.uint8)
    return Section(image.round().clip(0, 255).astype(np.uint8), truth)


def bone_slide(
    stain: str = "goldner",
    bone_share: float = 0.25,
    seed: int = 0,
    size: int = 768,
    shift: float = 1.0,
) -> Section:
    """A synthetic section that lies on glass, with the stain and lamp of its own batch.

    The seed decides the tissue, its outline and the batch, and ``shift`` scales how far the batch
    is from ``STAINS``: 0 is not at all. ``truth`` is 0 on the glass, and ``bone_share`` is that of
    the field which the section is cut from.

    Examples
    --------
    >>> slide = bone_slide("masson", 0.2, seed=3, size=256)
    >>> slide.image.shape, int(slide.truth[0, 0])
    ((256, 256, 3), 0)
    """
    from scipy import ndimage

    image, truth, _ = bone_section(stain, size, bone_share, seed)
    rng = np.random.default_rng([seed, 1])
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    angle = np.arctan2(y, x)
    waves = sum(np.cos(k * angle + rng.uniform(0, 2 * np.pi)) / k**1.5 for k in range(2, 9))
    inside = np.hypot(y / 0.72, x / 0.82) < 1 + 0.14 * waves

    # Fat at the edge keeps its wall, without which nobody could tell it from glass.
    image[~ndimage.binary_erosion(inside, iterations=3) & (truth == OTHER)] = STAINS[stain][2]

    glass = np.array(GLASS, float)
    density = np.log(glass / image.clip(1))  # (size, size, 3)
    grey = density.mean(axis=2, keepdims=True)
    turn = shift * np.radians(rng.uniform(-15, 15))
    sideways = np.cross(np.full(3, 3**-0.5), density)
    density = grey + (density - grey) * np.cos(turn) + sideways * np.sin(turn)
    tissue = glass * np.exp(-density * np.exp(shift * rng.uniform(-0.25, 0.25)))
    scan = np.where(inside[..., None], tissue, glass + rng.normal(0, 1.5, image.shape))
    scan *= 1 - shift * rng.uniform(0, 0.06, 3)
    return Section(scan.round().clip(0, 255).astype(np.uint8), truth * inside)
