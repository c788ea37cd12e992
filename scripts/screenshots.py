"""Make the manual's screenshots by following the walk-through, in a 1366×768 window.

xvfb-run -a -s "-screen 0 1366x768x24" python scripts/screenshots.py docs/images [PART...]

The parts are papers, structure and cells. By default all are made.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtCore import QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from scipy import ndimage

from napari_hueseg import samples
from napari_hueseg.demo import write_slides
from napari_hueseg.gui.docks import PLUGIN
from napari_hueseg.gui.launch import docked
from napari_hueseg.samples import trap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from user import User


def until(holds):
    while not holds():
        QTest.qWait(20)


def in_front(user, name):
    user.widgets[name].native.parent().raise_()
    user.wait()


def dab(user, where, count, size):
    """Click at random places well inside a mask."""
    user.bone.teach.brush.value = size
    inside = np.argwhere(ndimage.binary_erosion(where, iterations=size // 2 + 1))
    user.click(*(np.random.default_rng(0).choice(inside, count)[:, ::-1] + 0.5))


def read_sheet(user, path):
    agree = QTimer(interval=100)
    agree.timeout.connect(lambda: (dialog := QApplication.activeModalWidget()) and dialog.accept())
    agree.start()
    user.listing.intake.read_sheet(path)
    user.wait()
    agree.stop()


def papers(user, _):
    viewer, segment, compare = user.viewer, user.widgets["Segment"], user.widgets["Compare"]
    in_front(user, "Segment")
    viewer.open_sample(PLUGIN, "goldner")
    segment.classes.value = 4
    segment.run()
    yield "segment"

    viewer.layers.clear()
    in_front(user, "Compare")
    _, compare.reference.value = viewer.open_sample(PLUGIN, "hue_only")
    compare.classes.value = 2
    compare.run()
    yield "compare"
    compare.leave()
    viewer.layers.clear()


def structure(user, demo):
    study, truth = user.listing, samples.bone_slide("goldner", 0.28, 0).truth
    study.intake.open_folder(demo / "slides")
    user.wait()
    study.save_as(demo / "ovariectomy")
    in_front(user, "Bone")
    dab(user, truth == 1, 1, 9)
    user.add_class("osteoid")
    dab(user, truth == 2, 6, 3)
    yield "bone"

    in_front(user, "Study")
    read_sheet(user, demo / "sheet.csv")
    user.press("Measure all")
    user.session.choose("mouse1-labels")
    in_front(user, "Bone")
    user.press("Review")
    user.bone.canvas.frame.look_at(512, 512, 500)
    yield "labels"

    in_front(user, "Study")
    user.choose(study.by, "Groups")
    user.choose(study.pooled.control, "sham")
    yield "study"
    user.press("Close the study", "Teach")


def cells(user, demo):
    section = trap.trap_section(0, bone=0.28, osteoclasts=4.5)
    user.listing.intake.open_folder(demo / "trap")
    user.wait()
    user.listing.save_as(demo / "osteoclasts")
    in_front(user, "Bone")
    user.press("Mark bone")
    dab(user, section.labels == 1, 6, 7)
    user.press("Mark other")
    dab(user, section.labels == 2, 15, 7)
    user.add_class("osteoclasts")
    user.click(*section.centres[3][:6])
    user.press("Results")
    yield "cells"
    in_front(user, "Study")
    user.press("Close the study")


def main(folder, *names):
    viewer, _ = docked()
    user = User(viewer, until, "Segment", "Compare", "Bone", "Study")
    with tempfile.TemporaryDirectory() as scratch:
        write_slides(demo := Path(scratch))
        for part in (papers, structure, cells):
            for name in part(user, demo) if part.__name__ in names or not names else ():
                user.wait()
                picture = Image.fromarray(
                    viewer.screenshot(canvas_only=False, flash=False)[..., :3]
                )
                picture = picture.quantize(
                    method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE
                )
                picture.save(Path(folder, f"{name}.png"), optimize=True)
    viewer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
