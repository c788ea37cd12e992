"""Where a study keeps each thing."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from napari_hueseg.core.errors import reading
from napari_hueseg.core.files import write_bytes
from napari_hueseg.image.paint import Paint
from napari_hueseg.study.cache import Cache
from napari_hueseg.study.keys import digest

HEADER, DATA, MASKS = "study.json", "study-data", "masks"


@dataclass(frozen=True)
class Folder:
    """The files that any process may read, a cluster's worker too."""

    path: Path

    @cached_property
    def data(self) -> Path:
        return self.path / DATA

    @cached_property
    def derived(self) -> Cache:
        """What the stages have worked out. Whatever is missing here is made again."""
        return Cache(self.data / "derived")

    @cached_property
    def accepted(self) -> Cache:
        """The masks that the user has accepted."""
        return Cache(self.data / "accepted", durable=True)

    def marks_file(self, key: str) -> Path:
        return self.data / "marks" / f"{key}.npz"

    def recipe_file(self, revision: str) -> Path:
        return self.data / "recipes" / f"{revision}.json"

    def paint(self, key: str) -> Paint:
        """The dabs or corrections that an entry names."""
        return _read_paint(self.marks_file(key)) if key else Paint()

    def painted_classes(self, key: str) -> frozenset[int]:
        return _classes_in(self.marks_file(key)) if key else frozenset()

    def keep_paint(self, paint: Paint) -> str:
        """Write marks, and return the key for an entry to hold."""
        if not paint:
            return ""
        write_bytes(self.marks_file(key := digest(content := paint.to_bytes())), content)
        return key


@lru_cache(maxsize=4)
def _read_paint(file: Path) -> Paint:
    with reading(file):
        return Paint.from_bytes(file.read_bytes())


@lru_cache(maxsize=1024)
def _classes_in(file: Path) -> frozenset[int]:
    return frozenset(_read_paint(file).labels())
