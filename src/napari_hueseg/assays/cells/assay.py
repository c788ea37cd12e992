"""Counted cells of any class, the cells of bone, and fat cells."""

import math
from collections.abc import Iterator

from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.cells import bone_cells, counts
from napari_hueseg.assays.cells.fat import fat_sums
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Pool, Sums, divide


def _sums(given: AssayInput) -> Sums:
    sums = counts.sums(given)
    if given.ids.bone:
        sums |= bone_cells.sums(given)
    if given.ids.fat:
        sums |= fat_sums(given.mask(given.ids.fat), given.pixel_size, given.region, given.picture)
    return sums


def _methods(pool: Pool) -> Iterator[str]:
    if pool.has("all cells"):
        yield "A cell was counted in the region that held its centre."
    if any(roi.get(key) for roi in pool.rois for key in roi if key.startswith("measured number")):
        yield "Cells were detected by a logistic regression on the colour around marked cells."
        if pool.has("N.Oc") or pool.has("N.Ob"):
            yield (
                f"A detected cell within {bone_cells.GAP:g} µm of bone (half its own width, in an "
                "image with no scale) counted as on the surface, to allow for shrinkage."
            )
    if pool.has("N.Ad"):
        yield "Fat cells were split along their walls, and spaces that were not round left out."


def _empty_share(pool: Pool) -> float:
    empty, filled = pool.totals("N.empty", "N.Ot")
    return divide(empty, empty + filled)


def _per_marrow(pool: Pool, key: str) -> float:
    return pool.ratio(key, "Ma.Ar" if pool.has("B.Ar") else "T.Ar")


def _diameter_sd(pool: Pool) -> float:
    count, total, squares = pool.totals("Ad.Dm count", "Ad.Dm sum", "Ad.Dm squares")
    return math.sqrt(max(divide(squares - divide(total**2, count), count - 1), 0))


CELLS = Assay(
    name="Cells",
    roles=("bone", "fat", "cells"),
    sums=_sums,
    flags=counts.flags,
    methods=_methods,
    stretches=bone_cells.stretches,
    indices=(
        Index("N.Oc", "N.Oc", "",
              "The number of osteoclasts on the bone's surface.",
              lambda s: s.total("N.Oc")),
        Index("N.Oc/B.Pm", "N.Oc/B.Pm", "1/mm",
              "Osteoclasts on each millimetre of the bone's surface.",
              lambda s: s.ratio("N.Oc", "B.Pm"), default=True),
        Index("Oc.Pm/B.Pm", "Oc.S/BS", "%",
              "The share of the bone's surface that osteoclasts cover.",
              lambda s: s.ratio("Oc.Pm", "B.Pm"), default=True),
        Index("N.Ob", "N.Ob", "",
              "The number of osteoblasts on the bone's surface.",
              lambda s: s.total("N.Ob")),
        Index("N.Ob/B.Pm", "N.Ob/B.Pm", "1/mm",
              "Osteoblasts on each millimetre of the bone's surface.",
              lambda s: s.ratio("N.Ob", "B.Pm"), default=True),
        Index("Ob.Pm/B.Pm", "Ob.S/BS", "%",
              "The share of the bone's surface that osteoblasts cover.",
              lambda s: s.ratio("Ob.Pm", "B.Pm"), default=True),
        Index("N.Ot/B.Ar", "N.Ot/B.Ar", "1/mm²",
              "Osteocytes in each square millimetre of bone.",
              lambda s: s.ratio("N.Ot", "B.Ar"), default=True),
        Index("empty lacunae", "Empty lacunae", "%",
              "The share of the lacunae in bone that hold no osteocyte.",
              _empty_share, default=True),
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
              "The sample standard deviation of the fat cells' diameters.",
              _diameter_sd),
        Index("number of {}", "Number of {}", "",
              "The number of cells of the class {} whose centre is in the ROI.",
              lambda s: s.total("number of {}")),
        Index("density of {}", "Density of {}", "1/mm²",
              "The cells of the class {} in each square millimetre of tissue.",
              lambda s: s.ratio("number of {}", "T.Ar"), default=True),
        Index("cell size of {}", "Mean cell area of {}", "µm²",
              "The mean area of a cell of the class {}. Cells added by a click are not measured.",
              lambda s: s.ratio("measured area of {}", "measured number of {}")),
        Index("cell share of {}", "Cell share of {}", "%",
              "The share of all counted cells that are {}, such as a Ki-67 index.",
              lambda s: s.ratio("number of {}", "all cells"), default=True),
    ),
)  # fmt: skip
