"""Bringing a whole study up to date, on threads or on a cluster."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.threads import in_steps, thread_map
from napari_hueseg.io.tables import Row
from napari_hueseg.study import outputs, report
from napari_hueseg.study.analysis import Opened, analyse
from napari_hueseg.study.job import Job
from napari_hueseg.study.model import ROIS_LOST, changed
from napari_hueseg.study.places import fingerprint, shown
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.store import LABELS, MARKS, PICTURES, RECIPES

if TYPE_CHECKING:
    from napari_hueseg.study.study import Study

#: Files up to this size are measured side by side. Larger ones use all threads, one after another.
SMALL_FILE_BYTES = 8 * 10**6

Outcomes = Generator[tuple[Job, SlideResult | str]]


def measure(study: Study, scheduler: str | None, extra: Sequence[Row] = ()) -> list[Row]:
    """Redo what is out of date and write the outputs, with some ``extra`` rows in the table."""
    store, start = study.store, time.time()
    with study.measuring():
        if not store.entries and not extra:
            raise HuesegError("The study has no slide. Add some first.")
        study.remember_places(study.folder)
        if not all(entry.accepted for entry in store.entries.values()):
            study.teacher.teach()
        jobs = study.jobs()
        todo = [job for job in jobs if _can_be_redone(study, job) and not job.is_done()]
        waiting = {job.entry.name for job in todo}
        kept = [(job, _restamped(job)) for job in jobs if job.entry.name not in waiting]
        if scheduler is None:
            outcomes = _on_threads(study, todo)
        else:
            from napari_hueseg.study.cluster import on_cluster

            outcomes = on_cluster(todo, scheduler)
        faults = []
        try:
            with closing(outcomes):
                for job, outcome in chain(kept, outcomes):
                    try:
                        study.record(job, outcome)
                    except outputs.NotWritten as error:
                        faults.append(error)
        except HuesegError:  # the cluster has failed, and the slides that it finished are kept
            with suppress(HuesegError):
                _write_outputs(study, extra)
            raise
        rows = _write_outputs(study, extra)
        tidy(study, start)
        if faults:
            raise faults[0]
        return rows


def attempt(job: Job, opened: Opened | None = None) -> SlideResult | str:
    """A slide's result, or why there is none."""
    try:
        return analyse(job, opened)
    except Exception as error:
        return shown(describe(error))


def write_report(study: Study) -> None:
    """Write the report as the study stands."""
    page = report.page(study.standings(), study.store)
    outputs.write(study.store, outputs.REPORT, page.encode("utf-8", "replace"))


def tidy(study: Study, before: float) -> None:
    """Delete the marks, recipes, labels and pictures that nothing refers to any more."""
    store = study.store
    with store.changing():
        entries, given = store.entries.values(), store.header.given
        results = [result for e in entries if (result := store.state(e.name).result)]
        recipes = {study.teacher.last().revision, given.revision if given else ""}
        store.tidy(
            {
                MARKS: {name for entry in entries for name in (entry.examples, entry.corrections)},
                RECIPES: recipes | {result.mask.recipe for result in results},
                LABELS: {name for result in results for name in (result.file, result.mask.file)},
                PICTURES: {result.pictures for result in results},
            },
            before,
        )


def _write_outputs(study: Study, extra: Sequence[Row]) -> list[Row]:
    rows: list[Row] = []
    writers: list[Callable[[], object]] = [
        lambda: rows.extend(study.write_tables(extra)),
        partial(write_report, study),
    ]
    outputs.write_all(writers)
    return rows


def _can_be_redone(study: Study, job: Job) -> bool:
    """A result is better kept, and flagged, than replaced by a failure that is known beforehand."""
    if job.earlier is None:
        return True
    if job.entry.roi_problem and job.entry.roi_problem.code == ROIS_LOST:
        return False
    return job.image.exists() or job.entry.name in study.attached or job.mask_holds()


def _restamped(job: Job) -> SlideResult:
    """The earlier result, with the dates that the slide's files have after being copied."""
    assert job.earlier is not None
    known = job.earlier.mask.fingerprint
    now = fingerprint(job.image, known) if known.content and job.image.exists() else known
    if now == known or now.content != known.content:
        return job.earlier
    return changed(job.earlier, mask=changed(job.earlier.mask, fingerprint=now))


def _on_threads(study: Study, jobs: list[Job]) -> Outcomes:
    def is_small(job: Job) -> bool:
        return job.image.is_file() and job.image.stat().st_size <= SMALL_FILE_BYTES

    def run(job: Job) -> SlideResult | str:
        return attempt(job, Opened(job, study.attached.get(job.entry.name)))

    groups = [[job for job in jobs if is_small(job)], *([job] for job in jobs if not is_small(job))]
    for group in in_steps([group for group in groups if group]):
        yield from zip(group, thread_map(run, group), strict=True)
