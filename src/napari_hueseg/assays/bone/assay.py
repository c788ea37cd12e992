"""The earlier names of the measuring calls, until their users import them from their new places."""

from napari_hueseg.assays.from_masks import measure_bone
from napari_hueseg.assays.inputs import AssayInput
from napari_hueseg.assays.results import Measurements, measure

__all__ = ["Measurements", "measure_bone", "measure_labels"]


def measure_labels(labels, roles, names, size, roi=None, base=None, obliquity=None, **options):  # type: ignore[no-untyped-def]
    of = dict(zip(roles[:4], ("bone", "osteoid", "background", "fat"), strict=True))
    each = [of.get(label, "none") for label in range(1, len(names) + 1)]
    return measure(AssayInput(labels, names, each, size, roi, base, **options), obliquity)  # type: ignore[arg-type]
