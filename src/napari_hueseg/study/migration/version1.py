"""A study of version 1. All of the user's work carries over, and each slide's last row with it.

That version knew an image by its file's bytes, and the marks remember those until the file is
next seen. Rows are out of date until they are measured again, which keeps an accepted mask.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from napari_hueseg.core.errors import reading
from napari_hueseg.core.files import write_bytes
from napari_hueseg.core.records import Record
from napari_hueseg.study import outputs
from napari_hueseg.study.folder import HEADER, MASKS, Folder
from napari_hueseg.study.keys import digest
from napari_hueseg.study.model import Header, SlideEntry, checked
from napari_hueseg.study.report.pictures import Picture, Pictures
from napari_hueseg.study.results import Mask, Published, SlideResult, SlideState
from napari_hueseg.study.store import Store, entry_file, is_copy

#: A record as that version stored it.
type Fields = dict[str, Any]

_MARKS = ("corrections", "rois", "exclusions", "skip_artefacts")


def migrate(store: Store) -> None:
    folder, texts = store.folder, store.texts()
    for file, text in texts.items():
        write_bytes(folder.data / "version-1" / Path(file).name, _as_bytes(text))
    ledger = _derived(folder.data / "outputs.json")
    for name, *contents in ledger.values():
        for content in contents:
            outputs.claim(folder, name, content)
    with reading(folder.path / HEADER):
        names = {usual: name for usual, (name, *_) in ledger.items()}
        header = checked(Header, **json.loads(texts.pop(HEADER)) | {"version": 2, "outputs": names})
    records: dict[str, Record] = {}
    for file, text in texts.items():
        if not is_copy(file, text):
            with reading(Path(file)):
                entry = _slide(folder, json.loads(text))
            records[entry_file(entry.name)] = entry
    outputs.mark_tables_out_of_date(folder, header)
    store.write(records | {HEADER: header})
    for name in ("labels", "pictures", "results"):
        shutil.rmtree(folder.data / name, ignore_errors=True)
    for name in ("outputs.json", "taught.json"):
        (folder.data / name).unlink(missing_ok=True)


def _slide(folder: Folder, old: Fields) -> SlideEntry:
    """Store a slide's last result, and return its entry."""
    state = _derived(folder.data / "results" / f"{old['name']}.json")
    mask, image = state.get("result") and state["result"]["mask"], None
    if mask and mask["shape"] and (content := mask["fingerprint"]["content"]):
        image = {"key": content, "of_bytes": True} | {k: mask[k] for k in ("shape", "stated_size")}
    published = state.get("published") or ""
    for content in state.get("contents", ()):
        outputs.claim(folder, f"{MASKS}/{published}", content)
    if mask:
        result = _result(folder, state["result"])
        was = Published(name=published, content=result.content, stamp="") if published else None
        folder.derived.write("results", old["name"], SlideState(result=result, published=was))
        if old["accepted"] == result.mask.key and result.mask.content:
            folder.accepted.copy_mask(result.mask, folder.derived)
    marks = {key: old.pop(key) for key in _MARKS}
    marks |= {"dabs": old.pop("examples"), "tracing": _place(old.pop("tracing"))}
    del old["taught"]
    mask_name = published.removesuffix(".ome.tif") or old["name"]
    new = {"file": _place(old["image"]), "image": image, "marks": marks, "mask_name": mask_name}
    return checked(SlideEntry, **old | new)


def _result(folder: Folder, old: Fields) -> SlideResult:
    def kept(file: str) -> str:
        if not (path := folder.data / "labels" / f"{file}.ome.tif").exists():
            return ""
        folder.derived.write("labels", content := digest(path.read_bytes()), path.read_bytes())
        return content

    if shape := old["mask"]["shape"]:
        jpegs = _derived(folder.data / "pictures" / f"{old['pictures']}.json").get("overview", ())
        overview = tuple(Picture(jpeg=jpeg, width=shape[1]) for jpeg in jpegs)
        folder.derived.write("pictures", old["key"], Pictures(overview=overview))
    for sums in (
        s for roi in old["rois"] for s in (roi["sums"], roi["traced"]) if s and "B.Ar" in s
    ):
        sums["Ma.Ar"] = sums["T.Ar"] - sums["B.Ar"]
    same = {key: value for key, value in old["mask"].items() if key in Mask.model_fields}
    mask = checked(Mask, **same, content=kept(old["mask"]["file"]))
    fields = {key: old[key] for key in ("key", "corrected", "pixel_size", "rois")}
    fields |= {"release": mask.release, "present": mask.ids, "content": kept(old["file"])}
    return checked(SlideResult, **fields, mask=mask)


def _derived(file: Path) -> Fields:
    """Empty if the file is missing or damaged."""
    try:
        return dict(json.loads(file.read_bytes()))
    except OSError, ValueError:
        return {}


def _place(old: Fields | None) -> Fields | None:
    return old and {key: old[key] for key in ("relative", "absolute")}


def _as_bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text
