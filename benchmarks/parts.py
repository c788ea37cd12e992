"""What each part of the fit adds: the change in Dice without it, on the recorded dabs.

python benchmarks/parts.py DATA FOLDER

FOLDER holds the cases of `fit_settings.py`. No constant is fitted again, which flatters each part.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from fit_settings import cases, loss
from protocol import print_table

from napari_hueseg.classify import settings
from napari_hueseg.classify.stain.adaptation import Comparison

KINDS = "guided", "careless", "one slide", "three slides", "rescanned", "crop"
FEATURES = "colour", "chroma", "pale", "fine", "smooth", "grain", "dark", "bright", "skew"
#: The cases of each kind that are scored in each set.
MOST = 8
NONE = 1e-9
#: For each part, the constants that turn it off.
PARTS = {
    "The discriminant": {"discriminant": NONE},
    "Context only as needed": {"colour_enough": NONE},
    "Typical places": {"typical": NONE},
    "Glass": {"glass": NONE},
    "Doubt of the first guess": {"doubt": NONE},
    "Rarity in the first guess": {"rarity": NONE},
    "The lean": {"lean": NONE},
    "Centring": {"centring": NONE},
    "Following texture": {"following": NONE},
    "Rare colours": {"rare": 1e3},
    "Pairing by texture": {"texture": NONE},
    "The slides' own moments": {"tolerance": NONE},
}


def changes():
    """Each part's name, and all constants without it."""
    today = {name: getattr(settings, name) for name in dir(settings) if name.isupper()}
    yield "Nothing", today
    for i, feature in enumerate(FEATURES):
        yield (
            f"The feature {feature}",
            today
            | {
                name: each._replace(kinds=(*each.kinds[:i], NONE, *each.kinds[i + 1 :]))
                for name, each in today.items()
                if "kinds" in each._fields
            },
        )
    for part, values in PARTS.items():
        yield (
            part,
            today
            | {
                name: each._replace(**values)
                for name, each in today.items()
                if {*values} <= {*each._fields}
            },
        )


def main(data, folder):
    groups = defaultdict(list)
    for case in cases(data, Path(folder)):
        groups[case.kind, case.title].append(case)
    chosen = [
        group[i]
        for (kind, _), group in groups.items()
        if kind in KINDS
        for i in np.unique(np.linspace(0, len(group) - 1, MOST).round().astype(int))
    ]
    rows, kinds, compared = [], np.array([case.kind for case in chosen]), {}
    for part, constants in list(changes()):
        vars(settings).update(constants)
        if settings.MATCHING not in compared:
            compared[settings.MATCHING] = [Comparison.of(c.sample, c.lessons) for c in chosen]
        pairs = zip(chosen, compared[settings.MATCHING], strict=True)
        dice = 1 - np.array([loss(*pair, softness=1e-4) for pair in pairs])
        rows.append([part, *(dice[kinds == kind].mean() for kind in KINDS)])
    table = [[part, *(f"{d:+.3f}" for d in np.subtract(row, rows[0][1:]))] for part, *row in rows]
    print_table(["Without", *KINDS], [rows[0], *table[1:]])


if __name__ == "__main__":
    main(*sys.argv[1:])
