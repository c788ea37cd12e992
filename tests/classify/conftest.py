"""A synthetic field in which two tissues have one colour, so that only texture tells them apart."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage

import napari_hueseg as hs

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


def make_field(seed=0, shape=(400, 440)):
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


@pytest.fixture(scope="session")
def field():
    return make_field()


@pytest.fixture(scope="session")
def other_field():
    return make_field(1)


@pytest.fixture(scope="session")
def textured(field):
    """A recipe that needs context."""
    return hs.Recipe.from_examples(field.image, field.dabs(6, 5, 5), pixel_size=2.0)
