"""From graphs to a trainable structure."""

from collections.abc import Callable, Sequence
from typing import Any

from relcore.errors import check_choice
from relcore.graphs import is_instance, read_graphs
from relcore.lifting.features import as_matrix, entity_features, on_dimension
from relcore.lifting.lifts import LIFTS
from relcore.structure import Structure, from_pyg, is_lifted, pack


def check_options(what: str, function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Options are a function's keyword-only parameters."""
    known = list(function.__kwdefaults__ or ())
    for name in options:
        if name not in known:
            raise TypeError(f"{what} has no option {name!r}; it takes {known or 'none'}")


def lift(
    graphs: Any,
    kind: str = "clique",
    *,
    relations: Sequence[str] | None = None,
    features: str | None = "mean",
    num_nodes: Any = None,
    **options: Any,
) -> Structure:
    """Lifts one graph or a whole data set to a relational structure.

    Args:
        graphs: a PyG `Data`, `Batch` or dataset, a networkx graph, a SciPy sparse matrix, a
            `[2, edges]` integer tensor or array, or a list of those.
        kind: "none", "clique" (option `max_dim=2`), "ring" (option `max_size=7`) or "ksets"
            (option `k=2`).
        relations: the names of the relations to keep; by default all.
        features: a cell gets the "mean" or the "sum" over its vertices. None makes no features.
        num_nodes: the number of vertices of an edge tensor or array.
    """
    check_choice("kind", kind, LIFTS)
    check_choice("features", features, ("mean", "sum", None))
    check_options(f"the {kind} lift", LIFTS[kind], options)
    if is_lifted(graphs):
        raise TypeError("graphs must be plain graphs, and these are lifted already")
    simple = read_graphs(graphs, num_nodes)
    vertex_data = dict(simple.given.vertex_data)
    x, edge_attr = vertex_data.pop("x", None), simple.given.edge_data.get("edge_attr")
    x = None if x is None or features is None else as_matrix("x", x)
    x = None if x is None or x.shape[1] == 0 else x
    edge_attr = None if features is None else edge_attr
    row_bytes = sum(t.shape[1:].numel() * t.element_size() for t in (x, edge_attr) if t is not None)

    s = LIFTS[kind](simple, row_bytes, **options)
    s.vertex_data, s.graph_data, s.labels = (
        vertex_data,
        dict(simple.given.graph_data),
        simple.given.labels,
    )
    s.class_names = simple.given.class_names
    if relations is not None:
        names = [relations] if isinstance(relations, str) else list(relations)
        for name in names:
            check_choice(f"each of the {kind} lift's relations", name, s.relations)
        s.relations = {name: s.relations[name] for name in names}
    if features is not None:
        s.pooling = features
        s.x = entity_features(s, x)
        if edge_attr is not None and s.incidence is not None and s.max_dim > 0:
            s.edge_attr = on_dimension(s, simple.on_edges(as_matrix("edge_attr", edge_attr)), 1)
    return s


def find_structure(value: Any) -> Structure | None:
    """The structure that `value` is or holds, or None for plain graphs."""
    if isinstance(value, Structure):
        return value
    if is_lifted(value):
        return from_pyg(value)
    if isinstance(value, list | tuple):
        first = value[0] if value else None
    elif is_instance(value, "torch_geometric.data", "Dataset"):
        stored = getattr(value, "_data", None) if value.transform is None else None
        first = stored if stored is not None or not len(value) else value[0]
    else:
        return None
    if isinstance(first, Structure) or is_lifted(first):
        return pack([structure_of(each) for each in value])
    return None


def structure_of(value: Any, num_nodes: Any = None) -> Structure:
    """A structure as it is; plain graphs under the lift "none"."""
    s = find_structure(value)
    return lift(value, "none", num_nodes=num_nodes) if s is None else s
