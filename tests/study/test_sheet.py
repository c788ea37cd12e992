import pytest

import napari_hueseg as hs

CLEAN = """slide,animal,group,weight
a.ome.tif,m1,Müller,21.5
b.ome.tif,m1,Müller,22
c.ome.tif,m2,OVX,
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("sep=;\nMy study;;;\n;;;\n" + CLEAN.replace(",", ";") + ";;;\n").encode(),
        CLEAN.replace("slide,animal,group", " File name , Mouse ID,GROUP")
        .replace(",", ", ")
        .encode(),
        CLEAN.replace("a.ome.tif", "A")
        .replace("b.ome.tif,m1,M", "D:\\slides\\b.ome.tif,M1,m")
        .encode(),
    ],
    ids=["clean", "Excel", "old Mac line ends", "Unicode text", "title", "headings", "names"],
)
def test_a_sheet_as_spreadsheets_save_it(tmp_path, study, content):
    (tmp_path / "sheet.csv").write_bytes(content)
    assert study.read_sheet(tmp_path / "sheet.csv") == []
    assert [(r["animal"], r["group"], r["weight"]) for r in study.table()] == [
        ("m1", "Müller", "21.5"),
        ("m1", "Müller", "22"),
        ("m2", "OVX", ""),
    ]


def test_pixel_sizes_and_rows_that_do_not_match(tmp_path, study):
    (tmp_path / "sheet.csv").write_text(
        "Slide;Pixel size (µm);Rat\na;0,5;NA\nb;NA;NA\nd;1\n", "utf-8"
    )
    assert study.read_sheet(tmp_path / "sheet.csv") == [
        "The study has no slide called d.",
        "The sheet has no row for c.",
    ]
    assert [study.entry(name).pixel_size for name in "ab"] == [0.5, None]
    assert study.entry("a").animal == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,m1\nb,m2", "headings"),
        ("slide,animal\nx,m1", "none of its rows"),
        ("slide,animal\nb,m1\na,m1\na,m2", "line 4"),
        ("slide,animal\na,m1\nb,m,2", "line 3 has more cells"),
        ("slide,animal,mouse\na,1,2", "two columns"),
        ("slide,status\na,dead", "'status'"),
        ("slide,pixel size\na,fine", "line 2"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause_and_changes_nothing(tmp_path, study, text, cause):
    (tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(hs.HuesegError, match=f"sheet.csv.*{cause}"):
        study.read_sheet(tmp_path / "sheet.csv")
    assert not any(row["animal"] for row in study.table())
