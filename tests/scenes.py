"""Synthetic images and files for the tests."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
import tifffile
from scipy import ndimage

from napari_hueseg.io.tables import as_text

HUESEG = Path(sys.executable).with_name("hueseg")
GREEN, RED, WHITE = (40, 150, 110), (200, 40, 50), (240, 240, 240)


def stripes(colours, widths, height=120, noise=3, seed=0):
    """Upright bands, and the index of each pixel's band."""
    truth = np.tile(np.repeat(np.arange(len(colours)), widths), (height, 1))
    image = np.array(colours)[truth] + np.random.default_rng(seed).normal(
        0, noise, (*truth.shape, 3)
    )
    return image.round().clip(0, 255).astype(np.uint8), truth


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def best_dice(labels, target):
    return max(dice(labels == label, target) for label in np.unique(labels))


def dab_places(truth, seed=0):
    """(label, (y, x), radius) of a few dabs well inside each class."""
    rng = np.random.default_rng(seed)
    for label in np.unique(truth):
        depth = ndimage.distance_transform_edt(truth == label)
        radius = 3 if (depth > 5).sum() > 500 else 1
        for place in rng.choice(np.argwhere(depth > radius + 1), 12 if label == truth.max() else 6):
            yield int(label), tuple(place), radius


def dabs(truth, seed=0):
    examples, (y, x) = np.zeros(truth.shape, np.uint8), np.indices(truth.shape)
    for label, (row, column), radius in dab_places(truth, seed):
        examples[(y - row) ** 2 + (x - column) ** 2 <= radius**2] = label
    return examples


def restained(image, degrees, strength, lamp=(1, 1, 1)):
    density = -np.log((image + 1.0) / 256)
    grey, turn = density.mean(axis=2, keepdims=True), np.radians(degrees)
    turned = (
        grey + (density - grey) * np.cos(turn) + np.cross([3**-0.5] * 3, density) * np.sin(turn)
    )
    return ((256 * np.exp(-turned * strength) - 1).clip(0, 255) * lamp).astype(np.uint8)


def rescanned(image, seed):
    """Through a random affine map in optical density, as far from none as another scanner is."""
    rng = np.random.default_rng(seed)
    matrix = (np.eye(3) + rng.uniform(-0.2, 0.2, (3, 3))) * np.exp(rng.uniform(-0.5, 0.4))
    density = -np.log((image + 1.0) / 256) @ matrix + rng.uniform(0, 0.08, 3)
    return (256 * np.exp(-density) - 1).round().clip(0, 255).astype(np.uint8)


def write_slide(path, image, pixel_size=2.0, levels=3, compression="zlib"):
    """A tiled, pyramidal OME-TIFF."""
    size = {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size} if pixel_size else {}
    options = {"tile": (256, 256), "photometric": "rgb", "compression": compression}
    with tifffile.TiffWriter(path, kind="ome") as file:
        file.write(image, subifds=levels - 1, metadata=size, **options)
        for level in range(1, levels):
            file.write(image[:: 2**level, :: 2**level], subfiletype=1, **options)
    return path


def corrupt_a_tile(path):
    with tifffile.TiffFile(path) as file:
        offset, count = file.pages[0].dataoffsets[1], file.pages[0].databytecounts[1]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * count)
    return path


def write_roi(path, side):
    path.write_text(shapely.to_geojson(shapely.box(0, 0, side, side)))


def read_table(folder, name="measurements.csv"):
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def as_saved(rows):
    """Rows of the API as a CSV reader gives them back."""
    return list(csv.DictReader(io.StringIO(as_text(rows))))


def mask_stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "masks").iterdir()}


def hueseg(*words, **options):
    """Run the command in a process of its own, with no display."""
    env = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    return subprocess.run([HUESEG, *words], capture_output=True, text=True, env=env, **options)


PINK, PURPLE, PALE = (214, 120, 160), (150, 95, 170), (238, 215, 225)


class Field(NamedTuple):
    image: np.ndarray
    #: 1 is bone, 2 marrow, and 3 muscle: the pink of bone, with pale streaks between its fibres.
    tissue: np.ndarray

    @property
    def bone(self):
        return self.tissue == 1

    def dabs(self, *counts, seed=0):
        """So many dabs deep inside each tissue. Bone is label 1 and the others are label 2."""
        rng, (y, x) = np.random.default_rng(seed), np.indices(self.tissue.shape)
        examples = np.zeros(self.tissue.shape, np.uint8)
        for kind, count in enumerate(counts, 1):
            deep = np.argwhere(ndimage.distance_transform_edt(self.tissue == kind) > 8)
            for row, column in rng.choice(deep, count):
                examples[(y - row) ** 2 + (x - column) ** 2 <= 16] = min(kind, 2)
        return examples


def look_alikes(seed=0, shape=(400, 440)):
    """A synthetic field in which only texture tells two tissues apart."""
    rng = np.random.default_rng(seed)

    def blobs(scale):
        noise = ndimage.gaussian_filter(rng.normal(size=shape), scale, mode="wrap")
        return noise / noise.std()

    tissue = np.where(blobs(28) > 0.5, 1, 2)
    tissue[:, : shape[1] // 4] = 3
    tissue[:, shape[1] // 4 :][:, :24] = 2
    image = np.array([PINK, PURPLE, PINK], float)[tissue - 1]
    image[(tissue == 3) & (blobs((5, 1.2)) > 1)] = PALE
    image += (blobs(1) * np.array([2, 14, 3])[tissue - 1])[..., None]
    image = ndimage.gaussian_filter(image, (0.5, 0.5, 0)) + rng.normal(0, 2, image.shape)
    return Field(image.round().clip(0, 255).astype(np.uint8), tissue)
