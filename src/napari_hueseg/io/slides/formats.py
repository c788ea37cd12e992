"""The table of image formats, and the module that reads each."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyPath
from napari_hueseg.io.slides import dicom

#: The module of this package that reads each extension. It has a function ``scenes(path)``.
READERS = {
    extension: module
    for module, extensions in {
        "pictures": ".png .jpg .jpeg .bmp .gif .webp .jp2",
        "tiff": ".tif .tiff .btf .tf2 .tf8 .svs .qptiff",
        "vendor": ".ndpi .mrxs .scn .bif .vms .vmu .svslide .dcm",
        "zeiss": ".czi",
        "nikon": ".nd2",
        "leica": ".lif",
        "olympus": ".vsi",
        "ngff": ".zarr",
    }.items()
    for extension in extensions.split()
}
#: A file dialog cannot choose a folder as well, so an OME-Zarr is chosen by one of these in it.
_ZARR_FILES = ("zarr.json", ".zattrs", ".zgroup")
#: For a file dialog.
IMAGE_PATTERNS = " ".join([*(f"*{extension}" for extension in READERS), *_ZARR_FILES])


def image_path(path: AnyPath) -> Path:
    """An image's absolute path. An OME-Zarr's is its folder, even if a file in it is named."""
    file = Path(path).absolute()
    return file.parent if file.name in _ZARR_FILES else file


def reader_of(file: Path) -> ModuleType:
    """The module that reads a file, which is checked to be there."""
    try:
        size = file.stat().st_size
    except FileNotFoundError, NotADirectoryError:
        raise HuesegError(f"there is no such file in {file.parent}.") from None
    if file.is_file() and not size:
        raise HuesegError("it is empty. Copy it again.")
    module = READERS.get(".dcm" if dicom.is_dicom(file) else file.suffix.lower())
    if module is None:
        raise HuesegError(f"its type is not one of {' '.join(READERS)}.")
    if module in ("pictures", "tiff") and file.is_file():  # which users rename into each other
        with file.open("rb") as stream:
            module = "tiff" if stream.read(2) in (b"II", b"MM") else "pictures"
    return import_module(f"napari_hueseg.io.slides.{module}")
