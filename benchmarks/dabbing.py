"""From a dab to its mask on screen, on a whole slide. It needs a display, or xvfb-run.

python benchmarks/dabbing.py DATA [colour]

The first mask comes from a few dabs, or with ``colour`` from a click on a colour class.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
from protocol import print_table
from qtpy.QtTest import QTest
from timing import the_slide

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from user import User


def until(holds):
    while not holds():
        QTest.qWait(2)


def one_dab(user, place):
    """Seconds on the clock, and of the processors, until the view's new mask is in its layer."""
    canvas, before = user.bone.canvas, user.bone.canvas.seen.key
    user.click(place, wait=False)
    start = time.perf_counter(), time.process_time()
    until(lambda: canvas.seen.key != before)
    return time.perf_counter() - start[0], time.process_time() - start[1]


def main(data, start="dabs"):
    viewer = napari.Viewer()
    user = User(viewer, until, "Bone")
    user.bone.open(the_slide(data))
    user.wait()
    offered, frame = user.bone.canvas.colour_classes, user.bone.canvas.frame
    labels = np.asarray(offered.at(offered.shape))
    places = np.random.default_rng(0).choice(np.argwhere(labels == 2), 9)[:, ::-1] + 0.5
    first, *places = places * frame.placement.shape[1] / labels.shape[1]
    if start != "colour":
        others = np.random.default_rng(0).choice(np.argwhere(labels != 2), 6)[:, ::-1] + 0.5
        user.press("Mark other")
        user.click(*others * frame.placement.shape[1] / labels.shape[1])
        user.press("Mark bone")
    user.click(first)
    rows = []
    for view, span, chosen in (("The whole slide", 0, places[:4]), ("Zoomed in", 700, places[4:])):
        times = []
        for place in chosen:
            if span:
                frame.look_at(*place, span)
                user.wait()
            times.append(one_dab(user, place))
            start = time.perf_counter()
            user.wait()
            times[-1] += (times[-1][0] + time.perf_counter() - start,)
        rows.append([view, *(f"{statistics.median(t):.2f} s" for t in zip(*times, strict=True))])
    print_table(["In view", "To the mask in view", "Its processor time", "To the figures"], rows)
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["XDG_DATA_HOME"] = home  # for the unsaved work
        main(*sys.argv[1:])
