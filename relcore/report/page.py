"""A diagnosis as one HTML file that needs nothing else."""

import base64
import io
import os
import warnings
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from relcore.atomic import write_text
from relcore.report import plots, summary
from relcore.report.diagnosis import Diagnosis
from relcore.report.drawing import plot_curvature_map


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables hold every label as text
        figure.savefig(image, format="png", dpi=120, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def write_report(
    diagnosis: Diagnosis, path: str | os.PathLike[str], title: str = "Diagnosis"
) -> None:
    charts = [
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
            "Influence is the largest share of a vertex's state that can come from another vertex.",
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
    source = files("relcore.report").joinpath("page.html").read_text(encoding="utf-8")
    report = diagnosis.to_dict()
    text = (
        jinja2.Environment(autoescape=True, trim_blocks=True)
        .from_string(source)
        .render(
            title=title,
            overview=summary.overview(report),
            sections=summary.sections(report),
            charts=[(heading, _embedded(plot(diagnosis)), note) for heading, plot, note in charts],
        )
    )
    write_text(path, text)
