"""The files that a study writes for its users. None ever replaces a file or an edit of theirs.

An empty file under ``written``, named for an output and its content, says that we wrote that.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.files import write_bytes
from napari_hueseg.study import tables
from napari_hueseg.study.folder import MASKS, Folder
from napari_hueseg.study.images import stamp_of
from napari_hueseg.study.keys import digest, key_of
from napari_hueseg.study.model import Header, SlideEntry, changed
from napari_hueseg.study.places import free_name
from napari_hueseg.study.results import Published

TABLE, REPORT, RECIPE = "measurements.csv", "report.html", "recipe.json"


class NotWritten(HuesegError):
    """An output could not be replaced, though the results are safe in the study."""


def with_outputs(folder: Folder, header: Header, usual: Iterable[str]) -> Header:
    """A header that has a name for each output: its usual one, unless a user's file has that."""
    new = {name: _free(folder.path / name).name for name in usual if name not in header.outputs}
    return changed(header, outputs=header.outputs | new) if new else header


def write_all(folder: Folder, header: Header, contents: Mapping[str, bytes]) -> None:
    """Write each, even if another is held open. One that the user has edited is kept beside it."""
    faults = []
    for usual, content in contents.items():
        name = header.outputs[usual]
        try:
            if is_foreign(folder, name, digest(content)):
                file = folder.path / name
                _write(_free(file.with_stem(f"{file.stem}-edited")), file.read_bytes())
            _replace(folder, name, content)
        except NotWritten as error:
            faults.append(str(error))
    if faults:
        raise NotWritten(" ".join(faults))


def mark_tables_out_of_date(folder: Folder, header: Header) -> None:
    """Make every row of the study's CSV files say so. A file that is held open is left as it is."""
    for name in header.outputs.values():
        if name.endswith(".csv") and not is_foreign(folder, name):
            with suppress(OSError, NotWritten):
                if content := (folder.path / name).read_bytes():
                    _replace(folder, name, tables.marked_out_of_date(content))


def is_published(folder: Folder, entry: SlideEntry, last: Published | None, content: str) -> bool:
    """Whether a slide's file under ``masks`` has this content, going by its size and dates."""
    return (
        last is not None
        and (last.name, last.content) == (f"{entry.mask_name}.ome.tif", content)
        and stamp_of(folder.path / MASKS / last.name, has_parts=False) == last.stamp
    )


def publish_mask(folder: Folder, entry: SlideEntry, content: str) -> Published:
    """Copy stored labels to where users look, or beside that file if it has been edited."""
    usual, beside = (f"{MASKS}/{entry.mask_name}{end}.ome.tif" for end in ("", " (measured)"))
    name = next((n for n in (usual, beside) if not is_foreign(folder, n, content)), None)
    if name is None:
        raise NotWritten(f"{usual} and {beside} were changed by another program. Move them away.")
    _replace(folder, name, folder.derived.path("labels", content).read_bytes())
    if name == usual and not is_foreign(folder, beside):
        (folder.path / beside).unlink(missing_ok=True)
    file = folder.path / name
    return Published(name=file.name, content=content, stamp=stamp_of(file, has_parts=False))


def claim(folder: Folder, name: str, content: str) -> None:
    """Note that an output with this content is the study's own."""
    marker = _marker(folder, name, content)
    marker.parent.mkdir(exist_ok=True)
    marker.touch()


def is_foreign(folder: Folder, name: str, wanted: str = "") -> bool:
    """Whether an output holds something that we neither wrote nor are about to write."""
    found = _content(folder.path / name)
    return bool(found) and found != wanted and not _marker(folder, name, found).exists()


def _replace(folder: Folder, name: str, content: bytes) -> None:
    """Both contents count as ours until the new one is in place."""
    old, new = _content(folder.path / name), digest(content)
    claim(folder, name, new)
    if old != new:
        _write(folder.path / name, content)
        _marker(folder, name, old).unlink(missing_ok=True)


def _marker(folder: Folder, name: str, content: str) -> Path:
    return folder.data / "written" / key_of(name, content)


def _content(file: Path) -> str:
    """Empty for a file that is missing or empty, and so holds no one's work."""
    return digest(file.read_bytes()) if file.is_file() and file.stat().st_size else ""


def _free(file: Path) -> Path:
    return file.with_stem(free_name(file.stem, lambda stem: file.with_stem(stem).exists()))


def _write(file: Path, content: bytes) -> None:
    try:
        write_bytes(file, content)
    except (OSError, HuesegError) as error:
        raise NotWritten(
            f"{file.name} could not be written ({describe(error).rstrip('.')}). The results are "
            "safe in the study: close any program that has it open, and measure again."
        ) from error
