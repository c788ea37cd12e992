import numpy as np
import pytest
import xlsxwriter
from scenes import write_slide
from scipy import stats

import napari_hueseg as hs
from napari_hueseg.study.report import save_plots


def test_a_workbook_of_genotype_and_sex_goes_blinded_to_a_table_and_a_figure(tmp_path, recipe):
    mice = [(f"mouse{i}", "WT" if i % 4 < 2 else "KO", "FM"[i // 4]) for i in range(8)]
    with xlsxwriter.Workbook(tmp_path / "mice.xlsx") as book:
        page = book.add_worksheet()
        for number, line in enumerate([("Mouse", "Genotype", "Sex"), *mice]):
            page.write_row(number, 0, line)
    study = hs.Study.open(tmp_path / "study")
    study.use_recipe(recipe)
    study.configure(blind=True, control="WT", fields=True, indices=("B.Ar/T.Ar",))
    study.read_sheet(tmp_path / "mice.xlsx")
    for seed, (mouse, genotype, _) in enumerate(mice):
        share = 0.3 if genotype == "WT" else 0.15
        image = hs.samples.bone_section("goldner", 256, seed=seed, bone_share=share).image
        study.accept(study.add(write_slide(tmp_path / f"{mouse}_tibia.ome.tif", image, levels=1)))
    study.measure()
    for name in ("report.html", "measurements.csv", "animals.csv", "groups.csv"):
        assert "mouse" not in (study.folder / name).read_text("utf-8")

    study.configure(blind=False)
    shares = np.array([row["B.Ar/T.Ar"] for row in study.measure()])
    females = study.table("index")[1]
    assert (females["group"], females["factor"], females["n"]) == ("KO", "F", 2)
    assert females["p"] == pytest.approx(
        stats.ttest_ind(shares[2:4], shares[:2], equal_var=False).pvalue
    )
    page = (study.folder / "report.html").read_text("utf-8")
    assert "KO − WT (95% CI)" in page
    assert "all were reviewed blind" in page
    save_plots(tmp_path / "figure.svg", study.snapshot())
    assert "BV/TV (%)" in (tmp_path / "figure.svg").read_text("utf-8")
