"""Which slides a study has, and where their files are."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.threads import thread_map, without_share
from napari_hueseg.core.types import AnyPath, PixelSize
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.io.sheets import SlideFile, match
from napari_hueseg.io.slides.finding import find_slides, one_per_slide
from napari_hueseg.io.slides.opening import list_scenes, stem
from napari_hueseg.study import copies
from napari_hueseg.study.commands.records import described, with_label_classes
from napari_hueseg.study.folder import DATA, MASKS
from napari_hueseg.study.images import Found, look_at
from napari_hueseg.study.model import SlideEntry, changed, checked
from napari_hueseg.study.places import file_name, folded, free_name, paths_of, place_of, shown
from napari_hueseg.study.state import State
from napari_hueseg.study.store import Store

MAX_SLIDES = 100_000


class SlideCommands:
    """The part of ``Study`` that adds, finds and removes slides."""

    def __init__(self, store: Store) -> None:
        self.store, self.state = store, State(store)

    @property
    def folder(self) -> Path:
        return self.store.folder.path

    @property
    def slides(self) -> list[str]:
        """The slides' names, in the order added."""
        with self.store.mutex:
            self.store.refresh()
            return list(self.store.entries)

    def entry(self, name: str) -> SlideEntry:
        """All that the user has done on a slide."""
        self.store.refresh()
        return self.state.entry(name)

    def change(self, name: str, /, **fields: object) -> None:
        """Replace some fields of a slide's entry."""
        with self.store.changing():
            self.store.save(changed(self.entry(name), **fields))

    def path(self, name: str) -> Path:
        """A slide's file, or where it last was if it is missing."""
        self.state.look(name)
        return self.state.inputs(name).found.path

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

    def add_folder(self, folder: AnyPath) -> list[str]:
        """Add the slides in a folder and below it, and return their names."""
        return self.add_all(slides_in([folder], self.folder))

    def add_image(
        self, title: str, slide: Slide, file: Path | None = None, scene: str | None = None
    ) -> str:
        """Add an image from the viewer: by its file if that has its pixels, or else as a copy."""
        if file is None or not copies.is_in_file(slide, file, scene):
            file, scene = copies.write(slide, self.folder, title), None
        name = self.add(file, scene=scene)
        if slide.pixel_size and not (
            self.entry(name).pixel_size or self.store.header.settings.pixel_size
        ):
            self.change(name, pixel_size=checked_size(slide.pixel_size))
        return name

    def add_all(
        self,
        files: Sequence[Path],
        pixel_size: PixelSize = None,
        animal: str | int | None = None,
        group: str | int | None = None,
        scene: str | None = None,
    ) -> list[str]:
        """``add`` for many files in one change. Returns the name of each slide."""
        texts = {"animal": animal, "group": group}
        given: dict[str, object] = {k: str(v) for k, v in texts.items() if v is not None}
        if pixel_size is not None:
            given["pixel_size"] = checked_size(pixel_size)
        files = list({file.resolve(): file.absolute() for file in files}.values())
        with self.store.locked():
            self.store.refresh()
            known = self._by_path(files)
            if len(self.store.entries) + len(files) - len(known) > MAX_SLIDES:
                raise HuesegError(f"A study holds up to {MAX_SLIDES:,} slides. Start another.")
            for file in files:
                self._check_file(file)
            with without_share():
                scenes = list(thread_map(partial(_images, scene, known), files))
            images = [image for of_file in scenes for image in of_file]
            with self.store.changing():
                entries = [changed(entry, **given) for entry in self._entries_for(images, known)]
                header = with_label_classes(self.store.header, entries)
                self.store.save(*entries, header=header)
        return [entry.name for entry in entries]

    def remove(self, name: str) -> None:
        """Take a slide out of the study, with its marks and ROIs. Its file stays."""
        self.store.remove(self.entry(name).name)

    def missing(self) -> list[str]:
        """The names of the slides whose files are not where they were."""
        self.state.look()
        return [job.name for job in self.state.jobs() if not job.inputs.found.stamp]

    def locate(self, name: str, path: AnyPath) -> None:
        """Say where a slide's file is now. Missing slides beside it are found too."""
        self._check_file(file := Path(path))
        self.change(name, file=place_of(file, self.folder))
        self.search(file.parent)

    def search(self, folder: AnyPath) -> list[str]:
        """Look for the missing slides in a folder and below, by their pixels.

        Returns the names of those that were found.
        """
        missing, found = [self.entry(name) for name in self.missing()], {}
        in_use = {(j.inputs.found.path, j.inputs.entry.scene) for j in self.state.jobs()}
        files = [file.absolute() for file in find_slides(folder)] if missing else []
        by_name = defaultdict(list)
        for file in files:
            by_name[file.name].append(file)
        for is_renamed in (False, True):  # reading every file is the last resort
            for entry in (entry for entry in missing if entry.name not in found):
                namesakes = by_name[file_name(entry.file)]
                if entry.image is None and (is_renamed or len(namesakes) > 1):
                    continue
                for file in files if is_renamed else namesakes:
                    place = file, entry.scene
                    if place not in in_use and look_at(*place, entry.image).is_same:
                        found[entry.name] = place_of(file, self.folder)
                        in_use.add(place)
                        break
        with self.store.changing():
            self.store.save(*(changed(self.entry(name), file=at) for name, at in found.items()))
        return list(found)

    def slide_files(self) -> list[SlideFile]:
        """The slides as a sheet can name them."""
        with self.store.mutex:
            return [_slide_file(entry) for entry in self.store.entries.values()]

    def _check_file(self, file: Path) -> None:
        if not file.exists():
            folder = shown(file.absolute().parent)
            raise HuesegError(f"Cannot read {shown(file.name)}: there is no such file in {folder}.")
        if file.resolve().is_relative_to(self.folder) or file.is_dir():
            for output in (self.folder / DATA, self.folder / MASKS):
                refuse_overwriting(output, [file])

    def _by_path(self, files: Sequence[Path]) -> dict[Path, list[tuple[SlideEntry, Found]]]:
        """The slides that have each of these files already."""
        namesakes = defaultdict(list)
        with self.store.mutex:
            for entry in self.store.entries.values():
                namesakes[file_name(entry.file)].append(entry)
        known = defaultdict(list)
        for file in filter(Path.exists, files):
            for entry in namesakes[file.name]:
                self.state.look(entry.name)
                if (found := self.state.inputs(entry.name).found).stamp and file.samefile(
                    found.path
                ):
                    known[file].append((entry, found))
        return dict(known)

    def _entries_for(
        self,
        images: list[tuple[Found, str | None]],
        known: dict[Path, list[tuple[SlideEntry, Found]]],
    ) -> list[SlideEntry]:
        """Each image's slide: the one with its file, a missing one with its pixels, or new."""
        store, entries, new = self.store, [], []
        taken = {
            folded(n) for entry in store.entries.values() for n in (entry.name, entry.mask_name)
        }
        orders = count(max((entry.order for entry in store.entries.values()), default=0) + 1)
        missing = self._missing_among(images)
        for found, scene in images:
            own = [entry for entry, _ in known.get(found.path, ()) if entry.scene == scene]
            place = place_of(found.path, self.folder)
            if own:
                entry = store.entries[own[0].name]
            elif moved := _moved_to(found, scene, missing):
                entry = missing.pop(moved)
            else:
                title = stem(found.path) + (f"-{scene}" if scene else "")
                name = free_name(title, lambda name: folded(name) in taken)
                mask_name = free_name(name, partial(self._is_mask_name_taken, taken))
                taken.update(map(folded, (name, mask_name)))
                image = found.sighting and found.sighting.image
                fields = {"name": name, "mask_name": mask_name, "order": next(orders)}
                entry = checked(SlideEntry, **fields, file=place, scene=scene, image=image)
                new.append(entry)
            entries.append(changed(entry, file=place))
        if not (new and store.header.sheet):
            return entries
        rows = match(store.header.sheet, [*self.slide_files(), *map(_slide_file, new)]).rows
        return [
            described(entry, rows[entry.name])
            if entry.name in rows and entry.name not in store.entries
            else entry
            for entry in entries
        ]

    def _missing_among(self, images: list[tuple[Found, str | None]]) -> dict[str, SlideEntry]:
        """The slides whose files are gone, of those that could be one of these images."""
        keys = {found.sighting.image.key for found, _ in images if found.sighting}
        return {
            entry.name: entry
            for entry in self.store.entries.values()
            if (entry.image is None or entry.image.of_bytes or entry.image.key in keys)
            and not any(map(os.path.exists, paths_of(entry.file, self.folder)))
        }

    def _is_mask_name_taken(self, taken: set[str], name: str) -> bool:
        return folded(name) in taken or (self.folder / MASKS / f"{name}.ome.tif").exists()


