"""Counting cells: ``python benchmarks/cells.py {counts,speed,trap,slide} [DATA]``.

DATA has a folder ``cells``, with ``images`` and ``points`` for each set.
"""

import argparse
import csv
import time
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree
from skimage.draw import disk
from skimage.feature import multiscale_basic_features, peak_local_max

import napari_hueseg as hs
from napari_hueseg.samples import trap

#: In pixels. They are for scoring and for the peer: the recipe is not told them.
DIAMETERS = {"monuseg": 21, "glioblastoma": 25, "marrow": 20, "ki67-breast": 25, "ki67-glioma": 22}
NAMES, ROLES = ("positive", "other", "negative"), ("cells", "background", "cells")


def fields(folder):
    """Each image, with the (x, y) and the label of its cells."""
    for path in sorted((folder / "images").iterdir()):
        with (folder / "points" / f"{path.stem}.csv").open() as file:
            rows = list(csv.DictReader(file))
        points = np.array([(float(row["x"]), float(row["y"])) for row in rows])
        labels = np.array([3 if row["class"] == "negative" else 1 for row in rows])
        yield np.asarray(Image.open(path).convert("RGB")), points, labels


def dabbed(field, diameter, rng, cells=20):
    """The image, and dabs on so many centres and on half as many again of other places."""
    image, points, labels = field
    places = rng.random((1000, 2)) * image.shape[1::-1]
    chosen = {2: places[KDTree(points).query(places)[0] > 0.6 * diameter][: cells * 3 // 2]}
    for label in (classes := np.unique(labels)):
        chosen[label] = rng.permutation(points[labels == label])[: cells // len(classes)]
    dabs = np.zeros(image.shape[:2], np.uint8)
    for label, some in chosen.items():
        for x, y in some:
            dabs[disk((y - 0.5, x - 0.5), 3.5, shape=dabs.shape)] = label
    return image, dabs


def ours(taught, diameter):
    first, second = taught
    count = first[1].max()
    recipe = hs.Recipe.from_examples(*first, NAMES[:count], roles=ROLES[:count])
    recipe = recipe.with_examples(*second)

    def find(image):
        cells = recipe.apply(image).cells()
        labels = [NAMES.index(cell["class"]) + 1 for cell in cells]
        return np.reshape([(cell["x"], cell["y"]) for cell in cells], (-1, 2)), np.array(labels)

    return find


def forest(taught, diameter):
    """As in ilastik, with a cell at each peak of the smoothed probability."""
    from sklearn.ensemble import RandomForestClassifier

    def features(image):
        return multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=-1)

    rows = np.vstack([features(image)[dabs > 0] for image, dabs in taught])
    trees = RandomForestClassifier(50, n_jobs=-1, random_state=0)
    trees.fit(rows, np.concatenate([dabs[dabs > 0] for _, dabs in taught]))

    def find(image):
        planes = features(image)
        chances = trees.predict_proba(planes.reshape(-1, planes.shape[2]))
        chances = chances.reshape(*image.shape[:2], -1)[..., trees.classes_ != 2]
        chances = ndimage.gaussian_filter(chances, diameter / 6, axes=(0, 1))
        peaks = peak_local_max(chances.sum(axis=2), diameter // 3, 0.5, exclude_border=False)
        return peaks[:, ::-1] + 0.5, 2 * chances[*peaks.T].argmax(axis=1) + 1

    return find


def scores(found, field, diameter):
    """F1, and the errors of the count in % and of the positive index in points."""
    (points, labels), (_, true_points, true_labels) = found, field
    near = KDTree(points).sparse_distance_matrix(
        KDTree(true_points), diameter / 2, output_type="ndarray"
    )
    shape = len(points), len(true_points)
    graph = sparse.csr_array((np.ones(len(near)), (near["i"], near["j"])), shape)
    index = abs(np.mean(labels == 1) - np.mean(true_labels == 1)) if 3 in true_labels else np.nan
    paired = np.sum(maximum_bipartite_matching(graph) >= 0)
    return 2 * paired / sum(shape), 100 * abs(shape[0] / shape[1] - 1), 100 * index


def counts(options):
    print("Set | All images: F1, count error %, index error | Held-out images: the same")
    table = []
    for name, diameter in DIAMETERS.items():
        first, second, *others = fields(options.data / "cells" / name)
        found = []
        for seed in range(options.seeds):
            rng = np.random.default_rng(seed)
            taught = [dabbed(field, diameter, rng, options.dabs) for field in (first, second)]
            find = (forest if options.forest else ours)(taught, diameter)
            found.append([scores(find(field[0]), field, diameter) for field in others])
        by_image = np.mean(found, axis=0)
        table.append([*by_image.mean(axis=0), *by_image[-2:].mean(axis=0)])
        print(name, *np.round(table[-1], 3), sep=" | ", flush=True)
    print("Mean", *np.nanmean(table, axis=0).round(3), sep=" | ")


def speed(options):
    for name in ("monuseg", "ki67-breast", "marrow"):
        first, second, (image, *_), *_ = fields(options.data / "cells" / name)
        rng, seconds = np.random.default_rng(0), []
        taught = [dabbed(field, DIAMETERS[name], rng) for field in (first, second)]
        for method, repeats in ((ours, 5), (forest, 1)):
            find, times = method(taught, DIAMETERS[name]), []
            for _ in range(repeats):
                start = np.array([time.perf_counter(), time.process_time()])
                find(image)
                times.append((time.perf_counter(), time.process_time()) - start)
            seconds.append(np.median(times, axis=0))
        wall, cpu = seconds[1] / seconds[0]
        print(
            f"{name}: {seconds[0][0]:.3f} s. Forest ÷ hueseg: {wall:.0f}, and {cpu:.0f} by CPU time"
        )


def trap_recipe(seed):
    section = trap.trap_section(seed)
    return hs.Recipe.from_examples(
        section.image, section.dabs(), trap.NAMES, trap.PIXEL_SIZE, roles=trap.ROLES
    )


def synthetic_trap(options):
    """Seeds from 100 on were not used in choosing any constant."""
    ratios = []
    for seed in range(100, 100 + 10 * options.seeds, 10):
        recipe = trap_recipe(seed)
        for step, osteoclasts in enumerate((3, 5, 7, 10), 1):
            section = trap.trap_section(seed + step, osteoclasts=osteoclasts)
            found = recipe.apply(section.image, trap.PIXEL_SIZE).measure()
            ratios.append([found[key] / true for key, true in section.truth.items()])
    print("Index | Mean error % | Mean absolute error % | Worst section %")
    for key, errors in zip(section.truth, 100 * (np.transpose(ratios) - 1), strict=True):
        figures = errors.mean(), np.abs(errors).mean(), max(errors, key=abs)
        print(key, *np.round(figures, 1), sep=" | ")


def slide(options):
    """The peak of memory on ever larger mosaics of one field."""
    first, second, (image, *_), *_ = fields(options.data / "cells" / "glioblastoma")
    rng = np.random.default_rng(0)
    first, second = (dabbed(field, 25, rng) for field in (first, second))
    recipe = hs.Recipe.from_examples(*first, NAMES[:2], roles=ROLES[:2]).with_examples(*second)
    recipe.apply(image).cells()
    for copies in (4, 12):
        mosaic = da.tile(da.from_array(np.tile(image, (2, 2, 1))), (copies, copies, 1))
        tracemalloc.start()
        count = len(recipe.apply(mosaic).cell_table)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(f"{len(mosaic)}² pixels: {count} cells, {peak:.0f} MiB")


if __name__ == "__main__":
    tasks = {"counts": counts, "speed": speed, "trap": synthetic_trap, "slide": slide}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dabs", type=int, default=20, help="cells dabbed on each taught image")
    parser.add_argument("--forest", action="store_true", help="score the peer")
    arguments = parser.parse_args()
    tasks[arguments.task](arguments)
