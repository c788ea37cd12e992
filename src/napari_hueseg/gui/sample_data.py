"""The entries of File > Open Sample."""

from functools import partial

from napari_hueseg import samples
from napari_hueseg.gui.reader import LayerData


def ihc() -> list[LayerData]:
    return [(samples.stained_section(), {"name": "section"}, "image")]


def photo() -> list[LayerData]:
    return [(samples.photograph(), {"name": "coffee"}, "image")]


def _bone(stain: str) -> list[LayerData]:
    section = samples.bone_section(stain)
    place = {"scale": (section.pixel_size,) * 2, "units": "µm"}
    truth = {"name": f"truth [{stain}]", "visible": False, **place}
    truth["features"] = {"class": ["none", *samples.NAMES]}
    return [
        (section.image, {"name": f"synthetic {stain}", **place}, "image"),
        (section.truth, truth, "labels"),
    ]


goldner = partial(_bone, "goldner")
masson = partial(_bone, "masson")
von_kossa = partial(_bone, "von_kossa")
he = partial(_bone, "he")
hue_only = partial(_bone, "hue_only")
intensity_only = partial(_bone, "intensity_only")
