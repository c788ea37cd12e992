"""The ``hueseg`` command. Heavy imports wait until a command needs them, so help is quick."""

import gc
import io
import sys

import typer

from napari_hueseg.cli import segment, study
from napari_hueseg.core.errors import HuesegError, describe

app = typer.Typer(
    help="Segment colour images without training, and measure bone on slides.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
study.register(app)
segment.register(app)


def main() -> None:
    """Run the command, with a one-line message for anything that the user can put right."""
    gc.set_threshold(100_000)  # importing numba would otherwise set off many full collections
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows console lacks many letters
    try:
        app()
    except (HuesegError, OSError, MemoryError) as error:
        sys.exit(f"Error: {describe(error)}")
    finally:
        gc.freeze()  # and so would the exit
