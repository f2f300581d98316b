"""From graphs to a trainable structure."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from relcore.errors import check_choice
from relcore.graphs import is_instance, is_pyg_data, read_edge_lists
from relcore.graphs.edge_lists import EDGE, VERTEX
from relcore.graphs.masks import masks_of_dataset
from relcore.internals import chosen_graphs
from relcore.lifting.features import carry_data, feature_bytes
from relcore.lifting.function import lift_by
from relcore.lifting.lifts import LIFTS
from relcore.relations.derived import is_derived
from relcore.structure import Structure
from relcore.structure.pyg import DESCRIPTION
from relcore.structure.values import described


def check_options(what: str, function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Options are a function's keyword-only parameters."""
    known = list(function.__kwdefaults__ or ())
    for name in options:
        if name not in known:
            raise TypeError(f"{what} has no option {name!r}; it takes {known or 'none'}")


def is_lifted(value: Any) -> bool:
    return is_pyg_data(value) and DESCRIPTION in getattr(value, "_store", ())


def _names(what: str, names: Sequence[str] | str) -> list[str]:
    listed = [names] if isinstance(names, str) else names
    if not hasattr(listed, "__iter__") or not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{what} must be a list of names, got {names!r}")
    return list(listed)


def lift(
    graphs: Any,
    kind: str | Callable[..., Any] = "clique",
    *,
    relations: Sequence[str] | None = None,
    features: str | None = "mean",
    flows: Sequence[str] = (),
    num_nodes: Any = None,
    **options: Any,
) -> Structure:
    """Lifts one graph or a whole data set to a relational structure.

    A lift adds cells to a graph: its edges, and sets of vertices such as triangles or rings.
    Vertices and cells together are the entities, and each gets a row of features.

    Args:
        graphs: a PyG `Data`, `Batch` or dataset, a networkx graph, a SciPy sparse matrix, a
            `[2, edges]` integer tensor or array, or a list of those.
        kind: "none", "clique" (option `max_dim=2`), "ring" (option `max_size=7`), "ksets" (option
            `k=2`), "khop" (option `hops=1`), "hypergraph", "mesh" (option `dim`), or a function.
            That gets each graph as a PyG `Data`, and the options. It returns vertex lists, which
            become 2-cells, or a dict from dimension to such lists.
        relations: the names of the relations to keep or to derive, such as "upper" or
            "2-up_adjacency-0"; by default the lift's own.
        features: a cell gets the "mean" or the "sum" over its vertices. None makes no features.
        flows: the names of edge tensors that change sign with direction.
        num_nodes: the number of vertices of an edge tensor or array.

    Returns:
        One structure for all the graphs. `s.x` is `[entities, channels]`, with each graph's
        vertices first.

    Example:
        >>> s = relcore.lift(nx.complete_graph(3), "clique")
        >>> s.cells()
        [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]
        >>> s.x.shape, list(s.relations)
        (torch.Size([7, 1]), ['boundary', 'coboundary', 'lower', 'upper'])
    """
    if not callable(kind):
        check_choice("kind", kind, LIFTS)
        check_options(f"the {kind} lift", LIFTS[kind], options)
        options = {**(LIFTS[kind].__kwdefaults__ or {}), **options}
    check_choice("features", features, ("mean", "sum", None))
    flows = () if flows == () else _names("flows", flows)
    names = None if relations is None else _names("relations", relations)
    if isinstance(graphs, Structure) or is_lifted(graphs):
        raise TypeError("graphs must be plain graphs, and these are lifted already")
    given = read_edge_lists(graphs, num_nodes)
    if DESCRIPTION in given.graph_data:
        raise TypeError("graphs must be plain graphs, and these are lifted already")
    for name in given.vertex_data.keys() & flows:  # as many vertices as edges, and no other sign
        if torch.equal(given.bounds(VERTEX), given.bounds(EDGE)):
            given.edge_data[name] = given.vertex_data.pop(name)
    size = feature_bytes(given, features)
    lifted = (
        lift_by(kind, given, size, options)
        if callable(kind)
        else LIFTS[kind](given, size, **options)
    )
    s = carry_data(lifted, given, features, flows)
    if is_instance(graphs, "torch.utils.data", "Dataset") and chosen_graphs(graphs) is None:
        table, what = (s.vertex_data, "vertices") if len(s) == 1 else (s.graph_data, "graphs")
        masks = masks_of_dataset(graphs, s.num_vertices if len(s) == 1 else len(s), what)
        table |= {key: mask.to(s.device) for key, mask in masks.items()}
    if names is not None:
        for name in names:
            if not is_derived(name):
                check_choice("each of relations that is not derived", name, s.relations)
        s.relations = {name: s.relation(name) for name in names}
    given_only = {"relations": names} if names is not None else {}
    step = {
        "kind": kind,
        **options,
        "features": features,
        **given_only,
        **({"flows": flows} if flows else {}),
    }
    s.__dict__["recipe"] = (described("lift", step),)
    return s
