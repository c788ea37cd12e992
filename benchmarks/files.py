"""Reading slides: the time beside decoding them, their ICC profiles, and damaged files.

python benchmarks/files.py DATA [--only speed,icc,damage]

Times are processor time on one thread, so other work on the machine matters little.
"""

import argparse
import io
import logging
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import openslide
import tifffile
from czifile import CziFile
from PIL import Image, ImageCms

import napari_hueseg as hs
from napari_hueseg.image.lazy import BLOCK
from napari_hueseg.image.windows import grid
from napari_hueseg.io.slides import child_process
from napari_hueseg.io.slides.olympus_tiles import tiles_in
from napari_hueseg.io.slides.scenes import FileVersion

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from microscopes import (
    czi_tiles,
    write_czi,
    write_dicom,
    write_lif,
    write_nd2,
    write_ndpi,
    write_scn,
    write_vsi,
)

#: As wide as the margin that segmenting reads around each block.
HALO = 8


def read_by_blocks(path):
    path.touch()  # so that nothing of it is cached
    level = hs.open_image(path).levels[0]
    for window in grid(level.shape[:2], (level.band, BLOCK[1])):
        level.compute(window.grown(HALO, level.shape[:2]))


def decode_tiff(path):
    with tifffile.TiffFile(path) as file:
        for _ in file.pages[0].segments(maxworkers=1):
            pass


def decode_czi(path):
    with CziFile(path) as file:
        for entry in file.subblock_directory:
            entry.read_segment_data(file).data(copy=False)


def decode_vsi(path):
    (file,) = path.parent.rglob("*.ets")
    with file.open("rb") as stream:
        for (level, *_), (start, size) in tiles_in(FileVersion.of(file)).places.items():
            if not level:
                stream.seek(start)
                imagecodecs.jpeg8_decode(stream.read(size))


def write_tiff(path, image, side, compression):
    with tifffile.TiffWriter(path) as file:
        for step in (1, 4):
            options = {"compression": compression, "subfiletype": int(step > 1), "metadata": None}
            file.write(image[::step, ::step], tile=(side, side), **options)
    return path


def seconds(function, path):
    start = time.process_time()
    function(path)
    return time.process_time() - start


def speed(data):
    image = hs.open_image(next(Path(data, "joint").glob("*.tif"))).levels[0][1000:5400, 1000:9400]
    print("| Format | Reading ÷ decoding alone |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        czi = write_czi(folder / "a.czi", czi_tiles(image[:3200], 1600), jpeg_xr=0.85)
        for name, path, decode in [
            (
                "TIFF, JPEG tiles of 256²",
                write_tiff(folder / "a.tif", image, 256, "jpeg"),
                decode_tiff,
            ),
            (
                "TIFF, zstd tiles of 1024²",
                write_tiff(folder / "b.tif", image, 1024, "zstd"),
                decode_tiff,
            ),
            ("CZI, JPEG XR tiles of 1600²", czi, decode_czi),
            (
                "VSI, JPEG tiles of 512²",
                write_vsi(folder / "a.vsi", {"a": image}, side=512),
                decode_vsi,
            ),
        ]:
            runs = [(seconds(read_by_blocks, path), seconds(decode, path)) for _ in range(3)]
            ours, peer = np.min(runs, axis=0)
            print(f"| {name} | {ours / peer:.2f} |")


def profile_of(path):
    """A file's ICC profile, or None."""
    if path.suffix == ".dcm":
        return openslide.OpenSlide(path).color_profile
    if path.suffix in (".tif", ".tiff", ".svs"):
        with tifffile.TiffFile(path) as file:
            stored = file.pages.first.iccprofile
    else:
        with Image.open(path) as picture:
            stored = picture.info.get("icc_profile")
    return stored and ImageCms.ImageCmsProfile(io.BytesIO(stored))


def icc(data):
    """Which profiles the images have, and how far applying each would move any colour."""
    colours = Image.fromarray(
        np.indices((52,) * 3, np.uint8).reshape(3, 52, -1).transpose(1, 2, 0) * 5
    )
    found = Counter()
    for path in Path(data).rglob("*"):
        if (
            path.suffix in (".jpg", ".png", ".tif", ".tiff", ".svs", ".dcm")
            and "masks" not in path.parts
        ):
            name, change = "none", 0
            if profile := profile_of(path):
                shown = ImageCms.profileToProfile(colours, profile, ImageCms.createProfile("sRGB"))
                name = ImageCms.getProfileDescription(profile).strip()
                change = np.abs(np.asarray(shown, int) - np.asarray(colours)).max()
            found[name, change] += 1
    print("| Profile | Files | Largest change, of 255 |\n|---|---|---|")
    for (name, change), count in found.most_common():
        print(f"| {name} | {count} | {change} |")


def damage(data):
    """Overwrite random bytes of each kind of file. A decoder that crashes ends this script."""
    image = hs.open_image(next(Path(data, "joint").glob("*.tif"))).levels[0][3000:3128, 5000:5128]
    writers = {
        "a.czi": lambda path: write_czi(path, czi_tiles(image, 64), jpeg_xr=0.85),
        "a.nd2": lambda path: write_nd2(path, {"": image}, packed=True),
        "a.lif": lambda path: write_lif(path, {"a": image}),
        "a.vsi": lambda path: write_vsi(path, {"a": image}),
        "a.scn": lambda path: write_scn(path, image),
        "a.ndpi": lambda path: write_ndpi(path, image),
        "a.dcm": lambda path: write_dicom(path.parent, image, [path.name], 1),
    } | {
        f"{c}.tif": partial(write_tiff, image=image, side=64, compression=c)
        for c in ("jpeg", "jpeg2000")
    }
    random, child_process.MAX_SECONDS = np.random.default_rng(0), 2
    logging.disable()
    warnings.simplefilter("ignore")
    print("| File | Opened | Refused | Of those, after a crash or a hang |\n|---|---|---|---|")
    for name, write in writers.items():
        with tempfile.TemporaryDirectory() as folder:
            path, messages = write(Path(folder, name)), []
            files = [(file, file.read_bytes()) for file in Path(folder).rglob("*.*")]
            for trial in range(200):
                file, whole = files[trial % len(files)]
                damaged = np.frombuffer(whole, np.uint8).copy()
                damaged[random.integers(len(whole), size=8)] = random.integers(256, size=8)
                file.write_bytes(damaged)
                try:
                    hs.open_image(path).levels[0][:256, :256]
                except hs.HuesegError as error:
                    messages.append(str(error))
                file.write_bytes(whole)
        crashes = sum("crashed" in message for message in messages)
        print(f"| {name} | {200 - len(messages)} | {len(messages)} | {crashes} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="speed,icc,damage", help="which parts to run")
    given = parser.parse_args()
    for part in given.only.split(","):
        {"speed": speed, "icc": icc, "damage": damage}[part](given.data)
