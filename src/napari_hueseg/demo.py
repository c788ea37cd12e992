"""The demo for a machine with no display: the sample and its results as pictures."""

from pathlib import Path

import numpy as np
from PIL import Image

from napari_hueseg import samples
from napari_hueseg.base.files import whole_file
from napari_hueseg.color.circle import TURN
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.io.saving import save_labels
from napari_hueseg.methods.choice import class_names
from napari_hueseg.methods.segmentation import segment


def write_demo(folder: Path) -> str:
    """Write the pictures, and return the line on what decided the result."""
    image = samples.stained_section()
    result = segment(image)
    save_labels(folder / "labels.png", result.labels, class_names(len(result.model.palette)))
    hue = (np.nan_to_num(result.hue) * 255 / TURN).astype(np.uint8)
    has_hue = np.isfinite(result.hue) * np.uint8(255)
    planes = [Image.fromarray(plane) for plane in (hue, has_hue, has_hue)]
    pictures = {
        "image": Image.fromarray(image),
        "overlay": Image.fromarray(
            image // 2 + class_colours(len(result.palette))[result.labels - 1] // 2
        ),
        "intensity": Image.fromarray((result.intensity * 255).astype(np.uint8)),
        "hue": Image.merge("HSV", planes).convert("RGB"),
    }
    for name, picture in pictures.items():
        with whole_file(folder / f"{name}.png") as draft:
            picture.save(draft)
    return result.explanation
