"""Local thickness, objects and the plain indices on a real slide's mask, each beside its peers.

python benchmarks/measuring.py DATA [--slow]

The peers for thickness are the packages porespy and localthickness, where they are installed. They
are timed on a crop, and with --slow on the whole mask too.
"""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from protocol import print_table
from scipy import ndimage
from skimage import measure
from timing import HEADER, crop, in_turn, row

import napari_hueseg as hs
from napari_hueseg.assays.cells.fat import fat_cells
from napari_hueseg.core.roles import Roles
from napari_hueseg.measure.objects import measure_objects
from napari_hueseg.measure.thickness import local_thickness

PIXEL_SIZE = 2.0
PROPERTIES = {
    "area": "area",
    "diameter": "equivalent_diameter_area",
    "length": "axis_major_length",
    "width": "axis_minor_length",
    "y": "centroid-0",
    "x": "centroid-1",
    "top": "bbox-0",
    "left": "bbox-1",
    "bottom": "bbox-2",
    "right": "bbox-3",
}


def masks_of_joint(data):
    """Bone and white spaces by colour rules, so that the masks do not depend on a recipe."""
    (path,) = Path(data, "joint").glob("*.tif")
    green = np.asarray(hs.open_image(path).levels[0][...])[..., 1]
    cleanup = hs.Cleanup(smoothing=8, lacunae=1000, specks=2000).in_pixels(PIXEL_SIZE)
    return cleanup(1 + (green > 140).astype(np.uint8), 2, Roles(1, 0, 2)) == 1, green > 222


def brute_force(mask):
    """Every pixel's largest disc, painted one by one."""
    depth = ndimage.distance_transform_edt(mask)
    out, (rows, columns) = np.zeros(mask.shape), np.ogrid[: len(mask), : mask.shape[1]]
    for y, x in np.argwhere(mask):
        radius, reach = depth[y, x], int(depth[y, x])
        down, along = (slice(max(i - reach, 0), i + reach + 1) for i in (y, x))
        disc = (rows[down] - y) ** 2 + (columns[:, along] - x) ** 2 < radius**2 - 1e-6
        np.maximum(out[down, along], 2 * radius * disc, out=out[down, along])
    return out


def thickness_peers():
    peers = {}
    with suppress(ImportError):
        import porespy

        porespy.settings.tqdm["disable"] = True
        peers["PoreSpy"] = porespy.filters.local_thickness
    with suppress(ImportError):
        import localthickness

        peers["`localthickness`"] = localthickness.local_thickness
    return peers


def islands(count=100_000):
    """Synthetic: random blobs of up to 7 × 7 pixels on a grid."""
    side, rng = int(np.ceil(count**0.5)), np.random.default_rng(0)
    y, x = np.indices((10, 10))[:, None, :, None, :] - 4.0
    a, b = rng.uniform(1.2, 4, (2, side, 1, side, 1))
    return ((y / a) ** 2 + (x / b) ** 2 < 1).reshape(10 * side, 10 * side)


def regionprops(mask):
    names = {name.split("-")[0] for name in PROPERTIES.values()}
    return measure.regionprops_table(measure.label(mask), properties=names)


def agreement_rows(bone):
    for top, left in ((1400, 5800), (4700, 8200), (2000, 1400)):
        part = bone[top : top + 600, left : left + 600]
        ours, theirs = local_thickness(part)[part].mean(), brute_force(part)[part].mean()
        task = f"Mean thickness in px, 600² at ({top}, {left})"
        yield [task, f"{ours:.2f}", f"brute force: {theirs:.2f}", f"{ours / theirs - 1:+.2%}"]
    part = crop(bone, 4096)
    ours, theirs = measure_objects(part), regionprops(part)
    gap = max(
        np.abs([found[key] for found in ours] - theirs[name]).max()
        for key, name in PROPERTIES.items()
    )
    yield ["Objects, 4096²", len(ours), f"`regionprops`: {len(theirs['area'])}", f"{gap:.0e} px"]


def speed_rows(bone, white, slow):
    peers, small = thickness_peers(), crop(bone, 256)
    for function in (local_thickness, *peers.values()):
        function(small | (np.arange(256) < 9))  # compiles
    for size, mask in {"2048²": crop(bone, 2048), "4096²": crop(bone, 4096), "whole": bone}.items():
        task = f"`local_thickness`, {size}"
        (ours,) = in_turn(partial(local_thickness, mask), repeats=3)
        timed = {
            name: peer
            for name, peer in peers.items()
            if slow or name == "PoreSpy" or size == "2048²"
        }
        for name, peer in timed.items():
            yield row(task, ours, name, *in_turn(partial(peer, mask), repeats=0))
        if not timed:
            yield [task, f"{ours:.2f} s", "", "", ""]
    many = islands()
    (ours,) = in_turn(partial(measure_objects, many), repeats=3)
    task = f"`measure_objects`, {len(measure_objects(many)):,} synthetic"
    yield row(task, ours, "`regionprops_table`", *in_turn(partial(regionprops, many), repeats=0))
    plain = in_turn(partial(hs.measure_bone, bone, PIXEL_SIZE), repeats=3)
    perimeter = in_turn(partial(measure.perimeter, bone), repeats=0)
    yield row("`measure_bone`, whole", *plain, "`skimage` perimeter", *perimeter)
    (ours,) = in_turn(partial(fat_cells, crop(white, 4096), PIXEL_SIZE), repeats=1)
    yield ["`fat_cells`, 4096²", f"{ours:.2f} s", "", "", ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--slow", action="store_true")
    arguments = parser.parse_args()
    bone, white = masks_of_joint(arguments.data)
    print(f"The mask is {bone.shape[1]} × {bone.shape[0]} and {bone.mean():.1%} bone.\n")
    print_table(["Check", "hueseg", "Reference", "Difference"], list(agreement_rows(bone)))
    print_table(HEADER, list(speed_rows(bone, white, arguments.slow)))
