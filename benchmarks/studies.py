"""How a study's costs grow with its slides.

python benchmarks/studies.py DATA SCRATCH
"""

import itertools
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import tifffile
from protocol import print_table
from timing import HEADER, beside, crop, examples_for, in_turn, row, the_slide

import napari_hueseg as hs
from napari_hueseg.image.marks import Marks
from napari_hueseg.study.review import Review
from napari_hueseg.study.stages import teaching

#: The part of a slide that a laptop's viewer shows.
VIEW = 700, 900


def fields(image, folder, count, side):
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for index in range(count):
        y, x = (rng.integers(size - side + 1) for size in image.shape[:2])
        size = {"PhysicalSizeX": 2, "PhysicalSizeY": 2}
        part = image[y : y + side, x : x + side]
        tifffile.imwrite(folder / f"{index}.ome.tif", part, compression="jpeg", metadata=size)
    return folder


def dab_after_reopening(image, scratch, count):
    study = hs.Study.open(scratch / f"taught-{count}")
    study.configure(fields=True)
    for name in study.add_folder(fields(image, scratch / f"taught-slides-{count}", count, 512)):
        study.mark(name, examples_for(hs.open_image(study.path(name)).levels[0][...]))
    study.labels("0")
    places = itertools.count(10, 11)

    def dab():
        teaching.recipe_of.cache_clear()
        teaching._read_lesson.cache_clear()
        again, marks, start = hs.Study.open(study.folder), np.zeros((512, 512), int), next(places)
        marks[start : start + 7, 20:27] = 1
        again.mark("0", marks)
        again.labels("0")

    return dab


def sizes(image, recipe, scratch):
    for count in (20, 2000):
        slides = fields(image, scratch / f"{count}", count, 128)
        hs.measure_slides(recipe, slides, scratch / f"study-{count}", fields=True)
    small, large = scratch / "study-20", scratch / "study-2000"
    yield beside(
        "Open a study of 2,000 slides and update it, with nothing to do",
        lambda: hs.Study.open(large).measure(),
        "reading its slides' files",
        lambda: [file.read_bytes() for file in (scratch / "2000").iterdir()],
        5,
    )

    def stroke(folder):
        study, places = hs.Study.open(folder), itertools.count()
        return lambda: study.correct("7", np.eye(128, dtype=int, k=next(places)))

    many, few = in_turn(stroke(large), stroke(small), repeats=21)
    yield row("Save a stroke in a study of 2,000", many, "in a study of 20", few)


def dab_on_a_slide(data, scratch):
    """From the command that a stroke sends, to the labels of the part that is in view."""
    study = hs.Study.open(scratch / "joint")
    (name,) = study.add_all([*Path(data, "joint").glob("*.tif")], pixel_size=2)
    slide = hs.open_image(study.path(name))
    marks = Marks.of(examples_for(slide.levels[2][...]))
    study.add_classes(["bone", "other"])
    study.paint(
        name, "dabs", slide.levels[2].shape[:2], marks.take(np.arange(len(marks.rows))[::7])
    )
    review, changed, places = Review(study), threading.Event(), itertools.count(3000, 40)
    review.subscribe(changed.set)
    view = np.s_[3000 : 3000 + VIEW[0], 5000 : 5000 + VIEW[1]]

    def dab():
        y, x = np.indices((9, 9)).reshape(2, -1)
        study.paint(name, "dabs", slide.shape, Marks(y + next(places), x + 5200, np.ones(81, "u1")))
        while not ((shown := review.screen.shown) and shown.mask_is_current):
            changed.wait()
            changed.clear()
        shown.mask.at(shown.mask.shape)[view]

    timed = beside(
        "From a dab to the mask in view, on 81 Mpx",
        dab,
        "decoding that view",
        lambda: hs.open_image(study.path(name)).levels[0][view],
    )
    review.close()
    return timed


if __name__ == "__main__":
    data, scratch = Path(sys.argv[1]), Path(sys.argv[2], "studies")
    shutil.rmtree(scratch, ignore_errors=True)
    image = crop(tifffile.imread(the_slide(data)), 4096)
    taught = crop(image, 1024)
    recipe = hs.Recipe.from_examples(taught, examples_for(taught), pixel_size=2)
    many, few = in_turn(*(dab_after_reopening(image, scratch, count) for count in (30, 3)))
    rows = [row("Reopen, dab and label the first of 30 taught slides", many, "of 3", few)]
    print_table(HEADER, [*rows, dab_on_a_slide(data, scratch), *sizes(image, recipe, scratch)])
