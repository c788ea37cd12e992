"""A recipe's file: JSON with each row of numbers on one line."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from napari_hueseg.classify import version2
from napari_hueseg.classify.version1 import migration
from napari_hueseg.core.errors import HuesegError

VERSION = 3
MAX_FILE_BYTES = 256 << 20


def as_text(fields: dict[str, Any]) -> str:
    text = to_json(fields, indent=1).decode()
    # A line break cannot be part of a name, in which JSON would have escaped it.
    return re.sub(r"\[\n[-+\d.e,\snul]+\]", lambda row: "".join(row[0].split()), text) + "\n"


def read_fields(file: Path) -> Any:
    """What a file of any version holds, in today's form and not yet checked."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise HuesegError(f"it is over {MAX_FILE_BYTES >> 20} MB, far too large to be a recipe.")
    try:
        fields = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise HuesegError(f"a recipe is JSON, and this is not ({error}).") from None
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise HuesegError(
            f"its version is {version}, and this release reads up to {VERSION}. "
            "Upgrade napari-hueseg."
        )
    fields = migration.upgraded(fields) if version == 1 else fields
    return version2.upgraded(fields) if version in (1, 2) else fields
