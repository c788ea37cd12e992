"""A study at one moment: the only input of the tables, the report and the widgets."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from napari_hueseg.core.flags import Flag
from napari_hueseg.study.keys import key_of
from napari_hueseg.study.model import Header, SlideEntry
from napari_hueseg.study.results import SlideResult

Status = Literal[
    "failed", "missing", "changed", "check", "to measure", "ok", "accepted", "left out"
]

#: The codes of a slide that only waits to be measured.
WAITING = frozenset({"not-measured", "out-of-date"})


class SlideRecord(NamedTuple):
    """A slide's entry, its last result, and whatever is amiss with it now."""

    entry: SlideEntry
    #: Its file, or where that last was.
    path: Path
    #: None if it has never been measured or has failed. It may be out of date.
    result: SlideResult | None
    is_current: bool
    #: Of the slide as a whole. Those of its mask and of each ROI are in ``result``.
    flags: tuple[Flag, ...]
    is_missing: bool = False
    #: Its mask's file, from the study's folder.
    mask_file: str = ""
    #: A sentence on how far dabs on other slides have moved its figures since it was last seen.
    moved: str = ""

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def all_flags(self) -> tuple[Flag, ...]:
        """With those of its mask and of every ROI."""
        if self.result is None:
            return self.flags
        of_rois = (flag for roi in self.result.rois for flag in roi.flags)
        return tuple(dict.fromkeys([*self.flags, *self.result.mask.flags, *of_rois]))

    @property
    def status(self) -> Status:
        """One word for the list of slides. The tables have only "ok", "check" and "failed"."""
        own = {flag.code for flag in self.flags}
        ways: dict[Status, object] = {
            "left out": self.entry.left_out,
            "missing": self.is_missing,
            "changed": "slide-changed" in own,
            "failed": "failed" in own,
            "to measure": own & WAITING,
            "accepted": self.entry.accepted and not own,
            "check": self.all_flags,
        }
        return next((status for status, holds in ways.items() if holds), "ok")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The slides are in the order added, under their real names."""

    folder: Path
    header: Header
    slides: tuple[SlideRecord, ...]
    #: Sentences on the study's folder, such as on a file that a sync client left in it.
    notices: tuple[str, ...] = ()

    @cached_property
    def by_name(self) -> dict[str, SlideRecord]:
        return {slide.name: slide for slide in self.slides}

    @cached_property
    def codes(self) -> dict[str, str]:
        """What each slide is called while the study is blinded, in the shuffled order."""
        names = sorted(self.by_name, key=lambda name: key_of(self.header.blinding_seed, name))
        return {name: f"slide {place:03}" for place, name in enumerate(names, 1)}
