import platform
import subprocess
import sys

import pytest

FAULTS = """
import resource, sys
from napari_hueseg.cli.memory import keep_freed_memory
if sys.argv[1] == "keep":
    keep_freed_memory()
bytearray(64 << 20)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(8):
    bytearray(64 << 20)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is a setting of glibc.")
def test_a_freed_block_is_used_again_without_new_pages():
    kept, plain = (
        int(subprocess.check_output([sys.executable, "-c", FAULTS, word])) for word in ("keep", "")
    )
    assert kept < plain / 4
