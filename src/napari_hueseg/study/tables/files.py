"""The content of a study's CSV files."""

import csv
import io
from collections.abc import Sequence

from napari_hueseg.io.tables import Row, as_csv
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.tables.tables import Tables

_OF_ANIMALS = {"animals.csv": "animal", "groups.csv": "group", "statistics.csv": "index"}


def rows(snapshot: Snapshot, by: str, extra: Sequence[Row] = ()) -> list[Row]:
    """The table by "slide", "animal", "group" or "index". All its rows have the same columns."""
    return Tables(snapshot).rows(by, extra)


def csv_files(snapshot: Snapshot, extra: Sequence[Row] = ()) -> dict[str, bytes]:
    """By the files' usual names. Only a study that has had animals or groups gets their tables."""
    tables = Tables(snapshot)
    files = {"measurements.csv": as_csv(tables.rows("slide", extra))}
    described = any(slide.entry.animal or slide.entry.group for slide in snapshot.slides)
    for name, by in _OF_ANIMALS.items():
        if described or name in snapshot.header.outputs:
            files[name] = as_csv(tables.rows(by))
    return files


def marked_out_of_date(content: bytes) -> bytes:
    """One of ``csv_files`` in which no row is ``ok`` any more."""
    lines = list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    if not lines or not {"status", "reason", "flags"} <= set(lines[0]):
        return content
    status, reason, flags = map(lines[0].index, ("status", "reason", "flags"))
    for line in (line for line in lines[1:] if len(line) == len(lines[0])):
        if line[status] != "failed" and "out-of-date" not in line[flags].split():
            line[status], line[flags] = "check", f"{line[flags]} out-of-date".strip()
            line[reason] = f"{line[reason]} The study has changed since. Update it.".strip()
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode("utf-8-sig")
