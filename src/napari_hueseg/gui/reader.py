"""Files as layers, for what is dropped on the viewer and for the widgets' Open button."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from napari_hueseg.core.errors import HuesegError, SeveralScenes
from napari_hueseg.core.types import AnyArray, PixelSize
from napari_hueseg.gui import views
from napari_hueseg.gui.inputs import CHANNELS, FILE_LEVELS, PATH, SCENE, path_of, scene_of
from napari_hueseg.gui.placement import Placement
from napari_hueseg.gui.underlying import choices_on_screen, images_on_screen
from napari_hueseg.image.lazy import LazyArray, cut
from napari_hueseg.image.slide import Slide, sides
from napari_hueseg.image.source import Source
from napari_hueseg.io.labels.legend import SavedLabels
from napari_hueseg.io.labels.masks import read_if_mask
from napari_hueseg.io.slides.formats import image_path
from napari_hueseg.io.slides.opening import open_image, stem

type LayerData = tuple[object, dict[str, object], str]

#: A graphics card may not take an image with a longer side.
_TEXTURE_SIDE = 8192


def read(
    path: str | Path, scene: str | None = None, under: Sequence[Placement] = ()
) -> list[LayerData]:
    """One layer, in micrometres if the file has a pixel size.

    A mask is a Labels layer, which lies on the first of the images ``under`` it that it fits.
    """
    file = image_path(path)
    if saved := read_if_mask(file):
        return [_labels(saved, file, _place_in_viewer(saved, under))]
    name = stem(file) if scene is None else f"{stem(file)} - {scene}"
    data, looks = layer_of(open_image(file, scene), name, {PATH: str(file), SCENE: scene})
    return [(data, looks, "image")]


def layer_of(
    slide: Slide, name: str, metadata: Mapping[str, object] = {}
) -> tuple[AnyArray | list[AnyArray], dict[str, object]]:
    """The arguments of ``add_image``. This reads the coarsest level, so call it on a worker."""
    source = Source.of(slide.levels[0])
    levels = list(slide.levels)
    if source.lazy or max(source.shape) > _TEXTURE_SIDE:
        levels = [level.data for level in views.pyramid(source, slide.levels[1:])]
        levels = views.warmed(levels, levels[0].shape[-1:])
    if slide.is_grey:
        levels = [_first_channel(level) for level in levels]
    planes = len(source.shape) - 2
    looks = {
        "name": name,
        "rgb": not slide.is_grey,
        "multiscale": len(levels) > 1,
        "contrast_limits": (0, source.white),
        "metadata": {
            **metadata,
            FILE_LEVELS: len(slide.levels),
            CHANNELS: tuple(c._replace(levels=[]) for c in slide.channels),
        },
    }
    if slide.pixel_size is not None:
        looks["scale"] = (1,) * planes + sides(slide.pixel_size)
        looks["units"] = ("pixel",) * planes + ("µm", "µm")
    return levels if len(levels) > 1 else levels[0], looks


def _first_channel(level: AnyArray) -> AnyArray:
    if isinstance(level, np.ndarray):
        return np.ascontiguousarray(level[..., 0])
    return LazyArray(tuple(level.shape[:-1]), level.dtype, lambda part: cut(level, part)[..., 0])


def read_all(path: str) -> list[LayerData]:
    """Saved labels, or a layer for each scene and for any labels that were saved into the file."""
    file = image_path(path)
    try:
        layers = read(file, under=images_on_screen())
    except SeveralScenes as several:
        return _each_scene(file, several.scenes)
    if file.suffix.lower() == ".zarr" and layers[0][2] == "image":
        from napari_hueseg.io.labels import ngff_labels

        if saved := ngff_labels.read(file):
            slide = open_image(file)
            layers.append(_labels(saved, file, _over(saved, slide.shape, slide.pixel_size)))
    return layers


def _each_scene(file: Path, scenes: list[str]) -> list[LayerData]:
    """They lie on top of each other, so only the first is shown."""
    from napari.utils.notifications import show_warning

    layers: list[LayerData] = []
    faults = []
    for scene in scenes:
        try:
            ((data, looks, kind),) = read(file, scene)
            layers.append((data, looks | {"visible": not layers}, kind))
        except HuesegError as error:
            faults.append(f"Scene {scene}: {error}")
    if not layers:
        raise HuesegError(faults[0])
    if faults:
        show_warning("\n".join(faults))
    return layers


def _labels(saved: SavedLabels, file: Path, place: dict[str, object]) -> LayerData:
    levels = saved.levels
    if len(levels) == 1 or math.prod(levels[0].shape) <= views.PAINTABLE_PIXELS:
        levels = [np.array(levels[0])]
    looks = views.class_looks(saved.legend.names) if saved.legend.names else {}
    looks |= {"name": stem(file), "multiscale": len(levels) > 1, **place}
    return levels if len(levels) > 1 else levels[0], looks, "labels"


def _place_in_viewer(saved: SavedLabels, images: Sequence[Placement]) -> dict[str, object]:
    """On the image that labels were made from if it is open, or where ``read`` would put it."""
    shape, base = tuple(saved.levels[0].shape), saved.legend.image_shape
    for image in images:
        if image.shape == (*shape[:-2], *base):
            return image.resampled(shape).properties
    size = saved.legend.pixel_size
    return _over(saved, base, size and tuple(np.multiply(sides(size), shape[-2:]) / base))


def _over(saved: SavedLabels, base: tuple[int, ...], size: PixelSize) -> dict[str, object]:
    """The place of labels that stretch over an (H, W) image with this pixel size at the origin."""
    *planes, height, width = saved.levels[0].shape
    factors, steps = np.divide(base, (height, width)), np.array(sides(size))
    return {
        "scale": [1] * len(planes) + (steps * factors).tolist(),
        "translate": [0] * len(planes) + (steps * (factors - 1) / 2).tolist(),
        "units": ["pixel"] * len(planes) + ["µm" if size else "pixel"] * 2,
    }


def read_roi_layers(path: str) -> list[LayerData]:
    """A layer of ROIs and one of exclusions, on the image that is on top."""
    from napari_hueseg.gui.areas import one_outline
    from napari_hueseg.io.rois.files import read_annotations

    flat = (c for c in choices_on_screen() if len(c.picture().placement.shape) == 2)
    image, drawn_on, scene = None, None, None
    if choice := next(flat, None):
        image = choice.picture().placement
        if choice.is_its_file:
            drawn_on, scene = path_of(choice.layers[0]), scene_of(choice.layers[0])
    layers: list[LayerData] = []
    kinds = ("ROIs", "cyan"), ("exclusions", "red")
    for (kind, colour), areas in zip(kinds, read_annotations(path, drawn_on, scene), strict=True):
        if outlines := [one_outline(roi.geometry) for roi in areas]:
            looks = {
                "name": f"{kind} [{stem(Path(path))}]",
                "shape_type": "polygon",
                "features": {"name": [roi.name for roi in areas]},
                "face_color": "transparent",
                "edge_color": colour,
                "edge_width": max(image.shape if image else np.ptp(outlines[0], axis=0)) / 250,
            }
            layers.append((outlines, looks | (image.properties if image else {}), "shapes"))
    return layers
