"""napari's reader for slides, which the widgets' Open button uses for every format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

LayerData = tuple[Any, dict[str, Any], str]


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """The npe2 hook. Slides do not stack."""
    return None if isinstance(path, list) else read


def read(path: str | Path, scene: str | None = None) -> list[LayerData]:
    """One RGB layer, in micrometres if the file has a pixel size."""
    from napari_hueseg.gui import views
    from napari_hueseg.gui.inputs import FILE_LEVELS, PATH, SCENE
    from napari_hueseg.io.opening import open_image, stem
    from napari_hueseg.pixels.slide import sides
    from napari_hueseg.pixels.source import Source

    slide = open_image(path, scene)
    source = Source.of(slide.levels[0])
    levels = slide.levels
    if source.lazy or max(source.shape) > 8192:  # past that, a graphics card may not take it
        levels = [level.data for level in views.pyramid(source, slide.levels[1:])]
        levels = views.warmed(levels, levels[0].shape[-1:])
    looks = {
        "name": stem(Path(path)),
        "rgb": True,
        "multiscale": len(levels) > 1,
        "contrast_limits": (0, source.white),
        "metadata": {
            PATH: str(Path(path).absolute()),
            FILE_LEVELS: len(slide.levels),
            SCENE: scene,
        },
    }
    if slide.pixel_size is not None:
        looks |= {"scale": sides(slide.pixel_size), "units": "µm"}
    return [(levels if len(levels) > 1 else levels[0], looks, "image")]
