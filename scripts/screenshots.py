"""Make the manual's screenshots from the bundled samples, in a 1366×768 window.

xvfb-run -a -s "-screen 0 1366x768x24" python scripts/screenshots.py docs/images [dark|light]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from scipy import ndimage

from napari_hueseg import samples
from napari_hueseg.demo import write_slides
from napari_hueseg.gui.launch import PLUGIN, docked


def main(folder, theme="dark"):
    viewer, _ = docked()
    segment, compare, bone, study = widgets = viewer.window.dock_widgets.values()
    viewer.theme = theme
    viewer.window.resize(1366, 768)

    def wait():
        QTest.qWait(200)
        while any(widget.busy for widget in widgets):
            QTest.qWait(50)

    def shoot(widget, name):
        widget.native.parent().raise_()
        wait()
        QTest.qWait(300)
        picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)[..., :3])
        picture.quantize(dither=Image.Dither.NONE).save(Path(folder, f"{name}.png"), optimize=True)

    wait()
    viewer.open_sample(PLUGIN, "goldner")
    segment.classes.value = 4
    segment.run()
    shoot(segment, "segment")

    viewer.layers.clear()
    viewer.open_sample(PLUGIN, "masson")
    segment.method.value = "low-frequency"
    segment.run()
    wait()
    for layer in viewer.layers:
        layer.visible = layer.name.startswith("palette picture")
    shoot(segment, "low-frequency")

    viewer.layers.clear()
    _, compare.reference.value = viewer.open_sample(PLUGIN, "hue_only")
    compare.classes.value = 2
    compare.run()
    shoot(compare, "compare")
    compare.leave()

    viewer.layers.clear()
    with tempfile.TemporaryDirectory() as scratch:
        write_slides(demo := Path(scratch))
        study.open_folder(demo / "slides")
        wait()
        study.save_as(demo / "ovariectomy")
        bone.marking.new_name.value = "osteoid"
        bone.marking.new_name.native.returnPressed.emit()
        truth, rng = samples.bone_slide("goldner", 0.28, 0).truth, np.random.default_rng(0)
        for name, label, count, radius in (
            ("osteoid", 2, 5, 1),
            ("other", 3, 10, 4),
            ("bone", 1, 5, 4),
        ):
            bone.marking.current.value = name
            bone.marking.mark()
            brush = viewer.layers.selection.active
            brush.brush_size = 2 * radius + 1
            inside = ndimage.binary_erosion(truth == label, iterations=radius + 1)
            for place in rng.choice(np.argwhere(inside), count):
                brush.paint(place, brush.selected_label)
        shoot(bone, "bone")
        study.read_sheet(demo / "sheet.csv")
        study.measure_all()
        wait()
        study.by.value = "group"
        study.say()
        shoot(study, "study")
        study.close_study()
    viewer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
