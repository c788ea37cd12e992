"""Starting a study in a folder, from the results of release 0.1.0 if it holds any.

That release kept each slide's rows and mask, but not its ROIs. The rows stand until the slide is
measured again, and one that had ROIs is not measured again until it has been given them.
"""

import csv
import json
import math
from pathlib import Path
from typing import Any

import shapely
import tifffile

from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import whole_file
from napari_hueseg.core.flags import Flag
from napari_hueseg.study import outputs, pictures
from napari_hueseg.study.editing import with_classes
from napari_hueseg.study.job import Job
from napari_hueseg.study.model import (
    ROIS_LOST,
    Area,
    Given,
    Header,
    Settings,
    SlideEntry,
    changed,
    digest,
    key_of,
)
from napari_hueseg.study.places import folded, free_name, place_of
from napari_hueseg.study.results import MASKS, Fingerprint, Mask, RoiResult, SlideResult, SlideState
from napari_hueseg.study.store import HEADER, LABELS, Store
from napari_hueseg.study.teaching import keep_recipe, note_given

_RELEASE, _RECORDS = "0.1.0", "records"
_TABLE = outputs.TABLES["slide"]

#: A row as that release stored it.
OldRow = dict[str, Any]


def is_study(path: Path) -> bool:
    """Whether this is a study, its ``study.json``, or a results folder of 0.1.0."""
    if path.name == HEADER or (path / HEADER).is_file():
        return path.exists()
    return bool(path.is_dir() and (_table(path / _TABLE) or _records(path)))


def start(store: Store) -> None:
    """Write a new study's first files. ``study.json`` comes last, so a crash can be repeated."""
    folder, records = store.folder, _records(store.folder)
    table = _table(folder / _TABLE)
    if not records and not table:
        return store.save(header=store.header)
    own = [folder / name for name in (_TABLE, outputs.REPORT, outputs.RECIPE)]
    contents = {file.name: file.read_bytes() for file in own if file.is_file()}
    for name, content in contents.items():
        _write(store.data / _RELEASE / name, content)
    outputs.claim(store, contents)
    header = _header(store, table)
    taught = note_given(store, header)
    listed_masks = {row.get("mask") for row in table}
    entries = []
    for order, (name, record) in enumerate(records, 1):
        image = Path(record["path"])
        entry = SlideEntry(name=name, order=order, image=place_of(image, folder))
        job = Job(store.data, image, None, entry, header, taught, None)
        entries.append(_slide(store, job, record, record["rows"][0]["mask"] in listed_masks))
    taken, measured = {folded(e.name) for e in entries}, {r["rows"][0]["image"] for _, r in records}
    for row in table:  # a failed slide left no record, and so no path
        if row["status"] == "failed" and row["image"] not in measured:
            name = free_name(Path(row["image"]).stem.removesuffix(".ome"), taken)
            taken.add(folded(name))
            beside = Path(records[-1][1]["path"]).parent if records else folder
            place = place_of(beside / row["image"], folder)
            entries.append(SlideEntry(name=name, order=len(entries) + 1, image=place))
            store.save_state(name, SlideState(error=row["reason"]))
    titles = {r["rows"][0]["image"]: name for name, r in records}
    listed = [
        titles.get(row["image"]) or Path(row["image"]).stem.removesuffix(".ome") for row in table
    ]
    ranks = {name: rank for rank, name in enumerate(listed)}
    entries.sort(key=lambda entry: ranks.get(entry.name, -1))
    return store.save(*(changed(e, order=n) for n, e in enumerate(entries, 1)), header=header)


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


def _header(store: Store, table: list[OldRow]) -> Header:
    factors = [float(row["k"]) for row in table if row.get("k")]
    header = changed(store.header, settings=Settings(obliquity=factors[0] if factors else None))
    if not (file := store.folder / outputs.RECIPE).exists():  # a batch that never finished
        return header
    recipe = Recipe.load(file)
    header, ids = with_classes(header, recipe.names, recipe.roles)
    return changed(header, given=Given(revision=keep_recipe(store, recipe), ids=tuple(ids)))


def _slide(store: Store, job: Job, record: Any, in_table: bool) -> SlideEntry:
    """Store a slide's old result, and return its entry."""
    rows, published = record["rows"], store.folder / MASKS / f"{job.entry.name}.ome.tif"
    size = None if math.isnan(rows[0]["pixel size"]) else rows[0]["pixel size"]
    content, shape, is_ours = _mask(published)
    file = key_of(job.entry.name, _RELEASE)
    if content:
        _write(store.data / LABELS / f"{file}.ome.tif", content)
        _write(store.data / _RELEASE / MASKS / published.name, content)
    pictures.save(store.data, file, pictures.Pictures(overview=tuple(record.get("pictures", ()))))
    rois = tuple(_roi(row, size is not None) for row in rows)
    whole = math.prod(shape) * (size or 1) ** 2
    had_rois = [row["roi"] for row in rows] != ["whole image"] or rois[0].sums[
        "T.Ar"
    ] < 0.999 * whole
    lost = Flag(
        ROIS_LOST,
        "Release 0.1.0 did not keep this slide's ROIs. Import them again to measure it anew.",
    )
    entry = changed(
        job.entry, roi_problem=lost if had_rois else None, width=(size or 0) * shape[1] or None
    )
    job = job._replace(entry=entry)
    mask = Mask(
        key=job.mask_key,
        file=file,
        fingerprint=Fingerprint(),
        release=_RELEASE,
        recipe=job.taught.revision if job.taught and in_table else "",
        ids=tuple(c.id for c in job.header.classes),
        shape=None,
        stated_size=None,
        section=(Area.of("whole image", shapely.box(0, 0, 2**30, 2**30)),),
    )
    result = SlideResult(
        key=job.key,
        mask=mask,
        file=file,
        content=digest(content),
        pictures=file,
        pixel_size=size,
        rois=rois,
    )
    contents = (digest(content),) if is_ours else ()
    store.save_state(
        entry.name, SlideState(result=result, published=published.name, contents=contents)
    )
    return entry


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
        if key in ("T.Ar", "B.Ar", "O.Ar") or key.startswith("area of "):
            sums[key] = row[key] * millimetre**2
    flags = (Flag("earlier-release", row["reason"]),) if row["reason"] else ()
    return RoiResult(area=Area.of(row["roi"], shapely.MultiPolygon()), sums=sums, flags=flags)


def _write(file: Path, content: bytes) -> None:
    with whole_file(file) as draft:
        draft.write_bytes(content)
