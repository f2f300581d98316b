"""PyG transforms. Their output is a plain `Data`, which PyG's own `DataLoader` batches."""

import copy
import json
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.transforms import BaseTransform

from relcore.encoding import ENCODINGS, checked_options, encode
from relcore.errors import check_choice
from relcore.graphs import EdgeLists, is_pyg_data, simplified
from relcore.graphs.edge_lists import EDGE, is_essential
from relcore.graphs.levels import LevelMemory
from relcore.graphs.pyg import from_data, with_store
from relcore.internals import store_of
from relcore.lifting import LIFTS, check_options, from_pyg, is_lifted, lift
from relcore.lifting.features import carry_data
from relcore.lifting.finding import NEW_EDGES, REWIRED, WAS_PRUNED, plain_structure
from relcore.rewiring import prune, rewire
from relcore.rewiring.plain import PlainRewiring, lists_on
from relcore.rewiring.rewire import recipe_step
from relcore.structure import Structure
from relcore.structure.pyg import Exported
from relcore.structure.small_graphs import ComplexExport, with_pairs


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
    return _with_numbers(s.to_pyg(), data)


def _with_numbers(out: Any, data: Any) -> Any:
    """Python's numbers, which a structure holds as tensors, go back as they came."""
    store = store_of(out)
    for key, value in store_of(data).items():
        if isinstance(value, int | float) and key in store and key != "num_nodes":
            store[key] = store[key] if is_essential(key) else value
    return out


class Lift(_Transform):
    """`relcore.lift` on each graph, with the same arguments.

    Returns:
        A `Data` with one node for each entity, and all relations in `edge_index` and `edge_type`.

    Example:
        >>> from torch_geometric.utils import from_networkx
        >>> relcore.transforms.Lift("ring")(from_networkx(nx.cycle_graph(4))).num_nodes
        9
    """

    def __init__(self, kind: Any = "clique", **options: Any) -> None:
        if not callable(kind):
            check_choice("kind", kind, LIFTS)
            own = {k: v for k, v in options.items() if k not in ("relations", "features", "flows")}
            check_options(f"the {kind} lift", LIFTS[kind], own)
        super().__init__(kind, **options)
        self._is_usual = kind in ("clique", "ring") and options.keys() <= {"max_dim", "max_size"}
        self._exports: dict[Any, ComplexExport] = {}

    def forward(self, data: Any) -> Any:
        graph = data if is_lifted(data) else from_data(data, self._levels)
        form = _form_of_small(graph) if self._is_usual and graph is not data else None
        if form in self._exports:
            return _with_numbers(self._like_the_first(graph, self._exports[form]), data)
        out = _exported(lift(graph, *self.arguments, **self.options), data)
        if form is not None:
            self._exports[form] = ComplexExport(out)
        return out

    def _like_the_first(self, given: EdgeLists, export: ComplexExport) -> Any:
        x = given.vertex_data.get("x")
        is_plain = x is not None and x.dtype == torch.float32 and x.ndim == 2 and x.shape[1]
        x = (
            given.vertex_data.pop("x")
            if x is not None and is_plain and not x.requires_grad
            else None
        )
        s = carry_data(LIFTS[self.arguments[0]](given, 0, **self.options), given, "mean")
        return export(s, x, given.edge_index)


def _form_of_small(given: EdgeLists) -> tuple[Any, ...] | None:
    """All that the names in a lifted graph depend on."""
    index = given.edge_index
    if given.edge_ptr is not None or given.other_data or not index.is_cpu or index.shape[1] > 4096:
        return None
    kinds = [v[0] is None if type(v) is list else None for v in given.graph_data.values()]
    return (*given.vertex_data,), (*given.edge_data,), (*given.graph_data,), (*kinds,)


def _lifted(data: Any) -> Structure:
    """The structure of a lifted graph that is about to be exported again."""
    for key, value in store_of(data).items():
        is_added = key.startswith("edge_") and key not in ("edge_index", "edge_type", "edge_weight")
        rows = len(value) if is_added and isinstance(value, Tensor) else None
        if data.num_nodes != rows == data.num_edges:
            raise ValueError(f"{key} could not follow the edges; set it after this transform")
    return from_pyg(data)


