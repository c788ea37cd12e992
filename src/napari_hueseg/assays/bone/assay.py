"""The structure of bone, its osteoid and its eroded surface, under the ASBMR names."""

from collections.abc import Iterator

from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.bone import cortex
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Pool, Sums, divide
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.types import Array


def _sums(given: AssayInput) -> Sums:
    (areas, lengths), ids = given.tally, given.ids
    bone, not_marrow = list(ids.all_bone), list(ids.not_marrow)
    sums = {"B.Ar": areas[bone].sum(), "B.Pm": lengths[bone].sum()}
    sums["Ma.Ar"] = areas[1:].sum() - areas[bone + not_marrow].sum()
    if ids.osteoid:
        sums["O.Ar"], sums["O.Pm"] = areas[ids.osteoid], lengths[ids.osteoid]
    for label, name in given.classes.items():
        if label not in (*bone, *not_marrow, ids.background):
            sums[f"contact of {name}"] = lengths[label]
    for eroded in _stretches(given).values():
        sums["E.Pm"] = given.surface.lengths[eroded].sum()
    if given.cortex:
        del sums["Ma.Ar"]  # a loose ROI takes in space outside the bone
        sums |= cortex.sums(given)
    return sums


def _stretches(given: AssayInput) -> dict[SurfaceKind, Array]:
    eroded = given.stretch("eroded")
    return {} if eroded is None else {"eroded": eroded}


def _cancellous(pool: Pool) -> Pool:
    return pool.where(lambda roi: "Ct.Ar" not in roi)


def _separation(pool: Pool) -> float:
    tissue, bone, surface = _cancellous(pool).totals("T.Ar", "B.Ar", "B.Pm")
    return divide(2 * (tissue - bone), surface)


def _difference(whole: float, part: float) -> float:
    return whole - part


def _methods(pool: Pool) -> Iterator[str]:
    if pool.has("B.Ar"):
        yield "Bone indices were measured in two dimensions and follow the ASBMR nomenclature."
    if _cancellous(pool).has("B.Ar"):
        yield "Trabecular thickness, number and separation assume parallel plates."
    if pool.has("Ct.Ar"):
        yield "Cortical thickness was the mean local thickness of the cortex, pores filled."
    if pool.has("E.Pm"):
        yield "Eroded surface was marked by eye along the bone's outline."
    if pool.has("B.Ar") and pool.obliquity:
        yield f"Three-dimensional values used an obliquity factor of {pool.obliquity:.3g}."


