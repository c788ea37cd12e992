"""Work that has no folder yet. It is a study like any other, kept among the user's own data."""

import shutil
import tempfile
import time
from pathlib import Path

from platformdirs import user_data_path

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.study.store import DATA, HEADER
from napari_hueseg.study.study import Study


def home() -> Path:
    return user_data_path("napari-hueseg", appauthor=False).resolve() / "unsaved"


def new() -> Study:
    home().mkdir(parents=True, exist_ok=True)
    return Study.open(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d %H.%M "), dir=home()))


def is_draft(study: Study) -> bool:
    return study.folder.parent == home()


def holds_work(study: Study) -> bool:
    """Whether the user has done anything in it besides choosing images."""
    return any(
        any((e.examples, e.corrections, e.rois, e.exclusions, e.accepted, e.tracing))
        or any((e.animal, e.group, e.columns, not e.skip_artefacts))
        for e in study.store.entries.values()
    )


def left_behind() -> list[Study]:
    """The drafts that no program has open, newest first. Those with no work in them are deleted."""
    found = []
    for header in sorted(home().glob(f"*/{HEADER}"), reverse=True):
        try:
            with (study := Study.open(header.parent)).store.owned():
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
    copy.attached = study.attached
    copy.remember_places(study.folder)
    return copy
