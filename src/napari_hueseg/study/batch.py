"""``measure_slides``: make or extend a study from a recipe and many slides, and measure it."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path

from napari_hueseg.assays.results import check_obliquity
from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.files import refuse_overwriting
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.types import AnyPath
from napari_hueseg.io.rois.files import find_roi_file, read_annotations
from napari_hueseg.io.slides.opening import find_slides, one_per_slide, stem
from napari_hueseg.io.tables import Row
from napari_hueseg.study import outputs, run
from napari_hueseg.study.model import ROIS_UNUSABLE, digest
from napari_hueseg.study.places import shown
from napari_hueseg.study.results import MASKS
from napari_hueseg.study.slides import checked_size
from napari_hueseg.study.standing import absent_row, worst_status
from napari_hueseg.study.store import DATA
from napari_hueseg.study.study import Study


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
        A CSV file of animals and groups, as for ``Study.read_sheet``.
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
    with study.store.owned():
        study.use_recipe(recipe)
        settings = {"obliquity": obliquity, "fields": fields}
        study.configure(**{key: value for key, value in settings.items() if value is not None})
        names = study.add_all([path for path in paths if path.exists()], pixel_size)
        if rois is not None:
            import_rois(study, names, Path(rois))
        if sheet is not None:
            for note in study.read_sheet(sheet):
                say(note)
        # A mistyped name gets a row in this run, but no place in the study.
        absent = [absent_row(path) for path in paths if not path.exists()]
        rows = run.measure(study, scheduler, absent)
    places = {name: place for place, name in enumerate([*names, ""])}
    return sorted((r for r in rows if r["slide"] in places), key=lambda r: places[str(r["slide"])])


def slides_in(images: Iterable[AnyPath], study: Path) -> list[Path]:
    """The slides that files and folders stand for, leaving out a study's own masks."""
    paths = []
    for path in (Path(image).absolute() for image in images):
        if not path.is_dir() or path.suffix.lower() == ".zarr":
            paths.append(path)
        elif found := [f for f in find_slides(path) if not _is_output(f, study.resolve())]:
            paths += found
        else:
            raise HuesegError(f"There is no slide in the folder {shown(path)}.")
    if not paths:
        raise HuesegError("Name at least one image.")
    return one_per_slide(paths)


def import_rois(study: Study, names: Sequence[str], folder: Path) -> None:
    """Give slides the ROIs of their files in a folder. Edits stay while a file is unchanged."""
    stems = Counter((stem(study.path(name)), study.entry(name).scene) for name in study.slides)
    for name in names:
        entry, image = study.entry(name), study.path(name)
        try:
            file = find_roi_file(folder, image, entry.scene)
            if file is None and not entry.rois:
                text = (
                    f"There is no {shown(stem(image))}.geojson, so the whole section was measured."
                )
                study.change(name, roi_problem=Flag("roi-file-missing", f"{text} Draw its ROI."))
            elif file and (content := digest(file.read_bytes())) != entry.roi_file:
                study.set_rois(name, *read_annotations(file))
                text = f"Another image has the same name, so {shown(file.name)} may be the other's."
                twin = (
                    Flag("roi-file-shared", text) if stems[stem(image), entry.scene] > 1 else None
                )
                study.change(name, roi_file=content, roi_problem=twin)
        except HuesegError as error:
            study.change(name, roi_file="", roi_problem=Flag(ROIS_UNUSABLE, shown(str(error))))


def summary(rows: Sequence[Row], study: Study | None = None) -> str:
    """One line on how a run went."""
    statuses: dict[object, list[Row]] = {}
    for row in rows:
        statuses.setdefault(row["slide"] or row["image"], []).append(row)
    counts = Counter(map(worst_status, statuses.values()))
    told = f"{counts['ok']} ok, {counts['check']} to check, {counts['failed']} failed."
    if study is None:
        return told
    files = (
        outputs.path_of_output(study.store, n) for n in (outputs.TABLES["slide"], outputs.REPORT)
    )
    return f"{told} See {' and '.join(file.name for file in files)} in {shown(study.folder)}"


def _is_output(file: Path, study: Path) -> bool:
    return any(file.resolve().is_relative_to(study / own) for own in (MASKS, DATA))
