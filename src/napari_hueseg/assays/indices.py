"""Every index, with its unit and meaning, in the order of a table's columns."""

from typing import NamedTuple


class Index(NamedTuple):
    """A column of the table. ``{}`` in the name and the meaning stands for a class's name."""

    name: str
    #: The unit when the pixel size is known.
    unit: str
    meaning: str


INDICES = (
    Index("T.Ar", "mm²", "Tissue area: the ROI, less exclusions and what was not scanned."),
    Index("B.Ar", "mm²", "Bone area, with its osteoid."),
    Index("Ma.Ar", "mm²", "Marrow area: all of the tissue area that is not bone."),
    Index("B.Pm", "mm", "Bone perimeter: the length of the line where bone meets marrow."),
    Index("B.Ar/T.Ar", "%", "The share of the tissue that is bone. It equals BV/TV."),
    Index("Tb.Wi", "µm", "Trabecular width, taking trabeculae as plates: 2 × B.Ar / B.Pm."),
    Index("Tb.N", "1/mm", "Trabecular number, or plates per millimetre: B.Pm / (2 × T.Ar)."),
    Index("Tb.Sp", "µm", "Trabecular separation, or the gap between plates: 2 × Ma.Ar / B.Pm."),
    Index("B.Pm/T.Ar", "1/mm", "Bone perimeter for each unit of tissue area."),
    Index("B.Pm/B.Ar", "1/mm", "Bone perimeter for each unit of bone area. Thin bone has more."),
    Index("Tb.Th", "µm", "Trabecular thickness in three dimensions: Tb.Wi / k."),
    Index("Tb.N 3D", "1/mm", "Trabecular number in three dimensions: Tb.N × k."),
    Index("Tb.Sp 3D", "µm", "Trabecular separation in three dimensions: Tb.Sp / k."),
    Index("BS/TV", "1/mm", "Bone surface for each unit of tissue volume: k × B.Pm / T.Ar."),
    Index("BS/BV", "1/mm", "Bone surface for each unit of bone volume: k × B.Pm / B.Ar."),
    Index("k", "", "The obliquity factor, which allows for plates being cut at a slant."),
    Index("O.Ar", "mm²", "Osteoid area: bone that is not yet mineralised."),
    Index("O.Ar/B.Ar", "%", "The share of the bone that is osteoid. It equals OV/BV."),
    Index("O.Pm", "mm", "Osteoid perimeter: the length of the seams' side that faces marrow."),
    Index("O.Pm/B.Pm", "%", "The share of the bone's surface under osteoid. It equals OS/BS."),
    Index("O.Wi", "µm", "The mean width of the osteoid seams: O.Ar / O.Pm."),
    Index("O.Th", "µm", "Osteoid thickness in three dimensions: O.Wi / k."),
    Index("Md.Ar", "mm²", "Mineralised area: bone without its osteoid."),
    Index("Md.Pm", "mm", "Mineralised perimeter: the bone's surface that no osteoid covers."),
    Index("Ct.Ar", "mm²", "Cortical area: the bone in a cortex ROI, with its pores."),
    Index("Ct.Wi", "µm", "Cortical width: the mean local thickness of the cortex, pores filled."),
    Index("Ct.Po", "%", "Cortical porosity: the share of the cortical area that is pores."),
    Index("Ad.Ar", "mm²", "The area of fat cells (adipocytes). Tears are left out."),
    Index("Ad.Ar/Ma.Ar", "%", "The share of the marrow that is fat cells."),
    Index("N.Ad", "", "The number of fat cells whose centre is in the ROI."),
    Index("N.Ad/Ma.Ar", "1/mm²", "Fat cells for each square millimetre of marrow."),
    Index("Ad.Dm", "µm", "The mean diameter of whole fat cells, each as a circle of its area."),
    Index("Ad.Dm SD", "µm", "The standard deviation of the fat cells' diameters."),
    Index("area of {}", "mm²", "The area of the class {}."),
    Index("share of {}", "%", "The share of the tissue area that is {}."),
    Index("contact of {}", "%", "The share of the bone's surface that {} touches."),
    Index("thickness of {}", "µm", "The mean local thickness of {}, over its area."),
    Index("thickness SD of {}", "µm", "The standard deviation of the local thickness of {}."),
)

_PLACES = {index.name: place for place, index in enumerate(INDICES)}


def index_of(key: str) -> Index:
    """The index behind a key of ``Measurements``. Any other key raises ``KeyError``.

    >>> index_of("area of cartilage")
    Index(name='area of cartilage', unit='mm²', meaning='The area of the class cartilage.')
    """
    template, name = _split(key)
    index = INDICES[_PLACES[template]]
    return Index(key, index.unit, index.meaning.format(name))


def is_index(key: str) -> bool:
    """Whether a column holds an index, rather than a name, a status or the like."""
    return _split(key)[0] in _PLACES


def place_of(key: str) -> tuple[int, str, int]:
    """A sort key: the fixed indices, then each class's by its name, then whatever is no index.

    >>> sorted(["share of fat", "B.Ar", "area of fat", "T.Ar"], key=place_of)
    ['T.Ar', 'B.Ar', 'area of fat', 'share of fat']
    """
    template, name = _split(key)
    if template not in _PLACES:
        return 2, "", 0
    return int(bool(name)), name, _PLACES[template]


def _split(key: str) -> tuple[str, str]:
    """A key's name in ``INDICES``, and the class that it is about, if any."""
    kind, of, name = key.partition(" of ")
    return (f"{kind} of {{}}", name) if of else (key, "")
