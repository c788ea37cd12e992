"""The two methods' speed beside sampled k-means, and the wait for a first result in the viewer.

python benchmarks/methods.py DATA
xvfb-run -a python benchmarks/methods.py DATA --first
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import tifffile
from protocol import print_table
from timing import HEADER, beside, crop, sampled_kmeans

SIZES = {"512²": 512, "16 Mpx": 4096}


def speeds(data):
    import napari_hueseg as hs

    for name in ("slide", "joint"):
        slide = tifffile.imread(next(Path(data, name).glob("*.tif")))
        for size, side in SIZES.items():
            image = crop(slide, side)
            for method, count in ((hs.HueIntensity(), 3), (hs.LowFrequency(), 15)):
                ours, peer = (
                    partial(hs.segment, image, method),
                    partial(sampled_kmeans, image, count),
                )
                task = f"`{type(method).__name__}`, {size} of `{name}`"
                yield beside(task, ours, f"sampled k-means, k = {count}", peer, 11)
            ours, peer = partial(hs.compare, image), partial(sampled_kmeans, image, 3)
            yield beside(f"`compare`, {size} of `{name}`", ours, "sampled k-means, k = 3", peer, 5)


def first_result():
    """With nothing compiled: from opening Segment and pressing its button at once."""
    import napari
    from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer()
    viewer.open_sample("napari-hueseg", "ihc")
    start = time.perf_counter(), time.process_time()
    widget = viewer.window.add_plugin_dock_widget("napari-hueseg", "Segment")[1]
    widget.run()
    for what, waiting in (
        ("The classes", lambda: len(viewer.layers) < 2),
        ("The table, the verdict and the maps", lambda: widget.busy),
    ):
        while waiting():
            QApplication.processEvents()
            time.sleep(0.02)
        yield what, f"{time.perf_counter() - start[0]:.1f}", f"{time.process_time() - start[1]:.1f}"
    viewer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--first", action="store_true", help="time the first result instead")
    arguments = parser.parse_args()
    if arguments.first:
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            print_table(["First result", "seconds", "of CPU"], list(first_result()))
    else:
        print_table(HEADER, list(speeds(arguments.data)))
