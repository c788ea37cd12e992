"""The line that says how a slide stands, and why."""

from napari_hueseg.assays.indices import assay_of, default_keys, index_of
from napari_hueseg.io.tables import short
from napari_hueseg.study.model import Header
from napari_hueseg.study.screen import ShownSlide


def verdict_on(shown: ShownSlide, header: Header) -> tuple[str, ...]:
    """The arguments of ``Notice.tell``: its colour, and then any sentences."""
    status = shown.record.status
    if not shown.is_current:
        if status in ("failed", "missing", "changed") or shown.error:
            return "check", shown.error, "Press Locate… under Study." * (status == "missing")
        return ("",)
    first = {
        "accepted": "Accepted: it keeps this mask until you reopen it.",
        "left out": f"Left out: {shown.record.entry.left_out}.",
        "ok": "ok.",
    }.get(status, "Check.")
    reasons = dict.fromkeys(flag.text for flag in shown.flags)
    return (
        "ok" if status in ("ok", "accepted") else "check",
        first,
        _figures(shown, header),
        *reasons,
    )


def _figures(shown: ShownSlide, header: Header) -> str:
    """The first of each assay's usual indices, in the first ROI."""
    if (values := next(iter(shown.indices.values()), None)) is None:
        return ""
    usual = default_keys(values, {tissue.name: tissue.role for tissue in header.classes})
    firsts = {assay_of(key).name: key for key in reversed(usual)}.values()
    keys = [key for key in usual if key in firsts]
    return " ".join(f"{index_of(k).heading} {short(values[k])} {values.units[k]}." for k in keys)
