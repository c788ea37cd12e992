"""The errors that users see."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class HuesegError(ValueError):
    """Input that cannot be used. The message names the cause and, if there is one, the fix."""


class SeveralScenes(HuesegError):
    """A file holds several sections, and none was named."""

    def __init__(self, file: str, scenes: Sequence[str]) -> None:
        super().__init__(file, list(scenes))
        #: The sections' names, any of which ``open_image`` takes as its ``scene``.
        self.scenes = list(scenes)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} holds {len(self.scenes)} separate images, or scenes: "
            f"{numbered(self.scenes)}. Name the scene that you want, or add the file to a study, "
            "which takes each as a slide."
        )


class Cancelled(BaseException):
    """The user stopped the job. Like ``KeyboardInterrupt``, it passes ``except Exception``."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read. Decoders raise all sorts."""
    try:
        yield
    except _ReadError, SeveralScenes:
        raise
    except Exception as error:
        raise _ReadError(f"Cannot read {path.name}: {describe(error)}") from error


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Say which extra to install if an import inside the block fails."""
    try:
        yield
    except ImportError as error:
        raise HuesegError(
            f"{error}. Install napari-hueseg again with the [{extra}] extra."
        ) from error


class _ReadError(HuesegError):
    """An error that already names its file."""


def describe(error: BaseException) -> str:
    """One line about an error, for a table or a status bar."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try a smaller region or a coarser resolution."
    return str(error) or type(error).__name__


def numbered(names: Sequence[str]) -> str:
    """The first few of some names with their numbers, for a message."""
    listed = ", ".join(f'{number} "{name}"' for number, name in enumerate(names[:12]))
    return listed + ", …" * (len(names) > 12)
