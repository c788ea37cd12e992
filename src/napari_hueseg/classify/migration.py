"""Reading recipe files of versions 1 to 3 into today's lessons.

Versions 2 and 3 hold colours in the first slide's stain, and textures in 8-bit levels at three
scales. Version 1 holds only colours. What a version did not record is NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from napari_hueseg.classify.features import columns
from napari_hueseg.classify.features.columns import AT, SIZE
from napari_hueseg.classify.features.density import BLACK, Stain, density_of
from napari_hueseg.classify.features.texture import NOISE
from napari_hueseg.classify.lesson import THIRDS, Dab, Lesson
from napari_hueseg.classify.sample import TYPICAL, Typical
from napari_hueseg.core.errors import HuesegError
from napari_hueseg.core.roles import Role
from napari_hueseg.core.types import Array
from napari_hueseg.image.color import hsi

type Json = dict[str, Any]

#: The planes of one scale of version 3: palette shares, I, C1 and C2, grain, and 3 × 4 shapes.
_SHARES, _COLOUR, _FINE, _SHAPES, _PLANES = slice(0, 16), slice(16, 19), 19, slice(24, 36), 36
#: In version 2, the grain of the intensity at 2 and 4 px, which is a little under the curvature.
_GRAINS = [20, 22]
#: A swatch of version 1 was the mean of several dabs.
_DABS_PER_SWATCH = 6


def upgraded(fields: Json) -> Json:
    """The fields of an older file as today's, not yet checked."""
    version, kept = (
        fields["version"],
        {k: v for k, v in fields.items() if k not in ("palette", "stain")},
    )
    if version == 1:
        kept |= _first_version(fields)
    try:
        with np.errstate(all="ignore"):
            if version == 1 or fields.get("stain"):
                lessons = [_from_swatches(fields["stain"])]
            else:
                lessons = [
                    _from_lesson(each, fields["palette"], version) for each in fields["lessons"]
                ]
    except TypeError, KeyError, ValueError, IndexError, ZeroDivisionError:
        part = "stain is" if version == 1 else "lessons are"
        raise HuesegError(f"its {part} not as in a version {version} recipe.") from None
    return kept | {"version": 4, "lessons": [each.model_dump(mode="json") for each in lessons]}


def _first_version(fields: Json) -> Json:
    """Failing their names, bone was the first class and the background the last with no role."""
    names, cleanup = fields.get("names"), fields.get("cleanup")
    plain = [str(name).strip().casefold() for name in names] if isinstance(names, list) else []
    named: dict[str, Role] = {"bone": "bone", "osteoid": "osteoid", "other": "background"}
    roles = [named.get(name, "none") for name in plain]
    if "bone" not in roles and "none" in roles:
        roles[roles.index("none")] = "bone"
    free = [index for index, role in enumerate(roles) if role == "none"]
    if "background" not in roles and free:
        roles[next((i for i in free if plain[i] == "marrow"), free[-1])] = "background"
    cleanup = {"cracks": 0, "seams": 0} | cleanup if isinstance(cleanup, dict) else cleanup
    return {
        "roles": roles,
        "bone_guessed": "bone" in roles and "bone" not in plain,
        "cleanup": cleanup,
    }


def _from_swatches(stain: Json) -> Lesson:
    def features(marks: list[Json]) -> Array:
        colours = density_of(np.array([mark["look"][:3] for mark in marks]))
        return np.pad(colours, ((0, 0), (0, SIZE - 3)), constant_values=np.nan)

    swatches = stain["swatches"] * _DABS_PER_SWATCH
    typical = _typical(
        features(stain["landmarks"]), [mark["weight"] for mark in stain["landmarks"]]
    )
    dabs = [Dab(label=swatch["label"], place=None) for swatch in swatches]
    white, strength, _ = Stain.of(_pixels_of(stain["landmarks"]).T)
    return Lesson.of(white, strength, typical, dabs, features(swatches)[:, None].repeat(THIRDS, 1))


