"""A study under review, with tasks that stop half way and end in whatever order a test picks."""

import threading
from concurrent.futures import Executor

import numpy as np
import pytest
import shapely
import tifffile
from scenes import as_saved, dabs, read_table, write_slide

import napari_hueseg as hs
from napari_hueseg.image.marks import Marks
from napari_hueseg.samples import NAMES
from napari_hueseg.study import details, shown, tables
from napari_hueseg.study.review import Review
from napari_hueseg.study.run import Runner

SHAPE = (256, 256)


class Turns(Executor):
    """Each task has a thread, and only the one that is given a turn runs."""

    def __init__(self):
        self.waiting, self._turn_over, self._own = [], threading.Semaphore(0), threading.local()

    def submit(self, function, *arguments):
        def run():
            self._own.turn = turn
            turn.acquire()
            try:
                function(*arguments)
            except BaseException as error:
                self.error = error
            self._turn_over.release()

        self.waiting.append(turn := threading.Semaphore(0))
        threading.Thread(target=run, daemon=True).start()

    def pausing(self, function):
        """The function, before which a task ends its turn."""

        def paused(*arguments):
            if turn := getattr(self._own, "turn", None):
                self.waiting.append(turn)
                self._turn_over.release()
                turn.acquire()
            return function(*arguments)

        return paused

    def give_turn(self, index=0):
        self.error = None
        self.waiting.pop(index).release()
        assert self._turn_over.acquire(timeout=300)
        assert self.error is None

    def settle(self):
        for _ in range(200):
            if not self.waiting:
                return
            self.give_turn()
        pytest.fail("The tasks never end.")

    def shutdown(self):
        self.settle()


@pytest.fixture
def turns(monkeypatch):
    made = Turns()
    for owner, name in ((Runner, "record"), (details, "drawings"), (tables, "csv_files")):
        monkeypatch.setattr(owner, name, made.pausing(getattr(owner, name)))
    return made


@pytest.fixture
def review(study, turns):
    made = Review(study, turns)
    turns.settle()
    yield made
    made.close()


def on_screen(review):
    mask = review.screen.shown.mask
    return np.asarray(mask.at(mask.shape))


def spot(y, x, labels):
    painted = np.zeros(SHAPE, np.uint8)
    painted[y : y + 12, x : x + 12] = np.broadcast_to(labels, SHAPE)[y : y + 12, x : x + 12]
    return Marks.of(painted)


def bone_area(labels, record):
    inside = hs.Roi("", record.result.rois[0].area.geometry).mask(SHAPE, SHAPE)[...]
    return np.count_nonzero(np.isin(labels, (1, 2)) & inside) * 4e-6


def check_that_all_agree_or_say_that_they_do_not(review):
    screen, folder = review.screen, review.study.folder
    truth = hs.Study.open(folder).state.snapshot()
    rows = as_saved(tables.rows(truth, "slide"))
    if (folder / "measurements.csv").exists():
        saved = read_table(folder)
        assert saved == rows or all("out-of-date" in row["flags"] for row in saved)
    for record, row in zip(truth.slides, rows, strict=True):
        assert record.is_current or row["status"] != "ok"
        if record.is_current:
            stored = tifffile.imread(folder / record.mask_file)
            assert float(row["B.Ar"]) == pytest.approx(bone_area(stored, record))
    if screen.shown and screen.shown.is_current:
        record = truth.by_name[screen.shown.name]
        assert record.is_current and screen.shown.mask_is_current
        np.testing.assert_array_equal(on_screen(review), tifffile.imread(folder / record.mask_file))
        (indices,) = screen.shown.indices.values()
        assert indices["B.Ar"] == pytest.approx(bone_area(on_screen(review), record))


