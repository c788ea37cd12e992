"""A study's folder: reading it, and changing it atomically, one writer at a time."""

import json
import shutil
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import PARTIAL_PREFIX, whole_file, write_text
from napari_hueseg.core.records import Record
from napari_hueseg.image.paint import Paint
from napari_hueseg.study.model import EMPTY, VERSION, Header, SlideEntry, digest, fault_of
from napari_hueseg.study.places import folded
from napari_hueseg.study.results import SlideState

HEADER, DATA = "study.json", "study-data"
#: The folders of ``DATA``. Files in the last four are named for their content and never change.
SLIDES, RESULTS, MARKS, RECIPES, LABELS, PICTURES = (
    "slides",
    "results",
    "marks",
    "recipes",
    "labels",
    "pictures",
)
#: Long enough for another program's single change, but not for its batch.
_LOCK_SECONDS = 0.5


class Store:
    """The folder's content in memory. ``refresh`` picks up what other programs have changed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, folder / DATA
        self.header = EMPTY
        #: In the order added. A change replaces the dict, so any thread can go through it.
        self.entries: dict[str, SlideEntry] = {}
        #: The ``folded`` names in use, and the slides that have, or had, a file of each name.
        self.taken: set[str] = set()
        self.by_file_name: defaultdict[str, set[str]] = defaultdict(set)
        self._states: dict[str, SlideState] = {}
        self._journal, self._token_file = self.data / "journal.json", self.data / "changed"
        self._token: bytes | None = None
        self._is_started = False
        self._lock = FileLock(self.data / "lock", timeout=_LOCK_SECONDS, thread_local=False)
        self._mutex = threading.RLock()

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keep other programs from writing. The system frees the lock of a process that dies."""
        with self._mutex:
            first = not self._lock.is_locked
            if self._is_started and not (self.folder / HEADER).exists():
                raise HuesegError(f"The study is no longer at {self.folder}. Open it again.")
            self.data.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise HuesegError(
                    f"The study {self.folder.name} is in use by another program, such as a viewer "
                    "or a batch. Close that one, or wait until it has finished."
                ) from None
        try:
            if first:
                self.refresh()
            yield
        finally:
            with self._mutex:
                self._lock.release()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """For reading and then saving, with no other thread or program in between."""
        with self._mutex, self.owned():
            self.refresh()
            yield

    def refresh(self) -> None:
        """Read the folder, unless nothing in it has changed."""
        with self._mutex:
            token = self._token_file.read_bytes() if self._token_file.exists() else b""
            if token == self._token or not (self.folder / HEADER).exists():
                return
            pending = self._pending()
            header = _read_header(self.folder / HEADER, pending.get(HEADER))
            files = {f"{DATA}/{SLIDES}/{f.name}" for f in (self.data / SLIDES).glob("[!.]*.json")}
            entries = [
                _read(SlideEntry, self.folder / name, pending.get(name))
                for name in files | pending.keys() - {HEADER}
            ]
            self.entries = {e.name: e for e in sorted(entries, key=lambda entry: entry.order)}
            self.header, self._states, self._token = header, {}, token
            self._is_started, self.taken = True, set()
            self._index(entries)

    def save(self, *entries: SlideEntry, header: Header | None = None) -> None:
        """Replace entries and the header together: after a crash, all are there or none."""
        entries = tuple(entry for entry in entries if entry != self.entries.get(entry.name))
        texts = {f"{DATA}/{SLIDES}/{entry.name}.json": _text(entry) for entry in entries}
        if header and (header != self.header or not (self.folder / HEADER).exists()):
            texts[HEADER] = _text(header)
        if not texts:
            return
        with self._announced():
            self._finish_journal()
            if len(texts) == 1:
                write_text(self.folder / next(iter(texts)), *texts.values())
            else:
                write_text(self._journal, json.dumps(texts))
                with suppress(OSError):  # it is saved; the next change tries the files again
                    self._finish_journal()
            self.header = header or self.header
            if any(entry.name not in self.entries for entry in entries):
                self.entries = dict(self.entries)
            self.entries.update((entry.name, entry) for entry in entries)
            self._index(entries)

    def remove(self, name: str) -> None:
        """Delete a slide's entry and its results."""
        with self._announced():
            self._finish_journal()
            (self.data / SLIDES / f"{name}.json").unlink()
            (self.data / RESULTS / f"{name}.json").unlink(missing_ok=True)
            self.entries = {key: entry for key, entry in self.entries.items() if key != name}
            self._states.pop(name, None)
            self.taken.discard(folded(name))

    def state(self, name: str) -> SlideState:
        """What has been worked out for a slide."""
        with self._mutex:
            if name not in self._states:
                file = self.data / RESULTS / f"{name}.json"
                self._states[name] = _read(SlideState, file) if file.exists() else SlideState()
            return self._states[name]

    def save_state(self, name: str, state: SlideState) -> None:
        with self._announced():
            write_text(self.data / RESULTS / f"{name}.json", state.model_dump_json())
            self._states[name] = state

    def paint(self, name: str) -> Paint:
        """The marks that an entry names."""
        return read_paint(self.data, name)

    def keep_paint(self, paint: Paint) -> str:
        """Write marks, and return the name for an entry to hold."""
        return self.keep(MARKS, ".npz", paint.to_bytes()) if paint else ""

    def keep(self, folder: str, extension: str, content: bytes) -> str:
        """Write a file that is named for its content, and return that name."""
        name = digest(content)
        with whole_file(self.data / folder / f"{name}{extension}") as draft:
            draft.write_bytes(content)
        return name

    def tidy(self, used: Mapping[str, set[str]], before: float) -> None:
        """Delete the files of each folder that are not ``used``, and drafts that a crash left.

        Those written since the time ``before`` stay, as a job that is running may need them.
        """
        with self.changing():
            for folder, names in used.items():
                for file in (self.data / folder).glob("[!.]*"):
                    if file.name.partition(".")[0] not in names and file.stat().st_mtime < before:
                        with suppress(OSError):  # on Windows, while it is being read
                            file.unlink()
            for pattern in ("", "masks/", f"{DATA}/", f"{DATA}/*/"):
                for draft in self.folder.glob(f"{pattern}{PARTIAL_PREFIX}*"):
                    with suppress(OSError):
                        if draft.stat().st_mtime < before:
                            shutil.rmtree(draft)

    def next_order(self) -> int:
        """The ``order`` of the next slide to be added."""
        return next(reversed(self.entries.values())).order + 1 if self.entries else 1

    def _index(self, entries: Iterable[SlideEntry]) -> None:
        for entry in entries:
            self.taken.add(folded(entry.name))
            self.by_file_name[entry.image.file_name].add(entry.name)

    @contextmanager
    def _announced(self) -> Iterator[None]:
        """Tell other programs of a change: before it, in case of a crash, and again after."""
        with self.changing():
            self._token_file.write_bytes(uuid.uuid4().bytes)
            yield
            with suppress(OSError):
                self._token_file.write_bytes(token := uuid.uuid4().bytes)
                self._token = token

    def _pending(self) -> dict[str, str]:
        """A change to several files that is saved, though they may not all show it yet."""
        try:
            texts: dict[str, str] = json.loads(self._journal.read_bytes())
        except FileNotFoundError:
            return {}
        slides = Path(DATA, SLIDES)
        return {n: text for n, text in texts.items() if n == HEADER or Path(n).parent == slides}

    def _finish_journal(self) -> None:
        for name, text in self._pending().items():
            write_text(self.folder / name, text)
        self._journal.unlink(missing_ok=True)


def read_paint(data: Path, name: str) -> Paint:
    """The marks that an entry names, from a study's ``DATA`` folder."""
    if not name:
        return Paint()
    with reading(file := data / MARKS / f"{name}.npz"):
        return Paint.from_bytes(file.read_bytes())


def _text(record: Record) -> str:
    return record.model_dump_json(indent=1) + "\n"


def _read[R: Record](kind: type[R], file: Path, text: str | None = None) -> R:
    with reading(file):
        try:
            return kind.model_validate(json.loads(text or file.read_bytes()))
        except ValidationError as error:
            raise HuesegError(f"it is not as a study writes it. {fault_of(error)}") from None


def _read_header(file: Path, text: str | None) -> Header:
    with reading(file):
        fields = json.loads(text or file.read_bytes())
        if isinstance(version := fields.get("version"), int) and version > VERSION:
            raise HuesegError(
                f"its version is {version}, and this release reads up to {VERSION}. "
                "Upgrade napari-hueseg."
            )
    return _read(Header, file, text)
