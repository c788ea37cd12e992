"""Keeping the memory that one block of a slide has freed for the next block."""

import ctypes
import platform

#: The numbers of glibc's settings.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
#: Above the largest array of a block.
_KEPT = 128 << 20


def keep_freed_memory() -> None:
    """Otherwise Linux takes back each large array, and clears it again for the next one.

    That is up to a tenth of the time on a large slide. It holds for the whole process, so only the
    command asks for it.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting in (_MMAP_THRESHOLD, _TRIM_THRESHOLD, _TOP_PAD):
            ctypes.CDLL(None).mallopt(setting, _KEPT)