@pytest.mark.parametrize("seed", range(6))
def test_screen_labels_and_csv_agree_or_say_so(study, turns, sections, seed, monkeypatch):
    monkeypatch.setattr(shown, "PREVIEW_PIXELS", 0 if seed % 2 else shown.PREVIEW_PIXELS)
    rng, review, accepted = np.random.default_rng(seed), Review(study, turns), {}
    for _ in range(90):
        slide, (y, x) = review.screen.shown, rng.integers(0, 200, 2).tolist()
        action = rng.integers(11) if slide and rng.random() < 0.35 else None
        match action:
            case 0 | 1:
                truth = sections["abc".index(slide.name)].truth
                study.paint(slide.name, "dabs", SHAPE, spot(y, x, truth))
            case 2:
                study.paint(slide.name, "corrections", SHAPE, spot(y, x, 1))
            case 3:
                study.set_rois(slide.name, shapely.box(x // 2, y // 2, x + 56, y + 56))
            case 4 if slide.mask and slide.mask_is_current:
                accepted[slide.name] = slide.mask.key
                study.accept(slide.name, slide.mask.key)
                assert study.snapshot().by_name[slide.name].result.mask.key == slide.mask.key
            case 5:
                study.reopen(slide.name)
            case 6:
                review.step(1)
            case 7:
                review.undo()
            case 8:
                review.measure_all()
            case 9:
                review.cancel()
            case 10:
                review.close()
                review = Review(study := hs.Study.open(study.folder), turns)
            case _ if turns.waiting:
                turns.give_turn(rng.integers(len(turns.waiting)))
        check_that_all_agree_or_say_that_they_do_not(review)
    review.measure_all()
    turns.settle()
    check_that_all_agree_or_say_that_they_do_not(review)
    assert review.screen.is_idle and review.screen.shown.is_current
    assert all(record.is_current for record in review.screen.study.slides)
    assert read_table(study.folder) == as_saved(study.table())
    review.close()


def test_a_study_says_that_it_is_loading_until_it_shows_a_slide(study, turns):
    review = Review(study, turns)
    while not (review.screen.shown and review.screen.shown.image):
        assert review.screen.activity.startswith("Loading")
        turns.give_turn()
    assert review.screen.shown.name == "a"
    review.close()


def test_accept_after_a_dab_keeps_the_mask_on_screen(review, study, turns, sections):
    seen = on_screen(review)
    study.mark("a", np.uint8([0, 3, 2, 1])[sections[0].truth], NAMES)
    assert not review.screen.shown.mask_is_current
    study.accept("a", review.screen.shown.mask.key)
    turns.settle()
    np.testing.assert_array_equal(on_screen(review), seen)
    np.testing.assert_array_equal(study.labels("a"), seen)


def test_closing_during_a_job_leaves_row_and_labels_in_agreement(review, study, turns):
    study.correct("a", np.ones(SHAPE, int))
    turns.give_turn()  # the result is made, and not yet recorded
    review.close()
    row = read_table(study.folder)[0]
    assert (row["status"], float(row["B.Ar/T.Ar"])) == ("ok", 100)
    assert tifffile.imread(study.folder / row["mask"]).max() == 1
    assert hs.Study.open(study.folder).labels("a").max() == 1


def test_slides_that_new_dabs_have_moved_are_listed_until_seen(review, study, turns, sections):
    review.measure_all()
    turns.settle()
    study.mark("a", np.uint8([0, 3, 2, 1])[sections[0].truth], NAMES)
    turns.settle()
    assert [bool(slide.moved) for slide in review.screen.slides] == [False, True, True]
    review.choose("b")
    review.choose("a")
    assert [bool(slide.moved) for slide in review.screen.slides] == [False, False, True]


def test_undo_and_redo_go_through_marks_of_every_kind(review, study, sections):
    marks = [study.entry("a").marks]
    for edit in (
        lambda: study.mark("a", dabs(sections[0].truth), NAMES),
        lambda: study.set_rois("a", shapely.box(0, 0, 99, 99)),
        lambda: study.clear_examples("a"),
    ):
        edit()
        marks.append(study.entry("a").marks)
    for expected in marks[-2::-1]:
        review.undo()
        assert study.entry("a").marks == expected
    assert not review.screen.shown.can_undo
    review.redo()
    assert review.screen.shown.dabs.labels() == {1, 2, 3}


def test_while_blinded_the_screen_names_no_slide_file_or_group(tmp_path, review, study, turns):
    file = write_slide(tmp_path / "ovx-7.ome.tif", np.zeros((64, 64, 3), np.uint8))
    name = study.add(file, animal="rat7", group="ovx")
    study.configure(blind=True)
    file.write_bytes(file.read_bytes()[:300])
    review.choose(name)
    turns.settle()
    screen = review.screen
    texts = [screen.shown.title, screen.shown.error, *(line[1:] for line in screen.slides)]
    assert screen.shown.error
    assert not any(word in str(texts) for word in ("ovx", "rat7", str(tmp_path)))
    study.configure(blind=False)
    assert review.screen.shown.title == "ovx-7"


def test_a_replaced_file_is_shown_without_the_old_mask(review, study, turns, slides, sections):
    study.correct("a", np.eye(256, dtype=int))
    turns.settle()
    write_slide(slides[0], sections[1].image)
    review.retry()
    turns.settle()
    slide = review.screen.shown
    assert (slide.record.status, slide.mask) == ("changed", None)
    np.testing.assert_array_equal(slide.image.levels[0], sections[1].image)
    study.keep_marks("a")
    turns.settle()
    assert review.screen.shown.is_current
