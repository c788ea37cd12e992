"""The user's work in a study's folder: read whole, and changed atomically by one writer."""

import json
import os
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError
from pydantic_core import from_json

from napari_hueseg.core.errors import HuesegError, reading
from napari_hueseg.core.files import write_text
from napari_hueseg.core.records import Record
from napari_hueseg.study.folder import DATA, HEADER, Folder
from napari_hueseg.study.model import EMPTY, Header, SlideEntry, fault_of
from napari_hueseg.study.places import folded, shown
from napari_hueseg.study.results import SlideState

SLIDES = f"{DATA}/slides"
#: Long enough for another program's single change, but not for its batch.
_LOCK_SECONDS = 0.5


class Store:
    """The folder's content in memory. ``refresh`` picks up what other programs have changed."""

    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.header = EMPTY
        #: In the order added. Go through it only under the ``mutex``.
        self.entries: dict[str, SlideEntry] = {}
        #: Files among the entries that are not the study's own, such as a sync client's copies.
        self.strays: list[str] = []
        #: Counts the changes in memory, so that what follows from them can be kept until the next.
        self.revision = 0
        #: Counts only the changes to the user's work.
        self.edits = 0
        #: Called before the user's work or a result changes on disk, and after any change.
        self.before_change: Callable[[], None] = lambda: None
        self.listeners: list[Callable[[], None]] = []
        self.mutex = threading.RLock()
        self._states: dict[str, SlideState] = {}
        data = self.folder.data
        self._journal, self._token_file = data / "journal.json", data / "changed"
        self._token: bytes | None = None
        self._lock = FileLock(data / "lock", timeout=_LOCK_SECONDS, thread_local=False)
        self._depth = self._announced_revision = 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other programs from writing. The system frees the lock of a process that dies."""
        path = self.folder.path
        with self.mutex:
            if self._token is not None and not (path / HEADER).exists():
                raise HuesegError(f"The study is no longer at {path}. Open it again.")
            self.folder.data.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise HuesegError(
                    f"The study {path.name} is in use by another program, such as a viewer "
                    "or a batch. Close that one, or wait until it has finished."
                ) from None
        try:
            yield
        finally:
            with self.mutex:
                self._lock.release()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """For reading and then saving, with no other thread or program in between."""
        with self.mutex:
            self._depth += 1
            try:
                with self.locked():
                    self.refresh()
                    yield
            finally:
                self._depth -= 1
                self.announce()

    def announce(self) -> None:
        """Tell the listeners if anything has changed, unless a change is under way."""
        with self.mutex:
            if not self._depth and self._announced_revision != self.revision:
                self._announced_revision = self.revision
                for listener in self.listeners:
                    listener()

    def refresh(self) -> None:
        """Read the folder, unless nothing in it has changed."""
        with self.mutex:
            token = self._token_file.read_bytes() if self._token_file.exists() else b""
            if token == self._token or not (self.folder.path / HEADER).exists():
                return
            texts = self.texts()
            header = _parsed(Header, HEADER, texts.pop(HEADER))
            entries, strays = [], []
            for file, text in texts.items():
                if is_copy(file, text):
                    strays.append(shown(file))
                else:
                    entries.append(_parsed(SlideEntry, file, text))
            self.entries = {e.name: e for e in sorted(entries, key=lambda entry: entry.order)}
            self.header, self.strays, self._states, self._token = header, strays, {}, token
            self.revision += 1

    def texts(self) -> dict[str, str | bytes]:
        """The header and the entries, by their paths from the study's folder."""
        slides = self.folder.path / SLIDES
        texts: dict[str, str | bytes] = {HEADER: (self.folder.path / HEADER).read_bytes()}
        for file in os.scandir(slides) if slides.exists() else ():
            if file.name.endswith(".json") and not file.name.startswith("."):
                with open(file, "rb", buffering=0) as stream:  # noqa: PTH123  # thrice as quick
                    texts[f"{SLIDES}/{file.name}"] = stream.read()
        return texts | self._pending()

    def save(self, *entries: SlideEntry, header: Header | None = None) -> None:
        """Replace entries and the header together: after a crash, all are there or none."""
        with self.changing():
            entries = tuple(entry for entry in entries if entry != self.entries.get(entry.name))
            records: dict[str, Record] = {entry_file(entry.name): entry for entry in entries}
            if header and header != self.header:
                records[HEADER] = header
            if records:
                self.before_change()
                with self._published():
                    self.write(records)
                    names_outputs = header is not None and header.outputs != self.header.outputs
                    self.header, self.edits = (
                        header or self.header,
                        self.edits + (not names_outputs),
                    )
                    self.entries.update((entry.name, entry) for entry in entries)

    def write(self, records: Mapping[str, Record]) -> None:
        """The writing of ``save``, which a migration also uses."""
        texts = {file: record.model_dump_json(indent=1) + "\n" for file, record in records.items()}
        self.finish_journal()
        if len(texts) == 1:
            return write_text(self.folder.path / next(iter(texts)), *texts.values())
        write_text(self._journal, json.dumps(texts))
        with suppress(OSError):  # it is saved; the next change tries the files again
            self.finish_journal()

    def remove(self, name: str) -> None:
        """Delete a slide's entry and its results."""
        with self.changing():
            self.before_change()
            with self._published():
                self.finish_journal()
                self.folder.derived.path("results", name).unlink(missing_ok=True)
                (self.folder.path / entry_file(name)).unlink()
                del self.entries[name]
                self._states.pop(name, None)

    def state(self, name: str) -> SlideState:
        """What has been worked out for a slide."""
        if name not in self._states:
            with self.mutex:
                state = self.folder.derived.read("results", name, SlideState)
                self._states.setdefault(name, state or SlideState())
        return self._states[name]

    def save_state(self, name: str, state: SlideState) -> None:
        with self.changing():
            if state != (last := self.state(name)):
                if (state.result, state.error) != (last.result, last.error):
                    self.before_change()
                with self._published():
                    self.folder.derived.write("results", name, state)
                    self._states[name] = state

    @contextmanager
    def _published(self) -> Iterator[None]:
        """Tell other programs of a change: before it, in case of a crash, and again after."""
        self._token_file.write_bytes(uuid.uuid4().bytes)
        yield
        self.revision += 1
        with suppress(OSError):
            self._token_file.write_bytes(token := uuid.uuid4().bytes)
            self._token = token

    def _pending(self) -> dict[str, str]:
        """A change to several files that is saved, though they may not all show it yet."""
        try:
            texts: dict[str, str] = json.loads(self._journal.read_bytes())
        except FileNotFoundError:
            return {}
        return {n: t for n, t in texts.items() if n == HEADER or Path(n).parent == Path(SLIDES)}

    def finish_journal(self) -> None:
        for name, text in self._pending().items():
            write_text(self.folder.path / name, text)
        self._journal.unlink(missing_ok=True)


def entry_file(name: str) -> str:
    return f"{SLIDES}/{name}.json"


def is_copy(file: str, text: str | bytes) -> bool:
    """Whether a file holds the entry of a slide that it is not named for."""
    with suppress(ValueError, TypeError, KeyError):
        return folded(entry_file(from_json(text)["name"])) != folded(file)
    return False


def _parsed[R: Record](kind: type[R], file: str, text: str | bytes) -> R:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        with reading(Path(file)):
            raise HuesegError(f"it is not as a study writes it. {fault_of(error)}") from None
