"""Fit the constants of `classify/settings.py`, by gradient descent on a smooth Dice.

python benchmarks/fit_settings.py DATA FOLDER [NAME ...] [--steps 400]

It records dabs on the tuning images (kept in FOLDER), starts from today's constants, and prints new
ones. The recipe's own code is differentiated, with autograd in the place of NumPy.
"""

import argparse
import pickle
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from typing import NamedTuple

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from autograd.misc import flatten
from autograd.tracer import getval
from PIL import Image
from protocol import drifted, labelled_sets, seeded
from scanners import CROP, TUNING_MAPS, colour_maps, darkest_quarter, extreme_crops, rescanned
from teaching import HELD_OUT_SETS, TUNING_IMAGES, Ours, dabbing, random_dabs

from napari_hueseg.classify import settings
from napari_hueseg.classify.features import distances
from napari_hueseg.classify.features.density import density_of
from napari_hueseg.classify.fit import metric, priors, regression
from napari_hueseg.classify.stain import adaptation, matching
from napari_hueseg.samples import bone_section

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import look_alikes, restained

#: How often each kind of case is drawn, on a dabbed image and on another.
DABBED = {"guided": 3, "third slide": 0.5, "careless": 0.7, "random": 0.7}
OTHER = {"three slides": 3, "one slide": 1, "rescanned": 1.5, "crop": 2.5}
#: The cases in which the true map between the stains is known, and is itself scored.
KNOWN = {"known map": 6}
#: These sets are drawn three times as often, and in more orders.
STRESSED = "bone-j", "bone-res", "gl", "fat", "epithelium", "darkest", "look", "synthetic"
#: The width of the smooth step in the score, and the places of each class that are scored.
SOFTNESS, PLACES = 0.06, 320
#: The longest gradient that one case may have, and the pull towards the first values.
LONGEST, PULL = 0.25, 3e-4


class Case(NamedTuple):
    kind: str
    title: str
    #: A sample with the features of some scored places, and how many of each class they stand for.
    #: For a known map, the truth is the densities of some pixels as seen and as they were taught.
    sample: object
    truth: np.ndarray
    lessons: list


def tuning_sets(data):
    sets = labelled_sets(Path(data, "tissue")) | labelled_sets(data)
    sets = {t: images[:TUNING_IMAGES] for t, images in sets.items() if t not in HELD_OUT_SETS}
    files = sorted(Path(data, "restained").glob("*/blockA*"))[:TUNING_IMAGES]
    images = [(file.name, np.array(Image.open(file).convert("RGB"))) for file in files]
    sets["darkest quarter"] = [(name, image, darkest_quarter(image)) for name, image in images]
    for stain in ("goldner", "he", "von_kossa"):
        shares = enumerate((0.25, 0.04, 0.15, 0.5, 0.8), 10)
        sections = [bone_section(stain, CROP, share, seed) for seed, share in shares]
        sets[f"synthetic {stain}"] = [(stain, s.image, 1 + (s.truth != 1)) for s in sections]
    fields = map(look_alikes, range(10, 10 + TUNING_IMAGES))
    sets["look-alikes"] = [("synthetic", f.image, np.minimum(f.tissue, 2)) for f in fields]
    return sets


def scored(image, mask):
    sample = Ours().specimen(image).sample
    truth = mask[*sample.places.T]
    kept = np.concatenate([np.flatnonzero(truth == label)[:PLACES] for label in (1, 2)])
    counts = [(truth[kept] == i) * max(np.sum(truth == i) / PLACES, 1) for i in (1, 2)]
    return sample._replace(features=sample.features[kept], whole=None), np.array(counts)


def versions(title, image, mask, maps, rng):
    """As it is, drifted, and rescanned in two ways. For bone, then two rescanned crops."""
    first, second = (maps[name] for name in rng.choice(TUNING_MAPS, 2, replace=False))
    changed = image, drifted(image, rng), rescanned(image, first), rescanned(image, second)
    crops = extreme_crops(mask) if title.startswith("bone") and min(mask.shape) > CROP else []
    found = [scored(each, mask) for each in changed]
    return found + [scored(changed[2 + i][crop].copy(), mask[crop]) for i, crop in enumerate(crops)]


def recorded(title, images, maps):
    """Yield the kind, the scored sample and the lessons of each case of a set."""
    rng, count = seeded(title, 1), len(images)
    seen = [versions(title, image, mask, maps, rng) for _, image, mask in images]
    for i, (_, image, mask) in enumerate(images):
        learner = Ours()
        lessons = [learner.lesson(image, random_dabs(mask, rng))]
        yield "random", seen[i][0], lessons
        yield from (("rescanned", each, lessons) for each in seen[i][2:4])
        yield from (
            ("one slide", seen[(i + j) % count][j], lessons) for j in range(1, min(count, 4))
        )
        *_, (_, examples, _) = dabbing(learner, image, mask, 10, rng)
        yield "careless", seen[i][0], [learner.lesson(image, examples)]
        for done, examples, _ in dabbing(learner, image, mask, 40):
            if done in (6, 8, 10, 12, 20, 30, 40):
                yield "guided", seen[i][0], [learner.lesson(image, examples)]
    if count < TUNING_IMAGES:
        return
    for first, step in np.ndindex(count, 1 + title.startswith(STRESSED)):
        learner = Ours()
        order = (first + (step + 1) * np.arange(3)) % count
        for i in order:
            _, image, mask = images[i]
            *_, (_, examples, _) = dabbing(learner, image, mask, 20)
            learner.keep(image, examples)
        yield "third slide", seen[i][0], learner.lessons
        for other in sorted(set(range(count)) - set(order)):
            for j, each in enumerate(seen[other]):
                yield "three slides" if j < 4 else "crop", each, learner.lessons


