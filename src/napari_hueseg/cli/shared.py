"""What the commands share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

PixelSizeOption = Annotated[
    float | None, Option(metavar="UM", help="Micrometres per pixel, in place of the file's own.")
]


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@contextmanager
def progress(title: str) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress

    from napari_hueseg.core.jit import announcing_compilation
    from napari_hueseg.core.threads import watched

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        with (
            announcing_compilation(console.print),
            watched(lambda share: bar.update(task, completed=share)),
        ):
            yield
