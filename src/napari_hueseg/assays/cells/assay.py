"""Fat cells, and the surface that osteoclasts and osteoblasts cover."""

import math

from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.cells.fat import fat_sums
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Pool, Sums, divide
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.types import Array

_SURFACES: dict[SurfaceKind, str] = {"osteoclast": "Oc.Pm", "osteoblast": "Ob.Pm"}


def _stretches(given: AssayInput) -> dict[SurfaceKind, Array]:
    return {kind: on for kind in _SURFACES if (on := given.stretch(kind)) is not None}


def _sums(given: AssayInput) -> Sums:
    sums = {_SURFACES[k]: given.surface.lengths[on].sum() for k, on in _stretches(given).items()}
    if given.ids.fat:
        sums |= fat_sums(given.mask(given.ids.fat), given.pixel_size, given.region)
    return sums


def _per_marrow(pool: Pool, key: str) -> float:
    return pool.ratio(key, "Ma.Ar" if pool.has("B.Ar") else "T.Ar")


def _diameter_sd(pool: Pool) -> float:
    count, total, squares = pool.totals("Ad.Dm count", "Ad.Dm sum", "Ad.Dm squares")
    return math.sqrt(max(divide(squares - divide(total**2, count), count - 1), 0))


CELLS = Assay(
    name="Cells",
    roles=("bone", "fat", "cells"),
    sums=_sums,
    stretches=_stretches,
    indices=(
        Index("Oc.Pm/B.Pm", "Oc.S/BS", "%",
              "The share of the bone's surface that osteoclasts cover.",
              lambda s: s.ratio("Oc.Pm", "B.Pm"), default=True),
        Index("Ob.Pm/B.Pm", "Ob.S/BS", "%",
              "The share of the bone's surface that osteoblasts cover.",
              lambda s: s.ratio("Ob.Pm", "B.Pm"), default=True),
        Index("Ad.Ar", "Ad.Ar", "mm²",
              "The area of fat cells (adipocytes). Tears are left out.",
              lambda s: s.total("Ad.Ar")),
        Index("Ad.Ar/Ma.Ar", "Ad.Ar/Ma.Ar", "%",
              "The share of the marrow that is fat cells.",
              lambda s: _per_marrow(s, "Ad.Ar"), default=True),
        Index("N.Ad", "N.Ad", "",
              "The number of fat cells whose centre is in the ROI.",
              lambda s: s.total("N.Ad")),
        Index("N.Ad/Ma.Ar", "N.Ad/Ma.Ar", "1/mm²",
              "Fat cells for each square millimetre of marrow.",
              lambda s: _per_marrow(s, "N.Ad")),
        Index("Ad.Dm", "Ad.Dm", "µm",
              "The mean diameter of whole fat cells, each as a circle of its area.",
              lambda s: s.ratio("Ad.Dm sum", "Ad.Dm count")),
        Index("Ad.Dm SD", "Ad.Dm SD", "µm",
              "The standard deviation of the fat cells' diameters.",
              _diameter_sd),
    ),
)  # fmt: skip
