"""Names as people type them."""

import unicodedata
from collections.abc import Iterable


def name_key(name: str) -> str:
    """What stays the same when a name is typed again: not its case, spaces or a final stop.

    >>> name_key(" Sham  op.") == name_key("sham op"), name_key("Cre+") == name_key("Cre-")
    (True, False)
    """
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return folded.rstrip(".,;: ") or folded


class Spellings(dict[str, str]):
    """Gives any spelling of a name as the first one that it was asked for.

    >>> groups = Spellings()
    >>> groups["Sham"], groups["sham."]
    ('Sham', 'Sham')
    """

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __missing__(self, name: str) -> str:
        self[name] = self._first.setdefault(name_key(name), name)
        return self[name]


def listed(names: Iterable[object]) -> str:
    """The first five of some names, for a message."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:5]) + (f" and {len(texts) - 5:,} more" if len(texts) > 5 else "")
