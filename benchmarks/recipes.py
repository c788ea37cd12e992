"""Accuracy from a few dabs, on the taught image and on others under stain drift.

python benchmarks/recipes.py DATA [--no-peers]
"""

import argparse
from collections import defaultdict
from itertools import product

import numpy as np
from peers import Forest
from protocol import dice, drifted, labelled_sets, print_table, seeded
from skimage.color import lab2rgb, rgb2lab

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
    scores, cases = defaultdict(lambda: defaultdict(list)), []
    for title, images in sets.items():
        for seed, (name, image, mask) in product(range(DRAWS), images[:3]):
            rng = seeded(name, seed)
            examples = dabs(mask, rng)
            recipe = hs.Recipe.from_examples(image, examples)
            forest = peers and Forest(image, examples)
            scores["Recipe, same image"][title].append(dice(recipe.apply(image).labels == 1, mask))
            if peers:
                scores["Forest, same image"][title].append(dice(forest.predict(image) == 1, mask))
            for _, other, truth in (case for case in images[:7] if case[0] != name):
                other = drifted(other, rng)
                result = recipe.apply(other)
                found = {"Recipe, other images": result.labels}
                if peers:
                    found["Forest, other images"] = forest.predict(other)
                    found["Forest after Reinhard, other images"] = forest.predict(
                        reinhard(other, image)
                    )
                for method, labels in found.items():
                    scores[method][title].append(dice(labels == 1, truth))
                gap = np.mean(result.labels[truth > 0] == 1) - np.mean(truth[truth > 0] == 1)
                cases.append(
                    (title, dice(result.labels == 1, truth), bool(result.reasons), abs(gap))
                )
    return scores, cases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    sets = labelled_sets(arguments.data)
    scores, cases = run(sets, not arguments.no_peers)
    means = {
        method: [float(np.mean(found[title])) for title in sets] for method, found in scores.items()
    }
    print_table(
        ["From dabs", *sets, "overall"], [[k, *v, float(np.mean(v))] for k, v in means.items()]
    )
    for title, chosen in (("under 0.5", lambda d: d < 0.5), ("over 0.9", lambda d: d > 0.9)):
        flags = [flagged for _, score, flagged, _ in cases if chosen(score)]
        print(f"Flagged among the cases {title}: {sum(flags)} of {len(flags)}")
    for title in (title for title in sets if title.startswith("bone")):
        gaps = [gap for name, _, _, gap in cases if name == title]
        print(f"{title}: B.Ar/T.Ar is off by {100 * np.mean(gaps):.1f} points on average")
