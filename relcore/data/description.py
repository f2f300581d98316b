"""What was read, in numbers and in words, so that a misread file shows at once."""

from typing import Any

from relcore.data.loading import Dataset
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
    }


def in_words(read: dict[str, Any]) -> str:
    how = [read["format"]]
    how += [f"columns {' and '.join(read['columns'])}"] if read["columns"] else []
    sizes = [f"{read['num_graphs']:,} graphs"] * (read["num_graphs"] != 1)
    sizes += [f"{read['num_vertices']:,} vertices"]
    sizes += [] if read["num_edges"] is None else [f"{read['num_edges']:,} edges"]
    targets = f"; targets from {read['targets']}" if read["targets"] else ""
    return f"{read['name']} ({', '.join(how)}): {', '.join(sizes)}{targets}"
