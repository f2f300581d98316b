"""A diagnosis as one HTML file that needs nothing else."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from relcore.atomic import write_text
from relcore.report import plots, summary
from relcore.report.diagnosis import Diagnosis
from relcore.report.drawing import plot_curvature_map, plot_new_pairs
from relcore.report.naming import added_pairs

_Chart = tuple[str, Callable[[Diagnosis], Figure], str]  # a heading, the plot, and a note
_HEARD = "A sender is heard well if it has a thousandth of an even share, or more."


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables hold every label as text
        figure.savefig(image, format="png", dpi=120, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _leading_charts(diagnosis: Diagnosis) -> list[_Chart]:
    charts: list[_Chart] = []
    s = diagnosis.before.structure
    if any(added_pairs(s, each.structure).numel() for each in diagnosis.variants.values()):
        charts.append(("The new pairs", plot_new_pairs, "In green, over the graph in grey."))
    if diagnosis.before.squashed():
        note = "What each method achieves with so many pairs. " + _HEARD
        charts.append(("Reach against budget", plots.plot_reach_by_budget, note))
    return charts


def _detailed_charts(diagnosis: Diagnosis) -> list[_Chart]:
    charts: list[_Chart] = [
        (
            "Curvature of the graph and its lift",
            plot_curvature_map,
            f"Red edges have negative {diagnosis.kind} curvature and squash messages; blue "
            "edges are well supported. "
            "In the lift, squares are edges and triangles are higher cells.",
        ),
        (
            "Influence against distance",
            plots.plot_influence_by_distance,
            "A sender's influence is its share of all that the receiver hears from vertices.",
        ),
        (
            "Curvature distributions",
            plots.plot_curvature_distributions,
            "Over the edges of the graph and of the collapsed lift; large ones are sampled.",
        ),
    ]
    if len(diagnosis.graph) > 1:
        note = "Curvature summed over a graph's edges, each weighted by its betweenness."
        charts.append(
            ("Weighted curvature of graph against lift", plots.plot_weighted_curvature, note)
        )
    return charts


def write_report(
    diagnosis: Diagnosis,
    path: str | os.PathLike[str],
    title: str = "Diagnosis",
    details: bool = False,
) -> None:
    """Writes one page: the advice and its plots, then the details, folded unless `details`.

    Example:
        >>> diagnosis = relcore.report.diagnose(nx.path_graph(6), layers=2)
        >>> relcore.report.write_report(diagnosis, "report.html")
    """

    def drawn(charts: list[_Chart]) -> list[tuple[str, str, str]]:
        return [(heading, _embedded(plot(diagnosis)), note) for heading, plot, note in charts]

    source = files("relcore.report").joinpath("page.html").read_text(encoding="utf-8")
    report = diagnosis.to_dict(details)
    text = (
        jinja2.Environment(autoescape=True, trim_blocks=True)
        .from_string(source)
        .render(
            title=title,
            overview=summary.overview(report),
            advice=diagnosis.advice,
            comparison=summary.comparison(report),
            leading=drawn(_leading_charts(diagnosis)),
            sections=summary.details(report),
            charts=drawn(_detailed_charts(diagnosis)),
            is_open=details,
        )
    )
    write_text(path, text)