def _from_lesson(lesson: Json, palette: list[list[float]], version: int) -> Lesson:
    places, dabs = lesson["typical"], lesson["dabs"]
    if version == 2:  # its contexts start with the square itself, and have no shapes
        rows = np.reshape([*places, *(dab["context"] for dab in dabs)], (-1, 4, _SHAPES.start))
        colours = _levels(rows[: len(places), 0])
        contexts = np.pad(rows[:, 1:] * 1.0, ((0, 0), (0, 0), (0, 12)), constant_values=np.nan)
    else:
        colours = np.array([place["colour"] for place in places])
        contexts = np.array([each["context"] for each in (*places, *dabs)], float)
        contexts = contexts.reshape(-1, 3, _PLANES)
    features = np.full((len(contexts), SIZE), np.nan)
    features[: len(places), :3] = density_of(colours)
    pixels = _pixels_of(lesson["landmarks"], **lesson["restaining"])
    stain = Stain.of(pixels.T)
    features[:, AT[:3]] = _converted(contexts, np.array(palette), stain)
    thirds = features[len(places) :, None].repeat(THIRDS, axis=1)
    thirds[..., :3] = density_of(np.array([dab["colours"] for dab in dabs]))
    stored = [Dab(label=dab["label"], place=dab["place"]) for dab in dabs]
    if version == 2:  # squares blur a thin seam away, so some make way for dabs
        marked = thirds[:: -(-len(thirds) // 32), 1]
        costs = np.square(marked[:, None, :3] - features[: len(places), :3]).sum(axis=2)
        chosen, nearest = linear_sum_assignment(costs)
        features[nearest] = marked[chosen]
    typical = _typical(features[: len(places)], [1.0] * len(places))
    return Lesson.of(stain.white, stain.strength, typical, stored, thirds)


def _converted(old: Array, palette: Array, stain: Stain) -> Array:
    """(n, 3, ``PLANES``) contexts from (n, 3, 36) of version 3."""
    out = np.full((*old.shape[:2], columns.PLANES), np.nan)
    shares, densities = np.square(old[..., _SHARES] / 100), density_of(palette)
    mean = _levels(old)
    # The mean of the densities exceeds the density of the mean, by as much as the shares tell.
    out[..., columns.COLOUR] = density_of(mean) + shares @ densities - density_of(shares @ palette)
    darkness = np.abs(densities.mean(axis=1) - stain.white.mean()) / stain.strength
    out[..., columns.PALE] = np.sqrt(shares @ (1 - 2 * darkness).clip(0) + NOISE)[..., None]
    per_level = 1 / (mean.mean(axis=2, keepdims=True) + BLACK) / stain.strength
    out[..., columns.FINE] = np.log(
        (np.exp(old[..., [_FINE]] / 50) - 0.5).clip(0) * per_level + NOISE
    )
    dark, bright, lines, skew = np.moveaxis(old[..., _SHAPES].reshape(-1, 3, 3, 4), -1, 0)
    grain = np.exp(lines / 50) / (1 - (dark**2 + bright**2) / 100**2).clip(0.1) - 0.3
    if np.isnan(grain).any():
        grain[..., :2] = 1.15 * (np.exp(old[..., _GRAINS] / 50) - 0.5)
    out[..., columns.GRAIN] = np.log(grain.clip(0) * per_level + NOISE)
    out[..., columns.DARK], out[..., columns.BRIGHT] = dark / 100, bright / 100
    out[..., columns.SKEW] = -skew / 50
    return out


def _levels(planes: Array) -> Array:
    return np.asarray(planes[..., _COLOUR] / 2 @ np.linalg.inv(hsi.opponent(np.eye(3)).T)).clip(
        0, 255
    )


def _typical(features: Array, weights: list[float]) -> Typical:
    """Repeated or thinned to the number that a lesson has."""
    chosen = np.arange(TYPICAL) * len(features) // TYPICAL
    shares = np.array(weights)[chosen] / np.bincount(chosen)[chosen]
    return Typical(features[chosen], shares / shares.sum())


def _pixels_of(
    landmarks: list[Json], turn: float = 0, strength: float = 1, shift: ArrayLike = 0
) -> Array:
    """(n, 3) densities of a slide's main colours in their shares, in the recipe's stain."""
    logs = np.log(np.array([mark["look"][:3] for mark in landmarks]) + 2)
    logs = strength * Rotation.from_rotvec(np.full(3, turn / np.sqrt(3))).apply(logs) + shift
    counts = [int(1000 * min(mark["weight"], 1)) for mark in landmarks]
    return density_of((np.exp(logs) - 2).clip(0, 255)).repeat(counts, axis=0)
