"""Labelled surface, the distance between the labels, and the rates that follow."""

from collections.abc import Iterator

import numpy as np

from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.bone.cortex import ring_of
from napari_hueseg.assays.fluorochromes.rays import label_middles
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Pool, Sums, divide
from napari_hueseg.assays.strokes import SurfaceKind
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import Array
from napari_hueseg.image.slide import sides

#: The prefix of each surface of a cortex, and its name.
_CORTICAL = {"Ps": "periosteal", "Ec": "endocortical"}
#: A colour with less than this share of the other's area may be no label at all.
_UNEQUAL = 0.1


def label_distances(given: AssayInput, spacing: int = 8) -> Array:
    """(n, 2, 2): lines of (x, y) from one label's middle to the other's, to check by eye.

    They are in full-resolution pixels. Every edge of the surface is measured, and a line is given
    for about every ``spacing`` of them.
    """
    if not _has_labels(given):
        return np.empty((0, 2, 2))
    measured = np.isfinite(_widths(given))
    return np.asarray(given.once(label_middles)[measured][::spacing])


def _has_labels(given: AssayInput) -> bool:
    return bool(given.ids.first_label or given.ids.second_label)


def _stretches(given: AssayInput) -> dict[SurfaceKind, Array]:
    count = np.isfinite(given.once(label_middles)[..., 0]).sum(1) if _has_labels(given) else None
    kinds: dict[SurfaceKind, int] = {"single label": 1, "double label": 2}
    found = {k: given.stretch(k, None if count is None else count == n) for k, n in kinds.items()}
    return {kind: marked for kind, marked in found.items() if marked is not None}


def _widths(given: AssayInput) -> Array:
    """For each edge with a double label, the distance between the two, and otherwise NaN."""
    if not _has_labels(given):
        return np.full(len(given.surface.lengths), np.nan)
    steps = np.diff(given.once(label_middles), axis=1)[:, 0] / given.scale
    widths = np.hypot(*(steps * sides(given.pixel_size)[::-1]).T)
    return np.where(given.once(_stretches)["double label"], widths, np.nan)


def _sums(given: AssayInput) -> Sums:
    if not (marked := given.once(_stretches)):
        return {}
    lengths, widths = given.surface.lengths, _widths(given)
    measured, ring = np.isfinite(widths), given.once(ring_of)
    surfaces = {f"{side}.": on for side, on in ring.surfaces.items()} if ring else {}
    sums = {} if given.interval is None else {"interval": given.interval}
    for prefix, on in ({"": np.True_} | surfaces).items():
        sums[f"{prefix}sL.Pm"] = lengths[marked["single label"] & on].sum()
        sums[f"{prefix}dL.Pm"] = lengths[marked["double label"] & on].sum()
        sums[f"{prefix}Ir.L.Wi length"] = lengths[measured & on].sum()
        sums[f"{prefix}Ir.L.Wi sum"] = (lengths * widths)[measured & on].sum()
        if given.interval is not None:
            sums[f"{prefix}MAR sum"] = sums[f"{prefix}Ir.L.Wi sum"] / given.interval
    return sums


def _flags(given: AssayInput, sums: Sums) -> Iterator[Flag]:
    if "dL.Pm" not in sums:
        return
    if given.pixel_size is None:
        yield Flag(
            "no-pixel-size",
            "The pixel size is missing, so the distance between the labels and the rates are in "
            "pixels. Enter the pixel size.",
        )
    if given.interval is None:
        yield Flag(
            "no-interval",
            "The interval between the two labels is missing, so there is no MAR or BFR. Enter the "
            "days as the label interval, under Review or in the sheet.",
        )
    colours = given.ids.first_label, given.ids.second_label
    if all(colours) and min(areas := given.tally.areas[list(colours)]) < _UNEQUAL * max(areas):
        yield Flag(
            "labels-unequal",
            "One colour of label is very rare, and a double label needs both. If the two labels "
            "were given in one colour, dab that colour as both the first label and the second.",
        )
    if sums["Ir.L.Wi length"] < sums["dL.Pm"] / 2:
        yield Flag(
            "labels-not-measured",
            "Two separate labels were found under less than half of the surface that is marked as "
            "double, and MAR rests on that part alone. Paint the labels that are missing.",
        )


