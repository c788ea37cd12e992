"""Whether the same section gives the same numbers, and whether `check` says when it does not.

python benchmarks/scanners.py DATA [PROTOCOL ...]
"""

import argparse
import io
import json
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from protocol import dice, drifted, labelled_sets, print_table, restained_otherwise, seeded
from scipy import ndimage
from teaching import HELD_OUT_SETS, Ours, held_out, random_dabs, recipe_of, taught_on

import napari_hueseg as hs
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.teaching import lesson_from
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import as_slide
from napari_hueseg.section.outline import survey

#: The colour maps that the constants of the fit saw.
TUNING_MAPS = "scanner-aperio", "scanner-leica", "staining-1", "staining-8"
CROP = 384
TRICHROME = "bone", "other", "osteoid", "fat"


def colour_maps(data):
    return json.loads(Path(data, "rescans.json").read_text())


def rescanned(image, matrix):
    """Through a 4 × 3 affine map in optical density."""
    density = -np.log((image + 1.0) / 256) @ np.array(matrix)[:3] + matrix[3]
    return (256 * np.exp(-density) - 1).round().clip(0, 255).astype(np.uint8)


def extreme_crops(mask):
    """The slices of the squares with the least and the most of the target, among those scored."""
    corners = product(*(range(0, side - CROP + 1, 32) for side in mask.shape))
    crops = [np.s_[y : y + CROP, x : x + CROP] for y, x in corners]
    crops = [crop for crop in crops if np.mean(mask[crop] > 0) > 0.5]
    crops.sort(key=lambda crop: np.mean(mask[crop][mask[crop] > 0] == 1))
    return crops[:1] + crops[-1:]


def darkest_quarter(image):
    """A mask in which the darkest quarter is the target, and the palest 55% the rest."""
    grey = ndimage.gaussian_filter(image.mean(axis=2), 3)
    dark, pale = np.quantile(grey, [0.25, 0.45])
    return np.select([grey <= dark, grey >= pale], [1, 2]).astype(np.uint8)


def changes(result, plain):
    """The relative changes in B.Ar and B.Pm."""
    found = result.measure()
    return [abs(found[key] - plain[key]) / max(plain[key], 1e-9) for key in ("B.Ar", "B.Pm")]


def percent(values):
    return f"{np.mean(values):.0%}" if len(values) else ""


@cache
def bone_recipes(data):
    """(set, a recipe from its first three images or all but one, the other images)."""
    sets = labelled_sets(Path(data, "tissue"))
    found = []
    for title in ("bone-joint", "bone-resection", "bone-dura"):
        count = min(3, len(sets[title]) - 1)
        recipe = recipe_of(taught_on(Ours, sets[title][:count]).lessons)
        found.append((title, recipe, sets[title][count:]))
    return found


def rescans(data):
    rows = {}
    for title, recipe, images in bone_recipes(data):
        for _, image, mask in images:
            plain = recipe.apply(image).measure()
            for name, matrix in colour_maps(data).items():
                result = recipe.apply(rescanned(image, matrix))
                area, perimeter = changes(result, plain)
                steady, ok = area <= 0.05 and perimeter <= 0.1, result.status == "ok"
                row = dice(result.labels == 1, mask), steady, ok and not steady, not ok
                for key in (title, "All", *["Held-out maps"] * (name not in TUNING_MAPS)):
                    rows.setdefault(key, []).append(row)
    table = [
        [key, len(found), float(np.mean(found, axis=0)[0]), *map(percent, np.transpose(found)[1:])]
        for key, found in sorted(rows.items())
    ]
    print_table(["Rescans", "results", "Dice", "steady", "unsteady and ok", "check"], table)


def bone_shares(data):
    rows = {}
    for title, recipe, images in bone_recipes(data):
        for _, image, mask in images:
            for crop, matrix in product(extreme_crops(mask), colour_maps(data).values()):
                result, truth = recipe.apply(rescanned(image[crop], matrix)), mask[crop]
                error = np.mean(result.labels[truth > 0] == 1) - np.mean(truth[truth > 0] == 1)
                row = 100 * abs(error), abs(error) > 0.04 and result.status == "ok"
                for key in (title, "All"):
                    rows.setdefault(key, []).append(row)
    table = [
        [key, f"{errors.mean():.1f}", f"{errors.max():.1f}", percent(missed)]
        for key, found in sorted(rows.items())
        for errors, missed in [np.transpose(found)]
    ]
    print_table(["Bone shares, points", "mean", "worst", "over 4 and ok"], table)


def five_scanners(data):
    files = sorted(Path(data, "restained", "five-scanners").iterdir())
    images, errors = [np.array(Image.open(file).convert("RGB")) for file in files], []
    for seed, (file, image) in product(range(3), zip(files, images, strict=True)):
        examples = random_dabs(darkest_quarter(image), seeded(file.name, seed))
        recipe = hs.Recipe.from_examples(image, examples)
        shares = [100 * np.mean(recipe.apply(each).labels == 1) for each in images]
        own = shares.pop(files.index(file))
        errors += [abs(share - own) for share in shares]
    row = ["Three draws of dabs", f"{np.mean(errors):.1f}", f"{np.max(errors):.1f}"]
    print_table(["Five scanners, points", "mean", "worst"], [row])


