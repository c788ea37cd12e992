"""Whether what a file says about the size of its pixels is a calibration."""

import math
import re

from napari_hueseg.core.types import PixelSize

#: Screens and printers stop short of this, so a lower resolution tag is a program's default.
LEAST_REAL_DPI = 1000
#: No microscope's pixel is this many micrometres wide. A screen's is, and so is "1 per mm".
_TOO_WIDE = 250
#: The defaults that converters copy from a resolution tag into fields meant for a calibration.
_PRINTERS_DPI = (
    110,
    120,
    144,
    150,
    160,
    180,
    192,
    200,
    220,
    240,
    300,
    330,
    350,
    360,
    400,
    600,
    720,
)
_INCH = 25400.0
#: Each unit's spellings, and its length in micrometres. ImageJ escapes a µ; others garble it.
_UNITS = {
    r"(u|µ|μ|âµ|\\u00b5|\\u03bc)m|microns?|micro ?met(er|re)s?|µ|μ": 1.0,
    r"nm|nanomet(er|re)s?": 1e-3,
    r"mm|millimet(er|re)s?": 1e3,
    r"cm|centimet(er|re)s?": 1e4,
    r"m|met(er|re)s?": 1e6,
    r"in|inch(es)?": _INCH,
}

type Length = float | str | None


def calibration(
    height: Length, width: Length, unit: str | None = "µm", width_unit: str | None = None
) -> PixelSize:
    """The pixel size that a file states, unless it is missing, senseless or a printer's.

    Examples
    --------
    >>> calibration(500, 500, "nanometres"), calibration(84.667, 84.667)
    (0.5, None)
    """
    sides = _micrometres(height, unit), _micrometres(width, width_unit or unit)
    return pixel_size(*sides) if all(map(_is_real, sides)) else None


def from_dpi(across: float, down: float) -> PixelSize:
    """The pixel size that a resolution tag gives, unless it is a screen's or a printer's."""
    if not LEAST_REAL_DPI <= min(across, down) < math.inf:
        return None
    return calibration(1 / down, 1 / across, "inch")


def pixel_size(height: float | None, width: float | None) -> PixelSize:
    """A pixel's sides as a ``PixelSize``."""
    if height is None or width is None:
        return None
    return width if math.isclose(height, width, rel_tol=1e-3) else (height, width)


def _micrometres(length: Length, unit: str | None) -> float:
    name = str(unit).strip().lower()
    factor = next((size for names, size in _UNITS.items() if re.fullmatch(names, name)), 0)
    try:
        return round(float(str(length).replace(",", ".")) * factor, 9)
    except ValueError:
        return 0


def _is_real(side: float) -> bool:
    return 0 < side < _TOO_WIDE and not any(
        math.isclose(_INCH / side, dpi, rel_tol=2e-3) for dpi in _PRINTERS_DPI
    )
