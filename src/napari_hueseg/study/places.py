"""Finding a slide's files again, and noticing when they have changed."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

from napari_hueseg.io.slides.opening import slide_files
from napari_hueseg.study.model import Place, key_of
from napari_hueseg.study.results import Fingerprint

#: A slide of more bytes than this is known by as many, spread evenly over its files.
_READ_BYTES, _BLOCK = 64 << 20, 1 << 16


def place_of(file: Path, folder: Path) -> Place:
    """How a study in ``folder`` remembers a file."""
    file = Path(os.path.abspath(file))  # noqa: PTH100  # without "..", but with its links
    relative = file
    with suppress(ValueError):  # on Windows, another drive
        relative = Path(os.path.relpath(file.parent.resolve() / file.name, folder))
    return Place(relative=_stored(relative), absolute=_stored(file), size=_size(file))


def path_of(place: Place, folder: Path) -> Path:
    """Where the file is now, or where it last was if it is missing."""
    beside, fixed = Path(os.path.normpath(folder / _path(place.relative))), _path(place.absolute)
    if beside == fixed or not beside.exists():
        return fixed
    is_another = fixed.exists() and _size(beside) != place.size == _size(fixed)
    return fixed if is_another else beside


def is_like(place: Place, file: Path) -> bool:
    """Whether a file has the name and the size that a remembered one had."""
    return _path(place.absolute).name == file.name and place.size == _size(file)


def shown(path: Path | str) -> str:
    """A path as text that any file can hold, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def free_name(wanted: str, taken: Container[str]) -> str:
    """A name that suits a file on any system, and whose ``folded`` form is not ``taken``."""
    plain = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", shown(wanted)).encode()[:180]
    stem = plain.decode(errors="ignore").strip(". ") or "slide"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(name for name in names if folded(name) not in taken)


def folded(name: str) -> str:
    """The form in which two names are the same to Windows, to macOS and to people."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def stamp_of(image: Path) -> str:
    """Stands for the sizes and dates of a slide's files."""
    stats = (file.stat() for file in slide_files(image))
    return key_of([(stat.st_size, stat.st_mtime_ns) for stat in stats])


def fingerprint(image: Path, known: Fingerprint | None = None) -> Fingerprint:
    """Of a slide's files. They are read only if their sizes or dates are not the ``known`` ones."""
    stamp = stamp_of(image)
    return known if known and known.stamp == stamp else _fingerprint(image, stamp)


@lru_cache(maxsize=1 << 14)
def _fingerprint(image: Path, stamp: str) -> Fingerprint:
    sizes = {file: file.stat().st_size for file in slide_files(image)}
    total = sum(sizes.values())
    stride, found = max(total * _BLOCK // _READ_BYTES, _BLOCK), hashlib.sha256(b"%d" % total)
    for file, size in sizes.items():
        with file.open("rb") as stream:
            for start in range(0, size, stride):
                stream.seek(start)
                found.update(stream.read(_BLOCK))
    return Fingerprint(stamp=stamp, content=found.hexdigest()[:16])


def has_changed(image: Path, known: Fingerprint) -> bool:
    """Whether a slide that is there differs from what was labelled."""
    if not known.content or not image.exists():
        return False
    return fingerprint(image, known).content != known.content


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0


def _stored(path: Path) -> str:
    """With % and any byte that is not UTF-8 written as %XX."""
    return re.sub(
        "[%\udc80-\udcff]", lambda c: quote_from_bytes(os.fsencode(c[0])), path.as_posix()
    )


def _path(stored: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(stored)) if "%" in stored else stored)
