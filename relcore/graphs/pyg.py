"""Reads PyTorch Geometric's graphs, batches and data sets, without importing it."""

import copy
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore.errors import as_indices, as_tensor, check_range, check_within_graphs
from relcore.graphs.edge_lists import EDGE, VERTEX, EdgeLists, bounds_of, is_essential, is_index
from relcore.graphs.levels import Chooser, file_attributes
from relcore.graphs.masks import check_rows, find_masks, mask_name, needs_converting
from relcore.internals import chosen_graphs, joined_graphs, node_counts, replace_store, store_of

_OF_HYPERGRAPHS = {key: f"hyper{key}" for key in ("edge_index", "edge_attr", "edge_weight")}


def checked_edge_index(edge_index: Any) -> Tensor:
    index = as_indices("edge_index", edge_index)
    if index.ndim != 2 or index.shape[0] != 2:
        if index.numel():
            raise ValueError(f"edge_index must have shape [2, edges], got {list(index.shape)}")
        index = index.reshape(2, 0)
    return index if type(index) is Tensor else index.as_subclass(Tensor)


@cache
def _is_hypergraph(kind: type) -> bool:
    return any(base.__name__ == "HyperGraphData" for base in kind.__mro__)


def _renamed(data: Any, named: dict[str, Any]) -> dict[str, Any]:
    """A copy. PyG's HyperGraphData calls its hyperedges edges."""
    if _is_hypergraph(data.__class__):
        return {_OF_HYPERGRAPHS.get(key, key): value for key, value in named.items()}
    return dict(named)


def _attributes(data: Any) -> dict[str, Any]:
    if hasattr(type(data), "node_items"):
        raise TypeError(
            "graphs must be homogeneous; see to_homogeneous() and relcore.from_edge_types"
        )
    store = store_of(data)
    if "edge_index" not in store and ("adj_t" in store or "adj" in store):
        raise TypeError("graphs must have an edge_index, got only a sparse adjacency")
    return _renamed(data, store)


def _take_edges(store: dict[str, Any]) -> Tensor:
    if "edge_index" in store:
        return checked_edge_index(store.pop("edge_index"))
    device = next((value.device for value in store.values() if isinstance(value, Tensor)), None)
    return torch.zeros(2, 0, dtype=torch.long, device=device)


def as_rows(key: str, value: Any) -> Any:
    """Numbers as a dense tensor with its items in the rows. Anything else is left as it is."""
    if not isinstance(value, Tensor):
        if is_essential(key) or key in ("face", "hyperedge_index"):
            value = as_tensor(key, value)
        elif isinstance(value, int | float | np.generic | np.ndarray):
            array = np.array(value)
            if array.dtype.kind not in "biuf":
                return value
            value = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
        else:
            return value
    if value.layout != torch.strided:
        value = value.to_dense()
    if not value.ndim:
        return value.view(1)
    return value.as_subclass(Tensor).movedim(-1, 0) if is_index(key, value) else value


def _count_vertices(store: dict[str, Any], edge_index: Tensor) -> int:
    """As PyG counts them, and also by atomic numbers, masks, faces and hyperedges."""
    if (given := store.pop("num_nodes", None)) is not None:
        return int(given)
    for key in ("x", "feat", "pos", "node_type", "n_id", "z"):
        if key in store:
            return len(store[key])
    named = [edge_index, store.get("face"), store.get("hyperedge_index", [None])[0]]
    tensors = [as_tensor("an index", each) for each in named if each is not None]
    count = max((int(each.max()) + 1 for each in tensors if each.numel()), default=0)
    for key, value in store.items():
        if getattr(value, "ndim", 0) and "index" not in key:
            is_mask = mask_name(key) and len(value) not in (1, edge_index.shape[1])
            count = max(count, len(value)) if is_mask or "node" in key else count
    return count


def _add_masks(store: dict[str, Any], size: int, edge_index: Tensor) -> None:
    if masks := find_masks(store, size):
        check_rows(masks, size, "vertices", 1, edge_index.shape[1])
        store |= {key: mask.to(edge_index.device) for key, mask in masks.items()}


def from_data(data: Any, choose: Chooser | None = None) -> EdgeLists:
    """A Data or a Batch."""
    store = _attributes(data)
    if isinstance(store.get("ptr"), Tensor) and "batch" in store:
        return _from_batch(data, store)
    index = _take_edges(store)
    out = EdgeLists.single(index, _count_vertices(store, index))
    _add_masks(store, out.num_vertices, index)
    for key, value in store.items():
        rows = as_rows(key, value)
        store[key] = rows if isinstance(rows, Tensor) else [value]
    file_attributes(out, store, {}, choose)
    out.originals = [data]
    return out


