"""Short names for content, under which a study stores what it has worked out."""

import hashlib
from typing import Annotated

from pydantic import StringConstraints
from pydantic_core import to_json

Key = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]*$")]


def digest(content: bytes) -> str:
    """The key of some bytes."""
    return hashlib.sha256(content).hexdigest()[:16]


def key_of(*parts: object) -> str:
    """The key of plain values and records."""
    return digest(to_json(parts))