def _methods(pool: Pool) -> Iterator[str]:
    if not pool.has("dL.Pm"):
        return
    yield (
        "Mineralising surface was the double-labelled surface plus half of the single-labelled. "
        "The distance between the middles of the two fluorochrome labels was measured at right "
        "angles to the outer one, along all of the double-labelled surface."
    )
    if days := sorted({roi["interval"] for roi in pool.rois if "interval" in roi}):
        span = f"{days[0]:g}" + f" to {days[-1]:g}" * (len(days) > 1)
        yield (
            f"The interval between the labels was {span} day{'s' * (span != '1')}. With no double "
            "label, MAR and BFR were left missing, and no minimum was put in their place."
        )


def _indices(side: str = "") -> Iterator[Index]:
    """Those of the whole surface, or of one of ``_CORTICAL``."""
    p, perimeter = (f"{side}.", f"{side}.Pm") if side else ("", "B.Pm")
    surface = f"{_CORTICAL[side]} surface" if side else "bone's surface"

    def mineralising(pool: Pool) -> float:
        single, double, whole = pool.totals(f"{p}sL.Pm", f"{p}dL.Pm", perimeter)
        return divide(double + single / 2, whole)

    yield from (
        Index(f"{p}sL.Pm", f"{p}sL.Pm", "mm",
              f"The length of the {surface} that lies over one label.",
              lambda s: s.total(f"{p}sL.Pm")),
        Index(f"{p}dL.Pm", f"{p}dL.Pm", "mm",
              f"The length of the {surface} that lies over two labels.",
              lambda s: s.total(f"{p}dL.Pm")),
        Index(f"{p}M.Pm/B.Pm", f"{p}MS/BS", "%",
              f"Mineralising surface: ({p}dL.Pm + {p}sL.Pm / 2) / {perimeter}.",
              mineralising, default=True),
        Index(f"{p}Ir.L.Wi", f"{p}Ir.L.Wi", "µm",
              f"The mean distance between the two labels' middles, along the {surface}.",
              lambda s: s.ratio(f"{p}Ir.L.Wi sum", f"{p}Ir.L.Wi length")),
        Index(f"{p}MAR", f"{p}MAR", "µm/day",
              f"Mineral apposition rate: {p}Ir.L.Wi / interval.",
              lambda s: s.ratio(f"{p}MAR sum", f"{p}Ir.L.Wi length"), default=True),
    )  # fmt: skip
    # A cross-section cuts the cortex at right angles, so its rates need no obliquity factor.
    yield Index(
        f"{p}BFR/B.Pm",
        f"{p}BFR/BS" if side else "BFR/BS 2D",
        "µm/day",
        f"Bone formation rate: {p}MAR × {p}M.Pm/B.Pm, as a fraction.",
        lambda s: s.index(f"{p}MAR") * s.index(f"{p}M.Pm/B.Pm"),
        default=True,
    )


_DERIVED = (
    Index("Aj.AR", "Aj.AR", "µm/day",
          "Adjusted apposition rate: MAR × M.Pm/B.Pm / O.Pm/B.Pm.",
          lambda s: divide(s.index("BFR/B.Pm"), s.index("O.Pm/B.Pm"))),
    Index("Mlt", "Mlt", "days",
          "Mineralisation lag time: O.Wi / Aj.AR. The obliquity factor cancels out.",
          lambda s: divide(s.index("O.Wi"), s.index("Aj.AR"))),
    Index("MAR 3D", "MAR 3D", "µm/day",
          "Mineral apposition rate in three dimensions: MAR / k.",
          lambda s: s.index("MAR") / s.k, default=True, replaces="MAR"),
    Index("BFR/BS", "BFR/BS", "µm/day",
          "Bone formation rate in three dimensions, in µm³/µm²/day: BFR/B.Pm / k.",
          lambda s: s.index("BFR/B.Pm") / s.k, default=True, replaces="BFR/B.Pm"),
    Index("Aj.AR 3D", "Aj.AR 3D", "µm/day",
          "Adjusted apposition rate in three dimensions: Aj.AR / k.",
          lambda s: s.index("Aj.AR") / s.k),
)  # fmt: skip

FLUOROCHROMES = Assay(
    name="Fluorochromes",
    # Strokes alone can score the labels, so bone is all that it needs.
    roles=("bone",),
    sums=_sums,
    flags=_flags,
    methods=_methods,
    stretches=lambda given: given.once(_stretches),
    pools_fluorescence=True,
    indices=(*_indices(), *_DERIVED, *_indices("Ps"), *_indices("Ec")),
)
