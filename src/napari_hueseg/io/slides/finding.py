"""Finding slides among files, where one slide may be many files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import AnyPath
from napari_hueseg.io.slides import dicom
from napari_hueseg.io.slides.formats import READERS, image_path, reader_of
from napari_hueseg.io.slides.scenes import FileVersion, Scene

#: What marks a folder as a study, and the folder in it that holds its pictures and labels.
STUDY_FILE, _STUDY_DATA = "study.json", "study-data"
#: Where drives, file servers and archives keep thumbnails and deleted files, in lower case.
_SYSTEM_FOLDERS = re.compile(
    r"@(eadir|recycle|recently-snapshot)|#(recycle|snapshot)|\$recycle\.bin|__macosx"
)


def find_slides(folder: AnyPath) -> list[Path]:
    """The slides in a folder and the folders below it, once each, in order of name.

    Hidden files, saved labels, thumbnails, and the folders of studies and results are left out.
    """
    root = image_path(folder)
    if root.suffix.lower() == ".zarr":
        return [root]
    if not root.is_dir():
        raise HuesegError(f"There is no folder {root}.")
    return one_per_slide(_slides_below(Path(folder), set()))


def one_per_slide(paths: Iterable[AnyPath]) -> list[Path]:
    """Some named files, without repeats and with only the first of each slide that has several."""
    found: dict[object, Path] = {}
    for path in map(Path, paths):
        if not path.name.startswith("._"):  # what macOS leaves beside each file on a shared drive
            found.setdefault(_identity(path), path)
    return list(found.values())


def slide_files(path: AnyPath) -> list[Path]:
    """Every file that a slide's pixels are read from."""
    image = Path(path)
    if image.is_dir() and image.suffix.lower() != ".zarr":
        return sorted(file for files in dicom.slides_in(image) for file in files)
    if dicom.is_dicom(image) and image.exists():
        return next((files for files in dicom.slides_in(image.parent) if image in files), [image])
    parts = [file for part in _parts(image) for file in (part, *part.rglob("*")) if file.is_file()]
    if image.suffix.lower() == ".zarr":  # labels that are saved into it are not its pixels
        return sorted(file for file in parts if "labels" not in file.relative_to(image).parts)
    others = {file for scene in _ome_tiff_scenes(image) for file in scene.files} - {image.resolve()}
    return sorted([image, *parts, *others])


def _identity(path: Path) -> object:
    """What the files of one slide share."""
    if dicom.is_dicom(path):
        return path.resolve().parent, dicom.series_of(path)
    # macOS may list a name with its accents in another form than the set's metadata has.
    sets = tuple(
        (scene.name, frozenset(unicodedata.normalize("NFC", str(file)) for file in scene.files))
        for scene in _ome_tiff_scenes(path)
        if scene.files
    )
    return sets or path.resolve()


def _parts(image: Path) -> list[Path]:
    """The files and folders that belong to a slide beside the one that is named."""
    kind = image.suffix.lower()
    if kind in (".vms", ".vmu") and image.is_file():
        names = re.findall(r"(?m)^(?:ImageFile|MapFile|MacroImage)[^=]*=(.+)$", _text(image))
        return [image.parent / name.strip() for name in names]
    folders = {".mrxs": image.stem, ".vsi": f"_{image.stem}_", ".zarr": image.name}
    return [image.with_name(folders[kind])] if kind in folders else []


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def _slides_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # a link has led back
        return
    below_root = bool(visited)
    visited.add(folder.resolve())
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    parts = {part for entry in entries if entry.is_file() for part in _parts(entry)}
    series = [files[0] for files in dicom.slides_in(folder)]
    others = [e for e in entries if e not in parts and not dicom.is_dicom(e)]
    if below_root and len(series) == 1 and not any(map(_may_hold_slides, others)):
        yield folder  # whose name says more than the files' numbers
        return
    for entry in sorted([*series, *filter(_may_hold_slides, others)]):
        if entry.is_dir() and entry.suffix.lower() != ".zarr":
            if not _is_output(entry) and not _holds_thumbnails(entry):
                with suppress(PermissionError):  # as a drive's own folders are
                    yield from _slides_below(entry, visited)
        elif not _is_labels(entry):
            yield entry


def _may_hold_slides(entry: Path) -> bool:
    return entry.is_dir() or entry.suffix.lower() in READERS


def _is_output(folder: Path) -> bool:
    """Whether a folder is a study, or the results of version 0.1.0."""
    results = (folder / "measurements.csv").is_file() and (folder / "records").is_dir()
    return results or folder.name == _STUDY_DATA or (folder / STUDY_FILE).is_file()


def _holds_thumbnails(folder: Path) -> bool:
    """Whether a folder is a server's or a drive's own, a QuPath project's or a Leica export's."""
    name, project = folder.name.lower(), folder.parent.parent
    return bool(
        _SYSTEM_FOLDERS.fullmatch(name)
        or (name.isdigit() and folder.parent.name == "data" and any(project.glob("*.qpproj")))
        or (name in ("metadata", "leicametadata") and any(folder.glob("*.x[msl]*")))
    )


def _is_labels(file: Path) -> bool:
    is_other_kind = file.suffix.lower() in (".png", ".zarr")
    return any(s.is_labels for s in (_scenes(file) if is_other_kind else _ome_tiff_scenes(file)))


def _ome_tiff_scenes(file: Path) -> list[Scene]:
    """Those of an OME-TIFF that holds labels or is one of a set. Other files give none."""
    if READERS.get(file.suffix.lower()) == "tiff":
        with suppress(HuesegError), reading(file):
            return [] if _is_slide_alone(FileVersion.of(file.absolute())) else _scenes(file)
    return []


@lru_cache(maxsize=1 << 14)
def _is_slide_alone(tiff: FileVersion) -> bool:
    """Unless it is an OME-TIFF, only the first page's tags are read."""
    import tifffile

    with tifffile.TiffFile(tiff.path) as opened:
        scenes = reader_of(tiff.path).scenes(tiff.path) if opened.is_ome else []
    return not any(scene.files or scene.is_labels for scene in scenes)


def _scenes(file: Path) -> list[Scene]:
    with suppress(HuesegError), reading(file):  # a damaged slide is listed, and is seen to fail
        return list(reader_of(file).scenes(file.absolute()))
    return []
