"""The layout of the features of a place: its own colour, then its context at each scale.

Colours are optical densities, so an affine map carries them to another slide. The rest are ratios,
or logarithms that a change of strength only shifts.
"""

import numpy as np

SCALES = 4
#: The planes of one scale. ``CHROMA`` is the grain of the colour and ``FINE`` that of single
#: pixels. The others are found from the curvature at 2, 4 and 8 px: ``GRAIN`` is the logarithm of
#: its mean, and ``SMOOTH`` the mean of its logarithm, which the edge of smooth bone hardly moves.
COLOUR, CHROMA, PALE, FINE = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 6)
SMOOTH, GRAIN, DARK, BRIGHT, SKEW = (
    slice(*ends) for ends in ((6, 8), (8, 11), (11, 14), (14, 17), (17, 20))
)
KINDS = COLOUR, CHROMA, PALE, FINE, SMOOTH, GRAIN, DARK, BRIGHT, SKEW
PLANES = 20
CONTEXT = SCALES * PLANES
SIZE = 3 + CONTEXT

#: The column of each plane at each scale.
AT = 3 + np.arange(CONTEXT).reshape(SCALES, PLANES)
#: The columns of the place's own colour, and of the mean colour at each scale.
COLOURS = np.vstack([np.arange(3), AT[:, COLOUR]])
IS_COLOUR = np.isin(np.arange(SIZE), COLOURS)
IS_LOGARITHM = np.isin(np.arange(SIZE), AT[:, FINE.start : GRAIN.stop])
