"""Which of a study's slides each row of a sheet is about."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import Field

from napari_hueseg.core.records import Record
from napari_hueseg.io.sheets.names import listed, name_key

#: A file's name with a scene's after it, as OMERO, QuPath and our own tables write them.
_WITH_SCENE = re.compile(r"(.+\.\w+) (?:\[(.*)\]|- (.+))")


class SheetRow(Record):
    """What a sheet says of one slide or, if it names none, of all the slides of one animal."""

    #: The name of the sheet's file.
    sheet: str = ""
    #: As the sheet has it: a file's name with or without its ending, its folder or its scene.
    slide: str = ""
    animal: str = ""
    group: str = ""
    factor: str = ""
    #: In micrometres.
    pixel_size: float | None = Field(default=None, gt=0)
    #: The days between two fluorochrome labels.
    interval: float | None = Field(default=None, gt=0)
    #: The user's own cells, by their headings.
    columns: dict[str, str] = Field(default_factory=dict)


class SlideFile(NamedTuple):
    """A slide of a study, as far as a sheet can name it."""

    name: str
    path: str
    scene: str | None = None


class Matched(NamedTuple):
    #: By the slide's name. Where several rows are about a slide, later values replace earlier.
    rows: dict[str, SheetRow]
    #: On rows and slides that found no partner.
    notes: list[str]


class SlideIndex:
    """The slides that each way of writing a name could mean."""

    def __init__(self, slides: Sequence[SlideFile]) -> None:
        #: The surest way first: with the folder, the file alone, the study's name, a number.
        self._ways: list[dict[str, list[SlideFile]]] = [defaultdict(list) for _ in range(4)]
        for slide in slides:
            file = _path(slide.path)
            stem = file.stem.removesuffix(".ome")
            for alias in {file.name, file.stem, stem}:
                self._ways[0][f"{file.parent.name}/{alias}"].append(slide)
                self._ways[1][alias].append(slide)
            self._ways[2][name_key(slide.name)].append(slide)
            if stem.isdecimal():  # a spreadsheet turns 007 into 7
                self._ways[3][str(int(stem))].append(slide)

    def called(self, label: str) -> list[SlideFile]:
        """A file's name alone means each of its scenes."""
        text = name_key(label).replace("\\", "/")
        if found := self._by_file(text):
            return found
        if not (parts := _WITH_SCENE.fullmatch(text)):
            return []
        scene = parts[2] or parts[3] or ""
        return [s for s in self._by_file(parts[1]) if name_key(s.scene or scene) == name_key(scene)]

    def _by_file(self, text: str) -> list[SlideFile]:
        parts = text.split("/")
        forms = ("/".join(parts[-2:]), parts[-1])
        return next((way[form] for way in self._ways for form in forms if form in way), [])


def match(rows: Sequence[SheetRow], slides: Sequence[SlideFile]) -> Matched:
    """Apply rows to slides. A row that could be about either of two files applies to neither."""
    index, found, notes, strays = SlideIndex(slides), dict[str, SheetRow](), [], []
    for row in (row for row in rows if row.slide):
        called = index.called(row.slide)
        if len({slide.path for slide in called}) > 1:
            names = listed(slide.name for slide in called)
            notes.append(f"{row.slide} could be {names}. Put its folder first, or its ending last.")
            continue
        strays += [] if called else [row.slide]
        for slide in called:
            earlier = found.get(slide.name)
            found[slide.name] = _overlaid(earlier, row)
            if (
                earlier
                and earlier.sheet == row.sheet
                and _overlaid(row, earlier) != found[slide.name]
            ):
                notes.append(
                    f"{earlier.slide} and {row.slide} are one slide. The later row counts."
                )
    animals: dict[str, SheetRow] = {}
    for row in (row for row in rows if not row.slide):
        animals[name_key(row.animal)] = _overlaid(animals.get(name_key(row.animal)), row)
    for slide in slides if animals else ():
        own = found.get(slide.name)
        starts = [name_key(own.animal)] if own and own.animal else _starts(slide.path)
        if animal := next((animals[start] for start in starts if start in animals), None):
            found[slide.name] = _overlaid(animal, own) if own else animal
    used = {name_key(row.animal) for row in found.values()}
    strays += [row.animal for key, row in animals.items() if key not in used]
    if strays:
        notes.append(f"The study has no slide called {listed(strays)}.")
    if rows and (unlisted := [slide.name for slide in slides if slide.name not in found]):
        notes.append(f"The sheet has no row for {listed(unlisted)}.")
    return Matched(found, notes)


def _overlaid(earlier: SheetRow | None, later: SheetRow) -> SheetRow:
    if earlier is None:
        return later
    given = {field: value for field, value in later if value} | {"slide": earlier.slide}
    return earlier.model_copy(update=given | {"columns": earlier.columns | later.columns})


def _path(text: str) -> PurePosixPath:
    return PurePosixPath(name_key(text).replace("\\", "/"))


def _starts(path: str) -> list[str]:
    """The beginnings of a file's name that end with a word, longest first: m1-a, m1."""
    name = _path(path).name
    return [name[: gap.start()] for gap in re.finditer(r"[\W_]|$", name)][::-1]
