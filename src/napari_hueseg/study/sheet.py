"""Reading a sheet of animals and groups, as spreadsheets save one."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.io.slides.opening import stem
from napari_hueseg.study.places import folded, path_of, shown
from napari_hueseg.study.store import Store
from napari_hueseg.study.table import check_column

MAX_BYTES = 20 * 10**6
#: What the columns with a meaning may be called, without case, spaces, punctuation or a unit.
_HEADINGS = {
    "slide": r"(slide|image|file|section)(name|id|file|path)?s?",
    "animal": r"(animal|mouse|rat|subject|patient)(name|id|no|nr|number)?",
    "group": r"group(name|id)?",
    "pixel_size": r"pixelsize([uμ]m)?",
}
#: How people and programs write that they have no value. These are not one animal.
_UNKNOWN = ("na", "n/a", "#n/a", "nan", "-", "?", "unknown")

Cells = dict[str, object]


def read(path: Path, store: Store) -> tuple[dict[str, Cells], list[str]]:
    """The cells of each slide that has a row, and notes on whatever did not match."""
    with reading(path):
        keys, rows = _table(path)
        aliases = _aliases(store)
        slides: dict[str, Cells] = {}
        spellings: dict[tuple[str, str], str] = {}
        strays = []
        for line, row in rows:
            if any(row[len(keys) :]):
                raise HuesegError(f"line {line} has more cells than there are headings.")
            texts = {
                key: text for key, text in zip(keys, row + [""] * len(keys), strict=False) if key
            }
            if not (label := texts.pop("slide")) or _key(label) == "slide":
                continue
            for key in texts.keys() & {"animal", "pixel_size"}:
                texts[key] = "" if folded(texts[key]) in _UNKNOWN else texts[key]
            for key in texts.keys() & {"animal", "group"}:  # "Sham" and "sham" are one group
                texts[key] = spellings.setdefault((key, folded(texts[key])), texts[key])
            cells: Cells = {key: text for key, text in texts.items() if key != "pixel_size"}
            if texts.get("pixel_size"):
                cells["pixel_size"] = _size(texts["pixel_size"], line)
            names = _slides_called(label, aliases, store, line)
            strays += [] if names else [label]
            for name in names:
                if slides.setdefault(name, cells) != cells:
                    raise HuesegError(
                        f"line {line} gives {label} other values than an earlier line."
                    )
        if not slides:
            raise HuesegError("none of its rows names a slide of the study. Use the files' names.")
    unlisted = [name for name in store.entries if name not in slides]
    notes = [f"The study has no slide called {_listed(strays)}."] if strays else []
    return slides, notes + ([f"The sheet has no row for {_listed(unlisted)}."] if unlisted else [])


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """What each column is, and the rows under the headings with their line numbers."""
    if path.stat().st_size > MAX_BYTES:
        raise HuesegError("it is over 20 MB, far too large for a list of slides.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise HuesegError("it is not text. In the spreadsheet, save it as CSV UTF-8.")
    for delimiter in ",;\t|":
        rows = _rows(str(text), delimiter)
        for _, row in rows:
            keys = [_key(cell) for cell in row]
            if "slide" in keys and sum(map(bool, keys)) > 1:
                return _checked(keys, row), list(rows)
    raise HuesegError(
        "it needs headings such as slide, animal and group, and a row for each slide."
    )


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        # A leading ' is how spreadsheets, and our own tables, keep a cell as text.
        yield reader.line_num, [re.sub(r"^'(?=[-=+@\d])", "", " ".join(c.split())) for c in row]


def _key(heading: str) -> str:
    plain = re.sub(r"[\W_]+", "", re.sub(r"\(.*\)|\[.*\]", "", folded(heading)))
    return next((key for key, form in _HEADINGS.items() if re.fullmatch(form, plain)), heading)


def _checked(keys: list[str], headings: list[str]) -> list[str]:
    """A further column of one meaning, such as a section's number, is kept as the user's own."""
    ranked = sorted(range(len(keys)), key=lambda i: folded(headings[i]).startswith("section"))
    for place, index in enumerate(ranked):
        if keys[index] and keys[index] in (keys[earlier] for earlier in ranked[:place]):
            if not folded(headings[index]).startswith("section"):
                raise HuesegError(
                    f"two columns could be the {keys[index]}. Rename {headings[index]}."
                )
            keys[index] = headings[index]
    for key in keys:
        if key not in _HEADINGS:
            check_column(key)
    return keys


def _aliases(store: Store) -> list[dict[str, list[str]]]:
    """The slides that each way of writing a name could mean, the surest way first."""
    ways: list[dict[str, list[str]]] = [defaultdict(list) for _ in range(5)]
    for name, entry in store.entries.items():
        file = Path(shown(path_of(entry.image, store.folder)))
        ways[0][folded(f"{file.parent.name}/{file.name}")].append(name)
        for alias in {folded(file.name), folded(file.stem), folded(stem(file))}:
            ways[1][alias].append(name)
        ways[2][folded(name)].append(name)
        ways[3][folded(f"{file.name} [{entry.scene}]")].append(name)
        if stem(file).isdecimal():  # a spreadsheet turns 007 into 7
            ways[4][str(int(stem(file)))].append(name)
    return ways


def _slides_called(
    label: str, aliases: list[dict[str, list[str]]], store: Store, line: int
) -> list[str]:
    parts = folded(label).replace("\\", "/").split("/")
    forms = ("/".join(parts[-2:]), parts[-1])
    names = next((way[form] for way in aliases for form in forms if form in way), [])
    if len({store.entries[name].image for name in names}) > 1:
        raise HuesegError(f"line {line}: {label} could be {_listed(names)}. Put its folder first.")
    return names


def _size(text: str, line: int) -> float:
    number = re.fullmatch(r"(\d*[.,]?\d+(?:e[-+]?\d+)?) ?([uμ]m)?", folded(text))
    if not number or not (size := float(number[1].replace(",", "."))):
        raise HuesegError(f"line {line}: {text!r} is not a pixel size in µm, such as 0.5.")
    return size


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
