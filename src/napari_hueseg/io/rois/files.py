"""ROI files of QuPath, ImageJ and slide viewers: finding, reading and saving them."""

import gzip
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

import shapely

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.types import AnyPath
from napari_hueseg.image.polygons import Roi, without
from napari_hueseg.io.rois import geojson, viewer_xml
from napari_hueseg.io.rois.drawings import Drawing, Frame, rois_and_exclusions
from napari_hueseg.io.rois.frames import to_pixels
from napari_hueseg.io.slides.opening import list_scenes, stem

MAX_FILE_BYTES = 200 * 10**6
_XML = (".xml", ".annotations", ".ndpa")
#: If a slide has several ROI files, the one whose ending comes first here is taken.
_ENDINGS = (".geojson", ".geojson.gz", ".geojson.zip", ".json", ".json.gz", ".zip", ".roi", *_XML)
#: For a file dialog.
ROI_PATTERNS = " ".join(f"*{ending}" for ending in _ENDINGS)


def read_rois(path: AnyPath, image: AnyPath | None = None, scene: str | None = None) -> list[Roi]:
    """Read the ROIs of a file, with its exclusions cut out.

    Parameters
    ----------
    path
        QuPath's GeoJSON, plain or compressed; ImageJ's .roi, RoiSet.zip or TIFF with an overlay;
        the .xml of ImageScope or ASAP; HALO's .annotations; or NDP.view's .ndpa.
    image, scene
        The slide that the ROIs were drawn on. An .ndpa needs it unless it lies beside the slide,
        and so do ImageJ's ROIs on a picture with an orientation tag.

    Returns
    -------
    list of Roi
        In the file's order. A file of exclusions alone gives the whole image without them.

    Examples
    --------
    >>> import shapely, tempfile
    >>> tibia, fold = Roi("tibia", shapely.box(0, 0, 9, 9)), Roi("fold", shapely.box(0, 0, 3, 3))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_rois(f"{folder}/a.geojson", [tibia], [fold])
    ...     read_rois(f"{folder}/a.geojson")
    [<Roi 'tibia' of 72 px²>]
    """
    return without(*read_annotations(path, image, scene))


def read_annotations(
    path: AnyPath, image: AnyPath | None = None, scene: str | None = None
) -> tuple[list[Roi], list[Roi]]:
    """A file's ROIs and its exclusions. A file that has neither is refused."""
    file, slide = Path(path), None if image is None else Path(image)
    with reading(file):
        if file.suffix.lower() in (".tif", ".tiff"):
            from napari_hueseg.io.rois import imagej_rois

            found, slide = imagej_rois.in_tiff(file), slide or file
        else:
            found = [drawing for name, data in _unpacked(file) for drawing in _drawings(name, data)]
        if slide is None and file.suffix.lower() == ".ndpa":
            slide = file.with_suffix("")
        place = {frame: to_pixels(frame, slide, scene) for frame in {d.frame for d in found}}
        # ImageJ names a ROI after its file, which has the slide's name and so is like no other.
        own = {_comparable(name) for name in (slide.name, stem(slide))} if slide else set()
        return rois_and_exclusions(
            Drawing(
                "" if frame is Frame.STORED and _comparable(name) in own else name,
                shapely.transform(geometry, place[frame]),
                excluded,
            )
            for name, geometry, excluded, frame in found
        )


def save_rois(path: AnyPath, rois: Sequence[Roi], exclusions: Sequence[Roi] = ()) -> None:
    """Write ROIs and exclusions as QuPath's GeoJSON, which ``read_annotations`` reads back."""
    if Path(path).suffix.lower() not in (".geojson", ".json"):
        raise HuesegError(f"Cannot save ROIs as {Path(path).name}. End the name in .geojson.")
    with whole_file(path) as draft:
        geojson.write_rois(draft, rois, exclusions)


def find_roi_file(folder: AnyPath, image: AnyPath, scene: str | None = None) -> Path | None:
    """The file in a folder that holds the ROIs of an image, or of one scene of it.

    For ``a.ome.tif`` it is named ``a``, ``a.ome.tif``, ``a_RoiSet`` or, as QuPath does,
    ``a.ome.tif - Image0``. A scene's file must name the scene, as in ``a.czi - ScanRegion0``.
    """
    image, files = Path(image), _roi_files(Path(folder))
    names = [image.name, image.stem, stem(image)]
    if scene is not None:
        titles = [scene]
        if any("#" in name for name in files) and scene in (scenes := list_scenes(image)):
            titles.append(f"Scene #{scenes.index(scene) + 1}")  # as Bio-Formats counts
        names = [f"{name}{gap}{t}" for t in titles for name in names for gap in (" - ", *"_- ")]
    for form in ("{}", "{}_RoiSet", "{}-RoiSet", "{} RoiSet", "RoiSet_{}"):
        for name in names:
            if found := files.get(_comparable(form.format(name))):
                return found
    prefix = _comparable(f"{image.name} - ")
    exports = [file for name, file in files.items() if name.startswith(prefix) and scene is None]
    if len(exports) > 1:
        raise HuesegError(
            f"{exports[0].name} and {exports[1].name} both hold ROIs for {image.name}. "
            f"Keep one of them in {folder}."
        )
    return exports[0] if exports else None


def _roi_files(folder: Path) -> dict[str, Path]:
    """A folder's ROI files by their names without the ending."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    found: dict[str, Path] = {}
    taken: set[Path] = set()
    for ending in _ENDINGS:
        for file in files:
            if file.name.lower().endswith(ending) and file not in taken:
                taken.add(file)
                found.setdefault(_comparable(file.name[: -len(ending)]), file)
    return found


def _comparable(name: str) -> str:
    """Without case, the way that macOS stores accents, and what no file name can hold."""
    return re.sub(r'[\\/:*?"<>|]', "", unicodedata.normalize("NFC", name).casefold())


def _unpacked(file: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    """The name and content of a file, or of each file that is packed in it."""
    left = MAX_FILE_BYTES

    def content(stream: IO[bytes] | gzip.GzipFile) -> bytes:
        nonlocal left
        with stream:
            data = stream.read(left + 1)
        if (left := left - len(data)) < 0:
            raise HuesegError("it is over 200 MB. Export the annotations without the detections.")
        return data

    if file.suffix.lower() == ".gz":
        yield PurePosixPath(file.stem), content(gzip.open(file))  # noqa: SIM115
    elif file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                name = PurePosixPath(member.filename)
                if name.suffix.lower() in _ENDINGS and not name.name.startswith("."):
                    yield name, content(archive.open(member))
    else:
        yield PurePosixPath(file.name), content(file.open("rb"))


def _drawings(name: PurePosixPath, data: bytes) -> list[Drawing]:
    if not data.strip():
        raise HuesegError("it is empty. Export the ROIs again.")
    if name.suffix.lower() == ".roi":
        from napari_hueseg.io.rois import imagej_rois

        return imagej_rois.drawings(data, name.stem)
    return viewer_xml.drawings(data) if name.suffix.lower() in _XML else geojson.drawings(data)
