import csv
import json
import os
import threading
import time

import numpy as np
import pytest
import shapely
import tifffile
from distributed import Client, LocalCluster
from PIL import Image
from scenes import WHITE, restained, stripes, write_roi, write_slide
from shapely.geometry import mapping

import napari_hueseg as hs
from napari_hueseg.base.errors import Cancelled
from napari_hueseg.base.threads import watched


def table(folder):
    with (folder / "measurements.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "masks").iterdir()}


@pytest.fixture
def slides(tmp_path, section):
    return [
        write_slide(tmp_path / f"{name}.ome.tif", restained(section.image, degrees, 1))
        for name, degrees in (("a", 0), ("b", 12))
    ]


def test_a_bad_file_gets_a_row_and_the_rest_go_on(tmp_path, recipe, slides, section):
    blank = write_slide(tmp_path / "blank.ome.tif", stripes([WHITE], [300])[0])
    cut = tmp_path / "cut.ome.tif"
    cut.write_bytes(slides[0].read_bytes()[:200_000])
    hs.measure_slides(recipe, [slides[0], blank, cut, slides[1]], tmp_path / "out")
    rows = table(tmp_path / "out")
    assert [row["status"] for row in rows] == ["ok", "check", "failed", "ok"]
    assert "truncated" in rows[2]["reason"]
    expected = recipe.apply(hs.open_image(slides[0]))
    assert {k: float(rows[0][k]) for k in expected.measure()} == pytest.approx(expected.measure())
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "out" / rows[0]["mask"]), expected.labels
    )
    assert hs.Recipe.load(tmp_path / "out" / "recipe.json") == recipe
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.index("cut.ome") < page.index("blank.ome") < page.index("a.ome")
    assert page.count("<img") == page.count('src="data:') == 6


def test_it_resumes_and_redoes_what_changed(tmp_path, recipe, slides, section):
    out = tmp_path / "out"

    def redone(recipe=recipe):
        before = stamps(out)
        hs.measure_slides(recipe, slides, out, rois=tmp_path)
        return {name[0] for name, stamp in stamps(out).items() if before.get(name) != stamp}

    write_roi(tmp_path / "a.geojson", 300)
    hs.measure_slides(recipe, slides, out, rois=tmp_path)
    first = table(out)
    assert float(first[0]["T.Ar"]) == 0.36
    assert "no b.geojson" in first[1]["reason"]
    assert redone() == set()
    assert table(out) == first
    write_roi(tmp_path / "a.geojson", 400)
    assert redone() == {"a"}
    write_slide(slides[1], section.image[::-1])
    assert redone() == {"b"}
    (out / "masks" / "a.ome.tif").unlink()
    assert redone() == {"a"}
    assert redone(recipe.model_copy(update={"cleanup": hs.Cleanup(specks=0)})) == {"a", "b"}


def test_cancelling_keeps_the_finished_slides(tmp_path, recipe, slides):
    def cancel_at_the_end(share):
        if share == 1:
            raise Cancelled

    with pytest.raises(Cancelled), watched(cancel_at_the_end):
        hs.measure_slides(recipe, slides, tmp_path / "out")
    before = stamps(tmp_path / "out")
    hs.measure_slides(recipe, slides, tmp_path / "out")
    assert len(before) == 2
    assert stamps(tmp_path / "out") == before


def test_images_of_one_name_keep_their_own_masks_across_runs(tmp_path, recipe, section):
    paths = [tmp_path / folder / "slide.png" for folder in "abc"]
    for side, path in enumerate(paths, 300):
        path.parent.mkdir()
        Image.fromarray(section.image[:side]).save(path)
    rows = hs.measure_slides(recipe, paths[:2], tmp_path / "out")
    rows += hs.measure_slides(recipe, paths[2:], tmp_path / "out")
    assert [len(tifffile.imread(tmp_path / "out" / row["mask"])) for row in rows] == [300, 301, 302]
    assert rows[0]["image"] != rows[1]["image"]


def test_names_stay_text(tmp_path, recipe, section):
    image = write_slide(tmp_path / "=1+1.ome.tif", section.image)
    roi = {"geometry": mapping(shapely.box(0, 0, 99, 99)), "properties": {"name": "<i>"}}
    (tmp_path / "=1+1.geojson").write_text(json.dumps(roi))
    named = recipe.model_copy(update={"names": ("<b>", "=2+2", "other")})
    hs.measure_slides(named, [image], tmp_path / "out", rois=tmp_path)
    (row,) = table(tmp_path / "out")
    assert row["image"] == "'=1+1.ome.tif"
    assert not any(text.startswith("=") for text in (*row, *row.values()))
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "<i>" not in page


def test_a_roi_that_is_mostly_off_the_image_is_doubted(tmp_path, recipe, slides):
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(shapely.box(400, 400, 5000, 5000)))
    (row,) = hs.measure_slides(recipe, slides[0], tmp_path / "out", rois=tmp_path)
    assert "outside the image" in row["reason"]


def test_an_input_is_never_overwritten(tmp_path, recipe, section):
    (tmp_path / "masks").mkdir()
    image = write_slide(tmp_path / "masks" / "a.ome.tif", section.image)
    with pytest.raises(hs.HuesegError, match="overwrite"):
        hs.measure_slides(recipe, [image], tmp_path)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_gives_the_same_table_though_a_worker_is_killed(tmp_path, recipe, section):
    images = [
        write_slide(
            tmp_path / f"{i}.ome.tif", np.tile(restained(section.image, 3 * i, 1), (2, 2, 1))
        )
        for i in range(6)
    ]
    hs.measure_slides(recipe, images, tmp_path / "threads")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            while not (busy := [worker for worker, jobs in client.processing().items() if jobs]):
                time.sleep(0.01)
            os.kill(pids[busy[0]], 9)
            killed.append(busy[0])

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        hs.measure_slides(recipe, images, tmp_path / "cluster", scheduler=cluster.scheduler_address)
    assert killed
    assert table(tmp_path / "cluster") == table(tmp_path / "threads")
