"""A results folder of release 0.1.0.

That release kept each slide's rows and mask, but not its ROIs. The rows stand until the slide is
measured again, and one that had ROIs is not measured again until it has been given them.
"""

import csv
import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import shapely
import tifffile

from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import write_bytes
from napari_hueseg.core.flags import Flag
from napari_hueseg.core.records import Record
from napari_hueseg.study import outputs
from napari_hueseg.study.commands.records import with_classes
from napari_hueseg.study.folder import HEADER, MASKS, Folder
from napari_hueseg.study.images import find
from napari_hueseg.study.keys import digest
from napari_hueseg.study.model import (
    EMPTY,
    ROIS_LOST,
    Area,
    Given,
    Header,
    Settings,
    SlideEntry,
    changed,
)
from napari_hueseg.study.places import folded, free_name, place_of
from napari_hueseg.study.report.pictures import Picture, Pictures
from napari_hueseg.study.results import Mask, Published, RoiResult, SlideResult, SlideState
from napari_hueseg.study.stages.job import Job, SlideInputs
from napari_hueseg.study.stages.teaching import plan_of, working_resolution
from napari_hueseg.study.store import Store, entry_file

_RELEASE, _RECORDS = "0.1.0", "records"

#: A row as that release stored it.
type OldRow = dict[str, Any]


def holds_results(folder: Path) -> bool:
    return bool(_table(folder / outputs.TABLE) or _records(folder))


def migrate(store: Store) -> None:
    folder = store.folder
    records, table = _records(folder.path), _table(folder.path / outputs.TABLE)
    own = [
        n for n in (outputs.TABLE, outputs.REPORT, outputs.RECIPE) if (folder.path / n).is_file()
    ]
    for name in own:
        write_bytes(folder.data / _RELEASE / name, content := (folder.path / name).read_bytes())
        outputs.claim(folder, name, digest(content))
    header = changed(_header(folder, table), outputs={name: name for name in own})
    plan = plan_of(folder, header, {}, working_resolution(folder, header, []))

    def job_of(name: str, image: Path, **fields: object) -> Job:
        entry = SlideEntry(name=name, mask_name=name, order=0, file=place_of(image, folder.path))
        found = find(entry, folder.path, None)
        entry = changed(entry, image=found.sighting and found.sighting.image, **fields)
        return Job(SlideInputs(folder, header, entry, found), plan, None)

    entries, listed_masks = {}, {row.get("mask") for row in table}
    for name, record in records:
        job = _measured(partial(job_of, name, Path(record["path"])), record, listed_masks)
        entries[name] = job.inputs.entry
    titles = {record["rows"][0]["image"]: name for name, record in records}
    beside = Path(records[-1][1]["path"]).parent if records else folder.path
    for row in table:  # a failed slide left no record, and so no path
        if row["status"] == "failed" and row["image"] not in titles:
            stem = Path(row["image"]).stem.removesuffix(".ome")
            name = free_name(stem, lambda name: folded(name) in map(folded, entries))
            job, titles[row["image"]] = job_of(name, beside / row["image"]), name
            state = SlideState(error=row["reason"], error_key=job.attempt_key)
            folder.derived.write("results", name, state)
            entries[name] = job.inputs.entry
    ranks = {titles.get(row["image"]): rank for rank, row in enumerate(table)}
    files: dict[str, Record] = {
        entry_file(name): changed(entries[name], order=order)
        for order, name in enumerate(sorted(entries, key=lambda name: ranks.get(name, -1)), 1)
    }
    store.write(files | {HEADER: header})


def _records(folder: Path) -> list[tuple[str, Any]]:
    found = []
    for file in sorted((folder / _RECORDS).glob("[!.]*.json")):
        try:
            record = json.loads(file.read_bytes())
        except ValueError:
            continue  # the user's own, or damaged, which that release passed over too
        if isinstance(record, dict) and record.keys() >= {"path", "fingerprint", "rows"}:
            found.append((file.stem, record))
    return found


def _table(file: Path) -> list[OldRow]:
    """The rows of the last batch, or none if this is not a table of that release."""
    if not file.is_file():
        return []
    with file.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        rows = list(csv.DictReader(stream))
    ours = (
        rows
        and rows[0].keys() >= {"image", "status", "reason", "version"}
        and "slide" not in rows[0]
    )
    return [row | {"image": row["image"].removeprefix("'")} for row in rows] if ours else []


