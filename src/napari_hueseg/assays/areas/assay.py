"""The tissue area, and each class's area and local thickness."""

import math
from collections.abc import Iterator

from napari_hueseg.assays.assay import Assay, Index
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.pool import Pool, Sums, divide
from napari_hueseg.core.threads import in_steps
from napari_hueseg.measure.thickness import thickness_sums


def _sums(given: AssayInput) -> Sums:
    areas = given.tally.areas
    sums = {"T.Ar": areas[1:].sum()}
    sums |= {f"area of {name}": areas[label] for label, name in given.classes.items()}
    named = [label for label in given.classes if label != given.ids.background]
    if given.ids.background and not given.ids.bone and len(named) > 1:
        sums |= {f"foreground of {given.classes[label]}": areas[named].sum() for label in named}
    for label in in_steps([label for label in given.thickness if label in given.classes]):
        found = thickness_sums(given.mask(label), given.pixel_size, given.region)._asdict()
        sums |= {f"thickness {part} of {given.classes[label]}": found[part] for part in found}
    return sums


def _thickness_sd(pool: Pool) -> float:
    mean = pool.index("thickness of {}")
    variance = divide(*pool.totals("thickness squares of {}", "thickness area of {}")) - mean**2
    return 0.0 if variance < 0 else math.sqrt(variance)


def _methods(pool: Pool) -> Iterator[str]:
    if any(key.startswith("thickness ") for roi in pool.rois for key in roi):
        yield "Local thickness was the diameter of the largest circle that fitted at each point."


AREAS = Assay(
    name="Areas",
    roles=(),
    sums=_sums,
    methods=_methods,
    indices=(
        Index("T.Ar", "T.Ar", "mm²",
              "Tissue area: the ROI, less exclusions and what was not scanned.",
              lambda s: s.total("T.Ar")),
        Index("area of {}", "{} area", "mm²",
              "The area of the class {}.",
              lambda s: s.total("area of {}")),
        Index("share of {}", "{} area fraction", "%",
              "The share of the tissue area that is {}.",
              lambda s: s.ratio("area of {}", "T.Ar"), default=True),
        Index("foreground share of {}", "{} share without background", "%",
              "The share that is {} of all that is not background.",
              lambda s: s.ratio("area of {}", "foreground of {}"),
              default=True, replaces="share of {}"),
        Index("thickness of {}", "{} local thickness", "µm",
              "The mean local thickness of {}, over its area.",
              lambda s: s.ratio("thickness sum of {}", "thickness area of {}")),
        Index("thickness SD of {}", "{} local thickness, SD", "µm",
              "The standard deviation of the local thickness of {}.",
              _thickness_sd),
    ),
)  # fmt: skip
