"""The groups' results as the table of a paper."""

import math
from collections.abc import Sequence

from napari_hueseg.study.tables.comparisons import Result, Sample


def paper_table(results: Sequence[Result]) -> list[list[str]]:
    """Headings, then a line for each index, ROI and level of the second factor."""
    samples = [sample for result in results for sample in result.samples]
    controls = {sample.group: sample.control for sample in samples if sample.difference}
    groups = sorted(
        dict.fromkeys(s.group for s in samples), key=lambda g: g not in controls.values()
    )
    has_rois, has_factor = len({r.roi for r in results}) > 1, any(s.factor for s in samples)
    table = [["Index", *["ROI"] * has_rois, *["Factor"] * has_factor]]
    table[0] += [group or ("no group" if len(groups) > 1 else "All") for group in groups]
    for group, control in controls.items():
        table[0] += [f"{group} − {control} (95% CI)", "p"]
    for result in results:
        for factor in dict.fromkeys(sample.factor for sample in result.samples):
            mine = {sample.group: sample for sample in result.samples if sample.factor == factor}
            decimals = _decimals(max(map(abs, (v for s in result.samples for v in s.values))))
            line = [result.title, *[result.roi] * has_rois, *[factor] * has_factor]
            line += [_mean(mine.get(group), decimals) for group in groups]
            line += [cell for group in controls for cell in _difference(mine.get(group), decimals)]
            table.append(line)
    return table if results else []


def p_text(p: float) -> str:
    """As journals print it.

    >>> [p_text(p) for p in (0.0004, 0.0042, 0.0496, 0.31, 0.999)]
    ['<0.001', '0.004', '0.0496', '0.31', '>0.99']
    """
    if not 0.001 <= p <= 0.99:
        return "–" if math.isnan(p) else "<0.001" if p < 0.001 else ">0.99"
    # Rounding never takes a p under 0.05 up to it.
    return f"{p:.{4 if 0.0495 <= p < 0.05 else 3 if p < 0.1 else 2}f}"


def _decimals(largest: float) -> int:
    """For three digits."""
    return max(2 - math.floor(math.log10(largest or 1)), 0)


def _mean(sample: Sample | None, decimals: int) -> str:
    if sample is None or not sample.values:
        return "–"
    n, mean, sd = sample.summary
    return f"{mean:,.{decimals}f}{f' ± {sd:,.{decimals}f}' if n > 1 else ''} ({n})"


def _difference(sample: Sample | None, decimals: int) -> tuple[str, str]:
    if sample is None or (gap := sample.difference) is None or math.isnan(gap.value):
        return "–", "–"
    value, low, high = (f"{number:z,.{decimals}f}".replace("-", "−") for number in gap[:3])
    return value if math.isnan(gap.low) else f"{value} ({low} to {high})", p_text(gap.p)