def known_maps(title, images, maps):
    """The same for a taught image and its crops, or its synthetic fellows, in other colours."""
    rng = seeded(title, 2)
    for stain, image, mask in images:
        lessons = [Ours().lesson(image, random_dabs(mask, rng))]
        others = [(image, mask), *((image[c].copy(), mask[c]) for c in extreme_crops(mask))]
        if title.startswith("synthetic"):
            shares = enumerate((0, 0.015, 0.03, 0.06, 0.5, 0.9), rng.integers(100, 1000))
            fellows = (bone_section(stain, CROP, share, seed) for seed, share in shares)
            others = [(each.image, 1 + (each.truth != 1)) for each in fellows]
        for other, truth in others:
            turned = restained(other, rng.uniform(-25, 25), np.exp(rng.uniform(-0.5, 0.5)))
            for scan in (turned, rescanned(other, maps[rng.choice(TUNING_MAPS)])):
                sample, counts = scored(scan, truth)
                densities = [density_of(i[*sample.places[:512].T] * 1.0) for i in (scan, other)]
                yield "known map", (sample, densities), lessons
                if title.startswith(("synthetic", "bone")):
                    yield "crop", (sample, counts), lessons


def cases(data, folder):
    folder.mkdir(exist_ok=True)
    for (title, images), record in product(tuning_sets(data).items(), (recorded, known_maps)):
        if not (file := folder / f"{title}.{record.__name__}").exists():
            file.write_bytes(pickle.dumps(list(record(title, images, colour_maps(data)))))
        for kind, (sample, truth), lessons in pickle.loads(file.read_bytes()):
            yield Case(kind, title, sample, truth, lessons)


def loss(case, comparison, softness=SOFTNESS):
    """One less the Dice. Where the target is absent, it grows with the share that is invented."""
    if case.kind in KNOWN:
        (seen, taught), maps = case.truth, comparison.maps
        errors = (seen @ maps.matrix[0] + maps.offset[0] - taught) / case.lessons[0].strength
        return anp.log(1 + anp.sqrt(anp.mean(errors**2) + 1e-4))
    scorer = regression.fitted(adaptation.Adapted.of(comparison, [1], [2]), with_glass=True)
    found = case.truth @ (1 + anp.tanh(scorer(case.sample.features) / softness / 2)) / 2
    target = case.truth[0].sum()
    least = max(0.2 * case.truth.sum() - 20 * target, 1)
    return 1 - (2 * found[0] + least) / (found[0] + found[1] + target + least)


def install(names, values):
    for name, numbers in zip(names, values, strict=True):
        fields = (tuple(each) if anp.ndim(each) else each for each in numbers)
        setattr(settings, name, type(getattr(settings, name))(*fields))


def use_autograd():
    for module in (distances, metric, priors, regression, adaptation, matching):
        module.np = anp
    regression.farthest_points = lambda *given: distances.farthest_points(*map(getval, given))
    metric.principal_axes = lambda *given: distances.principal_axes(*map(getval, given))


def descend(cases, names, steps, rate=0.1, batch=4, seed=0):
    """Adam on the logarithms of the constants."""
    needed = {"GUESSING": DABBED, "TAUGHT": DABBED, "UNFAMILIAR": OTHER, "MATCHING": OTHER | KNOWN}
    kinds = {kind: odds for name in names for kind, odds in needed[name].items()}
    sizes = Counter(case[:2] for case in cases)
    odds = np.array(
        [kinds.get(c.kind, 0) * 3 ** c.title.startswith(STRESSED) / sizes[c[:2]] for c in cases]
    )
    start, unflatten = flatten([[np.array(x, float) for x in getattr(settings, n)] for n in names])
    logs, mean, square, rng = np.log(start), 0, 0, np.random.default_rng(seed)

    def loss_at(logs, case):
        install(names, unflatten(anp.exp(logs)))
        return loss(case, adaptation.Comparison.of(case.sample, case.lessons))

    for step in range(1, steps + 1):
        drawn = rng.choice(len(cases), batch, p=odds / odds.sum())
        slopes = [value_and_grad(loss_at)(logs, cases[i])[1] for i in drawn]
        slopes = [each / max(1, np.linalg.norm(each) / LONGEST) for each in np.nan_to_num(slopes)]
        slope = np.mean(slopes, axis=0) + PULL * (logs - np.log(start))
        mean, square = 0.8 * mean + 0.2 * slope, 0.97 * square + 0.03 * slope**2
        size = rate * min(1, 2 * (1 - step / steps) + 0.05)
        logs = logs - size * mean / (np.sqrt(square / (1 - 0.97**step)) + 5e-4)
    rounded = unflatten(np.array([float(f"{value:.2g}") for value in np.exp(logs)]))
    install(names, [[each.tolist() for each in numbers] for numbers in rounded])


if __name__ == "__main__":
    every = ["GUESSING", "TAUGHT", "UNFAMILIAR", "MATCHING"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", choices=every, help="the constants to fit")
    parser.add_argument("--steps", type=int, default=400)
    arguments = parser.parse_args()
    found, names = list(cases(arguments.data, arguments.folder)), arguments.names or every
    use_autograd()
    descend(found, names, arguments.steps)
    for name in names:
        print(name, "=", getattr(settings, name))
