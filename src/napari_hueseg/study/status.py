"""What is amiss with each slide of a study, apart from what its mask and its assays say."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from napari_hueseg.assays.indices import default_keys, index_of
from napari_hueseg.assays.results import indices_of
from napari_hueseg.core.flags import Flag
from napari_hueseg.image.slide import mean_side
from napari_hueseg.study.folder import MASKS
from napari_hueseg.study.model import ROIS_LOST, Header
from napari_hueseg.study.results import SlideResult, SlideState
from napari_hueseg.study.snapshot import SlideRecord
from napari_hueseg.study.stages.job import Job, SlideInputs
from napari_hueseg.study.stages.opened import CHANGED

#: Surfaces get longer at finer resolutions, so slides that differ by more are not comparable.
_SAME_RESOLUTION = 1.25
#: The user is told when other slides' dabs move an index by more than this share of itself.
_MOVED = 0.03

_NOT_MEASURED = Flag("not-measured", "Not measured yet. Measure the study.")
_OUT_OF_DATE = Flag("out-of-date", "Changed since it was measured. Measure the study again.")
_MISSING = Flag("missing", "Its file is missing. Show the study where it is.")


def record_of(job: Job, state: SlideState, lesson_fault: str) -> SlideRecord:
    """A slide by itself. ``lesson_fault`` says why its dabs teach nothing, if they do not."""
    inputs, result, is_current = job.inputs, state.result, job.is_current
    error = inputs.found.error or (state.error if state.error_key == job.attempt_key else "")
    flags: tuple[Flag, ...] = (Flag("failed", error),)
    if error:
        result, is_current = None, False
    else:
        flags = tuple(_own_flags(job, state, lesson_fault))
    return SlideRecord(
        entry=inputs.entry,
        path=inputs.found.path,
        result=result,
        is_current=is_current,
        flags=flags,
        is_missing=not inputs.found.stamp,
        mask_file=f"{MASKS}/{state.published.name}" if state.published else "",
        moved=_moved(state, inputs.header) if is_current and state.before else "",
    )


def among_others(records: Sequence[SlideRecord], header: Header) -> tuple[SlideRecord, ...]:
    """With a flag on each slide that is not measured as the others are."""
    results = [r.result for r in records if r.result and not r.entry.left_out]
    painted = {label for result in results for label in result.painted}
    sizes = {
        kind: sorted(
            mean_side(r.pixel_size) for r in results if r.pixel_size and r.mask.fluorescence == kind
        )
        for kind in (False, True)
    }

    def flags(result: SlideResult) -> Iterator[Flag]:
        if result.pixel_size:
            yield from _resolution_flags(
                mean_side(result.pixel_size), sizes[result.mask.fluorescence]
            )
        elif any(sizes.values()):
            text = "Other slides have a pixel size and this one has none. Type it in."
            yield Flag("no-pixel-size", text)
        if not result.mask.fluorescence and (lacking := painted.difference(result.present)):
            text = (
                f"Other slides have {_listed(header, lacking)} painted, and this one is not scored "
                "for it. Paint it here, or mark it as scored if there is none."
            )
            yield Flag("not-scored", text)

    return tuple(
        r._replace(flags=r.flags + more) if r.result and (more := tuple(flags(r.result))) else r
        for r in records
    )


def _own_flags(job: Job, state: SlideState, lesson_fault: str) -> Iterator[Flag]:
    inputs, entry, result = job.inputs, job.inputs.entry, state.result
    if not job.is_current:
        yield _OUT_OF_DATE if result else _NOT_MEASURED
        if not inputs.found.stamp:
            yield _MISSING
    if inputs.has_changed:
        yield Flag("slide-changed", CHANGED)
    if lesson_fault:
        yield Flag("dabs-unused", f"Its dabs teach nothing for now. {lesson_fault}")
    if _inherits_another_size(inputs):
        text = (
            "It has the pixel size that was typed for all slides, but differs in size from those. "
            "Type its own, or give that one to all slides again."
        )
        yield Flag("pixel-size-assumed", text)
    is_behind = result and entry.accepted and job.recipe and not inputs.is_fluorescence
    if is_behind and result and job.recipe and (new := {*job.recipe.ids} - {*result.mask.ids}):
        names = _listed(inputs.header, new)
        text = f"It was accepted before {names} was taught, so its mask has none. Reopen it."
        yield Flag("class-missing", text)
    if entry.roi_problem and (entry.roi_problem.code != ROIS_LOST or not job.is_current):
        yield entry.roi_problem
    if state.published and state.published.name != (usual := f"{entry.mask_name}.ome.tif"):
        text = (
            f"{MASKS}/{usual} was changed by another program. It is kept, but not measured: "
            "paint the changes in with Correct, then move that file away."
        )
        yield Flag("mask-edited", text)


def _inherits_another_size(inputs: SlideInputs) -> bool:
    header, image, typed = inputs.header, inputs.image, inputs.header.settings.pixel_size
    if not (typed and header.sized_for and image) or inputs.entry.pixel_size:
        return False
    if image.stated_size and abs(mean_side(image.stated_size) / mean_side(typed) - 1) < 0.01:
        return False
    return (image.shape, image.stated_size) not in header.sized_for


def _resolution_flags(size: float, sizes: list[float]) -> Iterator[Flag]:
    """``sizes`` are the working pixel sizes of all the slides of its kind, sorted."""
    low, high = size / _SAME_RESOLUTION, size * _SAME_RESOLUTION
    if sizes and 2 * (bisect_right(sizes, high) - bisect_left(sizes, low)) <= len(sizes):
        text = (
            f"It was measured at {size:.3g} µm per pixel, unlike other slides, so its perimeter "
            "and widths are not comparable. Check the pixel sizes, and dab the coarsest scan."
        )
        yield Flag("mixed-resolution", text)


def _moved(state: SlideState, header: Header) -> str:
    """A sentence on the usual index that has moved most, if any has moved much."""
    assert state.result is not None
    calibrated, changes = bool(state.result.pixel_size), []
    roles = {c.name: c.role for c in header.classes}
    for roi in (roi for roi in state.result.rois if roi.area.name in state.before):
        old, new = (
            indices_of(s, calibrated, None) for s in (state.before[roi.area.name], roi.sums)
        )
        for key in default_keys(old.keys() & new.keys(), roles):
            if abs(new[key] - old[key]) > _MOVED * abs(old[key]):
                share = abs(new[key] - old[key]) / max(abs(new[key]), abs(old[key]))
                figures = f"from {old[key]:.3g} to {new[key]:.3g} {new.units[key]}".strip()
                changes.append((share, f"New dabs moved its {index_of(key).heading} {figures}."))
    return max(changes, default=(0, ""))[1]


def _listed(header: Header, ids: set[int]) -> str:
    return " and ".join(header.names[label - 1] for label in sorted(ids))
