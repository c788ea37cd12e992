"""Help while teaching: where to dab next, and which dabs were outvoted."""

import numpy as np

from napari_hueseg.classify.dabs import by_block, split_into_dabs
from napari_hueseg.classify.features.distances import similarity
from napari_hueseg.classify.fit.classifier import Classifier
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.core.blas import serial_blas
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import cut
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.windows import Window

#: Suggestions are chosen from so many sampled places, and lie this many working pixels apart.
_PLACES, _APART = 768, 32
#: A dab was outvoted if this share of it has another class.
_OUTVOTED = 0.3
#: Dabs in one block of this side are labelled together.
_BLOCK = 512


@serial_blas()
def suggestions(
    specimen: Specimen, classifier: Classifier, count: int
) -> list[tuple[float, float, float]]:
    """Uncertain places that much uncertain tissue resembles, each unlike those before it."""
    places, features = specimen.sample.places[:_PLACES], specimen.sample.features[:_PLACES]
    points = (features - features.mean(axis=0)) / (features.std(axis=0) + 0.03)
    points *= np.sqrt(2 / points.shape[1])
    alike, open_places = similarity(points, points) ** 2, np.ones(len(points), bool)
    left = classifier.uncertainty(classifier.scores(features)) + 1e-6
    found: list[tuple[float, float, float]] = []
    while len(found) < count and open_places.any():
        worth = np.sqrt(left) * (alike @ left) / len(left)
        best = int(np.where(open_places, worth, -1).argmax())
        x, y = specimen.in_full(places[[best]])[0].tolist()
        found.append((x, y, float(worth[best])))
        left = left * (1 - alike[best]).clip(0)
        open_places &= np.hypot(*(places - places[best]).T) >= _APART
    return found


def outvoted_places(
    specimen: Specimen, labels: AnyArray, marks: Marks
) -> list[tuple[float, float]]:
    """The middle of what has another class, for each dab of which much has."""

    def of_group(group: list[Marks]) -> list[Array]:
        rows, columns, _ = map(np.concatenate, zip(*group, strict=True))
        top, left = int(rows.min()), int(columns.min())
        part = cut(labels, Window(top, int(rows.max()) + 1, left, int(columns.max()) + 1))
        found = []
        for dab in group:
            given = part[dab.rows - top, dab.columns - left]
            if (lost := (given != dab.labels) & (given != 0)).mean() >= _OUTVOTED:
                found.append(np.array([dab.rows[lost].mean(), dab.columns[lost].mean()]))
        return found

    groups = by_block(split_into_dabs(marks.moved(specimen.shape, specimen.source.shape)), _BLOCK)
    places = [place for found in thread_map(of_group, groups) for place in found]
    return sorted((x, y) for x, y in specimen.in_full(np.reshape(places, (-1, 2))).tolist())
