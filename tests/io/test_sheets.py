import random
import re

import pytest
import xlsxwriter

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.io.sheets import Sheet, SheetRow, SlideFile, match, read_sheet, rows_of

SLIDES = [SlideFile(name, f"/scans/{name}.ome.tif") for name in "abc"]
CLEAN = """slide,animal,group,weight
a.ome.tif,m1,Müller,21.5
b.ome.tif,m1,Müller,22
c.ome.tif,m2,OVX,
"""


@pytest.fixture
def read(tmp_path):
    """From a sheet's content to each slide's row, and the notes as one text."""

    def read(content, slides=SLIDES, **meanings):
        file = tmp_path / "sheet.csv"
        if callable(content):
            with xlsxwriter.Workbook(file := tmp_path / "sheet.XLSX") as book:
                content(book)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        sheet = read_sheet(file, slides)
        for heading, meaning in meanings.items():
            sheet = sheet.with_meaning(heading, meaning)
        rows, notes = rows_of(Sheet.model_validate_json(sheet.model_dump_json()))
        found = match([SheetRow.model_validate_json(r.model_dump_json()) for r in rows], slides)
        return found.rows, " ".join(notes + found.notes)

    return read


def values(rows, field):
    return [getattr(row, field) for row in rows.values()]


def fill(page, lines, top=0, left=0):
    for number, line in enumerate(lines, top):
        page.write_row(number, left, line)
    return page


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\nMy study;;;\nFile;export;;\n;;;\n" + CLEAN.replace(",", ";") + ";;;\n",
        CLEAN.replace("slide,animal,group", " File name , Mouse ID,GROUP").replace(",", ", "),
        CLEAN.replace("a.ome.tif", "A").replace("b.ome.tif,m1,M", "D:\\slides\\b.ome.tif,M1,m"),
        CLEAN.replace("Müller,22", "Mu\u0308ller.,22"),
        CLEAN.replace(".tif", ".tif [0]"),
        CLEAN.replace("slide", "Datei") + "Datei,animal,group,weight\n",
    ],
    ids=["clean", "Excel", "Mac", "UTF-16", "title", "headings", "names", "stop", "OMERO", "Datei"],
)
def test_a_sheet_as_spreadsheets_save_it(read, content):
    rows, notes = read(content)
    assert [(name, r.animal, r.group, r.columns) for name, r in rows.items()] == [
        ("a", "m1", "Müller", {"weight": "21.5"}),
        ("b", "m1", "Müller", {"weight": "22"}),
        ("c", "m2", "OVX", {"weight": ""}),
    ]
    assert notes == ""


def test_a_workbook_with_notes_numbers_and_merged_cells(read):
    def content(book):
        fill(book.add_worksheet("Notes"), [["Study", "of 2027"], ["By", "the lab"]])
        lines = [["Slide", "Animal", "Genotype", "Sex"], ["a", 1, "", "F"], ["b", 2, "", "M"]]
        page = fill(book.add_worksheet("Mice"), [*lines, ["c", 3, "KO", "F"]], 2, 1)
        page.merge_range(0, 1, 0, 4, "Slides")
        page.merge_range(3, 3, 4, 3, "WT")
        fill(book.add_worksheet("Batch 2"), [["Slide", "Animal"], ["z", 9]])

    rows, notes = read(content)
    assert [(r.animal, r.group, r.factor) for r in rows.values()] == [
        ("1", "WT", "F"),
        ("2", "WT", "M"),
        ("3", "KO", "F"),
    ]
    assert "Genotype is taken as the group" in notes
    assert "Sex is taken as the second factor" in notes
    assert "not Batch 2" in notes


def test_the_column_that_names_the_files_is_the_slide(read):
    rows, _ = read("Slide ID,Image,Specimen,Status\nS-1,a,m1,cut\nS-2,b,m1,cut\n")
    assert values(rows, "animal") == ["m1", "m1"]
    assert rows["b"].columns == {"Slide ID": "S-2", "Status": "cut"}


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("slide,animal,Diet\na,1,fat\nb,2,lean", "No column is taken as the group.*Diet"),
        ("slide,Tier,group\na,1,x\nb,1,x", "No column is taken as the animal.*Tier"),
        ("slide,animal,group,sex\na,1,x,F", "sex is kept.*second factor"),
        ("slide,animal,group\na,1,x\nb,2,\nc,3,y", "No group is given in line 3.*merged"),
        ("slide,animal,group\na,1,sham\nb,2,sham\nc,3,shma", "'shma'.*'sham'"),
        ("slide,animal,group\na,1,x\n,2,x", "No slide is named in line 3"),
        ("slide,animal,group,px/µm\na,1,x,2", "does not set the pixel size"),
        ("slide,animal,group\na,1,x\nd,2,x", "no slide called d. The sheet has no row for b, c"),
    ],
)
def test_nothing_is_passed_over_in_silence(read, content, note):
    assert re.search(note, read(content)[1])


