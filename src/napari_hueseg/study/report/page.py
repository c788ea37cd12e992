"""One self-contained page: the groups, the methods, and every mask with the doubtful ones first."""

import base64
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache

import jinja2

from napari_hueseg.assays.agreement import FEWEST_PAIRS
from napari_hueseg.io.tables import Row, short
from napari_hueseg.study.report.pictures import Pictures, scale_bar
from napari_hueseg.study.results import RELEASE
from napari_hueseg.study.tables import STATUSES, Tables


def page(tables: Tables, methods: str, pictures: Callable[[str], Pictures]) -> str:
    """The HTML of the report."""
    snapshot = tables.snapshot
    rows: dict[str, list[Row]] = defaultdict(list)
    for line in tables.lines:
        rows[line.slide.name].append(line.row)
    kept = [slide for slide in snapshot.slides if not slide.entry.left_out]
    status = {
        s.name: min((str(r["status"]) for r in rows[s.name]), key=STATUSES.index) for s in kept
    }
    kept.sort(key=lambda slide: (bool(slide.entry.accepted), STATUSES.index(status[slide.name])))
    sampled = {key: tables.available[key] for key in ("T.Ar", "B.Pm") if key in tables.available}
    return _template().render(
        name=snapshot.folder.name,
        subject="Bone measurements" if "B.Ar" in tables.available else "Measurements",
        tables=tables,
        slides=[
            (status[s.name], rows[s.name], pictures(s.name) if s.result else Pictures())
            for s in kept
        ],
        left_out=[(rows[s.name][0], s.entry.left_out) for s in snapshot.slides if s.entry.left_out],
        counts=Counter(status.values()),
        accepted=sum(bool(slide.entry.accepted) for slide in kept),
        corrected=sum(bool(rows[slide.name][0]["corrected"]) for slide in kept),
        doubts=[row for row in tables.rows("group") if row["reason"]],
        titles=sampled | tables.titles,
        methods=methods,
        legend=[tissue for tissue in snapshot.header.classes if tissue.role != "background"],
        fewest_pairs=FEWEST_PAIRS,
        version=RELEASE,
        **_plots(tables),
    )


def _plots(tables: Tables) -> dict[str, str]:
    """SVG files in base64."""
    has_groups = tables.results and tables.groups and tables.fits_a_figure
    if not (has_groups or tables.agreement):
        return {}
    from napari_hueseg.study.report import figures  # slow to import

    plots = {}
    if has_groups:
        plots["dot_plots"] = figures.dot_plots(tuple(tables.results), ".svg")
    if tables.agreement:
        plots["agreement_plots"] = figures.agreement_plots(tables.agreement, ".svg")
    return {name: base64.b64encode(svg).decode() for name, svg in plots.items()}


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("napari_hueseg.study.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["short"] = short
    return environment.get_template("page.html", globals={"scale_bar": scale_bar})
