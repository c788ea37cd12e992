"""Work that has no folder yet. It is a study like any other, kept among the user's own data."""

import shutil
import tempfile
import time
from pathlib import Path

import platformdirs

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.study.controller import Study
from napari_hueseg.study.folder import DATA, HEADER
from napari_hueseg.study.model import Place, changed
from napari_hueseg.study.places import path_of, place_of


def home() -> Path:
    return platformdirs.user_data_path("napari-hueseg", appauthor=False).resolve() / "unsaved"


def new() -> Study:
    home().mkdir(parents=True, exist_ok=True)
    return Study.open(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d %H.%M "), dir=home()))


def is_draft(study: Study) -> bool:
    return study.folder.parent == home()


def holds_work(study: Study) -> bool:
    """Whether the user has done anything in it besides choosing images."""
    entries = study.store.entries.values()
    return any(e.has_marks or e.animal or e.group or e.columns or e.left_out for e in entries)


def left_behind() -> list[Study]:
    """The drafts that no program has open, newest first. Those with no work in them are deleted."""
    found = []
    for header in sorted(home().glob(f"*/{HEADER}"), reverse=True):
        try:
            with (study := Study.open(header.parent)).store.locked():
                has_work = holds_work(study)
        except HuesegError:
            continue
        if has_work:
            found.append(study)
        else:
            discard(study)
    return found


def describe(drafts: list[Study]) -> str:
    """A sentence on the newest of some drafts."""
    day, hour, _ = drafts[0].folder.name.split(" ", 2)
    slides = ", ".join(list(drafts[0].store.entries)[:3])
    more = f" ({len(drafts) - 1} more after it)" if len(drafts) > 1 else ""
    return f"There is unsaved work on {slides} from {day} at {hour.replace('.', ':')}{more}."


def discard(study: Study) -> None:
    shutil.rmtree(study.folder, ignore_errors=True)


def copy_to(study: Study, folder: Path) -> Study:
    """The same study in another folder, in which nothing is replaced."""
    if folder.resolve().is_relative_to(home()):
        raise HuesegError("Choose a folder of your own for the study.")
    parts = sorted(study.folder.iterdir(), key=lambda part: part.name == HEADER)  # that one last
    if clashes := [part.name for part in parts if (folder / part.name).exists()]:
        raise HuesegError(f"{folder.name} holds {clashes[0]} already. Choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        if part.is_dir():
            unwanted = shutil.ignore_patterns(*(["lock", ".*"] if part.name == DATA else []))
            shutil.copytree(part, folder / part.name, ignore=unwanted)
        else:
            shutil.copy2(part, folder)
    copy = Study.open(folder)

    def moved(place: Place) -> Place:
        file = path_of(place, study.folder)
        if file.is_relative_to(study.folder):
            file = copy.folder / file.relative_to(study.folder)
        return place_of(file, copy.folder)

    entries = []
    for entry in copy.store.entries.values():
        marks = changed(entry.marks, tracing=entry.marks.tracing and moved(entry.marks.tracing))
        entries.append(changed(entry, file=moved(entry.file), marks=marks))
    copy.store.save(*entries)
    return copy
