"""The speed of each feature through the API, beside a peer in the same run.

python benchmarks/speed.py DATA [methods|results|bone|files ...] [--peers]
"""

import argparse
import tempfile
import threading
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile
import zarr
from peers import Forest
from PIL import Image
from protocol import print_table
from skimage import color, measure
from skimage.segmentation import felzenszwalb
from sklearn.cluster import KMeans
from timing import HEADER, beside, crop, examples_for, sampled_kmeans, the_slide

import napari_hueseg as hs

SIZES = {"512²": 512, "16 Mpx": 4096}


def against_kmeans(task, image, method, count, repeats=7):
    ours, peer = partial(hs.segment, image, method), partial(sampled_kmeans, image, count)
    return beside(task, ours, f"sampled k-means, k = {count}", peer, repeats)


def extra_megabytes(function):
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    labels = function().labels
    sizes.append(process.memory_info().rss)
    done.set()
    return (max(sizes) - sizes[0] - labels.nbytes) / 1e6


def methods(slide, slow):
    large = crop(slide, 4096)
    huge = np.ascontiguousarray(np.tile(slide, (2, 2, 1))[:12650, :12650])
    noise = np.random.default_rng(0).integers(0, 256, large.shape, np.uint8)
    others = {
        "16-bit": large.astype(np.uint16) * 257,
        "float": large / np.float32(255),
        "noise": noise,
    }
    for name, method, count in (
        ("HueIntensity", hs.HueIntensity(), 3),
        ("LowFrequency", hs.LowFrequency(), 15),
    ):
        for size, side in SIZES.items():
            yield against_kmeans(f"{name}, {size}", crop(slide, side), method, count, 15)
        extra = extra_megabytes(partial(hs.segment, huge, method))
        print(f"{name} at 160 Mpx: {extra:.0f} MB besides the labels")
        yield against_kmeans(f"{name}, 160 Mpx", huge, method, count, 3)
        for kind, image in others.items():
            yield against_kmeans(f"{name}, 16 Mpx of {kind}", image, method, count, 5)
        if not slow:
            continue
        peer = partial(
            KMeans(count, n_init=1, random_state=0).fit, large.reshape(-1, 3).astype(np.float32)
        )
        yield beside(
            f"{name}, 16 Mpx", partial(hs.segment, large, method), "k-means on all pixels", peer, 1
        )
    for count in (2, 12):
        yield against_kmeans(f"HueIntensity({count}), 16 Mpx", large, hs.HueIntensity(count), count)
    yield against_kmeans(
        "HueIntensity, as published, 16 Mpx", large, hs.HueIntensity.as_published(3), 3
    )
    yield against_kmeans(
        "LowFrequency, as published, 16 Mpx", large, hs.LowFrequency.as_published(), 15
    )


def results(slide, slow):
    for size, side in SIZES.items():
        image = crop(slide, side)

        def maps(image=image):
            result = hs.segment(image)
            return result.intensity, result.hue, result.memberships

        def compare(image=image):
            found = hs.compare(image)
            return [found.labels(channels) for channels in found.labellers]

        def three_kmeans(image=image):
            return [sampled_kmeans(image, 3) for _ in range(3)]

        if slow or side == 512:
            yield beside(
                f"Labels, I, H and memberships, {size}",
                maps,
                "`rgb2hsv`",
                partial(color.rgb2hsv, image),
                3,
            )
        yield beside(f"Compare, {size}", compare, "sampled k-means, three times", three_kmeans, 5)
    for size, side in {"512²": 512, **({"4 Mpx": 2048} if slow else {})}.items():
        image = crop(slide, side)
        ours = lambda image=image: hs.segment(image, hs.LowFrequency()).regions()  # noqa: E731
        yield beside(
            f"Regions, {size}", ours, "Felzenszwalb", partial(felzenszwalb, image, 600, 0.8, 500), 1
        )


def islands():
    """A 16 Mpx mask with 100,000 discs."""
    disc = np.hypot(*np.indices((13, 13)) - 6) < 4
    return np.tile(disc, (317, 316))


def bone(slide, slow):
    small = crop(slide, 1024)
    examples = examples_for(small)
    recipe, forest = hs.Recipe.from_examples(small, examples), Forest(small, examples)
    yield beside(
        "Teach and preview, 1 Mpx",
        lambda: hs.Recipe.from_examples(small, examples).apply(small).labels,
        "random forest",
        lambda: Forest(small, examples).predict(small),
        3,
    )
    if slow:
        image = crop(slide, 2048)
        ours, peer = lambda: recipe.apply(image).labels, partial(forest.predict, image)
        yield beside("Apply a recipe, 4 Mpx", ours, "random forest", peer, 3)


def files(slide, slow):
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        for size, side in SIZES.items():
            image = crop(slide, side)
            labels = hs.segment(image).labels
            for name in ("a.png", "a.jpg", "a.tif"):
                Image.fromarray(image).save(folder / name, compress_level=1)
                ours = lambda name=name: np.asarray(hs.open_image(folder / name).levels[0])  # noqa: E731
                yield beside(
                    f"Read {name[1:]}, {size}",
                    ours,
                    "imagecodecs",
                    partial(imagecodecs.imread, folder / name),
                    3,
                )
            peers = {
                "b.ome.tif": (
                    "tifffile, one level",
                    partial(
                        tifffile.imwrite,
                        folder / "c.tif",
                        labels,
                        tile=(512, 512),
                        compression="zlib",
                    ),
                ),
                "b.ome.zarr": (
                    "zarr, one level",
                    partial(zarr.create_array, folder / "c.zarr", data=labels, overwrite=True),
                ),
                "b.png": ("Pillow", partial(Image.fromarray(labels).save, folder / "c.png")),
                "b.geojson": (
                    "`find_contours`, one class",
                    partial(measure.find_contours, labels == 1),
                ),
            }
            for name, (peer_name, peer) in peers.items():
                yield beside(
                    f"Write {name[1:]}, {size}",
                    partial(hs.save_labels, folder / name, labels),
                    peer_name,
                    peer,
                    3,
                )
        if not slow:
            return
        ours = partial(hs.save_labels, folder / "b.geojson", islands())
        yield beside(
            "Write .geojson, 100,000 islands",
            ours,
            "`find_contours`",
            partial(measure.find_contours, islands()),
            1,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (methods, results, bone, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peers", action="store_true", help="run the slow peers too")
    arguments = parser.parse_args()
    pixels = tifffile.imread(the_slide(arguments.data))
    print_table(
        HEADER, [row for name in arguments.parts for row in parts[name](pixels, arguments.peers)]
    )
