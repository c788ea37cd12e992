"""Telling which DICOM files make one slide. OpenSlide reads it from any of them."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from napari_hueseg.io.slides.scenes import FileVersion

_PREAMBLE = 128


def is_dicom(path: Path) -> bool:
    """By the extension, or by the content if there is none or the name is a dotted number."""
    suffix = path.suffix.lower()
    if suffix == ".dcm" or not (suffix == "" or suffix[1:].isdigit()):
        return suffix == ".dcm" and not path.is_dir()
    if not path.is_file() or path.name.upper() == "DICOMDIR":
        return False
    with suppress(PermissionError), path.open("rb") as file:  # as Windows raises for a file in use
        return file.read(_PREAMBLE + 4)[_PREAMBLE:] == b"DICM"
    return False


def slides_in(folder: Path) -> list[list[Path]]:
    """The files of each slide in a folder, in order of name."""
    found: dict[str, list[Path]] = {}
    for file in sorted(folder.iterdir()):
        if not file.name.startswith(".") and is_dicom(file):
            found.setdefault(series_of(file), []).append(file)
    return list(found.values())


def series_of(file: Path) -> str:
    """What a file shares with the others of its slide. One that cannot be read stands alone."""
    return (file.is_file() and _series_uid(FileVersion.of(file))) or str(file.absolute())


@lru_cache(maxsize=4096)
def _series_uid(version: FileVersion) -> str | None:
    try:
        from pydicom.filereader import read_partial

        with version.path.open("rb") as file:
            header = read_partial(file, stop_when=lambda tag, *_: tag.group > 0x20)
        return str(header.SeriesInstanceUID)
    except Exception:  # opening the file says what is wrong with it, or which extra is missing
        return None
