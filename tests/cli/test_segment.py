import json
import subprocess
import sys

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from scenes import write_slide
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg import cli


@pytest.fixture
def hueseg(monkeypatch, tmp_path, capsys):
    """Runs the command in a scratch folder with no display. Returns its exit code and output."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["hueseg", *line.split()])
        monkeypatch.setattr(cli.study, "has_display", lambda: False)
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
        ("measure a.ome.tif a.ome.tif -o out", "a recipe is JSON"),
        ("view", "no display"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(hueseg, slide, tmp_path, line, cause):
    before = slide.read_bytes()
    assert cause in hueseg(line)[0]
    assert (list(tmp_path.iterdir()), slide.read_bytes()) == ([slide], before)


def test_measure_fails_only_if_a_slide_does(hueseg, recipe):
    recipe.save("r.json")
    code, output = hueseg("measure r.json a.ome.tif -o out")
    assert (code, output[:4]) == (0, "1 ok")
    assert hueseg("measure out/recipe.json a.ome.tif none.svs -o out")[0] == 1


def test_the_demo_writes_pictures_when_there_is_no_display(hueseg):
    assert hueseg("demo")[0] == 0
    with Image.open("hueseg-demo/labels.png") as labels:
        np.testing.assert_array_equal(labels, hs.segment(hs.samples.stained_section()).labels)


def test_help_imports_nothing_heavy():
    code = (
        "import sys, napari_hueseg.cli; assert not {'numpy', 'numba', 'napari'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
