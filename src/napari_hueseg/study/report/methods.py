"""A paragraph for a paper's methods section: what a study really did, in the order it was done."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

from napari_hueseg.assays.results import methods_sentences
from napari_hueseg.fluorescence import finding
from napari_hueseg.image.slide import mean_side
from napari_hueseg.study.areas import WHOLE
from napari_hueseg.study.model import Settings, SlideEntry
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.snapshot import Snapshot
from napari_hueseg.study.tables import Tables

type Measured = Sequence[tuple[SlideEntry, SlideResult]]

_DRAWN, _WHOLE = "a region of interest", "the whole image"
_OUTLINED = "the section as outlined automatically"


def paragraph(snapshot: Snapshot, tables: Tables) -> str:
    """Empty if nothing has been measured. It names no slide."""
    measured = [(s.entry, s.result) for s in snapshot.slides if s.result and not s.entry.left_out]
    if not measured:
        return ""
    settings = snapshot.header.settings
    sums = [roi.sums for _, result in measured for roi in result.rois]
    return " ".join(
        [
            *_images(snapshot, measured),
            *_regions(settings, measured),
            *_classification(snapshot, [result for _, result in measured]),
            *_review(snapshot, measured),
            *methods_sentences(sums, settings.obliquity),
            *_statistics(tables),
        ]
    )


def _images(snapshot: Snapshot, measured: Measured) -> Iterator[str]:
    releases = _listed(sorted({result.mask.release for _, result in measured}))
    sizes = [mean_side(result.pixel_size) for _, result in measured if result.pixel_size]
    scale = f"at {_range(sizes)} µm per pixel" if sizes else "in pixels, without a calibration"
    yield f"We measured {_count(len(measured), 'image')} with napari-hueseg {releases}, {scale}."
    if reasons := [slide.entry.left_out for slide in snapshot.slides if slide.entry.left_out]:
        why = "; ".join(dict.fromkeys(reason.rstrip(".") for reason in reasons))
        yield f"We left out {_count(len(reasons), 'further image')} ({why})."
    if failed := len(snapshot.slides) - len(measured) - len(reasons):
        yield f"No measurements were obtained from {_count(failed, 'further image')}."


def _regions(settings: Settings, measured: Measured) -> Iterator[str]:
    counts = Counter(_area(settings, *slide) for slide in measured)
    areas = [
        f"{area} ({_count(counts[area], 'image')})" if len(counts) > 1 else area
        for area in (_DRAWN, _WHOLE, _OUTLINED)
        if area in counts
    ]
    yield f"The tissue area was {_listed(areas, 'or')}."
    kinds = {area.kind for entry, _ in measured for area in entry.marks.rois}
    if "band" in kinds and (band := settings.band):
        inset = f", and stayed {band.inset:g} {band.unit} inside the outline" if band.inset else ""
        yield (
            f"Bands began {band.distance:g} {band.unit} from the growth plate and were "
            f"{band.length:g} {band.unit} long{inset}."
        )
    if "inset" in kinds and (rule := settings.inset):
        yield f"Inset regions lay {rule.distance:g} {rule.unit} inside a drawn outline."
    if "box" in kinds and (box := settings.box):
        yield f"Boxes measured {box.width:g} × {box.height:g} {box.unit}."
    if cut := sum(
        bool(entry.marks.exclusions or (entry.marks.skip_artefacts and result.mask.artefacts))
        for entry, result in measured
    ):
        yield f"Artefacts were excluded on {_count(cut, 'image')}."


def _area(settings: Settings, entry: SlideEntry, result: SlideResult) -> str:
    if entry.marks.rois:
        return _DRAWN
    is_whole = settings.fields or any(piece.name == WHOLE for piece in result.mask.section)
    return _WHOLE if is_whole else _OUTLINED


def _classification(snapshot: Snapshot, results: Sequence[SlideResult]) -> Iterator[str]:
    header = snapshot.header
    if taught := [result.mask for result in results if not result.mask.fluorescence]:
        ids = {label for mask in taught for label in mask.ids}
        names = [c.name for c in header.classes if c.id in ids and c.role != "cells"]
        dabbed = sum(
            bool(entry.marks.dabs) and not (entry.image and entry.image.fluorescence)
            for entry in (slide.entry for slide in snapshot.slides)
        )
        origins = ["a recipe taught beforehand"] if header.given else []
        origins += [f"brush marks on {_count(dabbed, 'image')}"] if dabbed else []
        cues = "colour and texture" if any(mask.uses_texture for mask in taught) else "colour"
        yield (
            f"Pixels{' of brightfield images' * (len(taught) < len(results))} were classified as "
            f"{_listed(names, 'or')} by their {cues}, learned from "
            f"{_listed(origins or ['a recipe'])} and adapted to each image's staining."
        )
        if len(revisions := {mask.recipe for mask in taught} - {""}) > 1:
            yield f"The masks came from {len(revisions)} revisions of the recipe."
    if steps := _cleanup(results):
        yield f"Masks were then cleaned up, in this order, by {_listed(steps)}."
    if len(taught) < len(results):
        yield finding.METHODS


def _cleanup(results: Sequence[SlideResult]) -> list[str]:
    """The sizes that were really used, which are whole pixels."""
    calibrated = any(result.pixel_size for result in results)
    used = [
        (result.mask.cleanup, mean_side(result.pixel_size) if result.pixel_size else 1)
        for result in results
        if result.mask.cleanup and bool(result.pixel_size) == calibrated
    ]
    steps = {
        "radius": "a majority filter of radius {}",
        "cracks": "closing cracks up to {} wide",
        "lacunae": "filling holes up to {}²",
        "specks": "removing specks up to {}²",
        "seams": "removing osteoid that formed no seam of at least {} on bone",
    }
    return [
        words.format(f"{_range(sizes)} {'µm' if calibrated else 'px'}")
        for step, words in steps.items()
        if any(sizes := [getattr(c, step) * side ** (1 + ("²" in words)) for c, side in used])
    ]


def _review(snapshot: Snapshot, measured: Measured) -> Iterator[str]:
    painted = {label for _, result in measured for label in result.painted}
    if names := [tissue.name for tissue in snapshot.header.classes if tissue.id in painted]:
        yield f"We painted {_listed(names)} by hand."
    corrected = sum(bool(r.corrected or e.marks.clicks) for e, r in measured)
    accepted = [entry.accepted_blind for entry, _ in measured if entry.accepted]
    yield (
        f"We corrected the mask or the cells of {_count(corrected, 'image')} by hand, "
        "and reviewed and accepted "
        f"{'all' if len(accepted) == len(measured) else len(accepted) or 'none'} of the masks."
    )
    if any(accepted):
        which = f"Of the accepted masks, {'all' if all(accepted) else sum(accepted)}"
        were = "was" if sum(accepted) == 1 < len(accepted) else "were"
        yield f"{which} {were} reviewed blind, with slides coded and shuffled and groups hidden."
    elif snapshot.header.blinding_seed:
        yield "The slides were coded for part of the work, but no mask was accepted blind."


def _statistics(tables: Tables) -> Iterator[str]:
    if any(animal.cells["slides"] != 1 for animal in tables.animals if animal.roi):
        yield "An animal's areas, lengths and counts were summed before ratios were formed."
    if tables.groups:
        named = any(slide.entry.animal for slide in tables.snapshot.slides)
        yield (
            f"Groups are given as mean ± SD, and n is the number of "
            f"{'animals' if named else 'images'} with a value for that index."
        )
    if compared := [s for result in tables.results for s in result.samples if s.difference]:
        factors = list(dict.fromkeys(sample.factor for sample in compared if sample.factor))
        within = f", separately for {_listed(factors)}," if factors else ""
        yield (
            f"Each group was compared with {compared[0].control}{within} by Welch's two-sided "
            f"t-test (SciPy {version('scipy')}), with the 95% confidence interval of the "
            "difference and no adjustment for multiple comparisons."
        )


def _range(numbers: Iterable[float]) -> str:
    ends = sorted({float(f"{number:.3g}") for number in numbers})
    return f"{ends[0]:g}" + (f" to {ends[-1]:g}" if len(ends) > 1 else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if number else f"no {noun}"


def _listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)
