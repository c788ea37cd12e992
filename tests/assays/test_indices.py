import re
from pathlib import Path

import numpy as np
import pytest

from napari_hueseg.assays.bone.assay import measure_labels
from napari_hueseg.assays.indices import INDICES, index_of, is_index, place_of
from napari_hueseg.core.roles import Roles

PAGE = Path(__file__).parents[2] / "docs" / "indices.md"


def test_the_manual_defines_each_index_once_in_the_table_s_words():
    rows = re.findall(r"^\| `(.+?)` \|(.*?)\|(.*?)\|$", PAGE.read_text("utf-8"), re.MULTILINE)
    assert [tuple(cell.strip() for cell in row) for row in rows] == [
        tuple(cell.format("X") for cell in index) for index in INDICES
    ]


def test_everything_measured_is_in_the_table_and_the_reverse():
    labels = np.tile(np.repeat(np.arange(1, 5, dtype=np.uint8), 9), (9, 1))
    names = "bone", "{} of b", "fat", "other"
    found = measure_labels(
        labels, Roles(1, 2, 4, 3), names, 2, obliquity=1.2, thickness=[3], cortex=True
    )
    assert {index.name.format("fat") for index in INDICES} <= set(found)
    assert list(found) == sorted(found, key=place_of)
    assert found.units == {key: index_of(key).unit for key in found}
    assert index_of("share of {} of b").meaning.endswith("that is {} of b.")


def test_other_columns_are_no_indices_and_come_last():
    assert not is_index("status") and not is_index("number of slides") and is_index("area of x")
    assert sorted(["status", "area of x", "k"], key=place_of) == ["k", "area of x", "status"]
    with pytest.raises(KeyError):
        index_of("status")
