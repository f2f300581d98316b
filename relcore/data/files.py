"""Users' files: edge lists, GraphML, graph6, Matrix Market, TU folders and saved structures."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from relcore.data.edge_list import read_edge_list
from relcore.data.tables import OPENERS, TextFormat, open_binary, read_table
from relcore.graphs import EdgeLists, read_edge_lists
from relcore.graphs.pyg import from_packed
from relcore.structure import Structure, load

UNLABELLED = -1
_OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".zip",
    ".gml",
    ".gexf",
    ".json",
    ".dot",
    ".net",
    ".pt",
    ".npz",
    ".npy",
    ".pkl",
    ".parquet",
)


def _classes(values: list[Any]) -> torch.Tensor:
    """Class numbers for the users' names of the classes. None is unlabelled."""
    names = sorted({str(value) for value in values if value is not None})
    number = dict(zip(names, range(len(names))))
    return torch.tensor([UNLABELLED if value is None else number[str(value)] for value in values])


def _graphml(path: Path, targets: str | None) -> EdgeLists:
    import networkx as nx

    with open_binary(path) as file:
        graph = nx.read_graphml(file)
    values = [attributes.get(targets or "") for _, attributes in graph.nodes(data=True)]
    # Drawing programs store positions as x and y, so no attribute is taken unless it is named.
    for _, attributes in graph.nodes(data=True):
        attributes.clear()
    graph.graph.clear()
    graphs = read_edge_lists(graph, edge_key="")
    if any(value is not None for value in values):
        graphs.vertex_data["y"] = _classes(values)
    return graphs


def _graph6(path: Path, targets: str | None) -> EdgeLists:
    import networkx as nx

    with open_binary(path) as file:
        return read_edge_lists([nx.from_graph6_bytes(word) for word in file.read().split()])


def _matrix_market(path: Path, targets: str | None) -> EdgeLists:
    from scipy.io import mmread
    from scipy.sparse import coo_array

    graphs = read_edge_lists(coo_array(mmread(path)))
    graphs.labels = [range(1, graphs.num_vertices + 1)]
    return graphs


def _tu_folder(path: Path, targets: str | None) -> EdgeLists:
    from torch_geometric.io import read_tu_data

    found = [*path.glob("*_A.txt"), *path.glob("raw/*_A.txt")]
    if len(found) != 1:
        raise ValueError(
            f"it must hold one NAME_A.txt, with NAME_graph_indicator.txt, and holds {len(found)}"
        )
    folder, name = found[0].parent, found[0].name.removesuffix("_A.txt")
    data, slices, sizes = read_tu_data(str(folder), name)
    store = {key: value for key, value in data.to_dict().items() if isinstance(value, torch.Tensor)}
    for key, level in (("x", "node"), ("edge_attr", "edge")):
        if sizes[f"num_{level}_labels"]:  # as TUDataset does, prefer the labels to the attributes
            store[key] = store[key][:, sizes[f"num_{level}_attributes"] :]
    ptr = slices["x"] if "x" in slices else torch.tensor([0, *data._num_nodes]).cumsum(0)
    # PyG's table of edges stops at the last graph that has one.
    for key in ("edge_index", "edge_attr") & slices.keys():
        slices[key] = torch.cat([slices[key], slices[key][-1].expand(len(ptr) - len(slices[key]))])
    graphs = from_packed(store, slices, ptr, None)
    bounds = ptr.tolist()
    graphs.labels = [range(first + 1, last + 1) for first, last in pairwise(bounds)]
    return graphs


_READERS: dict[str, tuple[str, Callable[[Path, str | None], EdgeLists]]] = {
    ".graphml": ("GraphML", _graphml),
    ".xml": ("GraphML", _graphml),
    ".g6": ("graph6", _graph6),
    ".graph6": ("graph6", _graph6),
    ".mtx": ("Matrix Market", _matrix_market),
}


def _is_saved_structure(path: Path) -> bool:
    if path.suffix in (".relcore", ".safetensors"):
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(10)[6:] == b'\0\0{"'


def _add_targets(graphs: EdgeLists, path: Path, form: TextFormat) -> None:
    """Rows of a vertex and its class; for several graphs, of a graph's number and its class."""
    count = len(graphs.ptr) - 1
    keys = [
        str(key)
        for key in (range(count) if count > 1 or not graphs.labels else graphs.labels[0] or ())
    ]
    known, table = (
        set(keys),
        read_table(path, TextFormat(comment=form.comment, encoding=form.encoding)),
    )
    classes: dict[str, str] = {}
    for i, (number, (key, value, *_)) in enumerate(zip(table.line_numbers, table.rows)):
        if key not in known and i > 0:  # an unknown name on the first row is a header
            raise ValueError(
                f"{path}, line {number}: the data has no "
                f"{'graph' if count > 1 else 'vertex'} {key!r}"
            )
        if classes.setdefault(key, value) != value:
            raise ValueError(f"{path}, line {number}: {key!r} has a second, different class")
    (graphs.graph_data if count > 1 else graphs.vertex_data)["y"] = _classes(
        [classes.get(key) or None for key in keys]
    )


def read_file(
    path: Path, form: TextFormat | None = None, targets: str | None = None
) -> EdgeLists | Structure:
    """Reads by the file's ending; anything unknown is an edge list."""
    form = form or TextFormat()
    suffix = (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()
    if path.is_dir() or suffix in _READERS:
        name, read = ("a TU folder", _tu_folder) if path.is_dir() else _READERS[suffix]
        try:
            graphs = read(path, targets)
        except MemoryError:
            raise
        except Exception as error:  # the libraries' readers raise all kinds
            raise ValueError(f"cannot read {path} as {name}: {error}") from error
    elif _is_saved_structure(path):
        if targets is not None:
            raise ValueError("a saved structure keeps its own targets; leave out --targets")
        return load(path)
    elif suffix in _OTHER_FORMATS:
        raise ValueError(
            f"{path}: relcore does not read {suffix} files; export a CSV edge list or GraphML"
        )
    else:
        graphs = read_edge_list(path, form)
    if targets is not None and "y" not in graphs.vertex_data:
        _add_targets(graphs, Path(targets), form)
    return graphs
