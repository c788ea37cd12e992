"""Paths and names that stay true on any system, and when a study is moved."""

import ntpath
import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

from napari_hueseg.study.model import Place

#: In bytes. With a study's own folders, this leaves about half of the 260 that Windows allows.
_LONGEST_NAME = 80


def place_of(file: Path, folder: Path) -> Place:
    """How a study in ``folder`` remembers a file."""
    file = Path(os.path.abspath(file))  # noqa: PTH100  # without "..", but with its links
    relative = file
    with suppress(ValueError):  # on Windows, another drive
        relative = Path(os.path.relpath(file.parent.resolve() / file.name, folder))
    return Place(relative=_stored(relative), absolute=_stored(file))


def paths_of(place: Place, folder: Path) -> list[Path]:
    """Where a file is if it has moved with the study, and then where it was, if these differ."""
    beside = os.path.normpath(f"{folder}/{_unquoted(place.relative)}")
    return [Path(path) for path in dict.fromkeys([beside, _unquoted(place.absolute)])]


def path_of(place: Place, folder: Path) -> Path:
    """The first of ``paths_of`` that is there, or else where the file last was."""
    paths = paths_of(place, folder)
    return next(filter(Path.exists, paths), paths[-1])


def file_name(place: Place) -> str:
    return _unquoted(place.absolute).rpartition("/")[2]


def shown(path: Path | str) -> str:
    """A path as text that any file can hold, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def free_name(wanted: str, is_taken: Callable[[str], bool]) -> str:
    """A name that suits a file on any system, and is not taken."""
    plain = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", shown(wanted)).encode()[:_LONGEST_NAME]
    stem = plain.decode(errors="ignore").strip(". ") or "slide"
    if ntpath.isreserved(stem):  # such as "con", which Windows takes for a device
        stem = f"_{stem}"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(name for name in names if not is_taken(name))


def folded(name: str) -> str:
    """The form in which two names are the same to Windows, to macOS and to people."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _stored(path: Path) -> str:
    """With % and any byte that is not UTF-8 written as %XX."""
    return re.sub(
        "[%\udc80-\udcff]", lambda c: quote_from_bytes(os.fsencode(c[0])), path.as_posix()
    )


def _unquoted(stored: str) -> str:
    return os.fsdecode(unquote_to_bytes(stored)) if "%" in stored else stored
