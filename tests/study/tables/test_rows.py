import csv
import io
import math
import random

import numpy as np
import pytest
from snapshots import bone, mice, roi, slide, study

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import measure
from napari_hueseg.core.flags import Flag
from napari_hueseg.study.tables import Tables, csv_files, marked_out_of_date, rows

DOUBT = Flag("doubt", "Look at it.")
RELEASED = (
    "image,roi,status,reason,T.Ar,B.Ar,Ma.Ar,B.Pm,B.Ar/T.Ar,Tb.Wi,Tb.N,Tb.Sp,pixel size,units,"
    "animal,group,flags,corrected,accepted,recipe,mask,version,slide"
)


def cells(table, *columns):
    return [tuple(row[column] for column in columns) for row in table]


def parsed(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_the_released_columns_keep_their_names_and_places():
    files = csv_files(mice(obliquity=1.2, indices=("O.Pm/B.Pm",)))
    assert files["measurements.csv"].decode("utf-8-sig").startswith(RELEASED)
    group = parsed(files["groups.csv"])[0]
    assert {"n", "T.Ar mean", "B.Ar/T.Ar SD", "O.Ar n", "Tb.Th mean"} <= group.keys()
    assert "k SD" not in group
    assert {row["index"] for row in parsed(files["statistics.csv"])} == {"OS/BS (%)"}
    assert list(csv_files(study(slide("a", bone())))) == ["measurements.csv"]


def test_an_animal_adds_areas_and_a_group_counts_animals_however_they_are_typed():
    made = study(
        slide("a", bone(10, 1), animal="M1", group="Sham"),
        slide("b", bone(30, 3), animal="m1"),
        slide("c", bone(15), animal="m2", group="sham."),
    )
    assert cells(rows(made, "animal"), "animal", "slides", "B.Ar/T.Ar") == [
        ("M1", 2, pytest.approx(25)),
        ("m2", 1, pytest.approx(15)),
    ]
    assert cells(rows(made, "group"), "group", "n", "status", "B.Ar/T.Ar mean") == [
        ("Sham", 2, "ok", pytest.approx(20))
    ]


@pytest.mark.parametrize(
    ("names", "pooled"),
    [
        (("0100-0050", "0001-01200-00300", "ROI 2"), [("all", 3)]),
        (("tibia", "Tibia", "TIBIA (2)"), [("tibia", 3)]),
        (("L3", "L4", "L3"), [("L3", 2), ("L4", 1)]),
    ],
)
def test_rois_are_pooled_by_the_names_that_people_gave(names, pooled):
    made = study(*(slide(f"s{i}", roi(bone(), name), group="x") for i, name in enumerate(names)))
    assert cells(rows(made, "group"), "roi", "n") == pooled


@pytest.mark.parametrize(("left", "flags"), [(9, ""), (3, "rois-overlap")])
def test_tissue_that_counts_twice_is_flagged(left, flags):
    made = study(slide("a", roi(bone(), "ROI 1"), roi(bone(), "ROI 2", left)))
    assert cells(rows(made, "animal"), "T.Ar", "flags") == [(4, flags)]


@pytest.mark.parametrize(
    ("first", "flag"),
    [
        ({"animal": "m2", "group": "sham"}, "two-groups"),
        ({"group": "sham"}, "unassigned"),
        ({"animal": "m1", "group": "sham", "flags": [DOUBT], "accepted": "1"}, "slides-to-check"),
        ({"animal": "m1", "group": "sham", "mask": {"flags": [DOUBT]}}, "slides-to-check"),
        ({"animal": "m1", "group": "sham", "mask": {"flags": [DOUBT]}, "accepted": "1"}, ""),
    ],
)
def test_a_doubt_reaches_the_group(first, flag):
    made = study(slide("a", bone(), **first), slide("b", bone(), animal="m2", group="OVX"))
    assert rows(made, "animal")[0]["flags"] == flag
    for by in ("group", "index"):
        assert rows(made, by)[0]["status"] == ("check" if flag else "ok")


def test_a_failed_slide_is_a_doubt_and_one_that_was_left_out_is_not():
    failed = [Flag("failed", "It is damaged.")]
    good = slide("a", bone(10), animal="m1", group="x")
    made = study(good, slide("b", flags=failed, animal="m2", group="x"))
    assert cells(rows(made, "group"), "n", "reason") == [(1, "Check m2.")]
    made = study(
        good,
        slide("b", flags=failed, animal="m2", group="x", left_out="Torn"),
        slide("c", bone(90), animal="m1", group="x", left_out="Folded"),
    )
    assert cells(rows(made, "group"), "n", "status", "B.Ar/T.Ar mean") == [(1, "ok", 10)]
    assert cells(rows(made, "slide"), "status", "reason")[2] == ("check", "Left out: Folded.")


def test_a_class_is_zero_where_it_was_scored_and_blank_where_it_was_not():
    made = study(
        slide("a", bone() | {"area of cartilage": 4e5}, animal="m1", group="x"),
        slide("b", bone(), animal="m1", group="x"),
        slide("c", bone() | {"area of cartilage": 0}, animal="m2", group="x"),
        slide("d", bone(), animal="m3", group="x"),
        indices=("share of cartilage",),
    )
    shares = [row["share of cartilage"] for row in rows(made, "animal")]
    assert shares == pytest.approx([20, 0, math.nan], nan_ok=True)
    assert cells(rows(made, "group"), "n", "share of cartilage n") == [(3, 2)]
    assert cells(rows(made, "index"), "n", "no value") == [(2, 1)]
    assert "x: 1" in Tables(made).warnings[0]


def test_brightfield_and_fluorescence_sections_meet_in_one_row():
    y, x = np.indices((300, 300)) - 150
    labels = np.full((300, 300), 2, np.uint8)
    for radius, label in ((125, 1), (123, 4), (121, 1), (117, 3), (115, 1)):
        labels[np.hypot(y, x) < radius] = label
    roles = ("bone", "background", "first label", "second label")
    given = AssayInput(labels, roles, roles, 2.0, None, (300, 300), fluorescence=True, interval=6)
    made = study(
        slide("stained", bone(20, osteoid=50), animal="m1"),
        slide("unstained", roi(measure(given).sums, "whole image"), animal="M1"),
    )
    (animal,) = rows(made, "animal")
    assert [animal[key] for key in ("slides", "B.Ar/T.Ar", "MAR", "Aj.AR")] == pytest.approx(
        [2, 20, 2, 4], rel=0.05
    )


def test_a_column_has_one_unit():
    made = study(slide("a", bone(10), size=None), slide("b", bone(30)))
    a, b = rows(made, "slide")
    assert list(a) == list(b)
    assert (math.isnan(a["T.Ar"]), a["B.Ar/T.Ar"], a["units"]) == (True, 10, b["units"])
    assert rows(made, "group")[0]["T.Ar n"] == 1


def test_a_small_sample_is_a_warning():
    sizes = [(6, 30), (6, 30), (6, 2), (1, 30), (0.2, 30), (6, 30)]
    made = study(*(slide(f"s{i}", bone(20, *size)) for i, size in enumerate(sizes)))
    assert [row["warning"].removeprefix("Small sample: ") for row in rows(made, "animal")] == [
        "",
        "",
        "2 mm of bone surface.",
        "17% of the usual area.",
        "0.2 mm² of tissue.",
        "",
    ]
    assert rows(made, "group")[0]["warning"] == "Small sample in s2, s3, s4."


def test_the_users_columns_stay_theirs_and_stay_text():
    own = {"Status": "cut", "T.Ar": "big", "note": "=1+1"}
    files = csv_files(study(slide("a", bone(), animal="m1", columns=own)))
    for name in ("measurements.csv", "animals.csv"):
        assert cells(parsed(files[name]), "status", "T.Ar", "your Status", "note") == [
            ("ok", "2", "cut", "'=1+1")
        ]


def test_no_row_of_an_old_table_is_ok():
    for content in csv_files(mice()).values():
        marked = marked_out_of_date(content)
        assert marked_out_of_date(marked) == marked
        for old, new in zip(parsed(content), parsed(marked), strict=True):
            assert old | {"status": "check", "flags": "out-of-date", "reason": new["reason"]} == new


def test_the_order_of_slides_changes_no_figure():
    rng = random.Random(3)
    slides = [
        slide(
            f"s{i}", bone(rng.uniform(5, 40), rng.uniform(1, 4)), animal=f"m{m}", group=f"g{m % 3}"
        )
        for i in range(60)
        for m in [rng.randrange(18)]
    ]

    def figures():
        table = rows(study(*rng.sample(slides, 60), control="g0"), "index")
        return {(r["key"], r["group"], c): r[c] for r in table for c in ("n", "mean", "SD", "p")}

    assert figures() == pytest.approx(figures(), nan_ok=True)
