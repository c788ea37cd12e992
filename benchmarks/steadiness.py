"""How often a change that means nothing gives another segmentation.

python benchmarks/steadiness.py DATA [--all] [--peers]

An image and its changed copy are each segmented. They differ if the adjusted Rand index of the
two results is under 0.9. By default 45 images are used: 15 each of stained fields, photographs
and unlabelled sections, evenly spaced in the order of their names.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from protocol import print_table

import napari_hueseg as hs

SAME = 0.9

#: Each works on an image and on its labels alike.
CHANGES = {
    "mirrored, less a column": lambda a: a[:, ::-1][:, 1:],
    "upside down, less a row": lambda a: a[::-1][1:],
    "turned, less a row and a column": lambda a: np.rot90(a)[1:, 1:],
}


def real_images(data, every=False):
    folder = Path(data)
    fields = [f for f in sorted(folder.glob("*/images/*")) if f.parts[-3] != "photos"]
    kinds = [fields, sorted(folder.glob("photos/images/*")), sorted(folder.glob("unlabelled/*"))]
    if every:
        kinds += [sorted(folder.glob("tissue/*/images/*")), sorted(folder.glob("marrow/*"))]
    else:
        kinds = [[kind[i * len(kind) // 15] for i in range(15)] for kind in kinds]
    return [np.array(Image.open(file).convert("RGB")) for kind in kinds for file in kind]


def adjusted_rand(first, second):
    def pairs(counts):
        return float((counts * (counts - 1.0)).sum() / 2)

    table = np.bincount((first.astype(np.uint16) << 8 | second).ravel(), minlength=1 << 16)
    table = table.reshape(256, 256)
    rows, columns = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance = rows * columns / pairs(table.sum())
    best = (rows + columns) / 2
    return 1.0 if best == chance else (pairs(table) - chance) / (best - chance)


def ours(method):
    return lambda image: hs.segment(image, method).labels


def lab_kmeans(count):
    from accuracy import peer
    from skimage.color import rgb2lab
    from sklearn.cluster import KMeans

    run = peer(KMeans(count, n_init=3, random_state=0), rgb2lab)
    return lambda image: run(image).astype(np.uint8)


def agreements(segment, images):
    """(images, changes): the adjusted Rand index of each pair of results."""
    found = []
    for image in images:
        labels = segment(image)
        copies = [(np.ascontiguousarray(f(image)), f(labels)) for f in CHANGES.values()]
        found.append([adjusted_rand(segment(copy), expected) for copy, expected in copies])
    return np.array(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--all", action="store_true", help="use every field and photograph")
    parser.add_argument("--peers", action="store_true", help="run k-means too, which is slow")
    arguments = parser.parse_args()
    methods = {
        "`HueIntensity()`": ours(hs.HueIntensity()),
        "`HueIntensity(5)`": ours(hs.HueIntensity(5)),
        "`LowFrequency()`": ours(hs.LowFrequency()),
        "`LowFrequency(8)`": ours(hs.LowFrequency(8)),
    }
    if arguments.peers:
        methods |= {f"k-means, Lab, k = {count}": lab_kmeans(count) for count in (3, 5)}
    images = real_images(arguments.data, arguments.all)
    rows = [[name, *(agreements(m, images) < SAME).sum(axis=0)] for name, m in methods.items()]
    print_table([f"Results that differ, of {len(images)}", *CHANGES], rows)
