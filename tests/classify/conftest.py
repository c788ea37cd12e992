import pytest
from scenes import look_alikes

import napari_hueseg as hs


@pytest.fixture(scope="session")
def field():
    return look_alikes()


@pytest.fixture(scope="session")
def other_field():
    return look_alikes(1)


@pytest.fixture(scope="session")
def textured(field):
    """A recipe that needs context."""
    return hs.Recipe.from_examples(field.image, field.dabs(6, 5, 5), pixel_size=2.0)
