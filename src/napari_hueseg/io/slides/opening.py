"""``open_image``, and all else that the other packages need for finding and reading images."""

from dataclasses import replace
from pathlib import Path

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.types import AnyPath
from napari_hueseg.image.slide import Slide
from napari_hueseg.io.slides import dicom
from napari_hueseg.io.slides.finding import find_slides, one_per_slide, slide_files
from napari_hueseg.io.slides.formats import IMAGE_PATTERNS, READERS, image_path, reader_of
from napari_hueseg.io.slides.scenes import Scene, chosen, sections

__all__ = [
    "IMAGE_PATTERNS",
    "READERS",
    "find_slides",
    "list_scenes",
    "one_per_slide",
    "open_image",
    "scenes_in",
    "slide_files",
    "stem",
]


def open_image(path: AnyPath, scene: str | int | None = None) -> Slide:
    """Open an image file, a slide, an OME-Zarr folder or a DICOM slide's folder.

    Parameters
    ----------
    scene
        Which section of a file that holds several: a name from ``list_scenes``, or its index there.

    Returns
    -------
    Slide
        Its (H, W, 3|4) levels, which are lazy if it is large, and its pixel size in µm. A TIFF
        stack of colour planes has further axes in front. Fluorescence also has its ``channels``.

    Examples
    --------
    >>> import numpy as np, tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tifffile.imwrite(f"{folder}/a.tif", np.zeros((40, 60, 3), np.uint8))
    ...     open_image(f"{folder}/a.tif")
    <Slide of 40 × 60 pixels, 1 level>
    """
    file = image_path(path)
    with reading(file):
        found = chosen(_sections(file), scene, file)
        return replace(found.read(), pixel_size=found.pixel_size)


def list_scenes(path: AnyPath) -> list[str]:
    """Name the sections in a file that holds several.

    Returns
    -------
    list of str
        Empty if the file holds only one. Overviews and pictures of the label do not count.

    Examples
    --------
    >>> import numpy as np, tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with tifffile.TiffWriter(f"{folder}/a.ome.tif") as file:
    ...         for name in ("femur", "tibia", "label"):
    ...             _ = file.write(np.zeros((40, 60, 3), np.uint8), metadata={"Name": name})
    ...     list_scenes(f"{folder}/a.ome.tif")
    ['femur', 'tibia']
    """
    names = [scene.name for scene in scenes_in(path)]
    return names if len(names) > 1 else []


def scenes_in(path: AnyPath) -> list[Scene]:
    """A file's sections with their shapes and pixel sizes, from its header alone."""
    file = image_path(path)
    with reading(file):
        return _sections(file)


def stem(path: Path) -> str:
    """An image's name without its extension, which may be double as in ``.ome.tif``."""
    name = path.stem
    return name[:-4] if name.lower().endswith(".ome") else name


def _sections(file: Path) -> list[Scene]:
    if not file.is_dir() or file.suffix.lower() == ".zarr":
        return sections(reader_of(file).scenes(file))
    if not (slides := dicom.slides_in(file)):
        raise HuesegError("it is a folder, but not a .zarr or a DICOM slide. Name the files in it.")
    return [_sections(first)[0]._replace(name=first.name) for first, *_ in slides]
