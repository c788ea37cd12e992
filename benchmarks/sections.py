"""Section outlines, their steadiness, spoiled slides, and speed.

python benchmarks/sections.py DATA outlines|steadiness|spoiled|speed
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from protocol import dice, print_table

import napari_hueseg as hs
from napari_hueseg.image.resample import at_downsample
from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import bone_section
from napari_hueseg.section.outline import survey

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import dabs
from section import spoiling as spoil

INDICES = "B.Ar", "B.Pm", "B.Ar/T.Ar"
FOLDERS = "outlines/sections/images", "unlabelled", "bone-*/images", "tissue/bone-*/images"


def rgb(file):
    return np.array(Image.open(file).convert("RGB"))


def pairs(data, pattern):
    """(name, image, mask) of the labelled images in the folders that match."""
    for file in sorted(data.glob(f"{pattern}/images/*")):
        mask = next((file.parents[1] / "masks").glob(f"{file.stem}.*"))
        yield file.stem, rgb(file), np.array(Image.open(mask))


def outlines(data):
    rows = []
    for name, image, mask in pairs(data, "outlines/sections"):
        found = hs.find_section(image)
        rows.append((name, dice(found, mask), found[mask > 0].sum() / np.sum(mask == 1) - 1))
    close = f"{sum(abs(row[2]) <= 0.05 for row in rows)} of {len(rows)} within 5%"
    mean = float(np.mean([row[1] for row in rows]))
    shown = [(name, score, f"{error:+.1%}") for name, score, error in rows]
    print_table(["Overview", "Dice", "Area, over scored pixels"], [*shown, ("All", mean, close)])


def steadiness(data):
    """Under small changes, and under every second map."""
    maps = list(json.loads((data / "rescans.json").read_text()).values())[1::2]
    changes = {
        "Trimmed, mirrored, turned, JPEG 90": [
            lambda image: image[1:, 1:],
            np.fliplr,
            np.rot90,
            lambda image: spoil.as_jpeg(image, 90),
        ],
        "Scanner and staining maps": [lambda i, m=m: spoil.rescanned(i, m) for m in maps],
    }

    def findings(image):
        section = survey(Slide([np.ascontiguousarray(image)]))
        names = [roi.name for roi in section.artefacts] + [flag.code for flag in section.flags]
        return section.tissue.area / image[..., 0].size, names

    folders = [folder for pattern in FOLDERS for folder in sorted(data.glob(pattern))]
    found = {title: [] for title in changes}
    for file in (file for folder in folders for file in sorted(folder.iterdir())):
        area, names = findings(image := rgb(file))
        for title, group in changes.items():
            for new_area, new_names in (findings(change(image)) for change in group):
                found[title].append((abs(new_area / area - 1), new_names != names))
    rows = []
    for title, results in found.items():
        moves, differ = np.transpose(results)
        counts = len(moves), np.sum(moves <= 0.02), np.sum(moves <= 0.05)
        rows.append((title, *map(int, counts), f"{moves.max():.1%}", int(differ.sum())))
    print_table(["Change", "Copies", "T.Ar within 2%", "5%", "Worst", "Other findings"], rows)


def with_pen(image, colour):
    scan, _ = spoil.on_glass(image, 0.4, place=(0.7, 0.5))
    line = spoil.stroke(scan.shape, spoil.wave(0.1, 0.9, 0.1), max(scan.shape) // 60)
    return spoil.inked(scan, line, spoil.PENS[colour], opaque=True)


def in_eyepiece(image):
    """The whole image on a disc of glass."""
    side = int(1.6 * max(image.shape))
    margins = [((side - n) // 2, (side - n) // 2) for n in image.shape[:2]]
    return spoil.through_eyepiece(spoil.bordered(image, margins, 243)[0])[0]


def band(image, parts):
    """A line across the picture, as wide as one of so many parts of it."""
    return spoil.stroke(image.shape, [(0, 0.3), (1, 0.6)], min(image.shape[:2]) // parts)


SPOILINGS = {
    "On half of the glass": lambda image: spoil.on_glass(image, 0.5)[0],
    "On a tenth": lambda image: spoil.on_glass(image, 0.1)[0],
    "On a fiftieth": lambda image: spoil.on_glass(image, 0.02)[0],
    "Black border": lambda image: spoil.bordered(image)[0],
    "Eyepiece": in_eyepiece,
    **{f"{c.title()} pen on the glass": lambda i, c=c: with_pen(i, c) for c in spoil.PENS},
    "Scale bar": lambda i: spoil.with_scale_bar(spoil.on_glass(i, 0.5, place=(0.3, 0.3))[0]),
    "Corners half as bright": spoil.vignetted,
    "Pen on the tissue": lambda i: spoil.inked(i, band(i, 30), spoil.PENS["green"]),
    "Fold": lambda image: spoil.folded(image, band(image, 12)),
}


def spoiled(data):
    """The worst of the three indices, against the clean image that the recipe was taught on."""

    def indices(recipe, image):
        result = recipe.apply(image)
        measured = result.measure()
        return np.array([measured[index] for index in INDICES], float), result.status

    found = {title: [] for title in SPOILINGS}
    for _, image, mask in [*pairs(data, "bone-*"), *pairs(data, "tissue/bone-*")][3::5]:
        marks = np.where(mask > 0, dabs(np.where(mask == 1, 1, 2)), 0)
        recipe = hs.Recipe.from_examples(image, marks, names=("bone", "other"))
        clean, _ = indices(recipe, image)
        for title, spoiling in SPOILINGS.items():
            values, status = indices(recipe, spoiling(image))
            found[title].append((np.abs(values / clean - 1).max(), status == "ok"))
    rows = []
    for title, results in found.items():
        (errors, ok), limit = np.transpose(results), 0.1 if title.startswith("Corners") else 0.05
        same = f"{np.sum(errors <= limit)} of {len(errors)} within {limit:.0%}"
        rows.append((title, same, int(ok[errors > limit].sum()), f"{errors.max():.1%}"))
    print_table(["Spoiled", "Same", "Wrong and ok", "Largest error"], rows)


def cpu_time(work, *arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def speed(data):
    """CPU time, against decoding a slide's full resolution."""
    field = Slide([bone_section(size=512).image])
    rows = [("Survey of a 512² field", f"{1000 * cpu_time(survey, field):.0f}", "")]
    for file in sorted(data.glob("[js]*/*.ome.tif")):
        slide = hs.open_image(file)
        decoding = cpu_time(np.asarray, slide.levels[0])
        shrunk = at_downsample(slide.levels[:1], (3, 3)).data
        for title, work in (
            ("Survey", (survey, slide)),
            ("Reading at a third", (np.array, shrunk)),
        ):
            took = cpu_time(*work)
            rows.append((f"{title}, {file.name}", f"{1000 * took:.0f}", f"{took / decoding:.2f}"))
    print_table(["Work", "ms", "Over decoding"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (outlines, steadiness, spoiled, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    parts[options.part](options.data)
