"""What was read, in numbers and in words, so that a misread file shows at once."""

from typing import Any

from relcore.data.loading import Dataset
from relcore.data.molecules import Molecules
from relcore.graphs import read_graphs
from relcore.structure import Structure


def describe(dataset: Dataset) -> dict[str, Any]:
    """Edges are counted once each, without loops. A structure has entities instead."""
    graphs = dataset.graphs
    if isinstance(graphs, Structure):
        sizes = len(graphs), graphs.num_vertices, None
    else:
        adjacency, given = read_graphs(graphs)
        sizes = len(given.ptr) - 1, given.num_vertices, len(adjacency.columns) // 2  # type: ignore[assignment]
    return {
        "name": dataset.name,
        "format": dataset.format,
        "columns": list(dataset.columns),
        **dict(zip(("num_graphs", "num_vertices", "num_edges"), sizes)),
        "targets": dataset.targets,
    } | ({"unreadable": _unreadable(graphs)} if isinstance(graphs, Molecules) else {})


def _unreadable(molecules: Molecules) -> list[dict[str, Any]]:
    """Rows count from 1 here, as people count them."""
    texts = molecules.graph_data["smiles"]
    return [
        {"row": row + 1, "smiles": texts[row], "reason": reason}
        for row, reason in molecules.unreadable.items()
    ]


def unreadable_in_words(rows: list[dict[str, Any]]) -> str:
    shown = [f"row {each['row']} ({each['reason']})" for each in rows[:3]]
    if rest := [str(each["row"]) for each in rows[3:13]]:
        shown.append(f"then {', '.join(rest)}" + ", ..." * (len(rows) > 13))
    return f"{len(rows):,} row{'s' * (len(rows) > 1)} cannot be read: {', '.join(shown)}"


def in_words(read: dict[str, Any]) -> str:
    how = [read["format"]]
    if columns := read["columns"]:
        how.append(f"column{'s' * (len(columns) > 1)} {' and '.join(columns)}")
    sizes = [f"{read['num_graphs']:,} graphs"] * (read["num_graphs"] != 1)
    sizes += [f"{read['num_vertices']:,} vertices"]
    sizes += [] if read["num_edges"] is None else [f"{read['num_edges']:,} edges"]
    targets = f"; targets from {read['targets']}" if read["targets"] else ""
    unread = f"; {unreadable_in_words(read['unreadable'])}" if read.get("unreadable") else ""
    return f"{read['name']} ({', '.join(how)}): {', '.join(sizes)}{targets}{unread}"
