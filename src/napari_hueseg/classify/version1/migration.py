"""Reading a version 1 file, and turning its swatches into dabs when it is taught further."""

from typing import Any

import numpy as np

from napari_hueseg.classify.colours import Restaining, Tables, opponent
from napari_hueseg.classify.dabs import Dabs
from napari_hueseg.classify.drift import rank_drifts
from napari_hueseg.classify.lessons import PARTS, Colour, Lesson, palette_of
from napari_hueseg.classify.metric import squared_gaps
from napari_hueseg.classify.reading import Verdicts
from napari_hueseg.classify.specimen import Specimen
from napari_hueseg.classify.teaching import stored, typical_of
from napari_hueseg.classify.version1.stain import Stain
from napari_hueseg.core.roles import Role

#: How many of a slide's places stand in for the examples that each class once had.
_PER_CLASS = 32


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a version 1 file as those of version 2, to give the labels that they gave."""
    names, cleanup = fields.get("names"), fields.get("cleanup")
    plain = [str(name).strip().casefold() for name in names] if isinstance(names, list) else []
    roles = _roles_by_position(plain)
    if isinstance(cleanup, dict):
        fields = fields | {"cleanup": {"cracks": 0, "seams": 0} | cleanup}
    guessed = "bone" in roles and "bone" not in plain
    return fields | {"version": 2, "roles": roles, "bone_guessed": guessed}


def _roles_by_position(names: list[str]) -> list[Role]:
    """Failing their names, bone was the first class and the background the last with no role."""
    named: dict[str, Role] = {"bone": "bone", "osteoid": "osteoid", "other": "background"}
    roles = [named.get(name, "none") for name in names]
    if "bone" not in roles and "none" in roles:
        roles[roles.index("none")] = "bone"
    free = [index for index, role in enumerate(roles) if role == "none"]
    if "background" not in roles and free:
        roles[next((i for i in free if names[i] == "marrow"), free[-1])] = "background"
    return roles


def restaining_to(stain: Stain, specimen: Specimen) -> Restaining:
    """What takes a slide to the stain that the swatches were taught in."""
    drifts = rank_drifts(palette_of(stain.lamp, stain.landmarks), specimen.palette)
    return drifts[0].undone.then(Restaining())


def lesson_from(
    stain: Stain,
    specimen: Specimen,
    verdicts: Verdicts,
    new: Lesson,
    palette: tuple[Colour, ...],
) -> Lesson:
    """The swatches as a lesson. They hold no contexts, so these come from the ``new`` slide.

    Places there keep the class that the swatches give them, unless a new dab says otherwise.
    """
    colours, contexts = seen = specimen.sample.seen(
        Tables.of(new.restaining, palette), specimen.scales
    )
    points = (contexts - contexts.mean(axis=0)) / (contexts.std(axis=0) + 2)
    marked = (np.array([dab.context for dab in new.dabs]) - contexts.mean(axis=0)) / (
        contexts.std(axis=0) + 2
    )
    labels, gaps = np.array([dab.label for dab in new.dabs]), squared_gaps(points, marked)
    # A dab on what the swatches gave another class disputes the part of that class most like it.
    disputed = np.zeros(len(points), bool)
    for dab, label in enumerate(labels):
        was = np.bincount(verdicts.labels[gaps[:, dab].argsort()[:3]]).argmax()
        if was != label:
            theirs = verdicts.labels == was
            third, far = np.quantile(gaps[theirs, dab], [1 / 3, 0.8])
            disputed |= theirs & (gaps[:, dab] <= max(third, 0.75 * far))
    chosen = []
    for label in np.unique(verdicts.labels):
        sure = np.flatnonzero((verdicts.labels == label) & (verdicts.uncertainty < 0.2) & ~disputed)
        chosen += sure[:: -(-len(sure) // _PER_CLASS) or 1].tolist()
    # A class that this slide lacks keeps its swatches, in the context of the nearest colour.
    lacking = [
        s for s in stain.swatches if s.label not in verdicts.labels[chosen]
    ] or stain.swatches[:1]
    swatches = np.array([swatch.look[:3] for swatch in lacking])
    nearest = squared_gaps(opponent(swatches), opponent(colours)).argmin(axis=1)
    rgb = np.vstack([colours[chosen], swatches])
    dabs = Dabs(
        np.concatenate([verdicts.labels[chosen], [swatch.label for swatch in lacking]]),
        np.full((len(rgb), 2), np.nan),
        rgb[:, None].repeat(PARTS, axis=1),
        contexts[[*chosen, *nearest]],
    )
    return Lesson(
        lamp=stain.lamp,
        glass=None,
        landmarks=stain.landmarks,
        restaining=Restaining(),
        typical=typical_of(seen),
        dabs=stored(dabs),
    )