def slides_in(images: Iterable[AnyPath], study: Path) -> list[Path]:
    """The slides that files and folders stand for, leaving out a study's own files."""
    paths, own = [], [study.resolve() / name for name in (MASKS, DATA)]
    for path in (Path(image).absolute() for image in images):
        if not path.is_dir() or path.suffix.lower() == ".zarr":
            paths.append(path)
        elif found := [
            f for f in find_slides(path) if not any(map(f.resolve().is_relative_to, own))
        ]:
            paths += found
        else:
            raise HuesegError(f"There is no slide in the folder {shown(path)}.")
    if not paths:
        raise HuesegError("Name at least one image.")
    return one_per_slide(paths)


def checked_size(pixel_size: PixelSize) -> PixelSize:
    """A pixel size as plain numbers."""
    height, width = sides(pixel_size)
    return None if pixel_size is None else width if height == width else (height, width)


def _images(
    wanted: str | None, known: dict[Path, list[tuple[SlideEntry, Found]]], file: Path
) -> list[tuple[Found, str | None]]:
    """Each scene of a file that is to be a slide."""
    scenes: list[str | None] = []
    with suppress(HuesegError):  # a damaged file gets its row when it is measured
        scenes += list_scenes(file)
    if wanted is not None and wanted not in scenes:
        raise HuesegError(f"{shown(file.name)} has no scene called {wanted!r}. It has {scenes}.")
    seen = {entry.scene: found.sighting for entry, found in known.get(file, ())}
    chosen = [wanted] if wanted else scenes or [None]
    return [(look_at(file, scene, None, seen.get(scene)), scene) for scene in chosen]


def _moved_to(found: Found, scene: str | None, missing: dict[str, SlideEntry]) -> str | None:
    """The missing slide that has an image's pixels. Of several, one with its file's name."""
    for entry in sorted(missing.values(), key=lambda e: file_name(e.file) != found.path.name):
        can_be_told = entry.image is not None or file_name(entry.file) == found.path.name
        is_alike = entry.scene == scene and can_be_told
        if is_alike and look_at(found.path, scene, entry.image, found.sighting).is_same:
            return entry.name
    return None


def _slide_file(entry: SlideEntry) -> SlideFile:
    return SlideFile(entry.name, shown(paths_of(entry.file, Path())[-1]), entry.scene)