def _are_plain(slices: dict[str, Any]) -> bool:
    """Whether each attribute was joined into one tensor or list, and none is a list of a split."""
    return all(
        isinstance(bounds, Tensor) and bounds.ndim == 1 and not needs_converting(key)
        for key, bounds in slices.items()
    )


def _separate(batch: Any, store: dict[str, Any], slices: dict[str, Any]) -> None:
    """Takes from each graph what PyG joined in a way of its own, and the masks that it implies."""
    graphs = batch.to_data_list()
    for key in [key for key in slices if key in store and not _are_plain({key: slices[key]})]:
        if needs_converting(key):
            masks = [find_masks({key: data[key]}, data.num_nodes) for data in graphs]
            for name in masks[0].keys() - store.keys():
                store[name] = torch.cat([each[name] for each in masks])
                slices[name] = bounds_of([len(each[name]) for each in masks])
        if not isinstance(store[key], Tensor) or store[key].layout != torch.strided:
            store[key], slices[key] = [data[key] for data in graphs], torch.arange(len(graphs) + 1)


def _from_batch(data: Any, store: dict[str, Any]) -> EdgeLists:
    slices = _renamed(data, getattr(data, "_slice_dict", {}))
    if not _are_plain(slices):
        _separate(data, store, slices)
    ptr, batch, shifts = store.pop("ptr"), store.pop("batch"), getattr(data, "_inc_dict", {})
    graphs, shifts = len(ptr) - 1, _renamed(data, shifts)
    ends, edge_ptr, order = _by_graph("edge_index", _take_edges(store).T, ptr, batch)
    out = EdgeLists(ends.T, ptr, batch.shape[0], edge_ptr, is_regrouped=order is not None)
    # An edit of the batch's edges leaves the slices of their attributes behind.
    stale = slices.get("edge_index")
    stale = None if stale is None or torch.equal(stale, out.bounds(EDGE)) else stale
    columns, known, added = {}, {}, {k: v for k, v in store.items() if k not in slices}
    for key, value in (store | find_masks(added, graphs)).items():
        bounds, value = slices.get(key), as_rows(key, value)
        is_derived = key.endswith(("_batch", "_ptr")) or needs_converting(key)
        if key == "num_nodes" or (bounds is None and is_derived):
            continue
        if not isinstance(value, Tensor):
            is_listed = isinstance(value, list | tuple | np.ndarray) and len(value) == graphs
            value = list(value) if is_listed else [value] * graphs
        elif bounds is not None and bounds.cpu().numpy()[-1] == len(value):
            if stale is None or len(value) != len(ends) or not torch.equal(bounds, stale):
                known[key] = bounds
            value = unshifted(key, value, shifts.get(key), bounds)
        elif is_index(key, value) and key != "hyperedge_index":
            value, known[key] = local_index(key, value, ptr, batch)
            if len(store.get(paired := key.removesuffix("_index"), ())) == len(value):
                known[paired] = known[key]
        columns[key] = value
    file_attributes(out, columns, known)
    if order is not None:
        out.edge_data = {key: value[order] for key, value in out.edge_data.items()}
    return out


def unshifted(key: str, rows: Tensor, shifts: Tensor | None, bounds: Tensor) -> Tensor:
    """Takes back what PyG added to each graph's index as it batched them."""
    if shifts is None or not ("index" in key or key == "face"):
        return rows
    each = shifts.view(len(shifts), -1).repeat_interleave(bounds.diff().to(shifts.device), dim=0)
    return rows - each.to(rows).view(*each.shape[: rows.ndim], *[1] * (rows.ndim - 2))


