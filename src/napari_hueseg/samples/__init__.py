"""Sample images that need no download, among them synthetic sections with known truth."""

from napari_hueseg.samples.labelled import LabelledSection, labelled_section
from napari_hueseg.samples.stained import (
    BONE,
    GLASS,
    NAMES,
    OSTEOID,
    OTHER,
    PIXEL_SIZE,
    STAINS,
    Section,
    bone_section,
    bone_slide,
    photograph,
    stained_section,
)

__all__ = [
    "BONE",
    "GLASS",
    "NAMES",
    "OSTEOID",
    "OTHER",
    "PIXEL_SIZE",
    "STAINS",
    "LabelledSection",
    "Section",
    "bone_section",
    "bone_slide",
    "labelled_section",
    "photograph",
    "stained_section",
]