def _header(folder: Folder, table: list[OldRow]) -> Header:
    factors = [float(row["k"]) for row in table if row.get("k")]
    header = changed(EMPTY, settings=Settings(obliquity=factors[0] if factors else None))
    if not (file := folder.path / outputs.RECIPE).exists():  # a batch that never finished
        return header
    recipe = Recipe.load(file)
    content = recipe.to_json().encode()
    write_bytes(folder.recipe_file(digest(content)), content)
    header, ids = with_classes(header, recipe.names, recipe.roles)
    return changed(header, given=Given(revision=digest(content), ids=tuple(ids)))


def _measured(job_with: Callable[..., Job], record: Any, listed_masks: set[Any]) -> Job:
    """Store a slide's old result, under the key of the job that is returned."""
    rows, job = record["rows"], job_with()
    folder, file = job.inputs.folder, f"{job.name}.ome.tif"
    size = None if math.isnan(rows[0]["pixel size"]) else rows[0]["pixel size"]
    content, shape, is_ours = _mask(folder.path / MASKS / file)
    if content:
        folder.derived.write("labels", digest(content), content)
        write_bytes(folder.data / _RELEASE / MASKS / file, content)
    if is_ours:
        outputs.claim(folder, f"{MASKS}/{file}", digest(content))
    rois, whole = [_roi(row, size is not None) for row in rows], math.prod(shape) * (size or 1) ** 2
    is_whole = [row["roi"] for row in rows] == ["whole image"] and rois[0].sums[
        "T.Ar"
    ] >= 0.999 * whole
    text = "Release 0.1.0 did not keep this slide's ROIs. Import them again to measure it anew."
    problem = None if is_whole else Flag(ROIS_LOST, text)
    job = job_with(roi_problem=problem, width=(size or 0) * shape[1] or None)
    mask = Mask(
        key=job.mask_key,
        content=digest(content),
        release=_RELEASE,
        recipe=job.recipe.key if job.recipe and rows[0]["mask"] in listed_masks else "",
        ids=tuple(c.id for c in job.inputs.header.classes),
        shape=None,
        section=(Area.of("whole image", shapely.box(0, 0, 2**30, 2**30)),),
    )
    result = SlideResult(
        key=job.key,
        release=_RELEASE,
        mask=mask,
        content=mask.content,
        present=mask.ids,
        pixel_size=size,
        rois=tuple(rois),
    )
    state = SlideState(
        result=result, published=Published(name=file, content=mask.content, stamp="")
    )
    folder.derived.write("masks", mask.key, mask)
    if width := shape[1] * (size or 1):
        overview = tuple(Picture(jpeg=jpeg, width=width) for jpeg in record.get("pictures", ()))
        folder.derived.write(
            "pictures", job.key, Pictures(overview=overview, calibrated=bool(size))
        )
    folder.derived.write("results", job.name, state)
    return job


def _mask(file: Path) -> tuple[bytes, tuple[int, ...], bool]:
    """An old mask's content and shape, and whether it is still as that release wrote it."""
    try:
        with reading(file), tifffile.TiffFile(file) as tiff:
            is_ours = "napari-hueseg/classes" in (tiff.ome_metadata or "")
            return file.read_bytes(), tiff.series[0].shape[-2:], is_ours
    except HuesegError:
        return b"", (0, 0), False


def _roi(row: OldRow, calibrated: bool) -> RoiResult:
    """The sums behind a row's areas and lengths, which it has in millimetres."""
    millimetre = 1e3 if calibrated else 1
    sums: dict[str, float] = {key: row[key] * millimetre for key in ("B.Pm", "O.Pm") if key in row}
    for key in row:
        if key in ("T.Ar", "B.Ar", "Ma.Ar", "O.Ar") or key.startswith("area of "):
            sums[key] = row[key] * millimetre**2
    flags = (Flag("earlier-release", row["reason"]),) if row["reason"] else ()
    return RoiResult(area=Area.of(row["roi"], shapely.MultiPolygon()), sums=sums, flags=flags)
