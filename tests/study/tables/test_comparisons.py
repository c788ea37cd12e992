import math

import numpy as np
import pytest
from scipy import stats
from snapshots import MICE, bone, mice, slide, study

from napari_hueseg.study.tables import Tables, rows


@pytest.mark.parametrize(("place", "title"), [(0, "BV/TV (%)"), (1, "OS/BS (%)")])
def test_a_worked_example_with_missing_values_matches_scipy(place, title):
    table = rows(mice(control="wt"), "index")
    found = {(row["group"], row["factor"]): row for row in table if row["index"] == title}
    ko, wt = (np.array([pair[place] for pair in MICE[g, "F"]], float) for g in ("KO", "WT"))
    test = stats.ttest_ind(ko, wt, equal_var=False, nan_policy="omit")
    columns = ("n", "mean", "SD", "difference", "95% low", "95% high", "p")
    assert [found["KO", "F"][column] for column in columns] == pytest.approx(
        [
            np.isfinite(ko).sum(),
            np.nanmean(ko),
            np.nanstd(ko, ddof=1),
            np.nanmean(ko) - np.nanmean(wt),
            *test.confidence_interval(0.95),
            test.pvalue,
        ],
        rel=1e-9,
    )
    assert (found["KO", "F"]["control"], found["WT", "F"]["control"]) == ("WT", "")


def test_the_table_for_a_paper():
    assert Tables(mice(control="WT", indices=("O.Pm/B.Pm",))).for_paper == [
        ["Index", "Factor", "WT", "KO", "KO − WT (95% CI)", "p"],
        ["OS/BS (%)", "F", "8.1 ± 1.8 (3)", "15.4 ± 2.8 (4)", "7.3 (2.8 to 11.8)", "0.009"],
        ["OS/BS (%)", "M", "6.6 ± 1.3 (3)", "9.0 (1)", "2.4", "–"],
    ]


def test_without_any_spread_there_is_no_p():
    slides = [
        slide(f"s{i}", bone(0.1 + i % 2, area=1 + i / 7), group="ab"[i % 2]) for i in range(6)
    ]
    row = rows(study(*slides, control="a", indices=("B.Ar/T.Ar",)), "index")[1]
    assert (row["difference"], row["SD"], math.isnan(row["p"])) == (pytest.approx(1), 0, True)


def test_a_control_that_no_animal_is_in_is_reported():
    tables = Tables(mice(control="sham"))
    assert "p" not in tables.for_paper[0]
    assert "No animal is in the control group, sham." in tables.warnings


def test_the_default_indices_are_those_of_papers():
    flat, solid = (list(Tables(mice(obliquity=k)).titles.values()) for k in (None, 1.2))
    assert {"BV/TV (%)", "OS/BS (%)", "OV/BV (%)", "Tb.N (1/mm)"} <= set(flat)
    assert {"Tb.Th (µm)", "O.Th (µm)"} <= set(solid)
    assert len(flat) == len(solid) <= 12
