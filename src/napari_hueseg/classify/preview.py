"""Quick labels of a whole slide, from a coarse level of its pyramid."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.fit.classifier import Classifier
from napari_hueseg.classify.labelling import lazy_labels
from napari_hueseg.classify.lesson import Lesson
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.stain.adaptation import Comparison
from napari_hueseg.classify.teaching import lesson_of_dabs
from napari_hueseg.core.roles import Role, Roles
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.resample import nearest
from napari_hueseg.image.slide import Slide

#: The sampled places that the coarse level is taught on.
_PLACES = 512

type _Level = tuple[Specimen, Lesson | None]
_LEVELS: WeakKeyDictionary[Specimen, dict[int, _Level]] = WeakKeyDictionary()


def coarse_labels(
    specimen: Specimen, classifier: Classifier, roles: Sequence[Role], shape: tuple[int, ...]
) -> LazyArray:
    """By a classifier that learns on that level what the real one says of the sampled places."""
    levels = _LEVELS.setdefault(specimen, {})
    coarse, lesson = levels[shape[0]] = levels.get(shape[0]) or _level(specimen, shape[0])
    if lesson is None:
        return nearest(np.zeros((1, 1), np.uint8), shape)
    labels = classifier.decided(classifier.scores(specimen.sample.features[:_PLACES]))
    taught = lesson.relabelled(dict(enumerate(labels.tolist(), 1))) or lesson
    quick = Classifier.of(Comparison.of(coarse.sample, [taught]), roles, coarse.scales)
    found = lazy_labels(coarse, quick, PixelCleanup(0, 0, 0), len(roles), Roles.of(roles))
    return found if found.shape == shape else nearest(found, shape)


def _level(specimen: Specimen, height: int) -> _Level:
    """A coarse level, and a dab on each sampled place whose label is its number."""
    slide, factor = Slide(specimen.slide.levels), specimen.shape[0] / height
    coarse = Specimen.of(slide, None, factor, specimen.section, specimen.within)
    rows, columns = specimen.sample.places[:_PLACES].T
    marks = Marks(rows, columns, np.arange(1, len(rows) + 1))
    marks = marks.moved(specimen.source.shape, coarse.source.shape)
    return coarse, lesson_of_dabs(coarse, [marks.take(np.array([i])) for i in range(len(rows))])
