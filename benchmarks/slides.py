"""The command on gigapixel slides beside decoding them, and on small files.

python benchmarks/slides.py DATA SCRATCH [--peers] [--only segment,measure,czi,small]

The slides are made in SCRATCH on the first run, which takes a few minutes more.
"""

import argparse
import itertools
import shutil
import sys
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from protocol import print_table
from timing import HEADER, HUESEG, beside, command, in_turn, row, the_slide

import napari_hueseg as hs
from napari_hueseg.core.files import whole_file

HERE = Path(__file__).parent
#: Decodes every tile on all cores and keeps none, which is the least that any tool must do.
DECODE = """
import os, sys, tifffile
with tifffile.TiffFile(sys.argv[1]) as file:
    for _ in file.pages[0].segments(maxworkers=os.cpu_count(), buffersize=1 << 23):
        pass
"""
DECODE_CZI = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from czifile import CziFile
with CziFile(sys.argv[1]) as file, ThreadPoolExecutor(os.cpu_count()) as pool:
    file.set_lock(True)
    tiles = [entry for entry in file.subblock_directory if not entry.is_pyramid]
    list(pool.map(lambda entry: entry.read_segment_data(file).data(copy=False).size, tiles))
"""
SMALL_FILES = """
import sys; sys.path.insert(0, sys.argv[1])
import imagecodecs, timing
for name in sys.argv[2:]:
    timing.sampled_kmeans(imagecodecs.imread(name), 3)
"""


def repeated(image, times, step, side):
    """The shape and the (y, x, pixels) tiles of a level of an image that is laid side by side."""
    small = np.asarray(Image.fromarray(image).reduce(step))
    height, width = (int(length * times) // step for length in image.shape[:2])

    def tile(y, x):
        rows, columns = np.arange(y, y + side), np.arange(x, x + side)
        return small[np.ix_(rows % small.shape[0], columns % small.shape[1])]

    corners = itertools.product(range(0, height, side), range(0, width, side))
    return (height, width), ((y, x, tile(y, x)) for y, x in corners)


def tiled_slide(data, scratch, times, folder="slide"):
    """A slide repeated to ``times`` its height and width, as a JPEG pyramid. Made once."""
    path = Path(scratch, f"{folder}-{times}.tif")
    if not path.exists():
        write_repeated(path, tifffile.imread(next(Path(data, folder).glob("*.tif"))), times, 2)
    return path


def write_repeated(path, image, times, pixel_size):
    with whole_file(path) as draft, tifffile.TiffWriter(draft, bigtiff=True) as file:
        for step in (1, 4, 16, 64):
            shape, tiles = repeated(image, times, step, 256)
            file.write(
                (imagecodecs.jpeg8_encode(pixels, level=80) for _, _, pixels in tiles),
                shape=(*shape, 3), dtype="u1", tile=(256, 256), compression="jpeg",
                photometric="ycbcr", subfiletype=int(step > 1), metadata=None,
                resolution=(10_000 / pixel_size / step,) * 2, resolutionunit="centimeter",
            )  # fmt: skip


def tiled_czi(data, scratch, times):
    """The same as a synthetic CZI of JPEG XR tiles, which are as large as a slide scanner's."""
    sys.path.append(str(HERE.parent / "tests"))
    from microscopes import write_czi

    path = Path(scratch, f"slide-{times}.czi")
    if path.exists():
        return path
    image = tifffile.imread(the_slide(data))

    def tiles(step, side):
        (height, width), found = repeated(image, times, step, side)
        for y, x, pixels in found:
            yield y * step, x * step, step, pixels[: height - y, : width - x], {"C": 0, "S": 0}

    with whole_file(path) as draft:
        levels = tiles(1, 1600), tiles(4, 1024), tiles(16, 1024)
        write_czi(draft, itertools.chain(*levels), jpeg_xr=0.85, size=2)
    return path


def joint_recipe(data, scratch):
    """Taught on a field where bone has the marrow's colours, so that it needs texture."""
    fields = Path(data, "tissue", "bone-joint")
    mask = sorted((fields / "masks").iterdir())[0]
    image = hs.open_image(fields / "images" / f"{mask.stem}.jpg")
    hs.Recipe.from_examples(image, np.array(Image.open(mask)), pixel_size=2).save(
        path := scratch / "recipe.json"
    )
    return path


def beside_decoding(name, decode, runs, repeats):
    """Rows with the median seconds and the highest peak of commands that run in turn."""
    results = np.array([[run() for run in (decode, *runs.values())] for _ in range(repeats)])
    (peer, *seconds), (_, *peaks) = np.median(results[..., 0], axis=0), results[..., 1].max(axis=0)
    return [
        row(f"{task} ({peak:.0f} MiB)", ours, f"{name}, decoding alone", peer)
        for task, ours, peak in zip(runs, seconds, peaks, strict=True)
    ]