def as_jpeg(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.array(Image.open(file))


def same_section(data):
    sets = labelled_sets(Path(data, "tissue")) | labelled_sets(data)
    rows = {}
    for seed, title in product(range(4), [title for title in sets if title.startswith("bone")]):
        name, image, mask = sets[title][0]
        recipe = hs.Recipe.from_examples(image, random_dabs(mask, seeded(name, seed)), pixel_size=2)
        for _, each, _ in sets[title][:2]:
            plain = recipe.apply(each, 2).measure()
            for copy in (each[1:, 1:], each[:, ::-1], np.rot90(each), as_jpeg(each)):
                moved = changes(recipe.apply(copy.copy(), 2), plain)
                for key in (title, "All", *["Held-out sets"] * (title in HELD_OUT_SETS)):
                    rows.setdefault(key, []).append(moved)
    table = [
        [key, len(areas), percent((areas <= 0.02) & (perimeters <= 0.05)), f"{areas.max():.1%}"]
        for key, found in sorted(rows.items())
        for areas, perimeters in [np.transpose(found)]
    ]
    print_table(["The same section", "results", "within 2% and 5%", "worst B.Ar"], table)


def trichrome(data):
    """The twelve fields, and a function from a class to leave out to a recipe from their dabs."""
    folder = Path(data, "bone-trichrome")
    images = {name.split("/")[1]: image for name, image, _ in labelled_sets(data)[folder.name]}
    marks = {file.stem: np.array(Image.open(file)) for file in (folder / "dabs").iterdir()}

    def recipe(left_out):
        lessons = [
            lesson_from(as_field(images[name]), Marks.of(examples * (examples != left_out)))
            for name, examples in marks.items()
        ]
        roles = "bone", "background", "osteoid", "fat"
        return hs.Recipe.of(TRICHROME, roles, [each for each in lessons if each], 2, 1)

    return images.values(), recipe


def as_field(image):
    return Specimen.of(slide := as_slide(image, 2), 2, 1, survey(slide, field=True))


def osteoid(data):
    images, recipe = trichrome(data)
    recipe, rows = recipe(0), []
    for image in images:
        plain = recipe.extract(as_field(image)).measure()["O.Pm/B.Pm"]
        for matrix in colour_maps(data).values():
            result = recipe.extract(as_field(rescanned(image, matrix)))
            rows.append((abs(result.measure()["O.Pm/B.Pm"] - plain), result.status == "ok"))
    moves, ok = np.transpose(rows)
    table = [
        [title, len(some), f"{some.mean():.1f}", f"{some.max():.1f}", percent(some > 5)]
        for title, some in (("All", moves), ("With the status ok", moves[ok > 0]))
    ]
    print_table(["O.Pm/B.Pm under the maps, points", "results", "mean", "worst", "over 5"], table)


def classes_apart(data):
    images, recipe = trichrome(data)

    def measured(left_out):
        taught = recipe(left_out)
        return [taught.extract(as_field(image)).measure() for image in images]

    whole, table = measured(0), []
    watched = {
        "fat": ("B.Ar/T.Ar", "O.Ar/B.Ar", "O.Pm/B.Pm"),
        "osteoid": ("B.Ar/T.Ar", "Ad.Ar/T.Ar", "Ad.Ar/Ma.Ar"),
    }
    for name, keys in watched.items():
        without = measured(TRICHROME.index(name) + 1)
        for key in (key for key in keys if key in whole[0]):
            moves = [abs(a[key] - b[key]) for a, b in zip(whole, without, strict=True)]
            table.append([f"Without {name}", key, f"{np.nanmax(moves):.1f}"])
    print_table(["Classes stay apart", "index", "largest move, points"], table)


def flags(data):
    """From 18 random dabs on one image, on the other images that the constants never saw."""
    sets, outcomes = held_out(labelled_sets(Path(data, "tissue")) | labelled_sets(data)), []
    for images in sets.values():
        for name, image, mask in images[:2]:
            if not (mask == 1).any():
                continue
            rng = seeded(name, 0)
            recipe = hs.Recipe.from_examples(image, random_dabs(mask, rng))
            for _, plain, truth in (case for case in images[:4] if case[0] != name):
                for other in (plain, drifted(plain, rng), restained_otherwise(plain, rng)):
                    result = recipe.apply(other)
                    outcomes.append((dice(result.labels == 1, truth), result.status == "check"))
    scores, checked = np.transpose(outcomes)
    bands = {"Under 0.7": (-1, 0.7), "0.7 to 0.9": (0.7, 0.9), "Over 0.9": (0.9, 2)}
    table = [
        [title, int(inside.sum()), percent(checked[inside])]
        for title, (low, high) in bands.items()
        for inside in [(low <= scores) & (scores < high)]
    ]
    print_table(["Dice", "results", "with the status `check`"], table)


PROTOCOLS = rescans, bone_shares, five_scanners, same_section, classes_apart, osteoid, flags

if __name__ == "__main__":
    by_name = {protocol.__name__: protocol for protocol in PROTOCOLS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("protocols", nargs="*", choices=by_name)
    arguments = parser.parse_args()
    for name in arguments.protocols or by_name:
        by_name[name](arguments.data)
