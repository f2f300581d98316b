"""A folder in the TU collection's format, through PyG's reader."""

import tempfile
from itertools import pairwise
from pathlib import Path

import torch

from relcore.data.found import Found
from relcore.data.text import read_text
from relcore.graphs.pyg import from_packed

_PARTS = ["A", "graph_indicator"] + [
    f"{level}_{kind}" for level in ("node", "edge", "graph") for kind in ("labels", "attributes")
]


def loses_lines_in_pyg(folder: Path, name: str) -> bool:
    """PyG's reader drops a last line that does not end in a newline."""
    for part in _PARTS:
        if (path := folder / f"{name}_{part}.txt").is_file() and path.stat().st_size:
            with path.open("rb") as file:
                file.seek(-1, 2)
                if file.read() not in b"\r\n":
                    return True
    return False


def _check_counts(name: str, counts: dict[str, int], num_graphs: int) -> None:
    size = counts["graph_indicator"]
    expected = {"node": [size], "edge": [counts["A"]], "graph": [num_graphs, size]}
    for part, count in counts.items():
        if count not in (wanted := expected.get(part.partition("_")[0], [count])):
            raise ValueError(f"{name}_{part}.txt has {count} lines, and needs {wanted[0]}")


def read_folder(path: Path, encoding: str = "utf-8-sig") -> Found:
    from torch_geometric.io import read_tu_data

    found = [*path.glob("*_A.txt"), *path.glob("raw/*_A.txt")]
    if len(found) != 1:
        raise ValueError(
            f"it must hold one NAME_A.txt, with NAME_graph_indicator.txt, and holds {len(found)}"
        )
    folder, name, counts = found[0].parent, found[0].name.removesuffix("_A.txt"), {}
    with tempfile.TemporaryDirectory() as copies:
        for part in _PARTS:
            if (source := folder / f"{name}_{part}.txt").exists() or part == "graph_indicator":
                text = read_text(source, encoding).strip() + "\n"
                Path(copies, f"T_{part}.txt").write_text(text, encoding="utf-8")
                counts[part] = text.count("\n")
                if part == "graph_indicator":
                    num_graphs = int(text[-20:].split()[-1])
        _check_counts(name, counts, num_graphs)
        data, slices, sizes = read_tu_data(copies, "T")
    store = {key: value for key, value in data.to_dict().items() if isinstance(value, torch.Tensor)}
    for key, level in (("x", "node"), ("edge_attr", "edge")):
        if sizes[f"num_{level}_labels"]:  # as TUDataset does, prefer the labels to the attributes
            store[key] = store[key][:, sizes[f"num_{level}_attributes"] :]
    ptr = slices["x"] if "x" in slices else torch.tensor([0, *data._num_nodes]).cumsum(0)
    # PyG's table of edges stops at the last graph that has one.
    for key in ("edge_index", "edge_attr") & slices.keys():
        slices[key] = torch.cat([slices[key], slices[key][-1].expand(len(ptr) - len(slices[key]))])
    graphs = from_packed(store, slices, ptr)
    graphs.labels = [range(first + 1, last + 1) for first, last in pairwise(ptr.tolist())]
    return Found(graphs, "TU folder")
