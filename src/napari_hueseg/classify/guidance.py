"""Help while teaching: where to dab next, which dabs were outvoted, and a quick overview."""

import numpy as np

from napari_hueseg.classify import features
from napari_hueseg.classify.cleanup import PixelCleanup
from napari_hueseg.classify.colours import Restaining, Tables, palette_for
from napari_hueseg.classify.context import Scales
from napari_hueseg.classify.dabs import describe_dabs, split_into_dabs
from napari_hueseg.classify.labelling import lazy_labels
from napari_hueseg.classify.learning import Problem
from napari_hueseg.classify.metric import Metric, Spread, likeness
from napari_hueseg.classify.reading import Verdicts
from napari_hueseg.classify.sample import Seen
from napari_hueseg.classify.settings import TAUGHT
from napari_hueseg.classify.shades import trained
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.texture import PALETTE_SIZE
from napari_hueseg.classify.tissue import Tissue
from napari_hueseg.core.roles import Roles
from napari_hueseg.core.threads import thread_map
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.resample import at_downsample, nearest
from napari_hueseg.image.windows import Window

#: Suggestions are at least this many working pixels apart.
_APART = 32
#: A dab was outvoted if this share of it has another class.
_OUTVOTED = 0.3
#: Dabs in one block of this side are labelled together.
_BLOCK = 512
#: How many sampled places of a class an overview learns from.
_PER_CLASS = 96


def suggestions(
    specimen: Specimen, verdicts: Verdicts, count: int
) -> list[tuple[float, float, float]]:
    """Uncertain places that much uncertain tissue resembles, each unlike those before it."""
    alike = likeness(verdicts.points, verdicts.points) ** 2
    left, open_places = verdicts.uncertainty + 1e-6, np.ones(len(alike), bool)
    found: list[tuple[float, float, float]] = []
    while len(found) < count and open_places.any():
        worth = np.sqrt(left) * (alike @ left) / len(left)
        best = int(np.where(open_places, worth, -1).argmax())
        x, y = specimen.in_full(verdicts.places[[best]])[0].tolist()
        found.append((x, y, float(worth[best])))
        left = left * (1 - alike[best])
        open_places &= np.hypot(*(verdicts.places - verdicts.places[best]).T) >= _APART
    return found


def outvoted_places(
    specimen: Specimen, labels: AnyArray, marks: Marks
) -> list[tuple[float, float]]:
    """The middle of what has another class, for each dab of which much has."""
    groups: dict[tuple[int, int], list[Marks]] = {}
    for dab in split_into_dabs(marks.moved(specimen.shape, specimen.source.shape)):
        groups.setdefault((dab.rows[0] // _BLOCK, dab.columns[0] // _BLOCK), []).append(dab)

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

    places = [place for found in thread_map(of_group, list(groups.values())) for place in found]
    return sorted((x, y) for x, y in specimen.in_full(np.reshape(places, (-1, 2))).tolist())


def overview(
    specimen: Specimen, verdicts: Verdicts, shape: tuple[int, ...], count: int, roles: Roles
) -> LazyArray:
    """Labels from a coarse level, by a classifier that learns there from the sampled verdicts."""
    factors = specimen.shape[0] / shape[0], specimen.shape[1] / shape[1]
    source = specimen.lit(at_downsample(specimen.slide.levels, factors))
    tissue = Tissue.of(source, specimen.tissue.area, specimen.source.shape)
    chosen = []
    for label in np.unique(verdicts.labels):
        mine = np.flatnonzero(verdicts.labels == label)
        chosen += mine[:: -(-len(mine) // _PER_CLASS)].tolist()
    rows, columns = verdicts.places[chosen].T
    marks = Marks(rows, columns, verdicts.labels[chosen])
    marks = marks.moved(specimen.source.shape, source.shape)
    single = [Marks(*(part[[i]] for part in marks)) for i in range(len(chosen))]
    colours, same, scales = features.to_rgb(specimen.sample.looks).T, Restaining(), Scales()
    palette = np.resize(palette_for(colours, colours[:256], PALETTE_SIZE), (PALETTE_SIZE, 3))
    tables = Tables.of(same, palette)
    dabs = describe_dabs(tissue, single, tables, scales)
    if not len(dabs.labels):
        return nearest(np.zeros((1, 1), np.uint8), shape)
    seen = Seen(dabs.colours[:, 1], dabs.contexts)
    # Each class gets back the weight that it has in the sample.
    trust = (np.bincount(verdicts.labels) / np.bincount(marks.labels).clip(1))[dabs.labels]
    metric = Metric.of(dabs, seen, Spread.of(seen, seen), TAUGHT)
    trust = 0.1 * np.sqrt(trust / trust.max())
    problem = Problem(dabs, trust, 0 * dabs.labels, count, seen, seen, trust, metric, TAUGHT)
    _, classifier = trained(problem, colours, dabs.colours, tables, scales)
    labels = lazy_labels(tissue, classifier, PixelCleanup(0, 0, 0), count, roles)
    return labels if labels.shape == shape else nearest(labels, shape)
