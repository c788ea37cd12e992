"""One self-contained page of overlays, with the doubtful slides first."""

from collections import Counter
from collections.abc import Sequence

import jinja2

from napari_hueseg.batch.job import VERSION, Outcome
from napari_hueseg.color.overlay import class_colours
from napari_hueseg.io.tables import STATUSES, worst_status
from napari_hueseg.measure.roles import Roles, roles_by_name


def page(outcomes: Sequence[Outcome], names: Sequence[str]) -> str:
    """The HTML of the report."""
    slides = [(worst_status(o.rows), o) for o in outcomes]
    colours = zip(names, class_colours(len(names)).tolist(), strict=True)
    background = Roles.of(roles_by_name(names)).background
    loader = jinja2.PackageLoader("napari_hueseg.batch", ".")
    return (
        jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        .get_template("report.html")
        .render(
            slides=sorted(slides, key=lambda slide: STATUSES.index(slide[0])),
            counts=Counter(status for status, _ in slides),
            legend=[entry for label, entry in enumerate(colours, 1) if label != background],
            version=VERSION,
        )
    )
