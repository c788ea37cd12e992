import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from scenes import GREEN, RED, WHITE, stripes, write_slide
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg import cli


@pytest.fixture
def hueseg(monkeypatch, tmp_path, capsys):
    """Runs the command in a scratch folder. Returns its exit code and output."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["hueseg", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return run


@pytest.fixture(autouse=True)
def slide(tmp_path, section):
    return write_slide(tmp_path / "a.ome.tif", section.image)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("", hs.HueIntensity()),
        ("--as-published --channels hue", hs.HueIntensity.as_published(channels="hue")),
        ("--method low-frequency -n 5", hs.LowFrequency(5)),
    ],
)
def test_segment_equals_the_api(hueseg, section, options, method):
    assert hueseg(f"segment a.ome.tif -o b.ome.tif {options}")[0] == 0
    np.testing.assert_array_equal(
        tifffile.imread("b.ome.tif"), hs.segment(section.image, method).labels
    )
    assert hs.open_image("b.ome.tif").pixel_size == 2


def test_segment_within_a_roi_at_a_coarser_resolution(hueseg, tmp_path):
    (tmp_path / "r.geojson").write_text(json.dumps(mapping(shapely.box(0, 0, 100, 200))))
    assert hueseg("segment a.ome.tif -o b.ome.tif --roi r.geojson --downsample 2")[0] == 0
    assert np.count_nonzero(tifffile.imread("b.ome.tif")) == 50 * 100
    assert hs.open_image("b.ome.tif").pixel_size == 4


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segment a.ome.tif -o ./a.ome.tif", "overwrite"),
        ("segment a.ome.tif -o b.jpg", "End the name in"),
        ("segment none.svs -o b.png", "no such file"),
        ("segment a.ome.tif -o b.png -n 0", "n_classes"),
        ("segment a.ome.tif -o b.png --pixel-size 0", "pixel size"),
        ("segment a.ome.tif a.ome.tif -o b.png", "a folder"),
        ("segment a.ome.tif none.svs -o out", "no such file"),
        ("segment a.ome.tif -o b.png --table b.xlsx", "End the name in .csv"),
        ("segment a.ome.tif -o out --roi .", "no ROI file"),
        ("segment . -o out", "overwrite"),
        ("compare a.ome.tif -o a.ome.tif", "overwrite"),
        ("compare a.ome.tif -o b.svg", "End the name in"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(hueseg, slide, tmp_path, line, cause):
    before = slide.read_bytes()
    assert cause in hueseg(line)[0]
    assert (list(tmp_path.iterdir()), slide.read_bytes()) == ([slide], before)


def test_help_imports_nothing_heavy():
    code = (
        "import sys, napari_hueseg.cli; assert not {'numpy', 'numba', 'napari'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_many_images_share_one_model_and_one_table(hueseg, tmp_path):
    pictures = [stripes([GREEN, WHITE], [30, 70])[0], stripes([RED, WHITE], [50, 50])[0]]
    pictures[1] = np.pad(pictures[1], ((9, 9), (9, 9), (0, 0)))
    for folder, picture, size in zip("xy", pictures, (2, None), strict=True):
        (tmp_path / folder).mkdir()
        write_slide(tmp_path / folder / "b.ome.tif", picture, size, levels=1)
    assert hueseg("segment x y/b.ome.tif -o out")[0] == 0
    rows = rows_of("out/areas.csv")
    assert [int(row["pixels"]) for row in rows] == [0, 3600, 8400, 6000, 0, 6000]
    assert [row["area mm2"] for row in rows[1::3]] == ["0.0144", ""]
    assert [Path(row["image"]).parent.name for row in rows[::3]] == ["x", "y"]
    assert [np.unique(tifffile.imread(f"out/{row['labels']}")).tolist() for row in rows[::3]] == [
        [2, 3],
        [0, 1, 3],
    ]
    assert hueseg("segment x y/b.ome.tif -o only.csv")[0] == 0
    assert [row["pixels"] for row in rows_of("only.csv")] == [row["pixels"] for row in rows]


@pytest.mark.parametrize("name", ["b.ome.tif", "b.ome.zarr", "b.png", "b.geojson"])
def test_the_table_counts_each_pixel_once_whatever_is_saved(hueseg, section, name):
    assert hueseg(f"segment a.ome.tif -o {name} --table b.csv")[0] == 0
    expected = [row["pixels"] for row in hs.segment(section.image).areas()]
    assert [int(row["pixels"]) for row in rows_of("b.csv")] == expected


def test_no_scene_is_lost(hueseg, section):
    with tifffile.TiffWriter("two.ome.tif") as file:
        for name, rows in (("femur", 100), ("tibia", 200)):
            file.write(section.image[:rows], metadata={"Name": name})
    assert "tibia" in hueseg("segment two.ome.tif -o b.ome.tif")[0]
    assert hueseg("segment two.ome.tif -o b.ome.tif --scene tibia")[0] == 0
    assert tifffile.imread("b.ome.tif").shape == (200, 512)
    assert hueseg("segment two.ome.tif -o out")[0] == 0
    assert [row["image"] for row in rows_of("out/areas.csv")[::3]] == [
        "two.ome.tif - femur",
        "two.ome.tif - tibia",
    ]
    assert tifffile.imread("out/two-femur.labels.ome.tif").shape == (100, 512)


def test_segment_within_the_section(hueseg):
    slide = hs.samples.bone_slide(size=384)
    write_slide("b.ome.tif", slide.image)
    assert hueseg("segment b.ome.tif -o c.ome.tif --section")[0] == 0
    assert np.mean((tifffile.imread("c.ome.tif") > 0) == (slide.truth > 0)) > 0.98


@pytest.mark.parametrize("downsample", [1, 1.5])
def test_compare_saves_the_figure_and_the_table(hueseg, section, downsample):
    tifffile.imwrite("truth.tif", section.truth.astype(np.uint8))
    code, output = hueseg(
        f"compare a.ome.tif -o b.png --table b.csv --reference truth.tif --downsample {downsample}"
    )
    expected = hs.compare(hs.open_image("a.ome.tif"), reference=section.truth).table()
    assert (code, "Dice by hue: label 1" in output) == (0, True)
    for column in ("Dice of label 1", "class 1 mm2"):
        assert float(rows_of("b.csv")[2][column]) == pytest.approx(expected[2][column], rel=0.05)
    with Image.open("b.png") as figure:
        assert figure.width > 2000