_STRUCTURE = (
    Index("B.Ar", "B.Ar", "mm²",
          "Bone area, with its osteoid.",
          lambda s: s.total("B.Ar")),
    Index("Ma.Ar", "Ma.Ar", "mm²",
          "Marrow area: the tissue area, less bone and tissue that is not marrow.",
          lambda s: s.total("Ma.Ar")),
    Index("B.Pm", "B.Pm", "mm",
          "Bone perimeter: the length of the line where bone meets marrow.",
          lambda s: s.total("B.Pm")),
    Index("B.Ar/T.Ar", "BV/TV", "%",
          "The share of the tissue that is bone.",
          lambda s: _cancellous(s).ratio("B.Ar", "T.Ar"), default=True),
    Index("Tb.Wi", "Tb.Th 2D", "µm",
          "Trabecular width, taking trabeculae as plates: 2 × B.Ar / B.Pm.",
          lambda s: 2 * _cancellous(s).ratio("B.Ar", "B.Pm"), default=True),
    Index("Tb.N", "Tb.N", "1/mm",
          "Trabecular number, or plates per millimetre: B.Pm / (2 × T.Ar).",
          lambda s: _cancellous(s).ratio("B.Pm", "T.Ar") / 2, default=True),
    Index("Tb.Sp", "Tb.Sp", "µm",
          "Trabecular separation, or the gap between plates: 2 × (T.Ar − B.Ar) / B.Pm.",
          _separation, default=True),
    Index("B.Pm/T.Ar", "B.Pm/T.Ar", "1/mm",
          "Bone perimeter for each unit of tissue area.",
          lambda s: _cancellous(s).ratio("B.Pm", "T.Ar")),
    Index("B.Pm/B.Ar", "B.Pm/B.Ar", "1/mm",
          "Bone perimeter for each unit of bone area. Thin bone has more.",
          lambda s: _cancellous(s).ratio("B.Pm", "B.Ar")),
    Index("Tb.Th", "Tb.Th", "µm",
          "Trabecular thickness in three dimensions: Tb.Wi / k.",
          lambda s: s.index("Tb.Wi") / s.k, default=True, replaces="Tb.Wi"),
    Index("Tb.N 3D", "Tb.N 3D", "1/mm",
          "Trabecular number in three dimensions: Tb.N × k.",
          lambda s: s.index("Tb.N") * s.k, default=True, replaces="Tb.N"),
    Index("Tb.Sp 3D", "Tb.Sp 3D", "µm",
          "Trabecular separation in three dimensions: Tb.Sp / k.",
          lambda s: s.index("Tb.Sp") / s.k, default=True, replaces="Tb.Sp"),
    Index("BS/TV", "BS/TV", "1/mm",
          "Bone surface for each unit of tissue volume: k × B.Pm / T.Ar.",
          lambda s: s.index("B.Pm/T.Ar") * s.k),
    Index("BS/BV", "BS/BV", "1/mm",
          "Bone surface for each unit of bone volume: k × B.Pm / B.Ar.",
          lambda s: s.index("B.Pm/B.Ar") * s.k),
    Index("k", "k", "",
          "The obliquity factor, which allows for plates being cut at a slant.",
          lambda s: (s.index("B.Ar"), s.k)[1]),
)  # fmt: skip

_OSTEOID = (
    Index("O.Ar", "O.Ar", "mm²",
          "Osteoid area: bone that is not yet mineralised.",
          lambda s: s.total("O.Ar")),
    Index("O.Ar/B.Ar", "OV/BV", "%",
          "The share of the bone that is osteoid.",
          lambda s: s.ratio("O.Ar", "B.Ar"), default=True),
    Index("O.Pm", "O.Pm", "mm",
          "Osteoid perimeter: the length of the seams' side that faces marrow.",
          lambda s: s.total("O.Pm")),
    Index("O.Pm/B.Pm", "OS/BS", "%",
          "The share of the bone's surface under osteoid.",
          lambda s: s.ratio("O.Pm", "B.Pm"), default=True),
    Index("O.Wi", "O.Th 2D", "µm",
          "The mean width of the osteoid seams: O.Ar / O.Pm.",
          lambda s: s.ratio("O.Ar", "O.Pm"), default=True),
    Index("O.Th", "O.Th", "µm",
          "Osteoid thickness in three dimensions: O.Wi / k.",
          lambda s: s.index("O.Wi") / s.k, default=True, replaces="O.Wi"),
    Index("Md.Ar", "Md.Ar", "mm²",
          "Mineralised area: bone without its osteoid.",
          lambda s: _difference(*s.totals("B.Ar", "O.Ar"))),
    Index("Md.Pm", "Md.Pm", "mm",
          "Mineralised perimeter: the bone's surface that no osteoid covers.",
          lambda s: _difference(*s.totals("B.Pm", "O.Pm"))),
)  # fmt: skip

_SURFACE = (
    Index("E.Pm", "E.Pm", "mm",
          "Eroded perimeter: the surface that you marked as eroded.",
          lambda s: s.total("E.Pm")),
    Index("E.Pm/B.Pm", "ES/BS", "%",
          "The share of the bone's surface that is eroded.",
          lambda s: s.ratio("E.Pm", "B.Pm"), default=True),
    Index("contact of {}", "Bone surface touching {}", "%",
          "The share of the bone's surface that {} touches.",
          lambda s: s.ratio("contact of {}", "B.Pm")),
)  # fmt: skip

BONE = Assay(
    name="Bone",
    roles=("bone",),
    sums=_sums,
    methods=_methods,
    stretches=_stretches,
    indices=(*_STRUCTURE, *_OSTEOID, *_SURFACE, *cortex.INDICES),
)
