"""Section outlines, fields that must stay whole, folds, spoiled slides, and speed.

python benchmarks/sections.py DATA [--all]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from protocol import dice, drifted, print_table, seeded

import napari_hueseg as hs
from napari_hueseg.image.slide import Slide
from napari_hueseg.samples import bone_section
from napari_hueseg.section.outline import survey

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import dabs
from section import spoiling as spoil

INDICES = "B.Ar", "B.Pm", "B.Ar/T.Ar"


def pairs(data, pattern):
    """(name, image, mask) of the labelled images in the folders that match."""
    for file in sorted(data.glob(f"{pattern}/images/*")):
        mask = next((file.parents[1] / "masks").glob(f"{file.stem}.*"))
        image = np.array(Image.open(file).convert("RGB"))
        yield f"{file.parents[1].name}/{file.stem}", image, np.array(Image.open(mask))


def outlines(data):
    rows = []
    for name, image, mask in pairs(data, "outlines/sections"):
        found = hs.find_section(image)
        rows.append((name, dice(found, mask), found[mask > 0].sum() / np.sum(mask == 1) - 1))
    close = f"{sum(abs(row[2]) <= 0.05 for row in rows)} of {len(rows)} within 5%"
    mean = float(np.mean([row[1] for row in rows]))
    shown = [(name, score, f"{error:+.1%}") for name, score, error in rows]
    print_table(["Overview", "Dice", "Area, over scored pixels"], [*shown, ("All", mean, close)])


def fields(data, draws):
    """Each field as it is and under stain drift."""
    rows = []
    for pattern in ("bone-*", "tissue/bone-*", "tissue/[!b]*", "blood-*", "nuclei-he", "ihc-dab"):
        results = []
        for name, image, mask in pairs(data, pattern):
            for copy in (image, *(drifted(image, seeded(name, seed)) for seed in range(draws))):
                section, found = survey(Slide([copy])), hs.find_section(copy)
                kept = found[mask == 1].mean() if (mask == 1).any() else 1.0
                results.append((found.all(), bool(section.artefacts), bool(section.flags), kept))
        if results:
            counts = np.sum(results, axis=0)[:3].astype(int)
            rows.append((pattern, len(results), *counts, float(min(r[3] for r in results))))
    print_table(
        ["Fields", "Images", "Whole", "With artefacts", "Flagged", "Least target kept"], rows
    )


def drawn_fold(image, rng, bow):
    """A second layer from one side to the other. Its middle bows by a share of the picture."""
    along, (start, stop) = np.linspace(0, 1, 40), rng.uniform(0.25, 0.75, 2)
    across = start + (stop - start) * along + rng.choice([-4, 4]) * bow * along * (1 - along)
    path = rng.permutation([along, across]).T
    width = int(min(image.shape[:2]) * rng.uniform(0.04, 0.12))
    return spoil.folded(image, spoil.stroke(image.shape, path, width))


def folds(data):
    """The fields of solid tissue, a few of which have a real fold."""
    patterns = "bone-*", "tissue/*", "nuclei-he"
    images = [(name, image) for pattern in patterns for name, image, _ in pairs(data, pattern)]
    rows = []
    for title, bow in (("None", None), ("Straight", 0), ("Curved", 0.12)):
        sections = [
            survey(Slide([image if bow is None else drawn_fold(image, seeded(name, 0), bow)]))
            for name, image in images
        ]
        flagged = sum(any(flag.code == "possible-fold" for flag in s.flags) for s in sections)
        left_out = sum(any(roi.name == "fold" for roi in s.artefacts) for s in sections)
        rows.append((title, len(images), flagged, left_out))
    print_table(["Drawn fold", "Fields", "Flagged", "Also left out"], rows)


def with_pen(image, colour):
    scan, _ = spoil.on_glass(image, 0.4, place=(0.7, 0.5))
    line = spoil.stroke(scan.shape, spoil.wave(0.1, 0.9, 0.1), max(scan.shape) // 60)
    return spoil.inked(scan, line, spoil.PENS[colour], opaque=True)


def in_eyepiece(image):
    """The whole image on a disc of glass."""
    side = int(1.6 * max(image.shape))
    margins = [((side - n) // 2, (side - n) // 2) for n in image.shape[:2]]
    return spoil.through_eyepiece(spoil.bordered(image, margins, 243)[0])[0]


SPOILINGS = {
    "On half of the glass": lambda image: spoil.on_glass(image, 0.5)[0],
    "On a tenth": lambda image: spoil.on_glass(image, 0.1)[0],
    "On a fiftieth": lambda image: spoil.on_glass(image, 0.02)[0],
    "Black border": lambda image: spoil.bordered(image)[0],
    "Eyepiece": in_eyepiece,
    **{f"{c.title()} pen on the glass": lambda i, c=c: with_pen(i, c) for c in spoil.PENS},
    "Scale bar": lambda i: spoil.with_scale_bar(spoil.on_glass(i, 0.5, place=(0.3, 0.3))[0]),
    "Corners half as bright": spoil.vignetted,
}


def indices(recipe, image):
    """The three indices, the status, and the area of the section."""
    result = recipe.apply(image)
    measured = result.measure()
    values = np.array([measured[index] for index in INDICES], float)
    return values, result.status, survey(Slide([image])).tissue.area


def spoiled(data, places):
    """The worst of the three indices, against the clean image that the recipe was taught on."""
    images = [*pairs(data, "bone-*"), *pairs(data, "tissue/bone-*")]
    images = [(image, mask) for _, image, mask in images]
    for stain in ("goldner", "von_kossa"):
        image, truth, _ = bone_section(stain, 512)
        images.append((image, np.where(truth == 1, 1, 2)))
    taught = []
    for image, mask in images:
        examples = np.where(mask > 0, dabs(np.where(mask == 1, 1, 2)), 0)
        recipe = hs.Recipe.from_examples(image, examples, names=("bone", "other"))
        taught.append((image, recipe, indices(recipe, image)))

    def row(title, cases):
        errors, silent, same_area = [], 0, 0
        limit = 0.1 if title.startswith("Corners") else 0.05
        for image, recipe, (clean, _, clean_area) in cases:
            values, status, area = indices(recipe, image)
            errors.append(np.abs(values / clean - 1).max())
            silent += errors[-1] > limit and status == "ok"
            same_area += abs(area / clean_area - 1) < 0.01
        same = sum(error <= limit for error in errors)
        worst = f"{np.median(errors):.1%}", f"{max(errors):.1%}"
        return title, f"{same} of {len(errors)} within {limit:.0%}", silent, *worst, same_area

    rows = [
        row(title, ((spoiling(image), *rest) for image, *rest in taught))
        for title, spoiling in SPOILINGS.items()
    ]
    crop, *rest = taught[0]
    spots = np.random.default_rng(0).random((places, 2))
    scans = ((spoil.on_glass(crop, 0.01, place=spot)[0], *rest) for spot in spots)
    rows.append(row("A crop as 1% of a scan", scans))
    header = ["Spoiled", "Same", "Wrong and ok", "Median error", "Largest", "Section within 1%"]
    print_table(header, rows)


def speed(data):
    field = bone_section(size=512).image
    slides = {"Field, 512²": Slide([field]), "Field, 4 Mpx": Slide([np.tile(field, (4, 4, 1))])}
    slides |= {file.name: hs.open_image(file) for file in sorted(data.glob("[js]*/*.ome.tif"))}
    rows = []
    for name, slide in slides.items():
        times = []
        for _ in range(5):
            start = time.perf_counter()
            survey(slide)
            times.append(time.perf_counter() - start)
        rows.append((name, f"{1000 * min(times):.0f}"))
    print_table(["Survey of", "ms"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--all", action="store_true", help="drift each field more often")
    options = parser.parse_args()
    outlines(options.data)
    fields(options.data, 6 if options.all else 1)
    folds(options.data)
    spoiled(options.data, 20)
    speed(options.data)
