"""What the speed benchmarks share: timing beside a peer, peak memory, and the sampled k-means."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

HUESEG = str(Path(sys.executable).with_name("hueseg"))
HEADER = ["Task", "hueseg", "Peer", "Peer's time", "Peer ÷ hueseg"]


def in_turn(*functions, repeats=7):
    """The median seconds of each function, run in turn after one warm-up."""
    times = []
    for _ in range(repeats + 1):
        times.append([])
        for function in functions:
            if repeats > 3:
                time.sleep(0.05)  # OpenMP's threads spin for a while after scikit-learn returns
            start = time.perf_counter()
            function()
            times[-1].append(time.perf_counter() - start)
    return [statistics.median(column) for column in zip(*times[-repeats:], strict=True)]


def row(task, ours, peer_name, peer):
    def shown(seconds):
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"

    ratio = peer / ours
    return [
        task,
        shown(ours),
        peer_name,
        shown(peer),
        f"{ratio:.0f}" if ratio > 20 else f"{ratio:.2f}",
    ]


def beside(task, ours, peer_name, peer, repeats=7):
    mine, theirs = in_turn(ours, peer, repeats=repeats)
    return row(task, mine, peer_name, theirs)


def command(*words):
    """Run a command. Returns its seconds and its peak resident memory in MiB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [str(word) for word in words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{words} failed")
    return time.perf_counter() - start, peak / 2**20


def sampled_kmeans(image, count):
    """The fastest k-means found: scikit-learn fitted on 65,536 pixels, then predicting all."""
    from sklearn.cluster import KMeans

    pixels = image.reshape(-1, 3)
    sample = pixels[np.random.default_rng(0).integers(len(pixels), size=1 << 16)]
    model = KMeans(count, n_init=1, random_state=0).fit(sample.astype(np.float32))
    return model.predict(pixels.astype(np.float32))


def the_slide(data):
    (path,) = Path(data, "slide").glob("*.tif")
    return path


def crop(image, side):
    top, left = ((size - side) // 2 for size in image.shape[:2])
    return np.ascontiguousarray(image[top : top + side, left : left + side])


def examples_for(image):
    """Dots on the middle class of a segmentation as bone, and on the others as the rest."""
    import napari_hueseg as hs

    examples, step = np.zeros(image.shape[:2], np.uint8), len(image) // 24
    examples[::step, ::step] = np.where(hs.segment(image).labels[::step, ::step] == 2, 1, 2)
    return examples
