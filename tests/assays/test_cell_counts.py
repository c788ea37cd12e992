import re
from pathlib import Path

import numpy as np
import pytest
import shapely

from napari_hueseg.assays.cells import bone_cells
from napari_hueseg.assays.cells.assay import CELLS
from napari_hueseg.assays.cells.counts import values_at
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure, pooled
from napari_hueseg.assays.strokes import SurfaceStroke
from napari_hueseg.image.lazy import LazyArray
from napari_hueseg.image.polygons import Roi
from napari_hueseg.measure.cells import CellClick, Cells

NAMES = ("bone", "other", "Osteoclasts", "osteoblasts", "osteocytes", "empty lacunae")
ROLES = ("bone", "background", "cells", "cells", "cells", "cells")


def ellipses(*rows):
    """From x, y, label, and the half-lengths along x and y."""
    x, y, label, across, down = np.array(rows, float).T
    return Cells(
        x, y, label.astype(np.uint8), np.pi * across * down, across / down, 0 * x, 0 * x + 3
    )


#: Bone is above y = 100, and its surface is 1 mm long.
FOUND = ellipses(
    (100, 108, 3, 20, 8),
    (200, 114, 3, 30, 8),  # shrunk away by 6 µm
    (600, 117, 3, 20, 8),  # too far
    (700, 106, 4, 6, 5),
    *[(x, 50, 5, 4, 3) for x in (100, 300, 800)],
    (900, 150, 5, 4, 3),  # not in bone
    (400, 40, 6, 4, 3),
)


def measured(cells=FOUND, step=1, **options):
    labels = np.full((200 // step, 1000 // step), 2, np.uint8)
    labels[: 100 // step] = 1
    return measure(AssayInput(labels, NAMES, ROLES, step, base=(200, 1000), cells=cells, **options))


@pytest.mark.parametrize("step", [1, 2])
def test_the_known_answer(step):
    expected = {"N.Oc/B.Pm": 2, "Oc.Pm/B.Pm": 10, "N.Ob/B.Pm": 1, "Ob.Pm/B.Pm": 1.2}
    expected |= {"N.Ot/B.Ar": 30, "empty lacunae": 25, "number of Osteoclasts": 3}
    expected |= {"density of Osteoclasts": 15, "cell share of Osteoclasts": 100 / 3}
    expected |= {"cell size of osteocytes": 12 * np.pi}
    found = measured(step=step)
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.02)


def test_a_row_of_cells_covers_the_small_gaps_between_them():
    row = ellipses(*[(x, 105, 4, 4, 4) for x in (100, 112, 124, 150)])
    assert measured(row)["Ob.Pm/B.Pm"] == pytest.approx(3.2 + 0.8, rel=0.02)


def test_two_rois_share_the_cells_by_their_centres():
    halves = [
        measured(roi=Roi("", shapely.box(x, 0, end, 200))) for x, end in ((0, 190), (190, 1000))
    ]
    assert [half["N.Oc"] for half in halves] == [1, 1]
    assert pooled(halves) == pytest.approx(measured(), rel=0.002)


def test_none_found_is_zero_and_not_scored_is_absent():
    none = measured(Cells())
    assert [none[key] for key in ("N.Oc/B.Pm", "Oc.Pm/B.Pm", "number of osteocytes")] == [0, 0, 0]
    for found in (measured(None), measured(present=(1, 2, 4))):
        assert not {"N.Oc/B.Pm", "Oc.Pm/B.Pm", "N.Ot/B.Ar", "number of Osteoclasts"} & set(found)
    assert pooled([measured(), measured(None)])["N.Oc/B.Pm"] == pytest.approx(2, rel=0.01)


def test_clicks_and_strokes_alone():
    clicks = [CellClick(x=x, y=125, label=3) for x in (100, 300, 500, 1200)]
    cells = Cells().edited(clicks)
    found = measured(cells)
    assert found["N.Oc"] == 3
    assert "Oc.Pm/B.Pm" not in found
    assert np.isnan(found["cell size of Osteoclasts"])
    stroke = SurfaceStroke(kind="osteoclast", points=((100, 101), (250, 101)), radius=5)
    assert measured(cells, strokes=[stroke])["Oc.Pm/B.Pm"] == pytest.approx(15, rel=0.02)


def test_a_stroke_erases_the_surface_under_a_found_cell():
    stroke = SurfaceStroke(kind="erase", points=((60, 101), (140, 101)), radius=5)
    assert measured(strokes=[stroke])["Oc.Pm/B.Pm"] == pytest.approx(6, rel=0.02)


def test_the_manual_defines_each_index_in_the_table_s_words():
    text = (Path(__file__).parents[2] / "docs" / "cells.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| `(.+?)` \|(.*?)\|(.*?)\|(.*?)\|$", text)
    expected = {tuple(cell.replace("{}", "X") for cell in index[:4]) for index in CELLS.indices}
    assert {tuple(map(str.strip, row)) for row in rows} == expected


def test_a_count_with_many_close_calls_is_flagged_until_clicks_settle_them():
    cells = ellipses(*[(x, 150, 4, 4, 4) for x in range(20, 420, 20)])
    assert not measured(cells).flags
    cells.margin[:6] = 0.2
    (flag,) = measured(cells).flags
    assert flag.code == "cells-uncertain"
    assert "osteoblasts (30%)" in flag.text
    removed = [CellClick(x=x, y=150, label=0) for x in (20, 40)]
    assert not measured(cells.edited(removed)).flags


def test_the_surface_does_not_depend_on_how_many_cells_are_taken_at_once(monkeypatch):
    whole = measured()
    monkeypatch.setattr(bone_cells, "_AT_ONCE", 2)
    assert all(measured()[key] == whole[key] > 0 for key in ("N.Oc", "Oc.Pm/B.Pm"))


def test_cells_are_looked_up_all_over_a_whole_slide():
    def stripes(window):
        rows, _ = np.mgrid[window.slices]
        return (rows // 10_000).astype(np.uint8)

    labels = LazyArray((200_000, 100_000), np.dtype(np.uint8), stripes)
    cells = ellipses(*[(5_000 * i + 9, 10_000 * i + 9, 5, 4, 3) for i in range(20)])
    found = values_at(AssayInput(labels, NAMES, ROLES, 1), labels, cells)
    assert found.tolist() == list(range(20))