class Encode(_Transform):
    """`relcore.encode` on each graph, lifted or plain, with the same arguments.

    A plain graph stays the user's graph, with one more attribute: `rwse` or `laplacian`.

    Example:
        >>> from torch_geometric.utils import from_networkx
        >>> relcore.transforms.Encode("rwse", steps=8)(from_networkx(nx.cycle_graph(4))).rwse.shape
        torch.Size([4, 8])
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
        store_of(out)[kind] = self._values(given, given.vertex_data.get("x"))
        return out

    def _values(self, given: EdgeLists, x: Tensor | None) -> Tensor:
        graph = simplified(given).adjacency
        return ENCODINGS[self.arguments[0]](graph, given.ptr, x, **self.options)

    def _of_lifted(self, data: Any, kind: str) -> Any:
        graph = Exported(data)
        index, x = graph.get("edge_ends"), graph.get("cell/x")
        first, *_ = graph.description.get("recipe") or [{}]
        is_usual = first.get("kind") in ("none", "clique", "ring") and index is not None
        if not is_usual or kind in store_of(data) or graph.get(f"{EDGE}/{NEW_EDGES}") is not None:
            return _exported(encode(_lifted(data), kind, **self.options), data)
        size = graph.num_vertices
        values = self._values(EdgeLists.single(index, size), None if x is None else x[:size])
        return graph.after({"step": "encode", "kind": kind, **self.options}, kind, values)


class Rewire(_Transform):
    """`relcore.rewire` on each lifted graph, and `relcore.rewire_graphs` on each plain one, with
    the same arguments. For a whole data set, those calls are quicker.

    Example:
        >>> from torch_geometric.utils import from_networkx
        >>> data = relcore.transforms.Rewire("fosr", 1)(from_networkx(nx.path_graph(4)))
        >>> data.edge_index[:, data.edge_rewired].tolist()
        [[3, 0], [0, 3]]
    """

    def __init__(
        self,
        method: Any = "fosr",
        num_edges: int | str | None = None,
        seed: int = 0,
        *,
        edge_type: int | None = None,
        flag: bool = False,
        **options: Any,
    ) -> None:
        self._plain = plain = PlainRewiring(method, num_edges, seed, edge_type, flag, options)
        marks = {} if edge_type is None else {"edge_type": plain.edge_type}
        marks |= {"flag": True} if flag else {}
        super().__init__(method, plain.num_edges, plain.seed, **options, **marks)
        step = recipe_step(method, plain.num_edges, plain.seed, options)
        self._step = json.dumps(step) if plain.reads_collapsed else None

    def forward(self, data: Any) -> Any:
        if isinstance(data, Batch) and not is_lifted(data):
            return Batch.from_data_list(self._plain.of_list(data.to_data_list()))
        if not is_lifted(data):
            return self._plain.of_one(data, self._levels)
        if self._plain.flag:
            raise ValueError("flag is for plain graphs; a lifted one has edge_type")
        out = self._step and with_pairs(data, self._step, REWIRED, self._plain.pairs_in)
        if out is None:
            out = _exported(rewire(_lifted(data), *self.arguments, **self._plain.options), data)
        return out


class Prune(_Transform):
    """`relcore.prune` on each graph, with the same arguments.

    A lifted graph stays lifted. A plain one stays the user's graph, with fewer edges.

    Example:
        >>> from torch_geometric.utils import from_networkx
        >>> relcore.transforms.Prune(1)(from_networkx(nx.complete_graph(4))).num_edges
        10
    """

    def __init__(self, num_edges: int = 40, curvature: str = "balanced", **options: Any) -> None:
        super().__init__(num_edges, curvature, **options)

    def forward(self, data: Any) -> Any:
        if is_lifted(data):
            return _exported(prune(_lifted(data), *self.arguments, **self.options), data)
        if isinstance(data, Batch):
            return Batch.from_data_list([self.forward(each) for each in data.to_data_list()])
        given, store = from_data(data, self._levels), dict(store_of(data))
        after = prune(plain_structure(given, None), *self.arguments, **self.options)
        index, size = given.edge_index, given.num_vertices
        left = np.concatenate([r.index.cpu().numpy() for r in after.relations.values()], axis=1)
        ends = index.cpu().numpy()
        is_kept = np.isin(ends[0] * size + ends[1], left[0] * size + left[1]) | (ends[0] == ends[1])
        kept = torch.from_numpy(is_kept.nonzero()[0]).to(index.device)
        columns = {"edge_type": torch.zeros_like(index[0])} | given.edge_data
        store |= {name: values.index_select(0, kept) for name, values in columns.items()}
        store |= {key: [*compress(store[key], is_kept)] for key in lists_on(EDGE, store, given)}
        store |= {"edge_index": index.index_select(1, kept), "num_nodes": size, WAS_PRUNED: True}
        store.setdefault("x", torch.ones(size, 1, device=index.device))
        return with_store(data, store)
