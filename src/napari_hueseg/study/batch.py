"""``measure_slides``: make or extend a study from a recipe and many slides, and measure it."""

import warnings
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from napari_hueseg.assays.results import check_obliquity
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.types import AnyPath
from napari_hueseg.io.tables import Row
from napari_hueseg.study import listing, tables
from napari_hueseg.study.commands.slides import checked_size, slides_in
from napari_hueseg.study.controller import Study
from napari_hueseg.study.folder import MASKS


def measure_slides(
    recipe: Recipe | AnyPath,
    images: Iterable[AnyPath] | AnyPath,
    folder: AnyPath,
    *,
    rois: AnyPath | None = None,
    pixel_size: float | None = None,
    obliquity: float | None = None,
    scheduler: str | None = None,
    sheet: AnyPath | None = None,
    fields: bool | None = None,
    say: Callable[[str], object] = warnings.warn,
) -> list[Row]:
    """Add images to the study in ``folder``, which is made if need be, and bring it up to date.

    Parameters
    ----------
    images
        Files, or folders of slides.
    rois
        A folder with a file of ROIs for each image, such as ``<image>.geojson``.
    pixel_size
        Micrometres. It replaces what these files say.
    obliquity
        As in ``measure_bone``.
    scheduler
        The address of a dask.distributed scheduler whose workers see the same paths.
    sheet
        A CSV file or a workbook of animals and groups, as for ``Study.read_sheet``.
    fields
        Whether the images are camera fields from inside a section, to be measured whole.
    say
        Is told of rows of the sheet that match no slide.

    Returns
    -------
    list of dict
        The table's rows for these images. One that cannot be measured has a ``failed`` row.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
    paths = slides_in([images] if isinstance(images, str | PathLike) else images, Path(folder))
    if rois is not None and not Path(rois).is_dir():
        raise HuesegError(f"{rois} is not a folder. Name the folder of the ROI files.")
    checked_size(pixel_size)
    check_obliquity(obliquity)
    refuse_overwriting(Path(folder, MASKS), paths)
    study = Study.open(folder)
    with study.store.locked():
        study.use_recipe(recipe)
        settings = {"obliquity": obliquity, "fields": fields}
        study.configure(**{key: value for key, value in settings.items() if value is not None})
        names = study.add_all([path for path in paths if path.exists()], pixel_size)
        if rois is not None:
            study.import_rois(names, Path(rois))
        if sheet is not None:
            for note in study.read_sheet(sheet):
                say(note)
        # A mistyped name gets a row in this run, but no place in the study.
        absent = [tables.absent_row(path) for path in paths if not path.exists()]
        rows = study.measure(scheduler, extra=absent)
        snapshot = study.state.snapshot()
    titles = [listing.title(snapshot, snapshot.by_name[name]) for name in names]
    places = {title: place for place, title in enumerate([*titles, ""])}
    return sorted((r for r in rows if r["slide"] in places), key=lambda r: places[str(r["slide"])])
