"""How a study's costs grow with its slides, and how quickly the next slide is on screen.

xvfb-run -a python benchmarks/studies.py DATA SCRATCH
"""

import itertools
import shutil
import statistics
import sys
import time
from pathlib import Path

import napari
import numpy as np
import shapely
import tifffile
from protocol import print_table
from qtpy.QtWidgets import QApplication
from timing import HEADER, HUESEG, beside, command, crop, examples_for, in_turn, row, the_slide

import napari_hueseg as hs
from napari_hueseg.gui import reader

OPEN = "import sys, napari_hueseg as hs; hs.Study.open(sys.argv[1])"


def fields(image, folder, count, side):
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for index in range(count):
        y, x = (rng.integers(size - side + 1) for size in image.shape[:2])
        size = {"PhysicalSizeX": 2, "PhysicalSizeY": 2}
        part = image[y : y + side, x : x + side]
        tifffile.imwrite(folder / f"{index}.ome.tif", part, compression="jpeg", metadata=size)
    return folder


def measured_study(recipe, slides, folder):
    hs.measure_slides(recipe, slides, folder, fields=True)
    return hs.Study.open(folder)


def stroke(study):
    places = itertools.count()

    def save():
        dab, start = np.zeros((128, 128), np.uint8), next(places)
        dab[start : start + 9, 20:29] = 1
        study.correct("7", dab)

    return save


def sizes(image, recipe, scratch):
    small, large = (
        measured_study(recipe, fields(image, scratch / f"{n}", n, 128), scratch / f"study-{n}")
        for n in (20, 2000)
    )
    one = fields(image, scratch / "one", 1, 512) / "0.ome.tif"
    segment = lambda: command(HUESEG, "segment", one, "-o", scratch / "labels.ome.tif")  # noqa: E731
    for task, code in (("Open", OPEN), ("Open and list", f"{OPEN}.table()")):
        opening = lambda code=code: command(sys.executable, "-c", code, large.folder)  # noqa: E731
        yield beside(
            f"{task} a study of 2,000 slides, in a new process",
            opening,
            "`hueseg segment`, 512²",
            segment,
            3,
        )
    many, few = in_turn(stroke(large), stroke(small), repeats=41)
    yield row("Save a stroke in a study of 2,000", many, "in a study of 20", few)


def until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.0005)


def next_slide(title, study):
    """Both are drawn in a viewer of one size, and timed until the canvas has been rendered."""
    paths, viewer = [study.path(name) for name in study.slides], napari.Viewer()
    viewer.window.resize(1366, 768)
    listing = viewer.window.add_plugin_dock_widget("napari-hueseg", "Study")[1]

    def timed(action, prepare=lambda: None):
        times = []
        for index in range(9):
            prepare()
            QApplication.processEvents()
            until(lambda: not listing.busy)
            start = time.perf_counter()
            action(index)
            viewer.window._qt_viewer.canvas.native.repaint()
            times.append(time.perf_counter() - start)
        return statistics.median(times[2:])

    def alone(index):
        data, looks, _ = reader.read(paths[index % len(paths)])[0]
        viewer.add_image(data, **looks)
        QApplication.processEvents()

    def step(_):
        bone.review.step(1)
        until(lambda: not bone.busy)
        assert bone.rows

    peer = timed(alone, viewer.layers.clear)
    viewer.layers.clear()
    listing.open_folder(study.folder)
    until(lambda: not listing.busy)
    bone = viewer.window.add_plugin_dock_widget("napari-hueseg", "Bone")[1]
    until(lambda: not bone.busy)
    ours = timed(step)
    viewer.close()
    return row(f"Next measured slide, {title}", ours, "opening and drawing it alone", peer)


def review(data, image, recipe, scratch):
    for side in (512, 2048):
        slides = fields(image, scratch / f"review-{side}", 4, side)
        yield next_slide(f"{side}²", measured_study(recipe, slides, scratch / f"study-of-{side}"))
    study = hs.Study.open(scratch / "study-of-slides")
    study.use_recipe(recipe)
    for name in "ab":
        name = study.add(shutil.copy(the_slide(data), scratch / f"{name}.ome.tif"), pixel_size=2)
    study.set_rois(name, shapely.box(2000, 2000, 6000, 5000))
    study.measure()
    yield next_slide("75 Mpx", study)


if __name__ == "__main__":
    data, scratch = Path(sys.argv[1]), Path(sys.argv[2], "studies")
    shutil.rmtree(scratch, ignore_errors=True)
    image = crop(tifffile.imread(the_slide(data)), 4096)
    recipe = hs.Recipe.from_examples(
        crop(image, 1024), examples_for(crop(image, 1024)), pixel_size=2
    )
    print_table(HEADER, [*review(data, image, recipe, scratch)])
    if "--viewer-only" not in sys.argv:
        print_table(HEADER, [*sizes(image, recipe, scratch)])
