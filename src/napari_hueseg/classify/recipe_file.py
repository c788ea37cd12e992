"""A recipe's file: JSON of today's version, or of an older one."""

import json
from pathlib import Path

from napari_hueseg.classify import migration
from napari_hueseg.core.errors import HuesegError

VERSION = 4
MAX_FILE_BYTES = 256 << 20


def read(file: Path) -> bytes:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise HuesegError(f"it is over {MAX_FILE_BYTES >> 20} MB, far too large to be a recipe.")
    return file.read_bytes()


def as_current(text: str | bytes) -> str:
    """The text of a file of any version, in today's form and not yet checked."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HuesegError(f"a recipe is JSON, and this is not ({error}).") from None
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise HuesegError(
            f"its version is {version}, and this release reads up to {VERSION}. "
            "Upgrade napari-hueseg."
        )
    return json.dumps(migration.upgraded(fields) if version in (1, 2, 3) else fields)
