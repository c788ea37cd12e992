import re
from pathlib import Path

import numpy as np
import pytest

from napari_hueseg.assays.indices import ASSAYS, INDICES, default_keys, index_of, is_index, place_of
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure, pooled

DOCS = Path(__file__).parents[2] / "docs"
OURS = [index for assay in ASSAYS if assay.name != "Cells" for index in assay.indices]


def test_the_manual_defines_each_index_in_the_table_s_words():
    text = "".join(
        (DOCS / f"{page}.md").read_text("utf-8") for page in ("indices", "fluorochromes")
    )
    rows = {
        tuple(map(str.strip, row))
        for row in re.findall(r"(?m)^\| `(.+?)` \|(.*?)\|(.*?)\|(.*?)\|$", text)
    }
    # The labels of a cortex's two surfaces are explained once, as prefixes.
    listed = [i for i in OURS if i.name in ("Ps.Pm", "Ec.Pm") or i.name[:3] not in ("Ps.", "Ec.")]
    assert rows >= {tuple(cell.replace("{}", "X") for cell in index[:4]) for index in listed}


def test_keys_and_headings_are_unique():
    assert len({i.name for i in INDICES}) == len({i.heading for i in INDICES}) == len(INDICES)


def everything():
    radius = np.hypot(*np.ogrid[-100:100, -100:100])
    edges = [20, 40, 45, 60, 62, 70, 72, 80]
    labels = np.array([4, 3, 2, 1, 5, 1, 6, 1, 4], np.uint8)[np.digitize(radius, edges)]
    names = "bone", "{} of b", "x", "other", "green", "red"
    roles = "bone", "osteoid", "none", "background", "first label", "second label"
    options = {"thickness": [3], "scored": ["eroded"], "interval": 5}
    rois = [measure(AssayInput(labels, names, roles, 2, cortex=c, **options)) for c in (0, 1)]
    return pooled(rois, 1.2), dict(zip(names, roles, strict=True))


def test_everything_measured_is_in_the_table_and_the_reverse():
    found, _ = everything()
    assert {index.name.format("x") for index in OURS} - set(found) == {"foreground share of x"}
    assert list(found) == sorted(found, key=place_of)
    assert found.units == {key: index_of(key).unit for key in found}
    assert index_of("share of {} of b").meaning.endswith("that is {} of b.")


def test_the_defaults_are_what_papers_report():
    found, roles = everything()
    cancellous = [key for key in found if key[:3] not in ("Ps.", "Ec.", "Ct.", "Tt.")]
    assert [index_of(key).heading for key in default_keys(cancellous, roles)] == [
        *("BV/TV", "Tb.Th", "Tb.N 3D", "Tb.Sp 3D", "OV/BV", "OS/BS", "O.Th", "ES/BS"),
        *("MS/BS", "MAR 3D", "BFR/BS", "x area fraction"),
    ]


def test_other_columns_are_no_indices_and_come_last():
    assert not is_index("status") and not is_index("list of slides") and is_index("area of x")
    assert sorted(["status", "area of x", "k"], key=place_of) == ["k", "area of x", "status"]
    with pytest.raises(KeyError):
        index_of("status")
