"""A diagnosis in words and tables, for the terminal and the page alike."""

from typing import Any, NamedTuple


class Section(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def overview(report: dict[str, Any]) -> str:
    graphs = f"{report['num_graphs']:,} graphs, " if report["num_graphs"] > 1 else ""
    return (
        f"{graphs}{report['num_vertices']:,} vertices, {report['num_edges']:,} edges; "
        f"{report['num_entities']:,} entities in the lift"
    )


def _number(value: float | None) -> str:
    return "removed" if value is None else f"{value + 0.0:.4g}"


def _headline(report: dict[str, Any]) -> Section:
    states = [report, *filter(None, [report.get("after_rewiring")])]
    measures = {
        f"{'mean ' * (report['num_graphs'] > 1)}spectral gap": lambda state: _number(
            state["spectral_gap"]
        ),
        "disconnected graphs": lambda state: f"{state['disconnected_graphs']:,}",
        f"vertex pairs out of reach of {report['layers']} layers": lambda state: (
            f"{state['unreachable_share']:.1%}"
        ),
        "lowest curvature": lambda state: (
            "".join(map(_number, state["bottleneck_curvatures"][:1])) or "no edges"
        ),
    }
    if report["largest_component_gap"] is not None:
        measures["gap of the largest component"] = lambda state: _number(
            state["largest_component_gap"] or state["spectral_gap"]
        )
    rows = [[name, *map(read, states)] for name, read in measures.items()]
    notes = [f"Rewiring added {states[-1]['added_pairs']:,} pairs."] if len(states) > 1 else []
    if report["pairs_measured"] < report["pairs_in_all"]:
        notes.append(
            f"Pairs are judged on a sample of {report['pairs_measured']:,} of "
            f"{report['pairs_in_all']:,}."
        )
    return Section(
        "Summary", " ".join(notes), ["", "as lifted", "after rewiring"][: 1 + len(states)], rows
    )


def _details(report: dict[str, Any], state: dict[str, Any], suffix: str) -> list[Section]:
    shown = slice(
        0 if report["num_graphs"] > 1 else 1, None
    )  # the graph's number, if there are several
    later = (
        [report["after_rewiring"]["former_bottleneck_curvatures"]]
        if "after_rewiring" in state
        else []
    )
    edges = zip(
        state["bottleneck_graphs"], state["bottlenecks"], state["bottleneck_curvatures"], *later
    )

    def pairs(key: str, columns: int) -> list[list[str]]:
        rows = [
            [
                str(p["graph"]),
                p["from"],
                p["to"],
                str(p["distance"] or "no path"),
                f"{p['influence']:.1e}",
            ]
            for p in state[key]
        ]
        return [row[:columns][shown] for row in rows]

    header = ["graph", "from", "to", "distance", "influence"]
    sections = [
        Section(
            f"Worst bottlenecks{suffix}",
            f"The edges of least {report['curvature']} curvature in the lift.",
            ["graph", "vertex", "vertex", "curvature", *["after rewiring"] * len(later)][shown],
            [[str(g), *names, *map(_number, values)][shown] for g, names, *values in edges],
        ),
        Section(
            f"Barely connected{suffix}",
            "The least share of a vertex's state that can come from another in "
            f"{report['layers']} layers.",
            header[shown],
            pairs("weakest_pairs", 5),
        ),
        Section(
            f"Out of reach{suffix}",
            "The farthest pairs that no message joins.",
            header[:4][shown],
            pairs("unreachable_pairs", 4),
        ),
    ]
    return [section for section in sections if section.rows]


def sections(report: dict[str, Any]) -> list[Section]:
    after = (
        _details(report, report["after_rewiring"], " after rewiring")
        if "after_rewiring" in report
        else []
    )
    return [_headline(report), *_details(report, report, ""), *after]


def as_text(name: str, report: dict[str, Any]) -> str:
    lines = [f"{name}: {overview(report)}"]
    for title, note, header, rows in sections(report):
        widths = [max(map(len, column)) for column in zip(header, *rows)]
        lines += ["", f"{title}. {note}".rstrip()]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
    return "\n".join(lines)
