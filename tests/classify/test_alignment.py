import numpy as np
import pytest
from scenes import restained

from napari_hueseg.classify import context, settings
from napari_hueseg.classify.adaptation import adapt
from napari_hueseg.classify.alignment import aligned
from napari_hueseg.classify.dabs import Dabs
from napari_hueseg.classify.metric import Spread
from napari_hueseg.classify.sample import Seen


def places(share, offset, seed):
    """Two tissues that are 100 units apart in everything."""
    rng = np.random.default_rng(seed)
    values = 100.0 * (np.arange(300) < share * 300)[:, None] + 60 + offset
    return Seen(*(values + rng.normal(0, 3, (300, size)) for size in (3, context.SIZE)))


@pytest.mark.parametrize(("share", "offset"), [(0.3, 12), (0.05, 0), (0.8, 0), (0.8, -12)])
def test_a_lesson_follows_the_slides_look_and_not_its_shares(share, offset):
    typical, seen = places(0.3, 0, 0), places(share, offset, 1)
    dabs = Dabs(np.ones(1), np.zeros((1, 2)), np.full((1, 3, 3), 60.0), typical.contexts[:1])
    wholly = settings.STRANGE._replace(following=(1, 1, 1))
    moved, others = aligned(dabs, typical, seen, Spread.of(seen, typical), wholly, 1)
    assert np.mean(moved.contexts - dabs.contexts) == pytest.approx(offset, abs=2)
    assert np.mean(moved.colours - dabs.colours) == pytest.approx(offset, abs=2)
    assert np.mean(others.contexts - typical.contexts) == pytest.approx(offset, abs=2)


def test_only_the_taught_picture_is_familiar(field, textured):
    def strangeness(image):
        specimen = textured.apply(image, 2.0).specimen
        return adapt(textured.lessons, textured.palette, 2, 2, specimen).strangeness

    assert strangeness(field.image) == 0
    assert strangeness(restained(field.image, 10, 1)) < 0.1
    assert strangeness(np.tile(field.image[:, 200:], (1, 2, 1))) > 0.9
