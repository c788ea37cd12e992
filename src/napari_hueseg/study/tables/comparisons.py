"""Each index by group, with the groups' differences from the control."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from napari_hueseg.io.sheets import name_key
from napari_hueseg.study.tables.animals import Animal
from napari_hueseg.study.tables.statistics import Difference, Summary, welch


class Sample(NamedTuple):
    """One index in the animals of one group, at one level of the second factor."""

    group: str
    factor: str
    #: Of each animal that has a value.
    values: tuple[float, ...]
    #: How many of its animals have none.
    lacking: int
    summary: Summary
    #: The control at the same level of the factor. Empty for the control, or without one.
    control: str = ""
    difference: Difference | None = None

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.group or "no group", self.factor)))


class Result(NamedTuple):
    """One index in one ROI: a line of a paper's table, or a panel of its figure."""

    key: str
    #: The usual heading, with the unit.
    title: str
    roi: str
    samples: tuple[Sample, ...]


def results_of(animals: Sequence[Animal], titles: Mapping[str, str], control: str) -> list[Result]:
    """Samples are in the order of their factor, and then of their group, with the control first."""
    by_roi: dict[str, dict[tuple[str, str], list[Animal]]] = defaultdict(lambda: defaultdict(list))
    for animal in ordered(animals, control):
        if animal.roi:
            by_roi[animal.roi][animal.group, animal.factor].append(animal)
    found = []
    for roi, members in by_roi.items():
        for key, title in titles.items():
            samples = [sample_of(mine, key) for mine in members.values()]
            if any(sample.values for sample in samples):
                found.append(Result(key, title, roi, _compared(samples, control)))
    return found


def ordered(animals: Sequence[Animal], control: str) -> list[Animal]:
    """By factor and group as they first occur, with the control first."""
    factors = {name: i for i, name in enumerate(dict.fromkeys(a.factor for a in animals))}
    groups = {name: i for i, name in enumerate(dict.fromkeys(a.group for a in animals))}
    groups |= {name: -1 for name in groups if _is_control(name, control)}
    return sorted(animals, key=lambda animal: (factors[animal.factor], groups[animal.group]))


def sample_of(animals: Sequence[Animal], key: str) -> Sample:
    """``animals`` are of one group, factor and ROI."""
    values = tuple(v for a in animals if not math.isnan(v := a.values.get(key, math.nan)))
    first = animals[0]
    return Sample(first.group, first.factor, values, len(animals) - len(values), Summary.of(values))


def _compared(samples: list[Sample], control: str) -> tuple[Sample, ...]:
    controls = {s.factor: s for s in samples if _is_control(s.group, control)}
    return tuple(
        s._replace(control=base.group, difference=welch(s.summary, base.summary))
        if s.group and (base := controls.get(s.factor, s)) is not s
        else s
        for s in samples
    )


def _is_control(group: str, control: str) -> bool:
    return bool(control) and name_key(group) == name_key(control)
