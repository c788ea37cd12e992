"""Accuracy with no examples: three classes, scored by the Dice of the best single class.

python benchmarks/accuracy.py DATA [--sheet worst.png] [--ablation] [--peers]
"""

import argparse
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw
from protocol import best_class, drifted, labelled_sets, print_table, seeded
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.segmentation import mark_boundaries
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

import napari_hueseg as hs
from napari_hueseg.methods.hue_intensity import memberships, refinement
from napari_hueseg.methods.hue_intensity import method as hue_intensity

DRIFTS = 3


def ours(method):
    return lambda image: hs.segment(image, method).labels


def peer(estimator, space=lambda rgb: rgb):
    def run(image):
        smooth = image.astype(np.float32)
        for axis in (0, 1):
            smooth = ndimage.convolve1d(
                smooth, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="nearest"
            )
        pixels = space(smooth / 255).reshape(-1, 3).astype(float)
        sample = pixels[np.random.default_rng(0).integers(len(pixels), size=1 << 16)]
        return estimator.fit(sample).predict(pixels).reshape(image.shape[:2])

    return run


METHODS = {
    "`HueIntensity()`": ours(hs.HueIntensity()),
    "The same, hue alone": ours(hs.HueIntensity(channels="hue")),
    "The same, intensity alone": ours(hs.HueIntensity(channels="intensity")),
    "The published steps": ours(hs.HueIntensity.as_published(3)),
    "`LowFrequency(3)`": ours(hs.LowFrequency(3)),
}
PEERS = {
    "k-means, RGB": peer(KMeans(3, n_init=3, random_state=0)),
    "k-means, Lab": peer(KMeans(3, n_init=3, random_state=0), rgb2lab),
    "Gaussian mixture, RGB": peer(GaussianMixture(3, random_state=0)),
}

REFINE = refinement.refine
ABLATIONS = {
    "Weights from agreement between neighbours": patch.object(refinement, "MAX_RATIO", 1.0),
    "Discriminant rounds": patch.object(
        refinement,
        "discriminant_rounds",
        lambda classes, _: refinement.Linear.nearest(classes.means()[0]),
    ),
    "A channel alone as a candidate": patch.object(
        refinement,
        "refine",
        lambda colours, noise, starts, n: REFINE(colours, noise, starts[:1], n),
    ),
    "Greys not voting for a hue": patch.object(memberships, "FULL_HUE", 1e-3),
    "Low-pass filter": patch.object(
        hue_intensity, "DEFAULT", hue_intensity.DEFAULT._replace(lowpass=0)
    ),
    "Majority filter": patch.object(
        hue_intensity, "DEFAULT", hue_intensity.DEFAULT._replace(majority=False)
    ),
}


def with_drift(sets):
    return {
        title: [(n, drifted(i, seeded(n, seed)), m) for n, i, m in cases for seed in range(DRIFTS)]
        for title, cases in sets.items()
    }


def scores(method, sets):
    """The mean Dice of each set, and the mean of those."""
    means = [np.mean([best_class(method(i), m)[0] for _, i, m in cases]) for cases in sets.values()]
    return [*map(float, means), float(np.mean(means))]


def contact_sheet(sets, path, count=12, side=300):
    """The worst cases: the chosen class in yellow and the target in cyan."""
    scored = []
    for name, image, mask in (case for cases in sets.values() for case in cases):
        labels = hs.segment(image).labels
        score, label = best_class(labels, mask)
        scored.append((score, name, image, labels == label, mask == 1))
    sheet = Image.new("RGB", (4 * side, count // 4 * (side + 14)), "white")
    for i, (score, name, image, found, target) in enumerate(
        sorted(scored, key=lambda s: s[0])[:count]
    ):
        drawn = mark_boundaries(mark_boundaries(image, target, (0, 1, 1)), found)
        corner = i % 4 * side, i // 4 * (side + 14)
        sheet.paste(Image.fromarray((drawn * 255).astype(np.uint8)).resize((side, side)), corner)
        ImageDraw.Draw(sheet).text((corner[0], corner[1] + side), f"{score:.2f} {name}", "black")
    sheet.save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sheet", help="write a contact sheet of the worst cases here")
    parser.add_argument("--ablation", action="store_true", help="leave out each addition in turn")
    parser.add_argument("--peers", action="store_true", help="run scikit-learn too, which is slow")
    arguments = parser.parse_args()
    plain = labelled_sets(arguments.data)
    moved = with_drift(plain)
    if arguments.sheet:
        contact_sheet(plain, arguments.sheet)
    if arguments.ablation:
        default, rows = ours(hs.HueIntensity()), []
        for title, change in {"Nothing": patch.dict({}), **ABLATIONS}.items():
            with change:
                rows.append([title, scores(default, plain)[-1], scores(default, moved)[-1]])
        print_table(["Left out", "as is", "drifted"], rows)
    else:
        methods = METHODS | PEERS if arguments.peers else METHODS
        for title, sets in (("As is", plain), ("Drifted", moved)):
            rows = [[name, *scores(method, sets)] for name, method in methods.items()]
            print_table([title, *sets, "overall"], rows)
