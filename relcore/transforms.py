"""PyG transforms. Their output is a plain `Data`, which PyG's own `DataLoader` batches."""

import copy
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.transforms import BaseTransform

from relcore.encoding import ENCODINGS, checked_options, encode
from relcore.errors import check_choice, check_integer
from relcore.graphs import EdgeLists, is_pyg_data, simplified
from relcore.graphs.edge_lists import EDGE, is_essential
from relcore.graphs.levels import LevelMemory, named_level
from relcore.graphs.pyg import from_data
from relcore.lifting import LIFTS, check_options, from_pyg, is_lifted, lift
from relcore.lifting.features import nothing
from relcore.lifting.finding import NEW_EDGES, REWIRED, WAS_PRUNED, plain_structure
from relcore.rewiring import METHODS, prune, rewire
from relcore.structure import Structure
from relcore.structure.pyg import Exported


class _Transform(BaseTransform):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.arguments, self.options = arguments, options
        self._levels = LevelMemory()

    def __call__(self, data: Any) -> Any:
        if not is_pyg_data(data):
            raise TypeError(f"a transform takes PyG data, got {type(data).__name__}")
        return self.forward(data)  # the base class's copy is needless: the input is only read

    def __repr__(self) -> str:
        # PyG compares this text to notice that a stored pre_transform has changed.
        shown = [repr(getattr(value, "__qualname__", value)) for value in self.arguments]
        shown += [f"{key}={value!r}" for key, value in self.options.items()]
        return f"{type(self).__name__}({', '.join(shown)})"


def _exported(s: Structure, data: Any) -> Any:
    out = s.to_pyg()
    store = out._store._mapping
    for key, value in data._store._mapping.items():
        if isinstance(value, int | float) and key in store and key != "num_nodes":
            store[key] = store[key] if is_essential(key) else value
    return out


class Lift(_Transform):
    """`relcore.lift` on each graph, with the same arguments."""

    def __init__(self, kind: Any = "clique", **options: Any) -> None:
        if not callable(kind):
            check_choice("kind", kind, LIFTS)
            own = {k: v for k, v in options.items() if k not in ("relations", "features", "flows")}
            check_options(f"the {kind} lift", LIFTS[kind], own)
        super().__init__(kind, **options)

    def forward(self, data: Any) -> Any:
        graph = data if is_lifted(data) else from_data(data, self._levels)
        return _exported(lift(graph, *self.arguments, **self.options), data)


def _lifted(data: Any) -> Structure:
    """The structure of a lifted graph that is about to be exported again."""
    for key, value in data._store._mapping.items():
        is_added = key.startswith("edge_") and key not in ("edge_index", "edge_type", "edge_weight")
        rows = len(value) if is_added and isinstance(value, Tensor) else None
        if data.num_nodes != rows == data.num_edges:
            raise ValueError(f"{key} could not follow the edges; set it after this transform")
    return from_pyg(data)


class Encode(_Transform):
    """`relcore.encode` on each graph, lifted or plain, with the same arguments.

    A plain graph stays the user's graph, with one more attribute: `rwse` or `laplacian`.
    """

    def __init__(self, kind: str = "rwse", **options: Any) -> None:
        super().__init__(kind, **checked_options(kind, options))

    def forward(self, data: Any) -> Any:
        (kind,) = self.arguments
        if isinstance(data, Batch):
            return Batch.from_data_list([self.forward(each) for each in data.to_data_list()])
        if is_lifted(data):
            return self._of_lifted(data, kind)
        given, out = from_data(data), copy.copy(data)
        if NEW_EDGES in given.edge_data:
            given.edge_index = given.edge_index[:, ~given.edge_data[NEW_EDGES].bool()]
        out._store._mapping[kind] = self._values(given, given.vertex_data.get("x"))
        return out

    def _values(self, given: EdgeLists, x: Tensor | None) -> Tensor:
        graph = simplified(given).adjacency
        return ENCODINGS[self.arguments[0]](graph, given.ptr, x, **self.options)

    def _of_lifted(self, data: Any, kind: str) -> Any:
        graph = Exported(data)
        index, x = graph.get("edge_ends"), graph.get("cell/x")
        first, *_ = graph.description.get("recipe") or [{}]
        is_usual = first.get("kind") in ("none", "clique", "ring") and index is not None
        if not is_usual or kind in data._store or graph.get(f"{EDGE}/{NEW_EDGES}") is not None:
            return _exported(encode(_lifted(data), kind, **self.options), data)
        size = graph.num_vertices
        values = self._values(EdgeLists.single(index, size), None if x is None else x[:size])
        return graph.after({"step": "encode", "kind": kind, **self.options}, kind, values)


