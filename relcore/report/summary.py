"""A diagnosis in tables, for the terminal and the page alike."""

from typing import Any, NamedTuple

from relcore.report.naming import counted, percent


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


def _label(change: dict[str, Any], report: dict[str, Any]) -> str:
    method, pairs = change["method"], counted(change["added_pairs"], "pair")
    parts = {"none": [], "virtual": ["virtual node"]}.get(method, [f"{method}, {pairs}"])
    deeper = [counted(change["layers"], "layer")] * (change["layers"] != report["layers"])
    return ", ".join(parts + deeper)


def comparison(report: dict[str, Any]) -> Section:
    """The structure as it is, with the remedy, and after the user's own rewiring."""
    states = {"as it is": report}
    if report["remedy"]:
        states[_label(report["remedy"], report)] = report["remedy"]
    if after := report.get("after_rewiring"):
        pairs = after["added_pairs"]
        states[f"your rewiring, {counted(pairs, 'pair')}" if pairs else "your change"] = after
    measures: dict[str, tuple[str, Any]] = {
        "pairs out of reach": ("unreachable_share", percent),
        "or barely heard": ("squashed_share", percent),
        "weakest influence": ("weakest_influence", "{:.2g}".format),
        "components": ("num_components", "{:,}".format),
        f"{'mean ' * (report['num_graphs'] > 1)}spectral gap": ("spectral_gap", _number),
        "gap of the largest component": ("largest_component_gap", _number),
    }
    rows = [
        [name, *("" if state.get(key) is None else show(state[key]) for state in states.values())]
        for name, (key, show) in measures.items()
        if report.get(key) is not None
    ]
    note = ""
    if report["pairs_measured"] < report["pairs_in_all"]:
        note = f"Judged on {report['pairs_measured']:,} of the {report['pairs_in_all']:,} pairs."
    return Section(f"At {counted(report['layers'], 'layer')}", note, ["", *states], rows)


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
            f"Barely heard{suffix}",
            "The senders with the least share of what a vertex hears.",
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


def details(report: dict[str, Any]) -> list[Section]:
    """Of a whole report; its overview has none."""
    if "bottlenecks" not in report:
        return []
    after = report.get("after_rewiring")
    later = _details(report, after, " after rewiring") if after else []
    return [*_details(report, report, ""), *later]


def as_text(report: dict[str, Any]) -> str:
    blocks = []
    for title, note, header, rows in [comparison(report), *details(report)]:
        widths = [max(map(len, column)) for column in zip(header, *rows)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
        blocks.append("\n".join([f"{title}. {note}".rstrip(), *lines]))
    return "\n\n".join(blocks)
