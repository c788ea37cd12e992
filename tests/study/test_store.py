import itertools
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import shapely
from scenes import mask_stamps

import napari_hueseg as hs
from napari_hueseg.image.windows import whole

SHAPE = (256, 256)


def content(folder):
    """All that the user has done, as a new program reads it."""
    store = hs.Study.open(folder).store
    marks = {
        (name, kind): store.folder.paint(getattr(entry.marks, kind))
        .drawn(SHAPE, whole(SHAPE))
        .tobytes()
        for name, entry in store.entries.items()
        for kind in ("dabs", "corrections")
    }
    return (store.header.classes, store.header.settings), list(store.entries.items()), marks


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_survive_reopening_and_moving(tmp_path, study, sections, seed):
    rng = np.random.default_rng(seed)
    painted = {name: np.zeros(SHAPE, np.uint8) for name in "abc"}
    frozen, animals = {}, dict.fromkeys("abc", "")
    for step in range(25):
        name, (y, x) = "abc"[rng.integers(3)], rng.integers(0, 200, 2)
        spot = np.zeros(SHAPE, np.uint8)
        spot[y : y + 9, x : x + 9] = 1
        match rng.integers(8):
            case 0:
                study.mark(name, spot * sections["abc".index(name)].truth, hs.samples.NAMES)
            case 1:
                study.correct(name, stroke := spot * rng.integers(1, 4, dtype=np.uint8))
                painted[name] = np.where(stroke, stroke, painted[name])
            case 2:
                study.set_rois(name, [(f"ROI {step}", shapely.box(x, y, x + 50, y + 50))])
            case 3:
                study.accept(name)
                frozen.setdefault(name, study.labels(name))
            case 4:
                study.reopen(name)
                frozen.pop(name, None)
            case 5:
                study.add(study.path(name), animal=(animal := f"m{step}"))
                animals[name] = animal
            case 6:
                study.measure()
            case 7:
                before = content(study.folder)
                study = hs.Study.open(study.folder.rename(tmp_path / f"moved{step}"))
                assert content(study.folder) == before
        assert content(study.folder)[1] == list(study.store.entries.items())
    rows, again = study.measure(), hs.Study.open(study.folder)
    assert again.table() == rows
    assert {row["slide"]: row["animal"] for row in rows} == animals
    for name, paint in painted.items():
        labels = again.labels(name)
        np.testing.assert_array_equal(labels, np.where(paint, paint, frozen.get(name, labels)))


CHANGES = {
    "stroke": lambda s: s.correct("a", np.eye(256, dtype=int)),
    "new class": lambda s: s.correct("a", np.eye(256, dtype=int), ("cartilage",)),
    "sheet": lambda s: s.describe({name: {"group": "sham"} for name in "abc"}),
    "accept": lambda s: s.accept("b"),
    "measure": lambda s: s.measure(),
}


def killed_at(step, action):
    """Run an action in a process that dies at its nth change to a file. True if it got so far."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, 9)
        return code == 9
    steps = itertools.count()

    def die(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove")) and next(steps) == step:
            os._exit(9)

    try:
        sys.addaudithook(die)
        action()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_at_any_point_leaves_the_old_state_or_the_new(tmp_path, study, change):
    study.correct("a", np.eye(256, dtype=int)[::-1])
    study.measure()
    study.correct("b", np.eye(256, dtype=int))
    done = shutil.copytree(study.folder, tmp_path / "done")
    CHANGES[change](hs.Study.open(done))
    states, rows = [content(study.folder), content(done)], hs.Study.open(done).measure()
    for step in itertools.count():
        trial = shutil.copytree(study.folder, tmp_path / f"trial{step}")
        if not killed_at(step, lambda trial=trial: CHANGES[change](hs.Study.open(trial))):
            break
        assert content(trial) in states
        CHANGES[change](again := hs.Study.open(trial))
        assert again.measure() == rows
        assert sorted(mask_stamps(trial)) == ["a.ome.tif", "b.ome.tif", "c.ome.tif"]
        assert not [*trial.glob("*-edited*"), *trial.rglob(".hueseg-partial-*")]
    assert step > 3


def test_a_second_writer_is_refused_and_a_killed_one_leaves_no_lock(study):
    code = (
        "import sys, napari_hueseg as hs\n"
        "with hs.Study.open(sys.argv[1]).store.locked(): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, study.folder], **pipes) as writer:
        writer.stdout.readline()
        assert len(hs.Study.open(study.folder).table()) == 3
        for action in (study.measure, lambda: study.set_pixel_size("a", 1)):
            with pytest.raises(hs.HuesegError, match="in use by another program"):
                action()
        writer.kill()
    assert len(study.measure()) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
def test_a_full_disk_loses_nothing(study):
    import resource

    study.correct("a", np.eye(256, dtype=int))
    before, limits = content(study.folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises((OSError, hs.HuesegError)):
            study.correct("a", np.eye(256, dtype=int)[::-1])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert content(study.folder) == before
    assert study.entry("a") == dict(before[1])["a"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 3}, "version is 3"), ({"settings": {"obliquity": "big"}}, "obliquity")],
)
def test_a_header_that_cannot_be_used_names_the_field(study, change, cause):
    file = study.folder / "study.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(hs.HuesegError, match=f"study.json.*{cause}"):
        hs.Study.open(study.folder)


def test_limits_are_refused_before_any_work(tmp_path, study, slides, monkeypatch):
    monkeypatch.setattr("napari_hueseg.study.commands.slides.MAX_SLIDES", 3)
    with pytest.raises(hs.HuesegError, match="up to 3 slides"):
        study.add(shutil.copy(slides[0], tmp_path))
    with pytest.raises(hs.HuesegError, match="up to 16 classes"):
        study.add_classes(list("abcdefghijklmn"))
    with (tmp_path / "sheet.csv").open("wb") as file:
        file.truncate(21 * 10**6)
    with pytest.raises(hs.HuesegError, match="over 20 MB"):
        study.read_sheet(tmp_path / "sheet.csv")


def test_files_that_nothing_needs_are_deleted(study):
    for row in range(5):
        study.correct("a", np.eye(256, dtype=int, k=row))
        study.labels("a")
    study.measure()
    kept = [
        len(list((study.folder / "study-data" / part).iterdir()))
        for part in ("marks", "derived/labels")
    ]
    assert kept == [1, 4]
