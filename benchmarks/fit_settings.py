"""Fit the constants of `classify/settings.py`, by gradient descent on a smooth Dice.

python benchmarks/fit_settings.py DATA CASES.pickle [--steps 200]

It records dabs on the tuning images (kept in CASES.pickle), starts from today's constants, and
prints new ones. The recipe's own code is differentiated, with autograd in the place of NumPy.
"""

import argparse
import pickle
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
from napari_hueseg.classify.fit import regression
from napari_hueseg.classify.stain import adaptation, matching
from napari_hueseg.samples import bone_section

#: The first are fitted on the dabbed images, and the second on the others.
STAGES = ("TAUGHT",), ("MATCHING", "UNFAMILIAR")
#: These sets are drawn twice as often.
STRESSED = "bone-joint", "bone-resection", "glands", "glomeruli", "fat", "epithelium"
#: The width of the smooth step in the score, and the places of each class that are scored.
SOFTNESS, PLACES = 0.06, 384
#: The longest gradient that one case may have, and the pull towards the first values.
LONGEST, PULL = 0.15, 3e-4


class Picture(NamedTuple):
    """Its lessons by kind of dabbing, and its sample and true labels, as it is and changed."""

    lessons: dict
    versions: list


def tuning_sets(data):
    sets = labelled_sets(Path(data, "tissue")) | labelled_sets(data)
    sets = {t: images[:TUNING_IMAGES] for t, images in sets.items() if t not in HELD_OUT_SETS}
    files = sorted(Path(data, "restained").glob("*/blockA*"))[:TUNING_IMAGES]
    images = [(file.name, np.array(Image.open(file).convert("RGB"))) for file in files]
    sets["darkest quarter"] = [(name, image, darkest_quarter(image)) for name, image in images]
    for stain in ("goldner", "he"):
        shares = enumerate((0.25, 0.04, 0.15, 0.5, 0.8), 10)
        sections = [bone_section(stain, CROP, share, seed) for seed, share in shares]
        sets[f"synthetic {stain}"] = [(stain, s.image, 1 + (s.truth != 1)) for s in sections]
    return sets


def recorded(title, name, image, mask, maps):
    learner, rng, mask = Ours(), seeded(name, 1), mask.astype(np.uint8)
    lessons = {"random": learner.lesson(image, random_dabs(mask, rng))}
    for done, examples, _ in dabbing(learner, image, mask, 30):
        if done in (6, 10, 20, 30):
            lessons[done] = learner.lesson(image, examples)
    *_, (_, examples, _) = dabbing(learner, image, mask, 10, rng)
    lessons["careless"] = learner.lesson(image, examples)
    changed = [(image, mask), (drifted(image, rng), mask)]
    changed.append((rescanned(image, maps[rng.choice(TUNING_MAPS)]), mask))
    if title.startswith("bone") and min(mask.shape) > CROP:
        crops = extreme_crops(mask)
        changed += [(rescanned(image[c], maps[rng.choice(TUNING_MAPS)]), mask[c]) for c in crops]
    samples = [
        (learner.specimen(each).sample._replace(whole=None), truth) for each, truth in changed
    ]
    return Picture(lessons, [(sample, truth[*sample.places.T]) for sample, truth in samples])


def drawn(sets, rng, taught):
    """A sample, its true labels, and lessons: its own, or those of one or three other images."""
    titles = [*sets, *(title for title in sets if title.startswith(STRESSED))]
    pictures = sets[titles[rng.integers(len(titles))]]
    own, *others = (pictures[i] for i in rng.permutation(len(pictures)))
    kinds = list(own.lessons)
    if taught or len(pictures) < TUNING_IMAGES:
        return *own.versions[0 if taught else 2], [own.lessons[kinds[rng.integers(len(kinds))]]]
    choices = (
        [each.lessons[20] for each in others[:3]],
        [others[0].lessons[20]],
        [others[0].lessons["random"]],
    )
    return *own.versions[rng.integers(len(own.versions))], choices[rng.choice(3, p=(0.5, 0.2, 0.3))]


def loss(sample, truth, lessons, softness=SOFTNESS):
    """One less the Dice. Where the target is absent, it grows with the share that is invented."""
    adapted = adaptation.Adapted.of(adaptation.Comparison.of(sample, lessons), (2, 1))
    scorer, found = regression.fitted(adapted, [1], with_glass=True), []
    for label in (1, 2):
        places = np.flatnonzero(truth == label)
        chances = (1 + anp.tanh(scorer(sample.features[places[:PLACES]]) / softness / 2)) / 2
        found.append(anp.sum(chances) * len(places) / max(len(places[:PLACES]), 1))
    target = np.sum(truth == 1)
    least = max(0.2 * np.sum(truth > 0) - 20 * target, 1)
    return 1 - (2 * found[0] + least) / (found[0] + found[1] + target + least)


def install(names, values):
    for name, numbers in zip(names, values, strict=True):
        fields = (tuple(each) if anp.ndim(each) else each for each in numbers)
        setattr(settings, name, type(getattr(settings, name))(*fields))


def descend(sets, names, steps, rate=0.08, batch=4, seed=0):
    """Adam on the logarithms of the constants."""
    for module in (distances, regression, adaptation, matching):
        module.np = anp
    farthest = distances.farthest_points
    regression.farthest_points = lambda *given: farthest(*map(getval, given))
    start, unflatten = flatten([[np.array(x, float) for x in getattr(settings, n)] for n in names])
    logs, mean, square, rng = np.log(start), 0, 0, np.random.default_rng(seed)

    def loss_at(logs, case):
        install(names, unflatten(anp.exp(logs)))
        return loss(*case)

    for step in range(1, steps + 1):
        slopes = [
            value_and_grad(loss_at)(logs, drawn(sets, rng, "TAUGHT" in names))[1]
            for _ in range(batch)
        ]
        slopes = [each / max(1, np.linalg.norm(each) / LONGEST) for each in np.nan_to_num(slopes)]
        slope = np.mean(slopes, axis=0) + PULL * (logs - np.log(start))
        mean, square = 0.8 * mean + 0.2 * slope, 0.97 * square + 0.03 * slope**2
        size = rate * min(1, 2 * (1 - step / steps) + 0.05)
        logs = logs - size * mean / (np.sqrt(square / (1 - 0.97**step)) + 5e-4)
    rounded = unflatten(np.array([float(f"{value:.2g}") for value in np.exp(logs)]))
    install(names, [[each.tolist() for each in numbers] for numbers in rounded])


def cases(data, file):
    if not file.exists():
        maps = colour_maps(data)
        sets = {
            title: [tuple(recorded(title, *each, maps)) for each in images]
            for title, images in tuning_sets(data).items()
        }
        file.write_bytes(pickle.dumps(sets))
    sets = pickle.loads(file.read_bytes())
    return {title: [Picture(*each) for each in pictures] for title, pictures in sets.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("cases", type=Path)
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    sets = cases(arguments.data, arguments.cases)
    for names in STAGES:
        descend(sets, names, arguments.steps)
        for name in names:
            print(name, "=", getattr(settings, name))
