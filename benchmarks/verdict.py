"""Whether the verdict is true of the labels, and how many nuclei the regions spare.

python benchmarks/verdict.py DATA
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from protocol import labelled_sets, print_table
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from steadiness import real_images

import napari_hueseg as hs
from napari_hueseg.gui.segment.work import TISSUE_COARSENESS

#: The combined labels clearly follow a channel if they agree with it on this much more.
CLEAR = 0.1


def agreement(first, second):
    """Counted here, from the labels alone."""
    table = np.bincount((first * 4 + second).ravel(), minlength=16).reshape(4, 4)[1:, 1:]
    return table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()


def judged(image):
    both, hue, intensity = (
        np.asarray(hs.segment(image, hs.HueIntensity(3, channels)).labels)
        for channels in ("both", "hue", "intensity")
    )
    lead = agreement(both, hue) - agreement(both, intensity)
    follows = "neither clearly" if abs(lead) < CLEAR else "hue" if lead > 0 else "intensity"
    said = hs.compare(image).leading
    against = said == ("intensity" if lead > 0 else "hue")
    return follows, "the other" if against else "both" if said == "both" else "that channel"


def spared(image, mask, coarseness):
    """The share of nuclei whose main region is mostly nuclei."""
    regions = hs.segment(image).regions(coarseness).astype(int)
    nuclear = np.bincount(regions.ravel(), mask.ravel() == 1) > np.bincount(regions.ravel()) / 2
    nuclei, count = ndimage.label(mask == 1)
    main = ndimage.labeled_comprehension(
        regions, nuclei, range(1, count + 1), lambda found: np.bincount(found).argmax(), int, 0
    )
    return float(nuclear[main].mean())


if __name__ == "__main__":
    data = sys.argv[1]
    slides = [hs.open_image(next(Path(data, name).glob("*.tif"))) for name in ("slide", "joint")]
    counts = Counter(map(judged, [*real_images(data, every=True), *slides]))
    columns = "that channel", "both", "the other"
    rows = [[f, *(counts[f, c] for c in columns)] for f in ("hue", "intensity", "neither clearly")]
    print_table(["The labels follow", *columns], rows)
    sets, settings = labelled_sets(data), (0, TISSUE_COARSENESS, 1)
    rows = [
        [name, *(float(np.mean([spared(i, m, c) for _, i, m in sets[name]])) for c in settings)]
        for name in ("nuclei-he", "ihc-dab", "blood-smear")
    ]
    print_table(["Nuclei spared at coarseness", *map(str, settings)], rows)
