"""napari's writers, behind File > Save: labels, pyramids and ROIs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.types import AnyArray, Array
from napari_hueseg.gui.areas import labels_on, rois_of
from napari_hueseg.gui.inputs import MADE_BY, levels_of, path_of
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.reader import LayerData
from napari_hueseg.gui.underlying import images_on_screen, layers_on_screen
from napari_hueseg.gui.views import named_labels
from napari_hueseg.image.polygons import Roi
from napari_hueseg.io.labels.saving import save_image, save_labels
from napari_hueseg.io.rois.drawings import says_exclude
from napari_hueseg.io.rois.files import save_rois


@contextmanager
def _with_the_cause() -> Iterator[None]:
    """napari takes a ValueError, which ours is, to mean that no plugin can write the layer."""
    try:
        yield
    except HuesegError as error:
        raise OSError(str(error)) from error


@_with_the_cause()
def write_labels(path: str, data: AnyArray, meta: dict[str, object]) -> list[str]:
    """Labels at full resolution, with their classes' names, over the whole of their image."""
    layer = _layer(data, meta, "labels")
    if Path(path).suffix.lower() != ".zarr":  # whose image stays
        _keep_open_files(path)
    labels = levels_of(layer)[0]
    place = Placement.of(layer, tuple(labels.shape))
    images = images_on_screen()
    image = next((i for i in images if np.allclose(_edges(place, i), [(0, 0), (1, 1)])), None)
    if image is None and (image := next((i for i in images if _is_part(place, i)), None)):
        spans = np.diff(_edges(place, image), axis=0)[0]
        shape = np.divide(labels.shape[-2:], spans).round().astype(int).tolist()
        labels = labels_on(layer, image.resampled((*image.shape[:-2], *shape)))
    size = (image.resampled((*image.shape[:-2], *labels.shape[-2:])) if image else place).pixel_size
    made_by = layer.metadata.get(MADE_BY)
    save_labels(
        path,
        *named_labels(layer, labels),
        size,
        image_shape=image.shape[-2:] if image else _base(place),
        made_by=made_by and made_by._asdict(),
    )
    return [path]


@_with_the_cause()
def write_image(path: str, data: AnyArray, meta: dict[str, object]) -> list[str]:
    """An image or a pyramid as a tiled OME-TIFF, with its pixel size."""
    layer = _layer(data, meta, "image")
    _keep_open_files(path)
    pixels = levels_of(layer)[0]
    place = Placement.of(layer, tuple(pixels.shape[: layer.ndim]))
    same = (i for i in images_on_screen() if np.allclose(place.onto(i), np.eye(3)))
    size = place.pixel_size or next(same, place).pixel_size
    save_image(path, pixels, size, rgb=layer.rgb)
    return [path]


@_with_the_cause()
def write_rois(path: str, layers: list[LayerData]) -> list[str]:
    """Closed shapes as QuPath's GeoJSON. Those of a layer named exclusions or so are cut out."""
    image = next(iter(images_on_screen()), None)
    rois: list[Roi] = []
    exclusions: list[Roi] = []
    for data, meta, kind in layers:
        layer = _layer(data, meta, kind)
        areas = rois_of(layer, image or Placement.of(layer))
        (exclusions if says_exclude(layer.name) else rois).extend(areas)
    if not rois and not exclusions:
        raise HuesegError("There is no closed shape to save. Draw a polygon or a rectangle.")
    save_rois(path, rois, exclusions)
    return [path]


def _layer(data: object, meta: dict[str, object], kind: str) -> Layer:
    """The layer that napari has taken apart. Hidden, it reads no pixels."""
    return Layer.create(data, {**meta, "visible": False}, kind)


def _keep_open_files(path: str) -> None:
    """Refuse to replace an open image, or labels that are still being read from their file."""
    needed = [
        layer
        for layer in layers_on_screen()
        if isinstance(layer, Image) or (isinstance(layer, Labels) and layer.multiscale)
    ]
    refuse_overwriting(path, filter(None, map(path_of, needed)))


def _edges(place: Placement, image: Placement) -> Array:
    """[(top, left), (bottom, right)] of an array, as shares of an image's height and width."""
    height, width = place.shape[-2:]
    corners = np.array([(-0.5, -0.5, 1), (height - 0.5, width - 0.5, 1)]) @ place.onto(image).T
    return np.asarray((corners[:, :2] + 0.5) / image.shape[-2:]).round(6)


def _is_part(place: Placement, image: Placement) -> bool:
    """Whether an array covers a region of an image away from its corner."""
    start, stop = _edges(place, image)
    return bool(start.any() and (start >= 0).all() and (stop <= 1).all() and (start < stop).all())


def _base(place: Placement) -> tuple[int, ...] | None:
    """The shape of an image that is not open, from how far coarser labels of it are shifted."""
    scale, shift = place.scale[-2:], place.translate[-2:]
    if not ((shift > 0) & (2 * shift < scale)).all():
        return None
    return tuple((place.shape[-2:] * scale / (scale - 2 * shift)).round().astype(int).tolist())