def test_the_user_changes_a_meaning(read):
    content = "slide,animal,Genotype,Diet,Box\na,1,WT,fat,7"
    rows, _ = read(content, diet="group", Box="ignored")
    assert (rows["a"].group, rows["a"].columns) == ("fat", {"Genotype": "WT"})
    with pytest.raises(HuesegError, match="no column 'Food'"):
        read(content, Food="group")


@pytest.mark.parametrize(
    "column",
    [
        "pixel size\na;0,5",
        "Pixel size (nm)\na;500",
        "pixel_size_nm\na;500",
        "pixel size [mm]\na;5e-4",
        "µm/px\na;0.5",
        "MPP\na;0.5",
        "pixel size (um/pixel)\na;0.5",
        "pixel size (mm)\na;500 nm",
        "pixel size\n;nm\na;500",
    ],
)
def test_a_pixel_size_keeps_its_unit(read, column):
    assert read(f"slide;{column}")[0]["a"].pixel_size == 0.5


def test_unknown_values_are_not_one_animal(read):
    rows, _ = read("slide,rat,pixel size,Label interval (h)\na,NA,#DIV/0!,48\nb,NA,-,7 d")
    assert [(r.animal, r.pixel_size, r.interval) for r in rows.values()] == [
        ("", None, 2),
        ("", None, 7),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,m1\nb,m2", "headings"),
        ("x,y\n1,2", "headings"),
        (bytes(range(256)) * 9, "not text"),
        ("slide,animal\nb,m1\na,m1\nA,m2", "line 4.*line 3"),
        ("slide,animal\na,m1\nb,m,2", "line 3 has more cells"),
        ("slide,pixel size\na,fine", "line 2"),
        ("slide,pixel size\na,500", "line 2.*unit"),
        ("slide,pixel size (inch)\na,1", "unit"),
        ("slide,pixel size (px/µm)\na,2", "unit"),
        (lambda book: fill(book.add_worksheet(), [["slide"]]).write(5000, 999, 1), "cells"),
        ("slide,animal\n" + "a,1\n" * 50_000, "50,000 lines"),
    ],
    ids=range(12),
)
def test_an_unusable_sheet_names_the_cause(read, content, cause):
    with pytest.raises(HuesegError, match=cause) as error:
        read(content)
    assert "sheet." in str(error.value)


def test_a_row_for_each_animal_applies_to_its_slides(read):
    slides = [SlideFile(name, f"{name}.svs") for name in ("M1_a", "m1-b", "m10 a", "m2")]
    rows, notes = read("Mouse,Treatment\nm1,sham\nm10,PTH\nm3,PTH", slides)
    assert {n: r.group for n, r in rows.items()} == {"M1_a": "sham", "m1-b": "sham", "m10 a": "PTH"}
    assert "no slide called m3" in notes


def test_a_sheet_of_slides_and_a_sheet_of_animals_add_up():
    rows = [SheetRow(animal="M1", group="KO"), SheetRow(slide="a", animal="m1", pixel_size=2)]
    found = match(rows, SLIDES).rows["a"]
    assert (found.group, found.pixel_size) == ("KO", 2)


def test_scenes_folders_and_numbers():
    slides = [
        SlideFile("femur", "x.czi", "femur"),
        SlideFile("tibia", "x.czi", "tibia"),
        SlideFile("s", "one/s.tif"),
        SlideFile("s-2", "two/s.tif"),
        SlideFile("007", "007.tif"),
    ]
    labels = ["x", "x.czi - Tibia", "s.tif", "C:\\two\\s.tif", "7"]
    found = match([SheetRow(sheet=text, slide=text, animal=text) for text in labels], slides)
    assert {name: labels.index(row.animal) for name, row in found.rows.items()} == {
        "femur": 0,
        "tibia": 1,
        "s-2": 3,
        "007": 4,
    }
    assert "s.tif could be s, s-2" in found.notes[0]


def test_rows_apply_to_slides_that_are_added_later(tmp_path):
    numbers = random.Random(0).sample(range(10**5), 2000)
    lines = [f"s{n}.svs,m{n // 3},g{n % 2}" for n in numbers]
    (tmp_path / "a.csv").write_text("\n".join(["slide,animal,group", *lines]))
    rows, _ = rows_of(read_sheet(tmp_path / "a.csv"))
    found = match(rows, [SlideFile(str(n), f"/scans/s{n}.svs") for n in sorted(numbers)])
    assert {int(name): row.animal for name, row in found.rows.items()} == {
        n: f"m{n // 3}" for n in numbers
    }