class _Editing(_Transform):
    """A lifted graph stays lifted. A plain one stays the user's graph, with other edges."""

    def _edit(self, s: Structure) -> Structure:
        raise NotImplementedError

    def _with_edges(self, out: Any, given: EdgeLists, before: Structure, after: Structure) -> None:
        raise NotImplementedError

    def forward(self, data: Any) -> Any:
        if is_lifted(data):
            return _exported(self._edit(_lifted(data)), data)
        if isinstance(data, Batch):
            return Batch.from_data_list([self.forward(each) for each in data.to_data_list()])
        given = from_data(data, self._levels)
        before, out = plain_structure(given, None), copy.copy(data)
        store, device = out._store._mapping, given.edge_index.device
        store["num_nodes"] = given.num_vertices
        if "x" not in store:
            store["x"] = torch.ones(given.num_vertices, 1, device=device)
        if "edge_type" not in store:
            given.edge_data["edge_type"] = torch.zeros_like(given.edge_index[0])
        self._with_edges(store, given, before, self._edit(before))
        return out


def _lists_on_edges(store: dict[str, Any], given: EdgeLists) -> list[str]:
    """Such as the text that PyG's from_networkx leaves, with an entry for each edge."""
    count = given.edge_index.shape[1]
    return [
        key
        for key, values in given.graph_data.items()
        if isinstance(values, list) and isinstance(store[key], list | tuple | np.ndarray)
        if len(store[key]) == count
        and named_level(key) in ((EDGE,) if count == given.num_vertices else (EDGE, None))
    ]


def _keys(index: Any, s: Structure) -> Any:
    return index[0] * s.num_entities + index[1]


class Rewire(_Editing):
    """`relcore.rewire` on each graph, lifted or plain, with the same arguments.

    A plain graph gets the new edges after its own, in both directions. They have `edge_rewired`
    set, the `edge_type` 1, the `edge_weight` 1, and zeros in other tensors of its edges.

    Args:
        edge_type: the type of the new edges, for graphs that have types of their own.
    """

    def __init__(
        self,
        method: Any = "fosr",
        num_edges: int | str = 40,
        seed: int = 0,
        *,
        edge_type: int | None = None,
        **options: Any,
    ) -> None:
        if not callable(method):
            check_choice("method", method, METHODS)
            check_options(f"the method {method!r}", METHODS[method], options)
        typed = {} if edge_type is None else {"edge_type": check_integer("edge_type", edge_type)}
        super().__init__(method, num_edges, seed, **options, **typed)

    def _edit(self, s: Structure) -> Structure:
        options = {name: value for name, value in self.options.items() if name != "edge_type"}
        return rewire(s, *self.arguments, **options)

    def _with_edges(self, out: Any, given: EdgeLists, before: Structure, after: Structure) -> None:
        new = after.relations[REWIRED].index
        if REWIRED in before.relations:
            new = new[
                :, ~torch.isin(_keys(new, after), _keys(before.relations[REWIRED].index, after))
            ]
        data = {
            NEW_EDGES: torch.zeros_like(given.edge_index[0], dtype=torch.bool)
        } | given.edge_data
        is_edited = NEW_EDGES in out or WAS_PRUNED in out
        is_typed = "edge_type" in out and not (
            is_edited and torch.equal(data["edge_type"], data[NEW_EDGES].long())
        )
        if is_typed and "edge_type" not in self.options:
            raise ValueError(
                "the graph's edges have types of their own, so the new ones need one that no graph "
                "uses; pass it as Rewire(..., edge_type=)"
            )
        fills = {NEW_EDGES: True, "edge_weight": 1, "edge_type": self.options.get("edge_type", 1)}
        for name, values in data.items():
            fill = fills.get(name, nothing(name, values) * (name == "y" or name.endswith("label")))
            out[name] = torch.cat(
                [values, values.new_full((new.shape[1], *values.shape[1:]), fill)]
            )
        out |= {key: [*out[key], *[None] * new.shape[1]] for key in _lists_on_edges(out, given)}
        out["edge_index"] = torch.cat([given.edge_index, new.flip(0)], dim=1)


class Prune(_Editing):
    """`relcore.prune` on each graph, lifted or plain, with the same arguments."""

    def __init__(self, num_edges: int = 40, curvature: str = "balanced", **options: Any) -> None:
        super().__init__(num_edges, curvature, **options)

    def _edit(self, s: Structure) -> Structure:
        return prune(s, *self.arguments, **self.options)

    def _with_edges(self, out: Any, given: EdgeLists, before: Structure, after: Structure) -> None:
        index = given.edge_index
        left = np.concatenate(
            [_keys(r.index.cpu().numpy(), after) for r in after.relations.values()]
        )
        ends = index.cpu().numpy()
        is_kept = np.isin(_keys(ends, after), left) | (ends[0] == ends[1])
        kept = torch.from_numpy(is_kept.nonzero()[0]).to(index.device)
        out |= {name: values.index_select(0, kept) for name, values in given.edge_data.items()}
        out |= {key: [*compress(out[key], is_kept)] for key in _lists_on_edges(out, given)}
        out |= {"edge_index": index.index_select(1, kept), WAS_PRUNED: True}
