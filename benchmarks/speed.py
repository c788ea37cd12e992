"""The speed of maps, regions and small files through the API, beside a peer in the same run.

python benchmarks/speed.py DATA [results|files ...] [--peers]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
import zarr
from PIL import Image
from protocol import print_table
from skimage import color, measure
from skimage.segmentation import felzenszwalb
from timing import HEADER, beside, crop, sampled_kmeans, the_slide

import napari_hueseg as hs

SIZES = {"512²": 512, "16 Mpx": 4096}


def results(slide, slow):
    for size, side in SIZES.items():
        image = crop(slide, side)

        def maps(image=image):
            result = hs.segment(image)
            return result.intensity, result.hue, result.memberships

        def compare(image=image):
            found = hs.compare(image)
            return [found.labels(channels) for channels in found.labellings]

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
    parts = {part.__name__: part for part in (results, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peers", action="store_true", help="run the slow peers too")
    arguments = parser.parse_args()
    pixels = tifffile.imread(the_slide(arguments.data))
    print_table(
        HEADER, [row for name in arguments.parts for row in parts[name](pixels, arguments.peers)]
    )