def python(code, *arguments):
    return partial(command, sys.executable, "-c", code, *arguments)


def segment(image, output):
    shutil.rmtree(output, ignore_errors=True)
    return command(HUESEG, "segment", image, "-o", output)


def measure(recipe, *images):
    shutil.rmtree(recipe.with_name("out"), ignore_errors=True)
    return command(HUESEG, "measure", recipe, *images, "-o", recipe.with_name("out"))


def small_files(data, scratch, count):
    files = [scratch / f"small-{i}.jpg" for i in range(count)]
    if not files[-1].exists():
        image = tifffile.imread(the_slide(data))
        corners = np.random.default_rng(0).integers(0, np.array(image.shape[:2]) - 512, (count, 2))
        for file, (y, x) in zip(files, corners, strict=True):
            Image.fromarray(image[y : y + 512, x : x + 512]).save(file, quality=90)
    return files


def segment_rows(data, scratch, peers):
    segment(tiled_slide(data, scratch, 0.3), scratch / "a.ome.tif")  # compiles
    for size, times in [("1.2 Gpx", 4)] + [("0.12 Gpx", 1.265)] * peers:
        slide = tiled_slide(data, scratch, times)
        runs = {
            f"`hueseg segment` to {kind}, {size}": partial(segment, slide, scratch / name)
            for kind, name in (("OME-TIFF", "a.ome.tif"), ("OME-Zarr", "a.ome.zarr"))
        }
        yield from beside_decoding("tifffile", python(DECODE, slide), runs, 3)
        if peers:
            peer, _ = command(sys.executable, HERE / "slide_peer.py", slide, scratch / "b.ome.tif")
            ours, _ = segment(slide, scratch / "a.ome.tif")
            name = "tifffile and sampled k-means, to OME-TIFF"
            yield row(f"`hueseg segment` to OME-TIFF, {size}", ours, name, peer)


def measure_rows(data, scratch, peers):
    recipe, slide = joint_recipe(data, scratch), tiled_slide(data, scratch, 3, "joint")
    measure(recipe, tiled_slide(data, scratch, 0.6, "joint"))  # compiles
    runs = {"`hueseg measure` at full resolution, 0.7 Gpx": partial(measure, recipe, slide)}
    yield from beside_decoding("tifffile", python(DECODE, slide), runs, 2)
    if peers:
        files = small_files(data, scratch, 500)
        (ours, _), (peer, _) = measure(recipe, *files), python(SMALL_FILES, HERE, *files)()
        name = "sampled k-means, saving nothing"
        yield row("`hueseg measure`, 500 files of 512²", ours, name, peer)


def czi_rows(data, scratch, peers):
    for size, times in [("0.3 Gpx", 2)] + [("1.2 Gpx", 4)] * peers:
        slide = tiled_czi(data, scratch, times)
        run = partial(segment, slide, scratch / "a.ome.tif")
        runs = {f"`hueseg segment`, CZI with JPEG XR, {size}": run}
        yield from beside_decoding("czifile", python(DECODE_CZI, slide), runs, 1)


def small_rows(data, scratch, _peers):
    photo, (small, *_) = scratch / "photo.jpg", small_files(data, scratch, 500)
    Image.fromarray(hs.open_image(the_slide(data)).levels[0][2000:5000, 3000:7000]).save(photo)
    for size, file in (("12 Mpx", photo), ("512²", small)):
        ours, peer = partial(hs.open_image, file), partial(imagecodecs.imread, file)
        yield beside(f"Reading a JPEG, {size}", ours, "imagecodecs", peer)
    ours, peer = partial(segment, small, scratch / "a.png"), python(SMALL_FILES, HERE, small)
    yield beside("`hueseg segment`, 512²", ours, "a script with sampled k-means", peer, repeats=3)
    ours, peer = in_turn(partial(command, HUESEG, "--help"), python("import numpy, typer"))
    yield row("`hueseg --help`", ours, "importing NumPy and Typer", peer)


PARTS = {"segment": segment_rows, "measure": measure_rows, "czi": czi_rows, "small": small_rows}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--peers", action="store_true", help="add the slow peers and more sizes")
    parser.add_argument("--only", default=",".join(PARTS), help="which parts to run")
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    parts = [PARTS[name](given.data, given.scratch, given.peers) for name in given.only.split(",")]
    print_table(HEADER, list(itertools.chain(*parts)))
