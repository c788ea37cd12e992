"""What an assay is. Each has a folder of its own, and a place in ``indices.ASSAYS``."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Pool, Sums
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import Array


class Index(NamedTuple):
    """A column of the table. ``{}`` in its texts and in its formula stands for a class's name."""

    #: The key of ``Measurements`` and the column of a CSV file. A class's key ends in " of {}".
    name: str
    #: What papers call it, without the unit.
    heading: str
    #: The unit when the pixel size is known.
    unit: str
    meaning: str
    #: The value in micrometres and days, with a share as a fraction. Whether it raises
    #: ``NotScored`` may depend on which sums there are, but not on their values.
    formula: Callable[[Pool], float]
    #: Whether a table shows it before the user has chosen.
    default: bool = False
    #: The key of the index whose place this one takes among the defaults.
    replaces: str = ""


class Assay(NamedTuple):
    """One kind of measurement: from labels to sums, and from sums to indices."""

    name: str
    #: It runs if some class has one of these roles, and always if there are none.
    roles: tuple[Role, ...]
    #: Areas, lengths and counts that can be added over ROIs. What was not scored is left out.
    sums: Callable[[AssayInput], Sums]
    indices: tuple[Index, ...]
    #: The sentences for the methods paragraph, from the sums of every ROI that was measured.
    methods: Callable[[Pool], Iterable[str]] = lambda pool: ()
    #: The doubts about one ROI, from its input and the sums of all assays.
    flags: Callable[[AssayInput, Sums], Iterable[Flag]] = lambda given, sums: ()
    #: For each kind of surface that the assay scores: which edges of ``given.surface`` have it.
    stretches: Callable[[AssayInput], Mapping[SurfaceKind, Array]] = lambda given: {}
    #: Its indices come from an animal's fluorescence sections too, when it has brightfield ones.
    pools_fluorescence: bool = False
