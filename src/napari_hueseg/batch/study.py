"""``measure_slides``: one recipe over many slides, on threads or on a cluster."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count, groupby
from os import PathLike
from pathlib import Path

from napari_hueseg.base.errors import HuesegError, needing
from napari_hueseg.base.files import PARTIAL_PREFIX, refuse_overwriting, write_text
from napari_hueseg.base.threads import in_steps, report, thread_map
from napari_hueseg.base.types import AnyPath
from napari_hueseg.batch.job import MASKS, RECORDS, VERSION, Job, Outcome, run
from napari_hueseg.batch.report import page
from napari_hueseg.bone.recipe import Recipe
from napari_hueseg.io import tables
from napari_hueseg.io.opening import stem
from napari_hueseg.measure.bone import check_obliquity
from napari_hueseg.pixels.slide import sides

#: Files up to this size are measured side by side. Larger ones use all threads, one after another.
SMALL_FILE_BYTES = 8 * 10**6
TABLE, REPORT, RECIPE = "measurements.csv", "report.html", "recipe.json"


def measure_slides(
    recipe: Recipe | AnyPath,
    images: Iterable[AnyPath] | AnyPath,
    folder: AnyPath,
    *,
    rois: AnyPath | None = None,
    pixel_size: float | None = None,
    obliquity: float | None = None,
    scheduler: str | None = None,
) -> list[tables.Row]:
    """Measure each image, and write the table, masks, recipe and report to ``folder``.

    Returns the table's rows. An image that cannot be measured gets a ``failed`` row. One that was
    measured into this folder before is skipped, unless something that it depends on has changed.

    Parameters
    ----------
    rois
        A folder with a QuPath export for each image, named ``<image>.geojson``.
    pixel_size
        Micrometres. It replaces what the files say.
    obliquity
        As in ``measure_bone``.
    scheduler
        The address of a dask.distributed scheduler whose workers see the same paths.
    """
    out = Path(folder).resolve()
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
    images = [images] if isinstance(images, str | PathLike) else images
    paths = list({Path(image).resolve(): Path(image).absolute() for image in images}.values())
    if not paths:
        raise HuesegError("Name at least one image.")
    if rois is not None and not Path(rois).is_dir():
        raise HuesegError(f"{rois} is not a folder. Name the folder of the .geojson files.")
    sides(pixel_size)
    check_obliquity(obliquity)
    for name in (MASKS, RECORDS, TABLE, REPORT, RECIPE):
        refuse_overwriting(out / name, paths)
    earlier = _records(out)
    names, stems = _names(paths, earlier), Counter(map(stem, paths))
    titles = Counter(path.name for path in paths)
    jobs = [
        Job(
            recipe,
            path,
            path.name if titles[path.name] == 1 else str(path),
            names[path],
            out,
            *_roi_file(path, rois, stems[stem(path)] > 1),
            pixel_size,
            obliquity,
        )
        for path in paths
    ]
    done = {job.name: earlier[job.name] for job in jobs if _is_done(job, earlier.get(job.name))}
    todo = [job for job in jobs if job.name not in done]
    done.update(_on_threads(todo) if scheduler is None else _on_cluster(todo, scheduler))

    outcomes = [done[job.name] for job in jobs]
    rows = [cells | {"version": VERSION} for outcome in outcomes for cells in outcome.rows]
    recipe.save(out / RECIPE)
    write_text(out / TABLE, tables.as_text(rows))
    write_text(out / REPORT, page(outcomes, recipe.names))
    for place in (out, out / MASKS, out / RECORDS):
        for leftover in place.glob(f"{PARTIAL_PREFIX}*"):  # of a run or a worker that was killed
            shutil.rmtree(leftover, ignore_errors=True)
    return rows


def summary(rows: Sequence[tables.Row], folder: AnyPath) -> str:
    """One line on how a batch went."""
    by_image = groupby(rows, key=lambda cells: cells["image"])
    counts = Counter(tables.worst_status(cells) for _, cells in by_image)
    return (
        f"{counts['ok']} ok, {counts['check']} to check, {counts['failed']} failed. "
        f"See {TABLE} and {REPORT} in {folder}"
    )


def _records(folder: Path) -> dict[str, Outcome]:
    found = {}
    for file in (folder / RECORDS).glob("*.json"):
        with suppress(ValueError):  # a record only saves time: without it the slide is redone
            found[file.stem] = Outcome.model_validate_json(file.read_bytes())
    return found


def _names(paths: Sequence[Path], earlier: dict[str, Outcome]) -> dict[Path, str]:
    """A name for each image's files that no other image has, in this run or an earlier one."""
    names = {Path(outcome.path): name for name, outcome in earlier.items()}
    taken = {name.casefold() for name in earlier}
    for path in paths:
        if path not in names:
            options = (stem(path) + (f"-{n}" if n > 1 else "") for n in count(1))
            names[path] = next(name for name in options if name.casefold() not in taken)
            taken.add(names[path].casefold())
    return names


def _roi_file(
    image: Path, folder: AnyPath | None, twin: bool
) -> tuple[Path | None, tuple[str, ...]]:
    """An image's ROI file, and any doubt about it."""
    if folder is None:
        return None, ()
    for name in (image.name, image.stem, stem(image)):
        if (file := Path(folder, f"{name}.geojson").absolute()).is_file():
            doubt = f"Another image has the same name, so {file.name} may be the other's."
            return file, (doubt,) if twin else ()
    return None, (f"There is no {stem(image)}.geojson, so the whole image was measured.",)


def _is_done(job: Job, outcome: Outcome | None) -> bool:
    with suppress(OSError):
        return bool(outcome and job.mask.exists() and outcome.fingerprint == job.fingerprint())
    return False


def _on_threads(jobs: list[Job]) -> Iterator[tuple[str, Outcome]]:
    def is_small(job: Job) -> bool:
        return job.image.is_file() and job.image.stat().st_size <= SMALL_FILE_BYTES

    groups = [[job for job in jobs if is_small(job)], *([job] for job in jobs if not is_small(job))]
    for group in in_steps([group for group in groups if group]):
        yield from zip((job.name for job in group), thread_map(run, group), strict=True)


def _on_cluster(jobs: list[Job], address: str) -> Iterator[tuple[str, Outcome]]:
    with needing("cluster"):
        from distributed import Client, wait

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HuesegError(
            f"No Dask scheduler answers at {address}. Start one, or leave it out."
        ) from error
    with client:
        pending = {client.submit(run, job, pure=False): job for job in jobs}
        while pending:
            report(1 - len(pending) / len(jobs))
            with suppress(TimeoutError):
                wait(list(pending), timeout=0.5, return_when="FIRST_COMPLETED")
            for future in [future for future in pending if future.done()]:
                job = pending.pop(future)
                try:
                    yield job.name, future.result()
                except Exception as error:  # such as a slide that kills every worker it reaches
                    yield job.name, job.failed(error)
