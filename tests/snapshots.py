"""Snapshots of studies that are made from sums alone, with no image behind them."""

from pathlib import Path

import shapely

from napari_hueseg.study.model import EMPTY, Area, Place, Settings, SlideEntry, TissueClass
from napari_hueseg.study.results import Mask, RoiResult, SlideResult
from napari_hueseg.study.snapshot import SlideRecord, Snapshot

CLASSES = (
    TissueClass(id=1, name="bone", role="bone", colour=(0, 160, 90)),
    TissueClass(id=2, name="osteoid", role="osteoid", colour=(230, 30, 30)),
    TissueClass(id=3, name="marrow", role="background", colour=(200, 200, 200)),
)


def bone(share=20.0, area=2.0, surface=10.0, osteoid=None):
    """The sums of a ROI, from BV/TV and OS/BS in %, mm² of tissue and mm of surface."""
    sums = {"T.Ar": area * 1e6, "B.Ar": area * 1e4 * share, "B.Pm": surface * 1e3}
    sums["Ma.Ar"] = sums["T.Ar"] - sums["B.Ar"]
    if osteoid is not None:
        sums |= {"O.Pm": surface * 10 * osteoid, "O.Ar": surface * 50 * osteoid}
    return sums


def roi(sums, name="section", left=0, **fields):
    return RoiResult(area=Area.of(name, shapely.box(left, 0, left + 9, 9)), sums=sums, **fields)


def slide(name, *rois, flags=(), size=2.0, mask=None, **entry):
    """Each ROI is a ``RoiResult`` or its sums. A slide with none has no result."""
    place = Place(relative=f"{name}.tif", absolute=f"/scans/{name}.tif")
    made = Mask(key="1", content="1", ids=(1, 2, 3), shape=(9, 9), recipe="ab", **(mask or {}))
    found = tuple(part if isinstance(part, RoiResult) else roi(part) for part in rois)
    result = SlideResult(key="1", mask=made, content="1", pixel_size=size, rois=found)
    return SlideRecord(
        SlideEntry(name=name, order=0, file=place, mask_name=name, **entry),
        Path(place.absolute),
        result if rois else None,
        is_current=True,
        flags=tuple(flags),
        mask_file=f"masks/{name}.ome.tif",
    )


def study(*slides, classes=CLASSES, **settings):
    fields = {"classes": classes, "settings": Settings(**settings)}
    header = EMPTY.model_copy(update=fields | {"blinding_seed": "5" * settings.get("blind", 0)})
    return Snapshot(Path("/studies/tibiae"), header, slides)


#: BV/TV and OS/BS of each animal, by genotype and sex. Osteoid was not scored in three.
MICE = {
    ("KO", "F"): [(11.2, 14.0), (9.8, None), (13.1, 18.5), (10.4, 12.2), (8.7, 16.9)],
    ("WT", "F"): [(17.5, 8.1), (21.0, 6.4), (15.2, None), (19.9, 9.9)],
    ("KO", "M"): [(22.3, 9.0), (18.1, None)],
    ("WT", "M"): [(24.0, 7.7), (27.5, 5.2), (21.9, 6.8)],
}


def mice(**settings):
    """A slide for each of ``MICE``."""
    slides = [
        slide(name, bone(share, 2, 4 + share / 3, osteoid), animal=name, group=group, factor=sex)
        for (group, sex), animals in MICE.items()
        for number, (share, osteoid) in enumerate(animals)
        for name in [f"{group}{sex}{number}"]
    ]
    return study(*slides, **settings)
