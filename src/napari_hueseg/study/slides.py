"""Which slides a study has, and where their files are."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.types import AnyPath, PixelSize
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.io.slides.opening import list_scenes, stem
from napari_hueseg.study.model import Place, SlideEntry, changed, checked
from napari_hueseg.study.places import (
    folded,
    free_name,
    has_changed,
    is_like,
    path_of,
    place_of,
    shown,
)
from napari_hueseg.study.store import DATA, Store

MAX_SLIDES = 100_000


class Slides:
    """The part of ``Study`` that adds, finds and removes slides."""

    def __init__(self, store: Store) -> None:
        self.store = store
        #: Slides that the viewer holds, which are used in place of their files.
        self.attached: dict[str, Slide] = {}

    @property
    def folder(self) -> Path:
        return self.store.folder

    @property
    def slides(self) -> list[str]:
        """The slides' names, in the order added."""
        self.store.refresh()
        return list(self.store.entries)

    def entry(self, name: str) -> SlideEntry:
        """All that the user has done on a slide."""
        self.store.refresh()
        if name not in self.store.entries:
            raise HuesegError(f"The study has no slide called {name!r}.")
        return self.store.entries[name]

    def change(self, name: str, /, **fields: object) -> None:
        """Replace some fields of a slide's entry."""
        with self.store.changing():
            self.store.save(changed(self.entry(name), **fields))

    def path(self, name: str) -> Path:
        """A slide's file, or where it last was if it is missing."""
        return path_of(self.entry(name).image, self.folder)

    def add(
        self,
        path: AnyPath,
        pixel_size: PixelSize = None,
        animal: str | int | None = None,
        group: str | int | None = None,
        *,
        scene: str | None = None,
    ) -> str:
        """Add a slide, or set what is given for one that the study has already.

        Returns
        -------
        str
            The slide's name in the study. Each scene of a file with several becomes a slide,
            unless one is named, and the first one's name is returned.
        """
        return self.add_all([Path(path)], pixel_size, animal, group, scene)[0]

    def add_all(
        self,
        files: list[Path],
        pixel_size: PixelSize = None,
        animal: str | int | None = None,
        group: str | int | None = None,
        scene: str | None = None,
    ) -> list[str]:
        """``add`` for many files in one change. Returns the name of each slide."""
        fields = {"animal": animal, "group": group}
        given: dict[str, object] = {k: str(v) for k, v in fields.items() if v is not None}
        if pixel_size is not None:
            given["pixel_size"] = checked_size(pixel_size)
        with self.store.changing():
            store, entries = self.store, self.store.entries
            if len(entries) + len(files) > MAX_SLIDES:
                raise HuesegError(f"A study holds up to {MAX_SLIDES:,} slides. Start another.")
            taken, orders, found = set(store.taken), count(store.next_order()), []
            for file in {file.resolve(): file for file in files}.values():
                self._check_file(file)
                place = place_of(file, self.folder)
                namesakes = [
                    entries[n] for n in store.by_file_name[place.file_name] if n in entries
                ]
                known = {entry.scene: entry for entry in self._entries_of(file, namesakes)}
                for part in _scenes(file, scene):
                    if part not in known:
                        name = free_name(stem(file) + (f"-{part}" if part else ""), taken)
                        taken.add(folded(name))
                        known[part] = checked(
                            SlideEntry, name=name, order=next(orders), image=place, scene=part
                        )
                    found.append(changed(known[part], image=place, **given))
            self.store.save(*found)
            return [entry.name for entry in found]

    def remove(self, name: str) -> None:
        """Take a slide out of the study, with its marks and ROIs. Its file stays."""
        with self.store.changing():
            self.store.remove(self.entry(name).name)
            self.attached.pop(name, None)

    def missing(self) -> list[str]:
        """The names of the slides whose files are not where they were."""
        self.store.refresh()
        entries = self.store.entries.values()
        return [entry.name for entry in entries if not path_of(entry.image, self.folder).exists()]

    def locate(self, name: str, path: AnyPath) -> None:
        """Say where a slide's file is now. Missing slides beside it are found too."""
        with self.store.changing():
            self._check_file(file := Path(path))
            self.change(name, image=place_of(file, self.folder))
            self.search(file.parent)

    def search(self, folder: AnyPath) -> list[str]:
        """Look for the missing slides in a folder and below, by file name and size.

        Returns the names of those that were found, each in one place only.
        """
        with self.store.changing():
            missing = [self.entry(name) for name in self.missing()]
            files: dict[str, list[Path]] = {self.path(entry.name).name: [] for entry in missing}
            for file in Path(folder).rglob("*") if missing else ():
                files.get(file.name, []).append(file)
            found = []
            for entry in missing:
                alike = [f for f in files[self.path(entry.name).name] if is_like(entry.image, f)]
                parent = self.path(entry.name).parent.name
                alike = [file for file in alike if file.parent.name == parent] or alike
                if len(alike) == 1:
                    found.append(changed(entry, image=place_of(alike[0], self.folder)))
            self.store.save(*found)
            return [entry.name for entry in found]

    def remember_places(self, was: Path) -> None:
        """Keep both ways to each file true, now that the study is no longer where it ``was``."""

        def renewed(place: Place) -> Place:
            file = path_of(place, was)
            file = self.folder / file.relative_to(was) if file.is_relative_to(was) else file
            return place_of(file, self.folder) if file.exists() or was != self.folder else place

        with self.store.changing():
            self.store.save(
                *(
                    changed(
                        entry,
                        image=renewed(entry.image),
                        tracing=entry.tracing and renewed(entry.tracing),
                    )
                    for entry in self.store.entries.values()
                )
            )

    def _check_file(self, file: Path) -> None:
        if not file.exists():
            folder = shown(file.absolute().parent)
            raise HuesegError(f"Cannot read {shown(file.name)}: there is no such file in {folder}.")
        if file.resolve().is_relative_to(self.folder) or file.is_dir():
            for output in (self.folder / DATA, self.folder / "masks"):
                refuse_overwriting(output, [file])

    def _entries_of(self, file: Path, namesakes: list[SlideEntry]) -> list[SlideEntry]:
        """The entries that are this file, or else the one missing file that it must be."""
        paths = [(entry, path_of(entry.image, self.folder)) for entry in namesakes]
        same = [entry for entry, path in paths if path.exists() and path.samefile(file)]
        moved = [entry for entry, path in paths if not path.exists() and is_like(entry.image, file)]
        if same or len({entry.image for entry in moved}) != 1:
            return same
        results = (self.store.state(entry.name).result for entry in moved)
        differs = any(result and has_changed(file, result.mask.fingerprint) for result in results)
        return [] if differs else moved


def checked_size(pixel_size: PixelSize) -> PixelSize:
    """A pixel size as plain numbers."""
    height, width = sides(pixel_size)
    return None if pixel_size is None else width if height == width else (height, width)


def _scenes(file: Path, wanted: str | None) -> list[str | None]:
    scenes: list[str | None] = []
    with suppress(HuesegError):  # a damaged file gets its row when it is measured
        scenes += list_scenes(file)
    if wanted is not None and wanted not in scenes:
        raise HuesegError(f"{shown(file.name)} has no scene called {wanted!r}. It has {scenes}.")
    return [wanted] if wanted else scenes or [None]
