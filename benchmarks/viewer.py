"""The waits in a real viewer. It needs a display, or xvfb-run.

python benchmarks/viewer.py DATA SCRATCH
"""

import statistics
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import napari
import tifffile
from protocol import print_table
from qtpy.QtCore import QEventLoop
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from slides import tiled_slide
from timing import HEADER, command, crop, in_turn, row, the_slide

import napari_hueseg as hs
from napari_hueseg.gui.outputs import Outputs

START = "import napari; viewer = napari.Viewer(); viewer.close()"
WITHOUT_PLUGIN = "import npe2; npe2.PluginManager.instance().disable('napari-hueseg');"


def wait_for(widget):
    while widget.busy:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def press(viewer, widget):
    """Seconds from the press until the first result is handed to napari, and until it is drawn."""
    handed, drawn, put = [], [], Outputs.put

    def timed_put(*arguments, **options):
        handed.append(time.perf_counter())
        layer = put(*arguments, **options)
        if not drawn:
            viewer.screenshot(flash=False)
            drawn.append(time.perf_counter())
        return layer

    with patch.object(Outputs, "put", timed_put):
        QTest.qWait(300)  # until napari has finished drawing
        start = time.perf_counter()
        widget.run()
        wait_for(widget)
    QApplication.processEvents()
    return handed[0] - start, drawn[0] - start


def median_press(*arguments):
    return [
        statistics.median(c) for c in zip(*[press(*arguments) for _ in range(8)][1:], strict=True)
    ]


def compared(image):
    found = hs.compare(image)
    intensity, hue, both = map(found.labels, found.labellings)
    return intensity, hue, both, intensity != hue


def main(data, scratch):
    viewer, rows = napari.Viewer(), []
    segment, compare = (
        viewer.window.add_plugin_dock_widget("napari-hueseg", name, tabify=True)[1]
        for name in ("Segment", "Compare")
    )
    opened, overlaid = [], []
    path = tiled_slide(data, scratch, 4)
    for _ in range(4):
        viewer.layers.clear()
        start = time.perf_counter()
        viewer.open(path, plugin="napari-tiff")
        viewer.screenshot(flash=False)
        opened.append(time.perf_counter() - start)
        overlaid.append(press(viewer, segment)[1])
    peer = "napari-tiff opening and drawing it"
    rows.append(row("First overlay on 1.2 Gpx, in a new viewer", overlaid[0], peer, opened[0]))
    again = [statistics.median(times[1:]) for times in (overlaid, opened)]
    rows.append(row("First overlay on 1.2 Gpx, opened again", again[0], peer, again[1]))

    slide = tifffile.imread(the_slide(data))
    for size, side in (("512²", 512), ("16 Mpx", 4096)):
        viewer.layers.clear()
        image = viewer.add_image(crop(slide, side)).data
        for segment.method.value, method in (
            ("low-frequency", hs.LowFrequency()),
            ("hue-intensity", hs.HueIntensity()),
        ):
            handed, drawn = median_press(viewer, segment)
            (api,) = in_turn(lambda i=image, m=method: hs.segment(i, m))
            rows.append(
                row(
                    f"Segment widget, {type(method).__name__}, {size} (drawn in {drawn:.2f} s)",
                    handed,
                    "the API",
                    api,
                )
            )
        handed, _ = median_press(viewer, compare)
        compare.leave()
        (api,) = in_turn(partial(compared, image))
        rows.append(row(f"Compare widget, {size}", handed, "the API", api))

    viewer.close()

    def python(code):
        return command(sys.executable, "-c", code)[0]

    ours, peer = in_turn(lambda: python(START), lambda: python(WITHOUT_PLUGIN + START), repeats=2)
    rows.append(row("napari's start", ours, "with the plugin disabled", peer))
    print_table(HEADER, rows)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    main(sys.argv[1], Path(sys.argv[2]))
