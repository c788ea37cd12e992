"""One self-contained page: the groups, the methods, and every mask with the doubtful ones first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import jinja2

from napari_hueseg.assays.results import indices_of
from napari_hueseg.io.tables import Row, short, spread
from napari_hueseg.study import pictures, plots, table
from napari_hueseg.study.methods_text import paragraph
from napari_hueseg.study.results import RELEASE
from napari_hueseg.study.standing import STATUSES, Line, Standing, lines, worst_status
from napari_hueseg.study.store import Store

_PLOTTED = (
    "B.Ar/T.Ar",
    "Tb.Wi",
    "Tb.N",
    "Tb.Sp",
    "O.Ar/B.Ar",
    "O.Wi",
    "Ad.Ar/Ma.Ar",
    "Ct.Wi",
    "Ct.Po",
)
_LISTED = ("T.Ar", "B.Ar", "B.Pm", *_PLOTTED)


def page(standings: Sequence[Standing], store: Store) -> str:
    """The HTML of the report."""
    found = lines(standings, store.header)
    known = {key: unit for line in found if line.found for key, unit in line.found.units.items()}
    shares = [key for key in known if key.startswith("share of ") and "B.Ar" not in known]
    titles = {key: f"{key} ({known[key]})" for key in (*_LISTED, *shares) if key in known}
    plotted = {key: title for key, title in titles.items() if key in (*_PLOTTED, *shares)}
    by_slide: defaultdict[str, list[Line]] = defaultdict(list)
    for line in found:
        by_slide[line.standing.entry.name].append(line)
    slides = [(worst_status(line.row for line in mine), mine) for mine in by_slide.values()]
    slides.sort(key=lambda slide: (bool(slide[1][0].row["accepted"]), STATUSES.index(slide[0])))
    animals = table.rows(standings, store.header, "animal")
    return _template().render(
        name=store.folder.name,
        slides=[
            (status, [line.row for line in mine], _pictures(store, mine[0]))
            for status, mine in slides
        ],
        counts=Counter(status for status, _ in slides),
        accepted=sum(bool(s.entry.accepted) for s in standings),
        corrected=sum(bool(s.entry.corrections) for s in standings),
        groups=table.rows(standings, store.header, "group"),
        titles=titles,
        plotted=plotted,
        dot_plots=_dot_plots(animals, plotted),
        agreement_plots=_agreement_plots(found, plotted),
        methods=paragraph(standings, store),
        legend=[c for c in store.header.classes if c.role != "background"],
        frame=plots,
        version=RELEASE,
    )


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("napari_hueseg.study", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters |= {"short": short, "spread": spread}
    return environment.get_template("report.html")


def _pictures(store: Store, line: Line) -> pictures.Pictures:
    result = line.standing.result
    return pictures.load(store.data, result.pictures) if result else pictures.Pictures()


def _dot_plots(animals: list[Row], titles: dict[str, str]) -> list[plots.Plot]:
    rois = dict.fromkeys(str(row["roi"]) for row in animals if row["roi"])
    found = []
    for roi in rois:
        for key, title in titles.items():
            groups: defaultdict[str, dict[str, float]] = defaultdict(dict)
            for row in (row for row in animals if row["roi"] == roi and key in row):
                groups[str(row["group"])][str(row["animal"])] = float(row[key])
            found.append(plots.dot_plot(f"{title}, {roi}" if len(rois) > 1 else title, groups))
    return [plot for plot in found if plot]


def _agreement_plots(found: list[Line], titles: dict[str, str]) -> list[plots.Plot]:
    pairs = {
        f"{line.row['image']}, {line.row['roi']}": (
            line.found,
            indices_of(line.roi.traced, line.found.calibrated, None),
        )
        for line in found
        if line.found and line.roi and line.roi.traced
    }
    made = (
        plots.agreement_plot(
            title,
            {name: (a[key], b[key]) for name, (a, b) in pairs.items() if key in a and key in b},
        )
        for key, title in titles.items()
    )
    return [plot for plot in made if plot]
