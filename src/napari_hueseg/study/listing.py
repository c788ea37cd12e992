"""The list of slides that the user reviews, which tells nothing of them while blinded."""

import re
from collections.abc import Sequence
from typing import get_args

from napari_hueseg.study.places import shown
from napari_hueseg.study.screen import ListedSlide
from napari_hueseg.study.snapshot import SlideRecord, Snapshot, Status
from napari_hueseg.study.store import Store


def unread(store: Store) -> Snapshot:
    """What stands in for a study until its slides' files have been looked at."""
    return Snapshot(store.folder.path, store.header, ())


def doubtful_first(snapshot: Snapshot) -> list[str]:
    """Waiting to be measured is no doubt about a slide."""
    ranks = {status: rank for rank, status in enumerate(get_args(Status))}
    ranks["to measure"] = ranks["ok"]
    return [slide.name for slide in sorted(snapshot.slides, key=lambda s: ranks[s.status])]


def listed(snapshot: Snapshot, order: Sequence[str]) -> tuple[ListedSlide, ...]:
    """In this order, with new slides last, or else shuffled."""
    is_blind = snapshot.header.settings.blind
    names = snapshot.codes if is_blind else dict.fromkeys([*order, *snapshot.by_name])
    return tuple(
        ListedSlide(
            slide.name,
            title(snapshot, slide),
            slide.status,
            tuple(hidden(snapshot, [slide], flag.text) for flag in slide.all_flags),
            *(
                ("", "", "")
                if is_blind
                else (slide.entry.animal, slide.entry.group, slide.entry.factor)
            ),
            slide.moved,
        )
        for slide in filter(None, map(snapshot.by_name.get, names))
    )


def title(snapshot: Snapshot, slide: SlideRecord) -> str:
    return snapshot.codes[slide.name] if snapshot.header.settings.blind else slide.name


def hidden(snapshot: Snapshot, slides: Sequence[SlideRecord], text: str) -> str:
    """While blinded, a sentence without the names of these slides, their files and folders."""
    for slide in slides if snapshot.header.settings.blind and text else ():
        text = text.replace(shown(slide.path.parent), "its folder")
        file, name = re.escape(shown(slide.path.name)), re.escape(slide.name)
        # A name on its own could be a word of the sentence, so it counts only before an ending.
        text = re.sub(rf"(?<!\w)({file}|{name}(?=\.\w| \())", snapshot.codes[slide.name], text)
    return text
