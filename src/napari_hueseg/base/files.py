"""Writing files so that a crash or a full disk loses nothing."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_hueseg.base.errors import HuesegError
from napari_hueseg.base.types import AnyPath

PARTIAL_PREFIX = ".hueseg-partial-"


@contextmanager
def whole_file(path: AnyPath) -> Iterator[Path]:
    """Give a scratch path to write a file or folder to, and move it to ``path`` when it is done."""
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=final.parent) as scratch:
        draft = Path(scratch, final.name)
        yield draft
        if draft.is_dir() and final.is_dir():
            final.rename(draft.with_name(f"old-{final.name}"))
        draft.replace(final)


def write_text(path: AnyPath, text: str, encoding: str = "utf-8") -> None:
    """Write a text file whole or not at all."""
    with whole_file(path) as draft:
        draft.write_text(text, encoding=encoding, newline="")


def refuse_overwriting(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """Raise if writing ``output`` would replace an input, or write into one that is a folder."""
    target = Path(output).resolve()
    for source in (Path(name).resolve() for name in inputs):
        same = target.exists() and source.exists() and target.samefile(source)
        if same or target.is_relative_to(source) or source.is_relative_to(target):
            raise HuesegError(
                f"Writing {output} would overwrite the input {source.name}. Choose another output."
            )
