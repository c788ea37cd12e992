"""What each column of a sheet means, and a first guess at it."""

import re
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from napari_hueseg.core.records import Record
from napari_hueseg.io.sheets.names import name_key

type Meaning = Literal[
    "slide", "animal", "group", "factor", "pixel_size", "interval", "own", "ignored"
]

#: What each meaning is called in a message or a menu.
MEANINGS: dict[Meaning, str] = {
    "slide": "slide",
    "animal": "animal",
    "group": "group",
    "factor": "second factor",
    "pixel_size": "pixel size",
    "interval": "label interval",
    "own": "your own",
    "ignored": "ignored",
}
#: The units of the meanings that are numbers, in micrometres or in days. The first is the usual.
UNITS: dict[Meaning, dict[str, float]] = {
    "pixel_size": {"µm": 1, "nm": 1e-3, "mm": 1e3, "cm": 1e4},
    "interval": {"days": 1, "hours": 1 / 24},
}
_UNIT_SPELLINGS = {
    "µm": r"[uμ]m|microns?|micromet(er|re)s?",
    "nm": r"nm|nanomet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "cm": r"cm",
    "days": r"d|days?",
    "hours": r"h|hrs?|hours?",
}
#: The words that suggest a meaning, the surest first. A wrong guess is the user's to change.
_WORDS: dict[Meaning, tuple[str, ...]] = {
    "slide": ("file|image|slide", "section|scan"),
    "animal": ("animal|mouse|rat|subject|patient", "specimen|donor", "sample"),
    "group": ("group", ".+group|.*(genotype|treatment|condition)"),
    "factor": ("factor|.*(genotype|treatment|condition)", "sex|gender"),
    "pixel_size": ("pixel(size|width)|mpp|perpixel",),
    "interval": ("(label+(ing)?)?interval",),
}


class Column(Record):
    """How one column is understood."""

    heading: str
    meaning: Meaning = "own"
    #: One of ``UNITS[meaning]``. Empty if the meaning has none, or the heading's is not known.
    unit: str = ""

    @model_validator(mode="after")
    def _unit_fits(self) -> Self:
        if self.unit and self.unit not in UNITS.get(self.meaning, {}):
            raise ValueError(f"{self.unit} is not a unit of the {MEANINGS[self.meaning]}")
        return self

    @classmethod
    def of(cls, heading: str, meaning: Meaning) -> Self:
        """With the unit that the heading states, or the usual one if it states none."""
        if meaning not in UNITS:
            return cls(heading=heading, meaning=meaning)
        text = re.sub(r"(/| per )\s*(px|pixel)", "", name_key(heading))
        stated = [unit for word in _words(text) if (unit := unit_of(word, meaning))]
        if re.search(r"/| per " if stated else r"[(\[]", text):  # such as px/µm, or (inch)
            return cls(heading=heading, meaning=meaning)
        return cls(heading=heading, meaning=meaning, unit=[*stated, *UNITS[meaning]][0])


def unit_of(text: str, meaning: Meaning) -> str:
    """The unit that a text spells, or an empty text."""
    word = re.sub(r"[()\[\]]|(/| per )\s*(px|pixel)", "", name_key(text)).strip()
    return next((unit for unit in UNITS[meaning] if re.fullmatch(_UNIT_SPELLINGS[unit], word)), "")


def suggested(heading: str) -> dict[Meaning, int]:
    """The meanings that a heading suggests, each with its rank: 0 for the surest words."""
    text = re.sub(r"[(\[].*[)\]]", "", name_key(heading)).replace("/p", " per p")
    words = [w for w in _words(text) if w != "in" and not any(unit_of(w, m) for m in UNITS)]
    plain = "".join(words).replace("px", "pixel")
    return {
        meaning: rank
        for meaning, ranks in _WORDS.items()
        for rank, word in enumerate(ranks)
        if re.fullmatch(f"({word})(name|id|no|nr|number|file|path)*s?", plain)
    }


def guess_columns(headings: Sequence[str], named: Sequence[int]) -> tuple[Column, ...]:
    """``named`` says, for each column, how many of the study's slides its cells name."""
    hints = [suggested(heading) for heading in headings]
    meanings: dict[int, Meaning] = {}
    # Of Slide ID and File name, the slide is the one whose cells are the slides' names.
    naming = [i for i, hint in enumerate(hints) if "slide" in hint or (named[i] and not hint)]
    if naming:
        best = min(
            naming,
            key=lambda i: (
                -named[i],
                hints[i].get("slide", 9),
                "file" not in name_key(headings[i]),
            ),
        )
        meanings[best] = "slide"
    for meaning in ("animal", "group", "factor", "pixel_size", "interval"):
        free = [i for i, hint in enumerate(hints) if meaning in hint and i not in meanings]
        # A column that is headed Group says by itself which animals belong together.
        if free and not (meaning == "factor" and any(h.get("group") == 0 for h in hints)):
            meanings[min(free, key=lambda i: hints[i][meaning])] = meaning
    return tuple(Column.of(text, meanings.get(i, "own")) for i, text in enumerate(headings))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
