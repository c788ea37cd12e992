"""Calling a library that crashes or hangs on damaged files, in a process that may end.

Not ``multiprocessing``, whose children run the user's script again, and which a cluster's workers
may not use.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from napari_hueseg.core.errors import HuesegError, describe

#: A call that takes longer has hung. Reading a block from a slow network drive takes far less.
MAX_SECONDS = 120

type _Child = subprocess.Popen[bytes]
#: The children that wait for a call, by their parent's id, so that a fork starts its own.
_idle: defaultdict[int, list[_Child]] = defaultdict(list)


def call[*Args, Result](function: Callable[[*Args], Result], *args: *Args) -> Result:
    """The result of a module's function. Calls from several threads run side by side."""
    child = _idle_or_new()
    assert child.stdin and child.stdout
    try:
        pickle.dump((function, args, MAX_SECONDS), child.stdin)
        child.stdin.flush()
        result = pickle.load(child.stdout)
    except BaseException as error:
        _end(child)
        if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
            raise HuesegError("it is damaged: its decoder has crashed. Copy it again.") from None
        raise
    _idle[os.getpid()].append(child)
    if isinstance(result, HuesegError):
        raise result
    return cast("Result", result)


def _idle_or_new() -> _Child:
    with suppress(IndexError):
        while (child := _idle[os.getpid()].pop()).poll() is not None:
            _end(child)
        return child
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        # Ctrl+C is for the parent alone, and Windows opens no console.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _end(child: _Child) -> None:
    with suppress(OSError), child:
        child.kill()
    child.wait()


@atexit.register
def _end_idle() -> None:
    for child in _idle.pop(os.getpid(), []):
        _end(child)


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as replies, suppress(EOFError):
        os.dup2(2, 1)  # what a library prints must not get among the replies
        while True:
            function, args, seconds = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(seconds, exit=True)
            try:
                result = function(*args)
            except Exception as error:
                result = HuesegError(describe(error))
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(result, replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
