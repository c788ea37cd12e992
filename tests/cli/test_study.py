"""The study's commands, each in a process of its own, as a user runs them."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import HUESEG, hueseg, read_table, restained, write_slide

import napari_hueseg as hs

DASK = Path(sys.executable).with_name("dask")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, recipe, section):
    monkeypatch.chdir(tmp_path)
    recipe.save("r.json")
    Path("slides").mkdir()
    for i in range(2):
        write_slide(Path(f"slides/{i}.ome.tif"), restained(section.image, 3 * i, 1))


def one_line(done, cause):
    lines = [line for line in done.stderr.splitlines() if "ompiling" not in line]
    assert (done.returncode, len(lines)) == (1, 1), done.stderr
    assert cause in lines[0]


def test_measure_then_move_the_slides_and_update(tmp_path):
    done = hueseg("measure", "r.json", "slides", "-o", "out")
    assert (done.returncode, done.stdout[:4]) == (0, "2 ok")
    assert hueseg("measure", "out/recipe.json", "none.svs", "-o", "out").returncode == 1
    Path("slides").rename("archive")
    Path("sheet.csv").write_text("slide;animal;group\n0;m1;sham\n1;m2;sham\n7;m3;sham\n")
    done = hueseg("update", "out", "--sheet", "sheet.csv")
    assert "--find" in done.stderr
    assert "no slide called 7" in done.stderr
    assert read_table(tmp_path / "out", "groups.csv")[0]["n"] == "2"
    assert hueseg("update", "out", "--find", ".").stderr == ""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("measure slides/0.ome.tif slides -o out", "a recipe is JSON"),
        ("measure r.json slides -o r.json", "is a file"),
        ("update slides", "not a study"),
        ("demo --study slides", "not empty"),
        ("view", "no display"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(tmp_path, line, cause):
    before = sorted(tmp_path.rglob("*"))
    one_line(hueseg(*line.split()), cause)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_console_that_lacks_the_folder_s_letters(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = hueseg("measure", "r.json", "slides", "-o", "kości")
    assert (done.returncode, done.stdout.strip()[-5:]) == (0, "ko?ci")


def test_a_second_batch_in_one_folder_is_refused():
    with hs.Study.open("out").store.locked():
        one_line(hueseg("measure", "r.json", "slides", "-o", "out"), "in use")


def test_the_demo_writes_pictures_when_there_is_no_display():
    assert hueseg("demo").returncode == 0
    with Image.open("hueseg-demo/labels.png") as labels:
        np.testing.assert_array_equal(labels, hs.segment(hs.samples.stained_section()).labels)


class Cluster:
    """A scheduler and workers, started as the manual says."""

    def __init__(self, stack):
        self._stack = stack
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{port}"
        options = f"--host 127.0.0.1 --port {port} --dashboard-address 127.0.0.1:0"
        self.scheduler = self._start(f"scheduler {options}", "Scheduler at")

    def worker(self, **environment):
        options = "--host 127.0.0.1 --nthreads 1 --no-nanny --dashboard-address 127.0.0.1:0"
        return self._start(f"worker {self.address} {options}", "Registered to", **environment)

    def measure(self):
        words = [HUESEG, "measure", "r.json", "slides", "-o", "out", "--scheduler", self.address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self._stack.enter_context(subprocess.Popen(words, **pipes))
        self._stack.callback(process.kill)
        return process

    def _start(self, line, ready, **environment):
        log = Path(f"{time.monotonic_ns()}.log")
        with log.open("w") as file:
            process = subprocess.Popen(
                [DASK, *line.split()], stderr=file, env=os.environ | environment
            )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        wait_until(lambda: ready in log.read_text())
        return process


@pytest.fixture
def cluster():
    with ExitStack() as stack:
        yield Cluster(stack)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(process):
    output, errors = process.communicate(timeout=180)
    return subprocess.CompletedProcess([], process.returncode, output, errors)


def many_slides(section):
    for i in range(2, 12):
        write_slide(Path(f"slides/{i}.ome.tif"), np.tile(restained(section.image, i, 1), (3, 3, 1)))


def test_a_cluster_gives_the_same_table_though_a_worker_is_killed(tmp_path, cluster, section):
    many_slides(section)
    hs.measure_slides("r.json", "slides", "threads")
    victim, _, run = cluster.worker(), cluster.worker(), cluster.measure()
    wait_until(lambda: any(Path("out/masks").glob("*.tif")))
    victim.kill()
    done = finished(run)
    assert (done.returncode, done.stdout[:5]) == (0, "12 ok"), done.stderr
    assert read_table(tmp_path / "out") == read_table(tmp_path / "threads")


def test_a_scheduler_that_dies_keeps_the_finished_slides(tmp_path, cluster, section):
    many_slides(section)
    cluster.worker()
    run = cluster.measure()
    wait_until(lambda: any(Path("out/masks").glob("*.tif")))
    cluster.scheduler.kill()
    one_line(finished(run), "stopped answering")
    assert {row["flags"] for row in read_table(tmp_path / "out")} == {"", "not-measured"}


def test_a_scheduler_with_no_worker(cluster):
    one_line(finished(cluster.measure()), "has no worker")


def test_a_worker_without_hueseg(tmp_path, cluster):
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare" / "napari_hueseg.py").write_text("raise ModuleNotFoundError(__name__)")
    cluster.worker(PYTHONPATH=str(tmp_path / "bare"))
    one_line(finished(cluster.measure()), "cannot load napari-hueseg")
