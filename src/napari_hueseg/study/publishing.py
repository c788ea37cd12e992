"""Writing a study's tables and report, and deleting the derived files that nothing needs."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import PARTIAL_PREFIX
from napari_hueseg.core.records import Record
from napari_hueseg.io.tables import Row
from napari_hueseg.study import outputs, report, tables
from napari_hueseg.study.cache import Kind
from napari_hueseg.study.folder import DATA, MASKS, Folder
from napari_hueseg.study.images import stamp_of
from napari_hueseg.study.keys import Key, key_of
from napari_hueseg.study.model import Header
from napari_hueseg.study.report.pictures import Pictures
from napari_hueseg.study.results import RELEASE
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.stages import teaching
from napari_hueseg.study.state import State


class Written(Record):
    """The outputs stage: the key of what was written, and of those files' sizes and dates."""

    key: Key
    stamp: Key


class Publisher:
    """Each CSV file on disk is either the study as it is, or says in every row that it is not."""

    def __init__(self, state: State) -> None:
        self.state, self.store, self.folder = state, state.store, state.store.folder
        #: The sizes and dates of the outputs when they were last marked as out of date.
        self._marked = ""
        self.store.before_change = self.mark_out_of_date

    def mark_out_of_date(self) -> None:
        if self._marked != _stamp(self.folder, self.store.header):
            outputs.mark_tables_out_of_date(self.folder, self.store.header)
            self._marked = _stamp(self.folder, self.store.header)

    def write(self, *, with_report: bool = True, extra: Sequence[Row] = ()) -> bool:
        """Write the recipe and the tables, with some ``extra`` rows. False if they were current."""
        with self.store.locked():
            with self.store.mutex:
                snapshot, plan = self.state.snapshot(), self.state.teaching().plan
            shown = _key(snapshot)
            key = key_of(shown, extra, plan)
            last = self.folder.derived.read("outputs", "all", Written)
            if last == Written(key=key, stamp=_stamp(self.folder, snapshot.header)):
                return False
            contents = tables.csv_files(snapshot, extra)
            if plan:
                contents[outputs.RECIPE] = teaching.recipe_of(self.folder, plan).to_json().encode()
            if with_report:
                contents |= report.files(snapshot, partial(pictures_of, self.folder, snapshot))
            with self.store.changing():
                is_current = (now := self.state.snapshot()) is snapshot or _key(now) == shown
                self.store.save(
                    header=outputs.with_outputs(self.folder, self.store.header, contents)
                )
                for name in (name for name in contents if name.endswith(".csv") and not is_current):
                    contents[name] = tables.marked_out_of_date(contents[name])
                outputs.write_all(self.folder, self.store.header, contents)
                if with_report and is_current:
                    written = Written(key=key, stamp=_stamp(self.folder, self.store.header))
                    self.folder.derived.write("outputs", "all", written)
        return True

    def tidy(self, replaced_marks: set[str]) -> None:
        """Call while no job runs. Of the user's work, only marks that we have replaced go."""
        with self.store.changing():
            jobs, taught = self.state.jobs(), self.state.teaching()
            results = [job.earlier for job in jobs if job.earlier]
            used: dict[Kind, set[str]] = {
                "sections": {job.inputs.section_key for job in jobs},
                "masks": {result.mask.key for result in results},
                "labels": {key for r in results for key in (r.content, r.mask.content)},
                "cells": {result.mask.cells for result in results},
                "pictures": {result.key for result in results},
            }
            if taught.plan and not taught.faults:
                used["lessons"] = set(taught.plan.lessons)
            for kind, keys in used.items():
                self.folder.derived.keep_only(kind, keys)
            marks = [job.inputs.entry.marks for job in jobs]
            in_use = {key for each in marks for key in (each.dabs, each.corrections)}
            for key in () if self.store.strays else replaced_marks - in_use:
                with suppress(OSError, HuesegError):
                    self.folder.marks_file(key).unlink()
            replaced_marks.clear()
            for place in ("", f"{MASKS}/", f"{DATA}/", f"{DATA}/*/", f"{DATA}/*/*/"):
                for draft in self.folder.path.glob(f"{place}{PARTIAL_PREFIX}*"):
                    shutil.rmtree(draft, ignore_errors=True)


def pictures_of(folder: Folder, snapshot: Snapshot, name: str) -> Pictures:
    result = snapshot.by_name[name].result
    return (result and folder.derived.read("pictures", result.key, Pictures)) or Pictures()


def _key(snapshot: Snapshot) -> str:
    """Of all that the tables and the report show."""
    slides = [
        (s.entry, s.result and (s.result.key, s.result.content), s.flags, s.mask_file)
        for s in snapshot.slides
    ]
    return key_of(RELEASE, snapshot.header.model_dump(exclude={"outputs", "sheet"}), slides)


def _stamp(folder: Folder, header: Header) -> str:
    return key_of(
        [stamp_of(folder.path / name, has_parts=False) for name in header.outputs.values()]
    )
