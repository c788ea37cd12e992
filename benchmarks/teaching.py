"""How a recipe improves when a user dabs where it is most wrong.

python benchmarks/teaching.py DATA [--forest] [--network] [--ablation] [--sheet worst.png]
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from peers import Forest, ForestPeer, NetworkPeer
from protocol import dice, drifted, labelled_sets, print_table, seeded
from scipy import ndimage
from timing import HEADER, beside

import napari_hueseg as hs
from napari_hueseg.classify import settings
from napari_hueseg.image.slide import as_slide
from napari_hueseg.section.outline import survey

STEPS = (10, 20, 40)


def in_every_fit(**changes):
    return {
        f"settings.{n}": getattr(settings, n)._replace(**changes) for n in ("TAUGHT", "STRANGE")
    }


#: What to set in ``napari_hueseg.classify`` to leave each part out.
ABLATIONS = {
    "Nothing": {},
    "Context": {"learning.ENOUGH": -np.inf},
    "Palette shares": in_every_fit(shares=0),
    "Grain": in_every_fit(grain=0),
    "Shapes": in_every_fit(shape=0),
    "Weights from the dabs": in_every_fit(direction=0) | {"metric.RELEVANCE": 0},
    "Typical places": in_every_fit(typical=0) | {"learning._TYPICAL_CLAIM": 0},
    "The slide's own places": in_every_fit(unmarked=0),
    "Corrections for rare classes": in_every_fit(commonness=0, support=0),
    "Moving lessons to the slide": in_every_fit(following=(0, 0, 0)),
    "Smoothing of scores": {"classifier.SMOOTHING": 0},
    "Looser fit on other slides": {"settings.STRANGE": settings.TAUGHT},
}


class Ours:
    """A recipe. ``keep`` adds a slide for good, and ``taught`` gives a function of images."""

    def __init__(self):
        self.recipe, self.last = None, (None, None)

    def keep(self, image, examples):
        self.recipe = self._with(image, examples)

    def taught(self, image=None, examples=None):
        recipe = self.recipe if image is None else self._with(image, examples)

        def find(image):
            result = recipe.apply(image, section=self._section(image))
            return result.labels == 1, [flag.code for flag in result.flags]

        return find

    def _with(self, image, examples):
        teach = self.recipe.with_examples if self.recipe else hs.Recipe.from_examples
        return teach(image, examples, section=self._section(image))

    def _section(self, image):
        """What a recipe would find by itself, found once for all the dabs on an image."""
        if self.last[0] is not image:
            self.last = image, survey(as_slide(image))
        return self.last[1]


def deepest(wrong):
    """The depth and place of the pixel that lies furthest inside a mask. The frame is an edge."""
    best = 0.0, 0, 0
    if wrong.any():
        # No pixel is deeper by Euclid than in the city-block metric, nor √2 times shallower.
        blocks = ndimage.distance_transform_cdt(np.pad(wrong, 1), "taxicab")
        reach = int(blocks.max())
        rows, columns = np.nonzero(blocks >= reach / 2**0.5)
        top, left = max(rows.min() - reach, 0), max(columns.min() - reach, 0)
        part = blocks[top : rows.max() + reach + 1, left : columns.max() + reach + 1] > 0
        depth = ndimage.distance_transform_edt(np.pad(part, 1))
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        best = depth[row, column], top + row - 2, left + column - 2
    return best


def dabbing(learner, image, mask, count, rng=None):
    """Yield the dabs so far, the examples and the result. With ``rng`` the user is careless."""
    examples, (y, x) = np.zeros(mask.shape, np.uint8), np.ogrid[: len(mask), : mask.shape[1]]
    found = None
    for done in range(2, count + 1, 2):
        for label in (1, 2):
            wrong = (mask == label) & (examples == 0)
            depth, row, column = deepest(
                wrong if found is None else wrong & (found != (label == 1))
            )
            if depth >= 2 and rng is None:
                examples[((y - row) ** 2 + (x - column) ** 2 <= 4**2) & (mask == label)] = label
            elif depth >= 2:
                row, column = rng.integers(-4, 5, 2) + np.array([row, column])
                examples[(y - row) ** 2 + (x - column) ** 2 <= 8**2] = label
        found, _ = learner.taught(image, examples)(image)
        yield done, examples, found


def guided(make, sets, careless=False, cases=None):
    """{set: its mean Dice at each of ``STEPS``}."""
    scores = {}
    for title, images in sets.items():
        rows = []
        for name, image, mask in images[:4]:
            rows.append([])
            rng = seeded(name, 0) if careless else None
            for done, examples, found in dabbing(make(), image, mask, STEPS[-1], rng):
                if done in STEPS:
                    rows[-1].append(dice(found, mask))
                if done == STEPS[1] and cases is not None:
                    cases.append((rows[-1][-1], name, image, mask, examples.copy(), found))
        scores[title] = np.mean(rows, axis=0)
    return scores


def three_slides(make, sets, outcomes=None):
    """{set: its mean Dice on the other images, as they are and drifted}."""
    scores = {}
    for title, images in sets.items():
        if len(images) < 5:
            continue
        learner, rows = make(), []
        for _, image, mask in images[:3]:
            *_, (_, examples, _) = dabbing(learner, image, mask, 20)
            learner.keep(image, examples)
        find = learner.taught()
        for name, image, mask in images[3:]:
            results = [find(image), find(drifted(image, seeded(name, 0)))]
            rows.append([dice(found, mask) for found, _ in results])
            if outcomes is not None:
                outcomes += [(dice(found, mask), codes) for found, codes in results]
        scores[title] = np.mean(rows, axis=0)
    return scores


def mean(scores, prefix=""):
    return np.mean([v for title, v in scores.items() if title.startswith(prefix)], axis=0).tolist()


def ablation(sets):
    for title, changes in ABLATIONS.items():
        with ExitStack() as stack:
            for name, value in changes.items():
                stack.enter_context(patch(f"napari_hueseg.classify.{name}", value))
            yield [title, float(np.mean(mean(guided(Ours, sets)))), *mean(three_slides(Ours, sets))]


def speed(sets):
    """Beside the forest, with 40 dabs on textured tissue."""
    _, image, mask = sets["bone-dura"][0]
    *_, (_, examples, _) = dabbing(Ours(), image, mask, 40)
    recipe, forest = hs.Recipe.from_examples(image, examples), Forest(image, examples)
    large = np.tile(image, (3, 3, 1))[:2048, :2048].copy()
    yield beside(
        "Teach and preview, 0.6 Mpx",
        lambda: hs.Recipe.from_examples(image, examples).apply(image).labels,
        "random forest",
        lambda: Forest(image, examples).predict(image),
        3,
    )
    ours, peer = lambda: recipe.apply(large).labels, lambda: forest.predict(large)
    yield beside("Apply a textured recipe, 4 Mpx", ours, "random forest", peer, 3)


def contact_sheet(cases, path, side=320):
    """The worst twelve at 20 dabs: too much is orange, too little is blue, and dabs are black."""
    from PIL import Image, ImageDraw

    sheet = Image.new("RGB", (4 * side, 3 * side), "white")
    for index, case in enumerate(sorted(cases, key=lambda case: case[0])[:12]):
        score, name, image, mask, examples, found = case
        shown = image.copy()
        shown[found & (mask == 1)] = shown[found & (mask == 1)] // 2 + (0, 100, 0)
        shown[found & (mask == 2)], shown[~found & (mask == 1)] = (255, 170, 0), (0, 170, 255)
        shown[examples > 0] = 0
        picture = Image.fromarray(shown).resize((side, side))
        ImageDraw.Draw(picture).text(
            (4, 4), f"{score:.2f} {name}", "white", stroke_width=2, stroke_fill="black"
        )
        sheet.paste(picture, (index % 4 * side, index // 4 * side))
    sheet.save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--forest", action="store_true", help="takes about half an hour")
    parser.add_argument("--network", action="store_true", help="needs torch and transformers")
    parser.add_argument("--ablation", action="store_true", help="takes about a quarter of an hour")
    parser.add_argument("--sheet")
    arguments = parser.parse_args()
    sets, learners = labelled_sets(Path(arguments.data, "tissue")), {"Recipe": Ours}
    learners |= {"Forest": ForestPeer} if arguments.forest else {}
    learners |= {"Network": NetworkPeer} if arguments.network else {}
    rows, by_set, cases = [], [], []
    for name, make in learners.items():
        careful = guided(make, sets, cases=cases if make is Ours else None)
        careless, others = guided(make, sets, careless=True), three_slides(make, sets)
        rows.append([name, *mean(careful), float(np.mean(mean(careful))), *mean(careful, "bone")])
        rows[-1] += [float(np.mean(mean(careless))), *mean(others), *mean(others, "bone")]
        for index, step in enumerate(STEPS):
            by_set.append([f"{name}, {step} dabs", *(float(careful[t][index]) for t in sets)])
        for index, kind in enumerate(("three slides", "drifted")):
            cells = (float(others[t][index]) if t in others else "" for t in sets)
            by_set.append([f"{name}, {kind}", *cells])
    header = ["Dice", "Guided: 10", "20", "40", "mean", "Bone: 10", "20", "40", "Careless"]
    print_table([*header, "Three slides", "drifted", "Bone", "drifted"], rows)
    print_table(["Dice", *sets], by_set)
    print_table(HEADER, speed(sets))
    if arguments.ablation:
        print_table(["Left out", "Guided", "Three slides", "drifted"], ablation(sets))
    if arguments.sheet:
        contact_sheet(cases, arguments.sheet)
