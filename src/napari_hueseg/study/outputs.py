"""The files that a study writes for its users. None ever replaces a file or an edit of theirs."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from napari_hueseg.core.errors import HuesegError, describe
from napari_hueseg.core.files import whole_file, write_text
from napari_hueseg.io.tables import Row, as_csv
from napari_hueseg.study import table
from napari_hueseg.study.job import Job
from napari_hueseg.study.model import changed, digest
from napari_hueseg.study.places import folded, shown
from napari_hueseg.study.results import MASKS, SlideResult
from napari_hueseg.study.standing import Standing
from napari_hueseg.study.store import RECIPES, Store

TABLES = {"slide": "measurements.csv", "animal": "animals.csv", "group": "groups.csv"}
REPORT, RECIPE = "report.html", "recipe.json"
_LEDGER = "outputs.json"


class NotWritten(HuesegError):
    """An output could not be replaced, though the results are safe in the study."""


def record(store: Store, job: Job, outcome: SlideResult | str) -> None:
    """Save a slide's result or its error, and copy its mask to where users look for it."""
    before = store.state(job.entry.name)
    if isinstance(outcome, str):
        return store.save_state(job.entry.name, changed(before, error=shown(outcome)))
    state = changed(before, result=outcome, error="")
    found = _content(store.folder / MASKS / state.published) if state.published else None
    if state.published and found and found not in state.contents:
        state = changed(state, published=None, edited=state.published)
    if state.edited and not (store.folder / MASKS / state.edited).exists():
        state = changed(state, edited=None)
    if not state.published:
        state, found = changed(state, published=_free_mask_name(store, job.entry.name)), None
    contents = (outcome.content,) if found in (None, outcome.content) else (outcome.content, found)
    if (state := changed(state, contents=contents)) != before:
        store.save_state(job.entry.name, state)
    if found != outcome.content:
        _write(
            store.folder / MASKS / str(state.published), job.labels_file(outcome.file).read_bytes()
        )
    return None


def write_tables(
    store: Store, standings: list[Standing], revision: str, extra: Sequence[Row]
) -> list[Row]:
    """Write a recipe, the table by slide with ``extra`` rows, and any pooled tables."""
    rows = table.rows(standings, store.header, "slide", extra)
    files = {TABLES["slide"]: as_csv(rows)}
    if revision:
        files[RECIPE] = (store.data / RECIPES / f"{revision}.json").read_bytes()
    if any(e.animal or e.group for e in store.entries.values()) or TABLES["group"] in _ledger(
        store
    ):
        for by in ("animal", "group"):
            files[TABLES[by]] = as_csv(table.rows(standings, store.header, by))
    write_all([partial(write, store, name, content) for name, content in files.items()])
    return rows


def write_all(writers: Sequence[Callable[[], object]]) -> None:
    """Call each, so that one file that is held open does not keep the others from being written."""
    faults = []
    for writer in writers:
        try:
            writer()
        except NotWritten as error:
            faults.append(str(error))
    if faults:
        raise NotWritten(" ".join(faults))


def path_of_output(store: Store, usual: str) -> Path:
    """Where an output is, which is elsewhere than usual if the user has a file of that name."""
    return store.folder / _ledger(store).get(usual, [usual])[0]


def claim(store: Store, contents: dict[str, bytes]) -> None:
    """Note that files with these names and contents are the study's own."""
    ledger = {name: [name, digest(content)] for name, content in contents.items()}
    write_text(store.data / _LEDGER, json.dumps(ledger))


def write(store: Store, usual: str, content: bytes) -> None:
    """Write an output. If the user has changed the last one, that is kept beside it."""
    with store.changing():
        ledger = _ledger(store)
        name, *ours = ledger.get(usual) or [next(_free(store.folder / usual, "")).name]
        file, new = store.folder / Path(name).name, digest(content)
        found = _content(file)
        if found and found not in (new, *ours):
            _write(next(_free(file, "-edited")), file.read_bytes())
        # Both contents count as ours until the new one is in place.
        if (entry := [name, new, *([found] if found not in (None, new) else [])]) != ledger.get(
            usual
        ):
            write_text(store.data / _LEDGER, json.dumps(ledger | {usual: entry}))
        if found != new:
            _write(file, content)


def _ledger(store: Store) -> dict[str, list[str]]:
    """For each output's usual name, its real name and then the contents that we gave it."""
    file = store.data / _LEDGER
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def _content(file: Path) -> str | None:
    """None for a file that is missing or empty, and so holds no one's work."""
    return digest(file.read_bytes()) if file.is_file() and file.stat().st_size else None


def _free(file: Path, mark: str) -> Iterator[Path]:
    """Paths like this one that are not in use."""
    stem, _, extension = file.name.rpartition(".")
    for number in count(1):
        path = file.with_name(f"{stem}{mark}{f'-{number}' if number > 1 else ''}.{extension}")
        if not path.exists():
            yield path


def _free_mask_name(store: Store, slide: str) -> str:
    for number in count(1):
        stem = slide if number == 1 else f"{slide}-{number}"
        if not (store.folder / MASKS / f"{stem}.ome.tif").exists() and (
            number == 1 or folded(stem) not in map(folded, store.entries)
        ):
            return f"{stem}.ome.tif"
    raise AssertionError


def _write(file: Path, content: bytes) -> None:
    try:
        with whole_file(file) as draft:
            draft.write_bytes(content)
    except (OSError, HuesegError) as error:
        raise NotWritten(
            f"{file.name} could not be written ({describe(error).rstrip('.')}). The results are "
            "safe in the study: close any program that has it open, and update the study."
        ) from error
