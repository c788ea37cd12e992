"""The command on a 1.2 Gpx JPEG pyramid, on a tenth of that, and on 500 small files.

python benchmarks/slides.py DATA SCRATCH
"""

import itertools
import shutil
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from protocol import print_table
from timing import HEADER, HUESEG, command, crop, examples_for, in_turn, row, the_slide

import napari_hueseg as hs

#: Decodes every tile on all cores and keeps none, which is the least that any tool must do.
DECODE = """
import os, tifffile
with tifffile.TiffFile({path!r}) as file:
    for _ in file.pages[0].segments(maxworkers=os.cpu_count(), buffersize=1 << 23):
        pass
"""
OPENSLIDE = """
import numpy as np, openslide
from concurrent.futures import ThreadPoolExecutor
from sklearn.cluster import KMeans
slide = openslide.OpenSlide({path!r})
def read(corner, side=2048):
    rgba = np.asarray(slide.read_region(corner, 0, (side, side)))
    return rgba[..., :3].reshape(-1, 3).astype("f")
corners = np.random.default_rng(0).integers(0, np.array(slide.dimensions) - 16, (256, 2)).tolist()
model = KMeans(3, n_init=1).fit(np.vstack([read(corner, 16) for corner in corners]))
width, height = slide.dimensions
corners = [(x, y) for y in range(0, height, 2048) for x in range(0, width, 2048)]
with ThreadPoolExecutor(2) as pool:
    list(pool.map(lambda corner: np.bincount(model.predict(read(corner))), corners))
"""
SMALL_FILES = """
import sys; sys.path.insert(0, {here!r})
import imagecodecs, timing
for i in range(500):
    timing.sampled_kmeans(imagecodecs.imread({scratch!r} + f"/small-{{i}}.jpg"), 3)
"""


def tiled_slide(data, scratch, times):
    """The slide repeated to ``times`` its height and width, as a JPEG pyramid. Made once."""
    path = Path(scratch, f"slide-{times}.tif")
    if path.exists():
        return path
    image = tifffile.imread(the_slide(data))
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for step in (1, 4, 16, 64):
            small = np.asarray(Image.fromarray(image).reduce(step))
            height, width = (int(side * times) // step for side in image.shape[:2])
            tiles = (
                imagecodecs.jpeg8_encode(
                    small[
                        np.ix_(
                            np.arange(y, y + 256) % small.shape[0],
                            np.arange(x, x + 256) % small.shape[1],
                        )
                    ],
                    level=80,
                )
                for y, x in itertools.product(range(0, height, 256), range(0, width, 256))
            )
            file.write(
                tiles, shape=(height, width, 3), dtype="u1", tile=(256, 256), compression="jpeg",
                photometric="ycbcr", subfiletype=int(step > 1), metadata=None,
                resolution=(5000 / step,) * 2, resolutionunit="centimeter",
            )  # fmt: skip
    return path


def measured(*runs):
    """The median seconds and the highest peak of each command, run in turn three times."""
    results = np.array([[run() for run in runs] for _ in range(4)])[1:]
    return list(zip(np.median(results[..., 0], axis=0), results[..., 1].max(axis=0), strict=True))


def main(data, scratch):
    image = tifffile.imread(the_slide(data))
    taught = crop(image, 2048)
    hs.Recipe.from_examples(taught, examples_for(taught), pixel_size=2).save(scratch / "r.json")

    def measure(*files):
        shutil.rmtree(scratch / "out", ignore_errors=True)
        return command(HUESEG, "measure", scratch / "r.json", *files, "-o", scratch / "out")

    def python(code):
        return command(sys.executable, "-c", code)

    rows = []
    for size, times in (("1.2 Gpx", 4), ("0.12 Gpx", 1.265)):
        path = tiled_slide(data, scratch, times)
        runs = {
            "segment` to OME-TIFF": lambda p=path: command(
                HUESEG, "segment", p, "-o", scratch / "a.ome.tif"
            ),
            "segment` to OME-Zarr": lambda p=path: command(
                HUESEG, "segment", p, "-o", scratch / "a.ome.zarr"
            ),
            "measure` at full resolution": lambda p=path: measure(p),
        }
        (decode, _), *found = measured(
            lambda p=path: python(DECODE.format(path=str(p))), *runs.values()
        )
        for name, (seconds, peak) in zip(runs, found, strict=True):
            rows.append(
                row(
                    f"`hueseg {name}, {size} ({peak:.0f} MiB)",
                    seconds,
                    "tifffile, decoding alone",
                    decode,
                )
            )
        peer, _ = python(OPENSLIDE.format(path=str(path)))
        rows.append(
            row(
                f"`hueseg segment`, {size}",
                found[0][0],
                "OpenSlide and sampled k-means, saving nothing",
                peer,
            )
        )

    corners = np.random.default_rng(0).integers(0, np.array(image.shape[:2]) - 512, (500, 2))
    files = [scratch / f"small-{i}.jpg" for i in range(500)]
    for file, (y, x) in zip(files, corners, strict=True):
        Image.fromarray(image[y : y + 512, x : x + 512]).save(file, quality=90)
    loop = SMALL_FILES.format(here=str(Path(__file__).parent), scratch=str(scratch))
    rows.append(
        row(
            "`hueseg measure`, 500 files of 512²",
            measure(*files)[0],
            "sampled k-means, saving nothing",
            python(loop)[0],
        )
    )
    (ours, _), (peer, _) = measured(
        lambda: command(HUESEG, "segment", files[0], "-o", scratch / "a.png"),
        lambda: python(loop.replace("range(500)", "range(1)")),
    )
    rows.append(row("`hueseg segment`, 512²", ours, "a script with sampled k-means", peer))
    ours, peer = in_turn(lambda: command(HUESEG, "--help"), lambda: python("import numpy, typer"))
    rows.append(row("`hueseg --help`", ours, "importing NumPy and Typer", peer))
    print_table(HEADER, rows)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    main(sys.argv[1], Path(sys.argv[2]))
