"""How a recipe improves when a user dabs where it is most wrong, and how quickly it works.

python benchmarks/teaching.py DATA [--forest] [--network] [--speed] [--sheet worst.png]
"""

import argparse
from pathlib import Path

import numpy as np
from peers import Forest, ForestPeer, NetworkPeer
from protocol import dice, drifted, labelled_sets, print_table, seeded
from scipy import ndimage
from timing import HEADER, beside

import napari_hueseg as hs
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.teaching import lesson_from
from napari_hueseg.image.marks import Marks
from napari_hueseg.image.slide import as_slide

#: The constants of the fit saw up to this many images of a set, and none of the sets named here.
TUNING_IMAGES = 5
HELD_OUT_SETS = "bone-dura", "blood-smear", "ihc-dab", "bone-reticulin", "bone-he"
STEPS = (10, 20, 40)


def recipe_of(lessons, pixel_size=None):
    return hs.Recipe.of(("bone", "other"), ("bone", "background"), lessons, pixel_size, 1.0)


class Ours:
    """A recipe. ``keep`` adds a slide for good, and ``taught`` gives a function of images."""

    def __init__(self):
        self.lessons, self.last = [], (None, None)

    def keep(self, image, examples):
        self.lessons.append(self.lesson(image, examples))

    def taught(self, image=None, examples=None):
        recipe = recipe_of(self.lessons + ([] if image is None else [self.lesson(image, examples)]))

        def find(image):
            result = recipe.extract(self.specimen(image))
            return result.labels == 1, result

        return find

    def lesson(self, image, examples):
        return lesson_from(self.specimen(image), Marks.of(examples))

    def specimen(self, image):
        """What a recipe would find by itself, found once for all the dabs on an image."""
        if self.last[0] is not image:
            self.last = image, Specimen.of(as_slide(image), None, 1.0)
        return self.last[1]


def random_dabs(mask, rng):
    """Six of radius 3 on the target and twelve on the rest, each kept within its class."""
    examples, (y, x) = np.zeros(mask.shape, np.uint8), np.ogrid[: len(mask), : mask.shape[1]]
    for label, count in ((1, 6), (2, 12)):
        for row, column in rng.choice(np.argwhere(mask == label), count):
            examples[((y - row) ** 2 + (x - column) ** 2 <= 9) & (mask == label)] = label
    return examples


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


def taught_on(make, images):
    """After 20 guided dabs on each image in turn."""
    learner = make()
    for _, image, mask in images:
        *_, (_, examples, _) = dabbing(learner, image, mask, 20)
        learner.keep(image, examples)
    return learner


def three_slides(make, sets):
    """{set: for each of its other images, the Dice as it is and drifted}."""
    scores = {}
    for title, images in sets.items():
        if len(images) >= 5:
            find = taught_on(make, images[:3]).taught()
            scores[title] = [
                [dice(find(each)[0], mask) for each in (image, drifted(image, seeded(name, 0)))]
                for name, image, mask in images[3:]
            ]
    return scores


def held_out(sets):
    """The images that the constants never saw."""
    kept = {
        t: images if t in HELD_OUT_SETS else images[TUNING_IMAGES:] for t, images in sets.items()
    }
    return {title: images for title, images in kept.items() if images}


def speed(sets):
    """Beside the forest, with 40 dabs on textured tissue."""
    for title in ("bone-dura", "glands-colon"):
        _, image, mask = sets[title][0]
        *_, (_, examples, _) = dabbing(Ours(), image, mask, 40)
        yield from _speed(title, image, examples)
    lessons = [
        Ours().lesson(each, random_dabs(mask, seeded(name, seed)))
        for name, image, mask in sets["glands-colon"]
        for seed in range(4)
        for each in [drifted(image, seeded(name, seed))]
    ]

    def dab_and_apply(count):
        recipe = recipe_of(lessons[: count - 1])
        return lambda: recipe.with_examples(image, examples).apply(image).labels

    yield beside("A dab, with 30 lessons", dab_and_apply(30), "with 3", dab_and_apply(3))


def _speed(title, image, examples):
    recipe, forest = hs.Recipe.from_examples(image, examples), Forest(image, examples)
    large = np.tile(image, (4, 4, 1))[:2048, :2048].copy()
    yield beside(
        f"Teach and preview, {title}",
        lambda: hs.Recipe.from_examples(image, examples).apply(image).labels,
        "random forest",
        lambda: Forest(image, examples).predict(image),
        3,
    )
    ours, peer = lambda: recipe.apply(large).labels, lambda: forest.predict(large)
    yield beside(f"Apply to 4 Mpx, {title}", ours, "random forest", peer, 1)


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
    parser.add_argument("--speed", action="store_true", help="only the times")
    parser.add_argument("--sheet")
    arguments = parser.parse_args()
    sets, learners = labelled_sets(Path(arguments.data, "tissue")), {"Recipe": Ours}
    if arguments.speed:
        print_table(HEADER, speed(sets))
        raise SystemExit
    learners |= {"Forest": ForestPeer} if arguments.forest else {}
    learners |= {"Network": NetworkPeer} if arguments.network else {}
    rows, cases = [], []

    def add(title, headings, scores):
        for index, heading in enumerate(headings):
            cells = {name: float(found[index]) for name, found in scores.items()}
            overall = float(np.mean(list(cells.values())))
            rows.append([f"{title}, {heading}", overall, *(cells.get(name, "") for name in sets)])

    for name, make in learners.items():
        steps = [f"{step} dabs" for step in STEPS]
        add(name, steps, guided(make, sets, cases=cases if make is Ours else None))
        add(f"{name}, held out", steps, guided(make, held_out(sets)))
        add(f"{name}, careless, held out", steps, guided(make, held_out(sets), careless=True))
        others, kinds = three_slides(make, sets), ("three slides", "drifted")
        add(name, kinds, {title: np.mean(found, axis=0) for title, found in others.items()})
        unseen = {title: found[TUNING_IMAGES - 3 :] for title, found in others.items()}
        add(f"{name}, held out", kinds, {t: np.mean(f, axis=0) for t, f in unseen.items() if f})
    print_table(["Dice", "overall", *sets], rows)
    if arguments.sheet:
        contact_sheet(cases, arguments.sheet)
