"""The one way in which kernels are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import numba
from numba.core import event

COMPILING = "Compiling for this computer. That takes some seconds, the first time only."


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, release the GIL, and cache on disk where a folder is writable.

    Kernels are serial and ``core.threads`` runs them side by side: numba's own ``parallel=True``
    aborts the process when two threads enter it at once.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


@contextmanager
def announcing_compilation(say: Callable[[str], object]) -> Iterator[None]:
    """Call ``say(COMPILING)`` once, if a kernel that is used in the block is not in the cache.

    The call comes from the thread that compiles.
    """

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                say(COMPILING)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
