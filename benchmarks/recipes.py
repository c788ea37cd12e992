"""Accuracy from a few dabs, on the taught image and on others under stain drift; and the flags.

python benchmarks/recipes.py DATA [--peers]
"""

import argparse
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from peers import Forest
from PIL import Image
from protocol import dice, drifted, labelled_sets, print_table, restained_otherwise, seeded
from skimage.color import lab2rgb, rgb2lab
from teaching import Ours, three_slides

import napari_hueseg as hs

DRAWS = 3


def reinhard(image, like):
    lab, target = rgb2lab(image), rgb2lab(like)
    lab = (lab - lab.mean((0, 1))) / lab.std((0, 1)) * target.std((0, 1)) + target.mean((0, 1))
    return (lab2rgb(lab) * 255).round().astype(np.uint8)


def dabs(mask, rng):
    """Six of radius 3 on the target and twelve on the rest, each kept within its class."""
    examples, (y, x) = np.zeros(mask.shape, np.uint8), np.indices(mask.shape)
    for label, count in ((1, 6), (2, 12)):
        for row, column in rng.choice(np.argwhere(mask == label), count):
            examples[((y - row) ** 2 + (x - column) ** 2 <= 9) & (mask == label)] = label
    return examples


def run(sets, peers):
    """{row: {set: Dice scores}}, and (set, Dice, flag codes, error in share) of each transfer."""
    scores, cases = defaultdict(lambda: defaultdict(list)), []
    for title, images in sets.items():
        for seed, (name, image, mask) in product(range(DRAWS), images[:3]):
            rng, other_rng = seeded(name, seed), seeded(name, DRAWS + seed)
            examples = dabs(mask, rng)
            recipe = hs.Recipe.from_examples(image, examples)
            forest = peers and Forest(image, examples)
            scores["Recipe, same image"][title].append(dice(recipe.apply(image).labels == 1, mask))
            if peers:
                scores["Forest, same image"][title].append(dice(forest.predict(image) == 1, mask))
            for _, plain, truth in (case for case in images[:7] if case[0] != name):
                versions = {
                    "no drift": plain,
                    "drifted": drifted(plain, rng),
                    "unmodelled drift": restained_otherwise(plain, other_rng),
                }
                for kind, other in versions.items():
                    result = recipe.apply(other)
                    found = {"Recipe": result.labels}
                    if peers:
                        found["Forest"] = forest.predict(other)
                    if peers and kind == "drifted":
                        found["Forest after Reinhard"] = forest.predict(reinhard(other, image))
                    for method, labels in found.items():
                        row = f"{method}, other images, {kind}"
                        scores[row][title].append(dice(labels == 1, truth))
                    gap = np.mean(result.labels[truth > 0] == 1) - np.mean(truth[truth > 0] == 1)
                    codes = [flag.code for flag in result.flags]
                    cases.append((title, dice(result.labels == 1, truth), codes, abs(gap)))
    return scores, cases


def restained_shares(data):
    """Rows of how far the classes' shares move over real restainings and rescans of one tissue.

    There are no masks, so both learn from dabs on a segmentation of one image, each in turn.
    """
    folders = {"five scanners": "five-scanners/*", "block A": "*/blockA*", "block C": "*/blockC*"}
    for title, pattern in folders.items():
        files = sorted(Path(data, "restained").glob(pattern))
        images = [np.array(Image.open(file).convert("RGB")) for file in files]
        spreads = []
        for file, image in list(zip(files, images, strict=True))[:3]:
            classes = hs.segment(image).labels
            examples = np.zeros(classes.shape, np.uint8)
            for label in np.unique(classes):
                examples[dabs(2 - (classes == label), seeded(file.name, 0)) == 1] = label
            names = [f"class {label}" for label in np.unique(classes)]
            recipe, forest = (
                hs.Recipe.from_examples(image, examples, names),
                Forest(image, examples),
            )
            results = [(recipe.apply(other).labels, forest.predict(other)) for other in images]
            shares = [
                [[np.mean(r == c) for c in np.unique(classes)] for r in two] for two in results
            ]
            spreads.append(100 * np.std(shares, axis=0).mean(axis=1))
        yield [title, *(f"{spread:.1f}" for spread in np.mean(spreads, axis=0))]


def flag_rows(outcomes):
    """From (Dice, flag codes): how many of the bad and of the good results were flagged."""
    for title, low, high in (
        ("under 0.7", -1, 0.7),
        ("0.7 to 0.9", 0.7, 0.9),
        ("over 0.9", 0.9, 2),
    ):
        found = [codes for score, codes in outcomes if low <= score < high]
        flagged, counts = sum(map(bool, found)), Counter(code for codes in found for code in codes)
        share = f"{flagged / max(len(found), 1):.1%}"
        yield [
            title,
            len(found),
            flagged,
            share,
            ", ".join(f"{c} {n}" for c, n in counts.most_common()),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--peers", action="store_true", help="takes about ten minutes")
    arguments = parser.parse_args()
    sets = labelled_sets(arguments.data)
    scores, cases = run(sets, arguments.peers)
    means = {row: [float(np.mean(found[title])) for title in sets] for row, found in scores.items()}
    print_table(
        ["From dabs", *sets, "overall"], [[k, *v, float(np.mean(v))] for k, v in means.items()]
    )
    outcomes = [(score, codes) for _, score, codes, _ in cases]
    three_slides(Ours, labelled_sets(Path(arguments.data, "tissue")), outcomes)
    print_table(
        ["Dice on other images", "results", "flagged", "share", "flags"], flag_rows(outcomes)
    )
    print_table(
        ["SD of class shares, points", "Recipe", "Forest"], restained_shares(arguments.data)
    )
    for title in (title for title in sets if title.startswith("bone")):
        gaps = [gap for name, _, _, gap in cases if name == title]
        print(f"{title}: B.Ar/T.Ar is off by {100 * np.mean(gaps):.1f} points on average")