def _by_graph(
    name: str, items: Tensor, ptr: Tensor, batch: Tensor
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Rows of a batch's vertex numbers, numbered within their graphs; their bounds; and the order
    that put each graph's together, if one was needed."""
    first = items if items.ndim == 1 else items.flatten(1)[:, 0]
    check_range(name, first, len(batch))
    owner, order = batch.index_select(0, first), None
    if len(owner) > 1 and int(owner.diff().min()) < 0:
        owner, order = owner.sort(stable=True)
        items = items[order]
    bounds = torch.searchsorted(owner, torch.arange(len(ptr), device=ptr.device))
    local = items.movedim(0, -1) - ptr.index_select(0, owner).to(items.dtype)
    return local.movedim(-1, 0), bounds, order


def local_index(name: str, items: Tensor, ptr: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
    """An index that the user made for a whole batch, as each graph's own, with its bounds."""
    local, bounds, order = _by_graph(name, items, ptr, batch)
    check_range(name, items, len(batch))
    if items.ndim > 1:
        check_within_graphs(name, items.flatten(1).T, batch)
    if order is not None:
        raise ValueError(f"{name} must list the first graph's vertices first, and so on")
    return local, bounds.cpu()


def from_data_list(graphs: list[Any]) -> EdgeLists:
    """Single graphs. Each attribute is joined in one call, as a packed data set has it."""
    stores = [_attributes(data) for data in graphs]
    edges = [_take_edges(store) for store in stores]
    sizes = [_count_vertices(store, index) for store, index in zip(stores, edges)]
    if any(mask_name(key) or needs_converting(key) for key in set().union(*stores)):
        for store, size, index in zip(stores, sizes, edges):
            _add_masks(store, size, index)
    joined: dict[str, Any] = {}
    slices = {}
    for key in dict.fromkeys(key for store in stores for key in store):
        given = [store.get(key) for store in stores]
        values = _rows_of_each(key, given)
        like = next(value for value in values if value is not None)
        if key.startswith("edge_") and isinstance(like, Tensor):
            # A graph with no edge often comes without it, or with one of another width.
            values = [
                v if e.shape[1] or (isinstance(v, Tensor) and key != "edge_attr") else like[:0]
                for v, e in zip(values, edges)
            ]
        try:
            joined[key], slices[key] = torch.cat(values), bounds_of([v.shape[0] for v in values])
        except (RuntimeError, TypeError):
            if is_essential(key) or key in ("face", "hyperedge_index", "hyperedge_attr"):
                raise ValueError(f"all graphs must have {key} of one width, or none may") from None
            joined[key] = given
    index, edge_ptr = torch.cat(edges, dim=1), bounds_of([e.shape[1] for e in edges])
    out = _filed(index, edge_ptr, bounds_of(sizes), joined, slices)
    out.originals = graphs
    return out


def _rows_of_each(key: str, values: list[Any]) -> list[Any]:
    if (
        "index" not in key
        and key != "face"
        and all(type(v) is Tensor and v.ndim and not v.is_sparse for v in values)
    ):
        return values
    return [None if value is None else as_rows(key, value) for value in values]


def _filed(
    index: Tensor, edge_ptr: Tensor, ptr: Tensor, store: dict[str, Any], slices: dict[str, Tensor]
) -> EdgeLists:
    out = EdgeLists(index, ptr, int(ptr.cpu().numpy()[-1]), edge_ptr)
    if not index.is_cpu:
        out.ptr, out.edge_ptr = ptr.to(index.device), edge_ptr.to(index.device)
    file_attributes(out, store, slices)
    return out


def is_packed(dataset: Any) -> bool:
    """Whether the data set's stored arrays are just what indexing it would give."""
    return (
        dataset.transform is None
        and joined_graphs(dataset) is not None
        and getattr(dataset, "slices", None) is not None
        and type(dataset).get.__qualname__ == "InMemoryDataset.get"
        and type(dataset).__getitem__.__qualname__ == "Dataset.__getitem__"
        and _are_plain(dataset.slices)
    )


def from_packed_dataset(dataset: Any) -> EdgeLists | None:
    """None when the graphs' sizes are not stored."""
    joined, chosen = joined_graphs(dataset), chosen_graphs(dataset)
    store, slices = _attributes(joined), _renamed(joined, dataset.slices)
    sizes = node_counts(joined)
    if sizes is not None and None not in sizes:
        ptr = bounds_of(sizes)
    elif "x" in slices or "pos" in slices:
        ptr = slices["x" if "x" in slices else "pos"]
    else:
        return None
    out = from_packed(store, slices, ptr)
    return out if chosen is None else out.select(torch.as_tensor(chosen, dtype=torch.long))


def from_packed(store: dict[str, Any], slices: dict[str, Any], ptr: Tensor) -> EdgeLists:
    index = _take_edges(store)
    columns = {
        key: as_rows(key, v) for key, v in store.items() if key in slices and key != "num_nodes"
    }
    edge_ptr = slices["edge_index"] if "edge_index" in slices else torch.zeros_like(ptr)
    return _filed(index, edge_ptr, ptr, columns, slices)


def with_store(data: Any, attributes: dict[str, Any]) -> Any:
    """A copy of the graph that has just these attributes."""
    out = copy.copy(data)
    replace_store(out, attributes)
    return out


def as_data(given: EdgeLists) -> Iterator[Any]:
    """Each graph as a `Data` that its receiver may change."""
    from torch_geometric.data import Data

    if given.originals is not None:
        return map(copy.copy, given.originals)
    counts = given.bounds(EDGE).diff().tolist()
    columns: dict[str, Sequence[Any]] = {
        "edge_index": given.edge_index.split(counts, dim=1) if counts else (),
        "num_nodes": given.bounds(VERTEX).diff().tolist(),
    }
    for (level, key), values in given.attributes().items():
        columns[f"{level}_{key}" if key in columns else key] = given.by_graph(level, key, values)

    def built(*values: Any) -> Any:
        data = Data()
        store_of(data).update(item for item in zip(columns, values) if item[1] is not None)
        return data

    return map(built, *columns.values())
