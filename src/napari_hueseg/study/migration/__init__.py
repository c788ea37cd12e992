"""Opening what earlier releases stored. ``study.json`` is written last, so a crash is harmless."""

import json
from pathlib import Path

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.study.folder import HEADER
from napari_hueseg.study.migration import results_folder, version1
from napari_hueseg.study.model import EMPTY, VERSION
from napari_hueseg.study.store import Store


def is_study(path: Path) -> bool:
    """Whether this is a study, its ``study.json``, or a results folder of 0.1.0."""
    if path.name == HEADER or (path / HEADER).is_file():
        return path.exists()
    return path.is_dir() and results_folder.holds_results(path)


def bring_up_to_date(store: Store) -> None:
    """Make a folder a study of the present version, starting one if it holds none."""
    if _version(store) == VERSION:
        return
    with store.locked():
        store.finish_journal()
        if (version := _version(store)) == 1:
            version1.migrate(store)
        elif version is None and results_folder.holds_results(store.folder.path):
            results_folder.migrate(store)
        elif version is None:
            store.write({HEADER: EMPTY})


def _version(store: Store) -> object:
    """None if there is no study yet."""
    if not (file := store.folder.path / HEADER).exists():
        return None
    with reading(file):
        version = json.loads(file.read_bytes()).get("version", "unknown")
        if isinstance(version, int) and version > VERSION:
            raise HuesegError(
                f"its version is {version}, and this release reads up to {VERSION}. "
                "Upgrade napari-hueseg."
            )
    return version
