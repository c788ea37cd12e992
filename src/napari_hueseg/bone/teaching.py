"""From a user's marks to the swatches of each class."""

from typing import NamedTuple

import numpy as np

from napari_hueseg.base.threads import thread_map
from napari_hueseg.base.types import Array
from napari_hueseg.bone import features
from napari_hueseg.bone.classifier import Classifier, pooled_spread, settle
from napari_hueseg.bone.drift import Palette, gaps
from napari_hueseg.bone.stain import MAX_SWATCHES, Landmark, Stain, Swatch, from_looks, to_looks
from napari_hueseg.methods.kmeans import kmeans
from napari_hueseg.methods.trust import NOISE_FLOOR, channel_weights
from napari_hueseg.pixels.marks import Marks
from napari_hueseg.pixels.patches import MAX_PATCHES, PATCH, patch_at, scatter
from napari_hueseg.pixels.sampling import Sample
from napari_hueseg.pixels.source import Source

EXAMPLES_PER_CLASS = 2048
#: A further swatch must put right this share of the examples, and a good part of those that are
#: wrong. Classes that merely overlap gain a little from every swatch, and lose on other slides.
_LEAST_GAIN, _LEAST_RELATIVE_GAIN, _SURE_GAIN = 0.02, 0.3, 0.1


def example_features(source: Source, marks: Marks) -> tuple[Array, Array]:
    """The (4, n) features and the labels of the marked pixels, or of a sample if there are many."""
    columns = -(-source.shape[1] // PATCH)
    patches = marks.rows.astype(np.int64) // PATCH * columns + marks.columns // PATCH
    chosen = []
    for label in np.flatnonzero(np.bincount(marks.labels)):
        mine = np.flatnonzero(marks.labels == label)
        if len(places := np.flatnonzero(np.bincount(patches[mine]))) > MAX_PATCHES:
            mine = mine[np.isin(patches[mine], _some(places, MAX_PATCHES))]
        chosen.append(_some(mine, EXAMPLES_PER_CLASS))
    picked = np.concatenate(chosen)

    def of_patch(patch: int) -> tuple[Array, Array]:
        window = patch_at(source.shape, *divmod(patch, columns))
        window = window.grown(features.HALO, source.shape, features.SQUARE)
        tile, mine = source.read(window), picked[patches[picked] == patch]
        points = np.stack([marks.rows[mine] - window.top, marks.columns[mine] - window.left], 1)
        keep = slice(None) if tile.valid is None else tile.valid[*points.T]
        return features.at_points(tile, points[keep]), marks.labels[mine][keep]

    points, labels = zip(*thread_map(of_patch, np.unique(patches[picked]).tolist()), strict=True)
    return np.hstack(points), np.concatenate(labels).astype(np.uint8)


def learn(examples: Array, labels: Array, sample: Sample, background: int) -> Stain:
    """Find the fewest swatches that tell the examples' classes apart."""
    palette = Palette.of(sample.values)
    noise = np.diag(channel_weights(sample.values - sample.beside) ** -2.0)
    noise *= ((sample.values[0] - sample.beside[0]) ** 2).mean() / 2 + NOISE_FLOOR
    if background:
        examples, labels = _with_glass(examples, labels, palette, background)
    # The background is at least glass and tissue. Any class gains a swatch if its examples need it.
    sizes = {label: 2 if label == background else 1 for label in np.unique(labels).tolist()}
    best = _fit(examples, labels, sizes, sample.values, noise)
    while best.error > _LEAST_GAIN and sum(sizes.values()) + 2 <= MAX_SWATCHES:
        trials = [
            sizes | {label: sizes[label] + more} for label in best.confused for more in (1, 2)
        ]
        fits = [_fit(examples, labels, trial, sample.values, noise) for trial in trials]
        scores = [fit.error + _LEAST_GAIN * (len(fit.labels) - len(best.labels)) for fit in fits]
        if best.error - min(scores) <= min(_LEAST_RELATIVE_GAIN * best.error, _SURE_GAIN):
            break
        best, sizes = fits[np.argmin(scores)], trials[np.argmin(scores)]
    looks, spread = to_looks(best.centres), best.spread.round(2)
    settled = to_looks(settle(from_looks(looks), spread, sample.values)[0])
    landmarks = zip(to_looks(palette.points), palette.weights.round(5).tolist(), strict=True)
    return Stain(
        lamp=palette.lamp.round(2).tolist(),
        swatches=tuple(
            Swatch(label=label, look=look, settled=pulled)
            for label, look, pulled in zip(best.labels.tolist(), looks, settled, strict=True)
        ),
        spread=spread.tolist(),
        landmarks=tuple(Landmark(look=look, weight=weight) for look, weight in landmarks),
    )


class _Fit(NamedTuple):
    centres: Array
    labels: Array
    spread: Array
    #: The share of examples that get the wrong class, averaged over the classes.
    error: float
    #: The two classes that are most often mistaken for each other.
    confused: list[int]


def _fit(
    examples: Array, labels: Array, sizes: dict[int, int], sample: Array, noise: Array
) -> _Fit:
    """Cluster each class's examples, then let the unmarked pixels have an equal say."""
    scale = np.sqrt(np.diag(noise))[:, None]
    parts = [
        kmeans(examples[:, labels == label] / scale, np.ones((labels == label).sum()), size).T
        for label, size in sizes.items()
    ]
    owners = np.repeat(np.array(list(sizes), np.uint8), [part.shape[1] for part in parts])
    centres, spread = np.hstack(parts) * scale, noise
    sample = sample[:, :: max(sample.shape[1] // 2048, 1)]
    points = np.hstack([examples, sample])
    for round_ in range(3):
        linear = Classifier.of(centres, owners, spread).linear
        claims = np.zeros((len(owners), points.shape[1]))
        for label in sizes:
            mine, theirs = np.flatnonzero(owners == label), np.flatnonzero(labels == label)
            claims[np.ix_(mine, theirs)] = linear.take(mine).posterior(examples[:, theirs])
        if round_:
            claims[:, len(labels) :] = linear.posterior(sample) * len(labels) / sample.shape[1]
        centres = (points @ claims.T + 1e-6 * centres) / (claims.sum(axis=1) + 1e-6)
        spread = pooled_spread(points, claims, centres)
        spread = spread if round_ else (spread + noise) / 2
    found = Classifier.of(centres, owners, settle(centres, spread, sample)[1]).classify(examples)
    confusion = np.zeros((max(sizes) + 1,) * 2)
    np.add.at(confusion, (labels, found), (labels != found) / np.bincount(labels)[labels])
    worst = np.unravel_index(confusion.argmax(), confusion.shape)
    return _Fit(centres, owners, spread, confusion.sum() / len(sizes), [int(i) for i in worst])


def _with_glass(
    examples: Array, labels: Array, palette: Palette, background: int
) -> tuple[Array, Array]:
    """Count glass as background if nothing like it was marked. Users seldom think to mark it."""
    glass = palette.points[:, [palette.points[0].argmax()]].astype(np.float32)
    if gaps(glass, examples).min() < 4 or glass[0] < examples[0].max():
        return examples, labels
    copies = len(labels) // 8 + 1
    extra = np.full(copies, background, np.uint8)
    return np.hstack([examples, glass.repeat(copies, axis=1)]), np.concatenate([labels, extra])


def _some(items: Array, count: int) -> Array:
    if len(items) <= count:
        return items
    return np.asarray(
        items[((np.arange(count) + scatter(count)[0]) * len(items) / count).astype(int)]
    )
