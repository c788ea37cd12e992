"""The files of the demos: a segmented sample as pictures, and synthetic slides for a study."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from napari_hueseg import samples
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.threads import in_steps
from napari_hueseg.image.color.circle import TURN
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.tables import Row, save_table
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


def write_slides(folder: Path) -> str:
    """Write twelve synthetic slides of six animals, their sheet and a recipe. Returns what next."""
    if folder.exists() and any(folder.iterdir()):
        raise HuesegError(f"{folder} is not empty. Name a new folder for the demo.")
    rows: list[Row] = []
    for seed in in_steps(range(12)):
        animal, group = f"mouse{seed // 2 + 1}", "sham" if seed < 6 else "OVX"
        share = (0.3 if group == "sham" else 0.17) + 0.02 * (seed // 2 % 3 - 1)
        section = samples.bone_slide("goldner", share, seed)
        name = f"{animal}-{'ab'[seed % 2]}.ome.tif"
        size = {"PhysicalSizeX": section.pixel_size, "PhysicalSizeY": section.pixel_size}
        with whole_file(folder / "slides" / name) as draft:
            tifffile.imwrite(draft, section.image, kind="ome", compression="zlib", metadata=size)
        rows.append({"slide": name, "animal": animal, "group": group})
        if seed == 0:
            examples = np.zeros_like(section.truth)
            examples[::8, ::8] = section.truth[::8, ::8]
            recipe = Recipe.from_examples(
                section.image, examples, samples.NAMES, section.pixel_size
            )
            recipe.save(folder / "goldner.json")
    save_table(folder / "sheet.csv", rows)
    return (
        f"Wrote synthetic slides, sheet.csv and goldner.json. Try: hueseg view {folder / 'slides'}"
    )
