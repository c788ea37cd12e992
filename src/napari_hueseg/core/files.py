"""Writing files so that a crash or a full disk loses nothing."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.types import AnyPath

#: How the scratch folder of a write begins. A process that is killed leaves it behind.
PARTIAL_PREFIX = ".hueseg-partial-"
#: Seconds to wait between tries. Virus scanners and sync clients hold a new file for a moment.
_PAUSES = (0.02, 0.1, 0.4)


@contextmanager
def whole_file(path: AnyPath, *, durable: bool = True) -> Iterator[Path]:
    """Give a scratch path to write a file or folder to, and move it to ``path`` when it is done.

    Once the block has ended, ``durable`` content is on the disk and outlasts a power cut.
    """
    final = Path(path).resolve()
    if sys.platform == "win32" and os.path.isreserved(final):
        raise HuesegError(
            f"Windows does not allow a file called {final.name}. Choose another name."
        )
    # Not tempfile's folder: on Windows, what is made in one stays its owner's alone when moved.
    scratch = final.with_name(PARTIAL_PREFIX + secrets.token_hex(4))
    scratch.mkdir(parents=True)
    try:
        draft = scratch / final.name
        yield draft
        if durable:
            if draft.is_dir():
                with ThreadPoolExecutor(16) as pool:  # a disk commits many files as quickly as one
                    list(pool.map(_flush, draft.rglob("*")))
            _flush(draft, through_drive=True)
        if draft.is_dir() and final.is_dir():
            _swap_folders(draft, final)
        else:
            _move(draft, final)
        if durable:
            _flush(final.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: AnyPath, text: str, encoding: str = "utf-8") -> None:
    """Write a text file whole or not at all."""
    with whole_file(path) as draft:
        draft.write_text(text, encoding=encoding, newline="")


def write_bytes(path: AnyPath, content: bytes, *, durable: bool = True) -> None:
    """Write a file whole or not at all."""
    with whole_file(path, durable=durable) as draft:
        draft.write_bytes(content)


def refuse_overwriting(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """Raise if writing ``output`` would replace an input, or write into one that is a folder."""
    target = Path(output).resolve()
    for source in (Path(name).resolve() for name in inputs):
        same = target.exists() and source.exists() and target.samefile(source)
        if same or target.is_relative_to(source) or source.is_relative_to(target):
            raise HuesegError(
                f"Writing {output} would overwrite the input {source.name}. Choose another output."
            )


def _flush(path: Path, through_drive: bool = False) -> None:
    """On macOS, fsync stops at the drive's own cache, which one F_FULLFSYNC then empties."""
    is_folder = path.is_dir()
    with suppress(*[OSError] * is_folder):  # Windows and some network drives cannot flush a folder
        # Windows flushes only what it may write.
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin" and through_drive:
                import fcntl

                with suppress(OSError):  # network drives do not have it
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def _swap_folders(draft: Path, final: Path) -> None:
    old = draft.parent / f"old-{final.name}" / final.name
    old.parent.mkdir()
    _move(final, old)
    try:
        _move(draft, final)
    except BaseException:
        old.replace(final)
        raise


def _move(source: Path, target: Path) -> None:
    for pause in (0, *_PAUSES):
        time.sleep(pause)
        with suppress(PermissionError):
            source.replace(target)
            return
    raise HuesegError(
        f"Cannot replace {target.name}: it is open in another program, or is read-only. "
        "Close it there and try again."
    )
