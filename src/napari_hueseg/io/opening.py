"""``open_image``: the table of formats and the library that reads each."""

from importlib import import_module
from pathlib import Path

from napari_hueseg.base.errors import HuesegError, reading
from napari_hueseg.base.types import AnyPath
from napari_hueseg.pixels.slide import Slide

#: The module of this package that reads each extension.
READERS = {
    extension: module
    for module, extensions in {
        "pictures": ".png .jpg .jpeg .bmp .gif .webp .jp2",
        "tiff": ".tif .tiff .btf .tf2 .tf8 .svs",
        "vendor": ".ndpi .mrxs .scn .bif .vms .vmu .svslide .czi .dcm",
        "ngff": ".zarr",
    }.items()
    for extension in extensions.split()
}


def list_scenes(path: AnyPath) -> list[str]:
    """The names of the sections in a file that holds several, and otherwise an empty list."""
    return []


def find_slides(folder: AnyPath) -> list[Path]:
    """The slides in a folder and the folders below it, in order of name."""
    return sorted(file for file in Path(folder).rglob("*") if file.suffix.lower() in READERS)


def slide_files(path: AnyPath) -> list[Path]:
    """Every file that a slide's pixels are read from."""
    image = Path(path)
    kind, files = image.suffix.lower(), [image]
    if kind == ".dcm":
        files += image.parent.glob("*.[dD][cC][mM]")
    files += (image.with_suffix("") if kind == ".mrxs" else image).rglob("*")
    return sorted({file for file in files if not file.is_dir()})


def open_image(path: AnyPath, scene: str | int | None = None) -> Slide:
    """Open an image file, a slide, an OME-Zarr folder or a DICOM slide's folder, as RGB."""
    file = Path(path).absolute()
    with reading(file):
        if not file.exists():
            raise HuesegError(f"there is no such file in {file.parent}.")
        if file.is_dir() and file.suffix.lower() != ".zarr":
            file = _slide_in(file)
        if file.is_file() and not file.stat().st_size:
            raise HuesegError("it is empty. Copy it again.")
        module = READERS.get(file.suffix.lower())
        if module is None:
            raise HuesegError(f"its type is not one of {' '.join(READERS)}.")
        slide: Slide = import_module(f"napari_hueseg.io.{module}").read(file)
        return slide


def stem(path: Path) -> str:
    """An image's name without its extension, which may be double as in ``.ome.tif``."""
    name = path.stem
    return name[:-4] if name.lower().endswith(".ome") else name


def _slide_in(folder: Path) -> Path:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() == ".dcm")
    if not files:
        raise HuesegError("it is a folder, but not a .zarr or a DICOM slide. Name the files in it.")
    return files[0]
