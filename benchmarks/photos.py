"""Regions and palettes on photographs that people have segmented.

python benchmarks/photos.py DATA
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from protocol import print_table
from scipy.spatial import KDTree
from skimage.color import rgb2luv
from skimage.segmentation import felzenszwalb
from sklearn.cluster import KMeans

import napari_hueseg as hs
from napari_hueseg.image.lowpass import lowpass
from napari_hueseg.image.source import Tile


def covering(found, truth):
    """Each true region's best Jaccard overlap with a found one, weighted by its area."""
    overlaps = np.zeros((int(truth.max()) + 1, int(found.max()) + 1))
    np.add.at(overlaps, (truth.ravel(), found.ravel()), 1)
    areas = overlaps.sum(axis=1)
    jaccard = overlaps / np.maximum(areas[:, None] + overlaps.sum(axis=0) - overlaps, 1)
    return areas @ jaccard.max(axis=1) / truth.size


def palette_error(image, method):
    """The mean L*u*v* distance to the palette, over that of k-means with as many colours."""
    luv = rgb2luv(lowpass(Tile(image))).reshape(-1, 3)
    palette = rgb2luv(method.fit(image).palette)
    centres = KMeans(len(palette), n_init=1, random_state=0).fit(luv).cluster_centers_
    return KDTree(palette).query(luv)[0].mean() / KDTree(centres).query(luv)[0].mean()


if __name__ == "__main__":
    folder = Path(sys.argv[1], "photos")
    files = sorted((folder / "images").iterdir())
    images = [np.array(Image.open(file).convert("RGB")) for file in files]
    people = [np.load(folder / "masks" / f"{file.stem}.npz")["segs"] for file in files]
    methods = {
        "`LowFrequency()` and `regions()`": lambda i: hs.segment(i, hs.LowFrequency()).regions(),
        "`HueIntensity()` and `regions()`": lambda i: hs.segment(i).regions(),
        "The published steps": lambda i: hs.segment(i, hs.LowFrequency.as_published()).regions(0),
        "Felzenszwalb (600, 0.8, 500)": lambda i: felzenszwalb(i, 600, 0.8, 500),
    }
    rows = []
    for name, method in methods.items():
        method(images[0])
        start = time.perf_counter()
        found = [method(image) for image in images]
        each = (time.perf_counter() - start) / len(images)
        score = np.mean(
            [np.mean([covering(f, t) for t in p]) for f, p in zip(found, people, strict=True)]
        )
        rows.append([name, float(score), f"{each * 1000:.0f} ms"])
    print_table(["Regions", "covering", "time"], rows)
    for name, method in (
        ("Default", hs.LowFrequency()),
        ("Published", hs.LowFrequency.as_published()),
    ):
        print(f"{name} palette error: {np.mean([palette_error(i, method) for i in images]):.2f}")
