"""Make the manual's screenshots from the bundled samples, in a 1366×768 window.

xvfb-run -a -s "-screen 0 1366x768x24" python scripts/screenshots.py docs/images [dark|light]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from scipy import ndimage

from napari_hueseg.gui.launch import PLUGIN, docked


def main(folder, theme="dark"):
    viewer, _ = docked()
    segment, compare, bone = viewer.window.dock_widgets.values()
    viewer.theme = theme
    viewer.window.resize(1366, 768)
    QTest.qWait(200)

    def shoot(widget, name):
        widget.native.parent().raise_()
        while widget.busy:
            QTest.qWait(50)
        QTest.qWait(300)
        picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)[..., :3])
        picture.quantize(dither=Image.Dither.NONE).save(Path(folder, f"{name}.png"), optimize=True)

    viewer.open_sample(PLUGIN, "goldner")
    segment.classes.value = 4
    segment.run()
    shoot(segment, "segment")
    segment.method.value = "low-frequency"
    segment.run()
    shoot(segment, "low-frequency")

    viewer.layers.clear()
    _, compare.reference.value = viewer.open_sample(PLUGIN, "hue_only")
    compare.classes.value = 2
    compare.run()
    shoot(compare, "compare")
    compare.leave()

    viewer.layers.clear()
    _, truth = viewer.open_sample(PLUGIN, "masson")
    bone.marking.add_classes(["osteoid"])
    rng = np.random.default_rng(0)
    for name, label, count, radius in (
        ("osteoid", 2, 4, 1),
        ("other", 3, 10, 4),
        ("bone", 1, 5, 4),
    ):
        bone.marking.mark(name)
        brush = viewer.layers.selection.active
        brush.brush_size = 2 * radius + 1
        inside = ndimage.binary_erosion(truth.data == label, iterations=radius + 1)
        for place in rng.choice(np.argwhere(inside), count):
            brush.paint(place, brush.selected_label)
    bone.draw("ROIs")
    viewer.layers.selection.active.add_polygons([[[60, 80], [40, 700], [700, 720], [650, 60]]])
    shoot(bone, "bone")
    viewer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
