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
from napari_hueseg.core.types import Array
from napari_hueseg.image.color.circle import TURN
from napari_hueseg.image.color.overlay import class_colours
from napari_hueseg.io.labels.saving import save_labels
from napari_hueseg.io.tables import Row, save_table
from napari_hueseg.methods.classes import Classes
from napari_hueseg.methods.segmentation import segment
from napari_hueseg.samples import trap

#: The days between the demo's two fluorochrome labels.
INTERVAL = 6


def write_demo(folder: Path) -> str:
    """Write the pictures, and return the line on what decided the result."""
    image = samples.stained_section()
    result = segment(image)
    save_labels(
        folder / "labels.png", result.labels, Classes.numbered(len(result.model.palette)).names
    )
    hue = (np.nan_to_num(result.hue) * 255 / TURN).astype(np.uint8)
    has_hue = np.isfinite(result.hue) * np.uint8(255)
    planes = [Image.fromarray(plane) for plane in (hue, has_hue, has_hue)]
    pictures = {
        "image": Image.fromarray(image),
        "overlay": Image.fromarray(
            image // 2 + class_colours(len(result.palette))[np.asarray(result.labels) - 1] // 2
        ),
        "intensity": Image.fromarray((np.asarray(result.intensity) * 255).astype(np.uint8)),
        "hue": Image.merge("HSV", planes).convert("RGB"),
    }
    for name, picture in pictures.items():
        with whole_file(folder / f"{name}.png") as draft:
            picture.save(draft)
    return result.explanation


def write_slides(folder: Path) -> str:
    """Write synthetic sections of six animals, their sheets and recipes. Returns what to try next.

    Each animal has two Goldner sections and one with fluorochrome labels in ``slides``. Another
    stain needs another study, so its TRAP section is in ``trap``.
    """
    if folder.exists() and any(folder.iterdir()):
        raise HuesegError(f"{folder} is not empty. Name a new folder for the demo.")
    sheets: dict[str, list[Row]] = {"sheet": [], "trap": []}
    interval: Row = {"label interval (days)": INTERVAL}
    for number in in_steps(range(6)):
        animal, is_ovx, spread = f"mouse{number + 1}", number >= 3, number % 3 - 1
        row: Row = {"animal": animal, "group": "OVX" if is_ovx else "sham"}
        share = (0.17 if is_ovx else 0.3) + 0.02 * spread
        stained = [samples.bone_slide("goldner", share, 2 * number + i) for i in range(2)]
        for letter, section in zip("ab", stained, strict=True):
            name = _save(folder / "slides", f"{animal}-{letter}", section.image, section.pixel_size)
            sheets["sheet"].append({"slide": name} | row | interval)

        # Without its ovaries a mouse turns its bone over faster.
        labelled = samples.labelled_section(
            number,
            1024,
            bone_share=share + 0.1,
            distance=((2.2 if is_ovx else 1.6) + 0.1 * spread) * INTERVAL,
            labelled=0.55 if is_ovx else 0.35,
        )
        name = _save(folder / "slides", f"{animal}-labels", labelled.image, labelled.pixel_size)
        sheets["sheet"].append({"slide": name} | row | interval)

        counted = trap.trap_section(
            number, bone=share, osteoclasts=(18 if is_ovx else 5) + spread / 2
        )
        name = _save(folder / "trap", f"{animal}-trap", counted.image, trap.PIXEL_SIZE)
        sheets["trap"].append({"slide": name} | row)

        if number == 0:
            dabs = np.zeros_like(stained[0].truth)
            dabs[::8, ::8] = stained[0].truth[::8, ::8]
            recipe = Recipe.from_examples(stained[0].image, dabs, samples.NAMES, samples.PIXEL_SIZE)
            recipe.save(folder / "goldner.json")
            recipe = Recipe.from_examples(
                counted.image, counted.dabs(), trap.NAMES, trap.PIXEL_SIZE, roles=trap.ROLES
            )
            recipe.save(folder / "trap.json")
    for name, rows in sheets.items():
        save_table(folder / f"{name}.csv", rows)
    return f"Wrote synthetic slides, sheets and recipes. Try: hueseg view {folder / 'slides'}"


def _save(folder: Path, stem: str, image: Array, pixel_size: float) -> str:
    size = {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size}
    with whole_file(path := folder / f"{stem}.ome.tif") as draft:
        tifffile.imwrite(draft, image, kind="ome", compression="zlib", metadata=size)
    return path.name
