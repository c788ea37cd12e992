"""Counting cells: ``python benchmarks/cells.py {counts,flags,speed,trap,slide} [DATA]``.

DATA has a folder ``cells``, with ``images`` and ``points`` for each set.
"""

import argparse
import csv
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree
from skimage.draw import disk
from skimage.feature import multiscale_basic_features, peak_local_max
from slides import measure, write_repeated
from timing import in_turn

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


def recipe_of(taught):
    first, second = taught
    count = first[1].max()
    recipe = hs.Recipe.from_examples(*first, NAMES[:count], roles=ROLES[:count])
    return recipe.with_examples(*second)


def ours(taught, diameter):
    recipe = recipe_of(taught)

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


def flags(options):
    """How often ``cells-uncertain`` falls on counts that are over 10% off, and on the others."""
    flagged = {True: [], False: []}
    for name, diameter in DIAMETERS.items():
        first, second, *others = fields(options.data / "cells" / name)
        for rng in map(np.random.default_rng, range(options.seeds)):
            recipe = recipe_of([dabbed(field, diameter, rng) for field in (first, second)])
            for image, points, _ in others:
                found = recipe.apply(image)
                is_off = abs(len(found.cell_table) / len(points) - 1) > 0.1
                flagged[is_off].append("cells-uncertain" in {f.code for f in found.measure().flags})
    for is_off, found in flagged.items():
        print(f"{'Over' if is_off else 'Within'} 10%: {sum(found)} of {len(found)} flagged")


def speed(options):
    """Seconds for an image of each set, as the mean of those that ``counts`` scores."""
    seconds = {}
    for name, diameter in DIAMETERS.items():
        first, second, *others = fields(options.data / "cells" / name)
        rng = np.random.default_rng(0)
        taught = [dabbed(field, diameter, rng) for field in (first, second)]
        finders = ours(taught, diameter), forest(taught, diameter)
        runs = [[partial(find, image) for find in finders] for image, *_ in others]
        seconds[name] = np.mean([in_turn(*pair, repeats=3) for pair in runs], axis=0)
    seconds["All sets"] = sum(seconds.values())
    print("Set | hueseg, s | Forest, s | Forest ÷ hueseg")
    for name, (mine, theirs) in seconds.items():
        print(f"{name} | {mine:.3f} | {theirs:.2f} | {theirs / mine:.0f}")


def trap_recipe(seed):
    section = trap.trap_section(seed)
    return hs.Recipe.from_examples(
        section.image, section.dabs(), trap.NAMES, trap.PIXEL_SIZE, roles=trap.ROLES
    )


def trap_cells(options):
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
    """The command, on ever larger JPEG pyramids that repeat one field."""
    first, second, (image, *_), *_ = fields(options.data / "cells" / "glioblastoma")
    rng = np.random.default_rng(0)
    recipe = recipe_of([dabbed(field, 25, rng) for field in (first, second)])
    print("Gpx | Cells | For each copy of the field | Seconds | Peak, MiB")
    with tempfile.TemporaryDirectory() as scratch:
        recipe.save(saved := Path(scratch, "recipe.json"))
        for copies in (8, 32, 64, 128):
            write_repeated(path := Path(scratch, "slide.tif"), image, copies, 0.25)
            seconds, peak = measure(saved, path)
            (row,) = hs.Study.open(Path(scratch, "out")).table("slide")
            count, size = row["number of positive"], copies**2 * image[..., 0].size / 1e9
            figures = f"{size:.2f} | {count:.0f} | {count / copies**2:.1f} | {seconds:.0f}"
            print(figures, f"{peak:.0f}", sep=" | ", flush=True)


if __name__ == "__main__":
    tasks = {
        "counts": counts,
        "flags": flags,
        "speed": speed,
        "trap": trap_cells,
        "slide": slide,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dabs", type=int, default=20, help="cells dabbed on each taught image")
    parser.add_argument("--forest", action="store_true", help="score the peer")
    arguments = parser.parse_args()
    tasks[arguments.task](arguments)
