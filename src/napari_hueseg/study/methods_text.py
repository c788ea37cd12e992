"""A paragraph for a paper's methods section, written from what a study really used."""

from collections.abc import Iterator, Sequence

from napari_hueseg.classify.recipe import Recipe
from napari_hueseg.image.slide import mean_side
from napari_hueseg.study.model import Settings
from napari_hueseg.study.results import SlideResult
from napari_hueseg.study.standing import Standing
from napari_hueseg.study.store import RECIPES, Store
from napari_hueseg.study.teaching import load_recipe


def paragraph(standings: Sequence[Standing], store: Store) -> str:
    """Empty if nothing has been measured."""
    measured = [(s, s.result) for s in standings if s.result]
    return " ".join(_sentences(measured, store)) if measured else ""


def _sentences(measured: list[tuple[Standing, SlideResult]], store: Store) -> Iterator[str]:
    header, settings = store.header, store.header.settings
    entries, results = [s.entry for s, _ in measured], [result for _, result in measured]
    releases = sorted({result.mask.release for result in results})
    sizes = sorted({float(f"{mean_side(r.pixel_size):.3g}") for r in results if r.pixel_size})
    scale = "in pixels, without a calibration"
    if sizes:
        scale = f"at {sizes[0]:g}{f' to {sizes[-1]:g}' if sizes[1:] else ''} µm per pixel"
    images = _count(len(results), "image")
    yield f"We measured {images} with napari-hueseg {_listed(releases)}, {scale}."
    used = [c.name for c in header.classes if any(c.id in r.mask.ids for r in results)]
    dabbed = sum(bool(entry.examples) for entry in store.entries.values())
    origins = ["a recipe taught beforehand"] if header.given else []
    origins += [f"examples marked on {_count(dabbed, 'image')}"] if dabbed else []
    yield (
        f"Pixels were classified as {_listed(used, 'or')} by their colour and texture, learned "
        f"from {_listed(origins)} and adapted to each image's staining."
    )
    revisions = sorted({result.mask.recipe for result in results} - {""})
    stored = [r for r in revisions if (store.data / RECIPES / f"{r}.json").exists()]
    recipes = [load_recipe(store.data, revision) for revision in stored]
    cleanups = dict.fromkeys(map(_cleanup, recipes))
    if any(cleanups):
        yield f"Masks were cleaned up by {', or by '.join(filter(None, cleanups))}."
    if len(revisions) > 1:
        yield f"Accepted masks were kept, so {len(revisions)} revisions of the recipe were used."
    drawn = sum(bool(entry.rois) for entry in entries)
    plain = "the whole image" if settings.fields else "the section as outlined automatically"
    areas = [f"regions of interest ({_count(drawn, 'image')})"] if drawn else []
    areas += [f"{plain} ({_count(len(entries) - drawn, 'image')})"] if drawn < len(entries) else []
    yield f"The tissue area was {_listed(areas, 'or')}."
    yield from _rules(settings, {area.kind for entry in entries for area in entry.rois})
    if cut := sum(
        bool(s.entry.exclusions or (s.entry.skip_artefacts and r.mask.artefacts))
        for s, r in measured
    ):
        yield f"Artefacts were excluded on {_count(cut, 'image')}."
    accepted, corrected = sum(bool(e.accepted) for e in entries), sum(r.corrected for r in results)
    were = "was" if accepted == 1 else "were"
    reviewed = f"Of the masks, {accepted} {were} reviewed and accepted"
    yield f"{reviewed}, and {corrected} corrected by hand."
    yield "Indices are two-dimensional, follow the ASBMR nomenclature and assume parallel plates."
    if settings.obliquity:
        yield f"Three-dimensional values used an obliquity factor of {settings.obliquity:.3g}."
    if any(entry.animal for entry in entries):
        yield (
            "An animal's areas and lengths were summed over its images before ratios were formed, "
            "and groups are given as the mean and SD of their animals."
        )


def _cleanup(recipe: Recipe) -> str:
    sizes, unit = recipe.cleanup, "µm" if recipe.pixel_size else "px"
    steps = {
        f"a majority filter of radius {sizes.smoothing:g} {unit}": sizes.smoothing,
        f"filling holes up to {sizes.lacunae:g} {unit}²": sizes.lacunae,
        f"dropping specks up to {sizes.specks:g} {unit}²": sizes.specks,
        f"closing cracks up to {sizes.cracks:g} {unit} wide": sizes.cracks,
        f"dropping osteoid under {sizes.seams:g} {unit} wide": "osteoid" in recipe.roles
        and sizes.seams,
    }
    return _listed([step for step, size in steps.items() if size])


def _rules(settings: Settings, kinds: set[str]) -> Iterator[str]:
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


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)
