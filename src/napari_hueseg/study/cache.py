"""Files that are named for their key or their content, and never change."""

import secrets
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from napari_hueseg.core.files import write_bytes
from napari_hueseg.core.records import Record
from napari_hueseg.core.types import AnyArray, PixelSize
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.measure.cells import Cells
from napari_hueseg.study.keys import digest
from napari_hueseg.study.results import Mask

Kind = Literal["sections", "lessons", "masks", "labels", "cells", "pictures", "results", "outputs"]

_ENDINGS: dict[Kind, str] = {"labels": ".ome.tif", "cells": ".npz"}


class Cache(NamedTuple):
    """A folder for each kind. A file that is damaged counts as not there."""

    root: Path
    #: Whether a write waits until it would outlast a power cut.
    durable: bool = False

    def path(self, kind: Kind, key: str) -> Path:
        return Path(f"{self.root}/{kind}/{key}{_ENDINGS.get(kind, '.json')}")

    def read[R: Record](self, kind: Kind, key: str, record: type[R]) -> R | None:
        try:
            return record.model_validate_json(self.path(kind, key).read_bytes())
        except OSError, ValueError:
            return None

    def write(self, kind: Kind, key: str, content: Record | bytes) -> None:
        data = content if isinstance(content, bytes) else content.model_dump_json().encode()
        write_bytes(self.path(kind, key), data, durable=self.durable)

    def has(self, kind: Kind, content: str) -> bool:
        """Whether a file that is named for its content is there, and whole."""
        path = self.path(kind, content)
        return path.is_file() and digest(path.read_bytes()) == content

    def mask(self, key: str) -> Mask | None:
        """A mask whose files are all there."""
        mask = self.read("masks", key, Mask)
        is_whole = mask and all(self.has(kind, content) for kind, content in _files_of(mask))
        return mask if is_whole else None

    def copy_mask(self, mask: Mask, source: Cache) -> None:
        for kind, content in _files_of(mask):
            if not self.has(kind, content):
                self.write(kind, content, source.path(kind, content).read_bytes())
        if self.read("masks", mask.key, Mask) != mask:
            self.write("masks", mask.key, mask)

    def keep_labels(self, labels: AnyArray, names: Sequence[str], pixel_size: PixelSize) -> str:
        """Save (h, w) labels, and return the key of the file's content."""
        save_labels(draft := self.path("labels", secrets.token_hex(9)), labels, names, pixel_size)
        return self._named_for_content("labels", draft)

    def keep_cells(self, cells: Cells) -> str:
        cells.save(draft := self.path("cells", secrets.token_hex(9)))
        return self._named_for_content("cells", draft)

    def keep_only(self, kind: Kind, keys: Collection[str]) -> None:
        """Delete the other files of a kind, and what a crash has left among them."""
        for file in (self.root / kind).glob("*"):
            if file.name.partition(".")[0] not in keys or file.is_dir():
                with suppress(OSError):  # on Windows, while it is being read
                    shutil.rmtree(file) if file.is_dir() else file.unlink()

    def _named_for_content(self, kind: Kind, draft: Path) -> str:
        content = digest(draft.read_bytes())
        draft.unlink() if self.has(kind, content) else draft.replace(self.path(kind, content))
        return content


def _files_of(mask: Mask) -> list[tuple[Kind, str]]:
    files: list[tuple[Kind, str]] = [("labels", mask.content), ("cells", mask.cells)]
    return [file for file in files if file[1]]
