"""Reads PyTorch Geometric's graphs, batches and data sets, without importing it."""

from typing import Any

import torch
from torch import Tensor

from relcore._ops import offsets_of, ops
from relcore.errors import as_indices, as_tensor, check_range, check_within_graphs
from relcore.graphs.edge_lists import EdgeLists, is_essential
from relcore.graphs.masks import check_rows, find_masks, mask_name, needs_converting

_BOOKKEEPING = ("batch", "ptr", "face", "num_nodes")


def checked_edge_index(edge_index: Any) -> Tensor:
    index = as_indices("edge_index", edge_index)
    if index.ndim != 2 or index.shape[0] != 2:
        if index.numel():
            raise ValueError(f"edge_index must have shape [2, edges], got {list(index.shape)}")
        index = index.reshape(2, 0)
    return index if type(index) is Tensor else index.as_subclass(Tensor)


def _attributes(data: Any) -> dict[str, Any]:
    if hasattr(type(data), "node_items"):
        raise TypeError(
            "graphs must be homogeneous; see to_homogeneous() and relcore.from_edge_types"
        )
    store = dict(data._store._mapping)
    if "edge_index" not in store and ("adj_t" in store or "adj" in store):
        raise TypeError("graphs must have an edge_index, got only a sparse adjacency")
    if "edge_index" not in store and "face" in store:
        raise TypeError(
            "graphs must have an edge_index, got only a mesh's face; see PyG's FaceToEdge, or "
            "relcore.from_simplices"
        )
    return store


def _edge_index(store: dict[str, Any]) -> Tensor:
    if "edge_index" in store:
        return checked_edge_index(store["edge_index"])
    device = store["x"].device if isinstance(store.get("x"), Tensor) else None
    return torch.zeros(2, 0, dtype=torch.long, device=device)


def _file_attributes(
    out: EdgeLists, store: dict[str, Any], levels: dict[str, str] | None = None
) -> None:
    """Sorts tensors by what their rows stand for. `levels` settles it where it is known."""
    graphs, edges = out.ptr.shape[0] - 1, out.edge_index.shape[1]
    for key, value in store.items():
        if is_essential(key) and not isinstance(value, Tensor):
            value = as_tensor(key, value)
        if not isinstance(value, Tensor) or key in _BOOKKEEPING or "index" in key:
            continue
        if value.layout != torch.strided:
            value = value.to_dense()
        value = value if value.ndim else value.view(1)
        rows, level = value.shape[0], (levels or {}).get(key)
        if key.startswith("edge_") or (level == "edge" and key not in ("x", "y")):
            if rows == edges:
                out.edge_data[key] = value
            elif key == "edge_attr":
                raise ValueError(f"edge_attr must have a row for each of {edges} edges, got {rows}")
        elif key == "x":
            if rows != out.num_vertices:
                raise ValueError(
                    f"x must have a row for each of {out.num_vertices} vertices, got {rows}"
                )
            out.vertex_data[key] = value
        elif (
            rows == graphs
            and level in (None, "graph")
            and not (rows == out.num_vertices and _is_per_vertex(key))
        ):
            out.graph_data[key] = value
        elif rows == out.num_vertices and level in (None, "vertex"):
            out.vertex_data[key] = value
        elif rows == edges and key != "y":
            out.edge_data[key] = value
        elif key == "y":
            if level == "ragged" or rows % max(graphs, 1):
                raise ValueError("y must have as many rows for each graph, or one for each vertex")
            out.graph_data[key] = value.reshape(graphs, -1, *value.shape[1:])


def _is_per_vertex(key: str) -> bool:
    return key == "pos" or "mask" in key or "node" in key


def _count_vertices(store: dict[str, Any], edge_index: Tensor) -> int:
    """As PyG counts them, and also by atomic numbers or masks."""
    if store.get("num_nodes") is not None:
        return int(store["num_nodes"])
    for key in ("x", "feat", "pos", "node_type", "n_id", "z"):
        if key in store:
            return len(store[key])
    count = int(edge_index.max()) + 1 if edge_index.numel() else 0
    for key, value in store.items():
        if getattr(value, "ndim", 0) and "index" not in key:
            is_mask = mask_name(key) and len(value) not in (1, edge_index.shape[1])
            count = max(count, len(value)) if is_mask or "node" in key else count
    return count


def _add_masks(store: dict[str, Any], size: int, edge_index: Tensor) -> None:
    if masks := find_masks(store, size):
        check_rows(masks, size, "vertices", 1, edge_index.shape[1])
        store |= {key: mask.to(edge_index.device) for key, mask in masks.items()}


def from_data(data: Any) -> EdgeLists:
    """A Data or a Batch."""
    store = _attributes(data)
    index, levels = _edge_index(store), None
    if isinstance(store.get("ptr"), Tensor) and "batch" in store:
        batch, slices = store["batch"], getattr(data, "_slice_dict", {})
        if any(map(needs_converting, slices)):  # PyG does not shift all such lists as it batches
            return from_data_list(data.to_data_list())
        out = EdgeLists(index, store["ptr"], batch.shape[0])
        check_range("edge_index", index, out.num_vertices)
        check_within_graphs("edge_index", index, batch)
        current = {
            key: bounds
            for key, bounds in slices.items()
            if key == "y" and isinstance(store.get(key), Tensor) and bounds[-1] == len(store[key])
        }
        levels = _levels(current, out.ptr.cpu(), slices.get("edge_index", out.ptr[:0].cpu()))
        store |= find_masks(store, len(out.ptr) - 1)
    else:
        out = EdgeLists.single(index, _count_vertices(store, index))
        _add_masks(store, out.num_vertices, index)
    _file_attributes(out, store, levels)
    return out


def from_data_list(graphs: list[Any]) -> EdgeLists:
    """Single graphs. Each attribute is joined in one call, as a packed data set has it."""
    stores = [_attributes(data) for data in graphs]
    edges = [_edge_index(store) for store in stores]
    sizes = [_count_vertices(store, index) for store, index in zip(stores, edges)]
    if any(mask_name(key) or needs_converting(key) for key in set().union(*stores)):
        for store, size, index in zip(stores, sizes, edges):
            _add_masks(store, size, index)
    joined, slices = (
        {"edge_index": torch.cat(edges, dim=1)},
        {"edge_index": _bounds([e.shape[1] for e in edges])},
    )
    for key in dict.fromkeys(key for store in stores for key in store):
        is_needed = is_essential(key)
        values: list[Any] = [
            as_tensor(key, s[key]) if is_needed and key in s else s.get(key) for s in stores
        ]
        if key == "edge_attr":  # a graph with no edge often comes without it
            like = next(value for value in values if value is not None)
            values = [like[:0] if not e.shape[1] else v for v, e in zip(values, edges)]
        if "index" in key or key in _BOOKKEEPING:
            continue
        try:
            rows = [value if value.ndim else value.view(1) for value in values]
            joined[key], slices[key] = torch.cat(rows), _bounds([value.shape[0] for value in rows])
        except (AttributeError, RuntimeError, TypeError):
            if is_needed:
                raise ValueError(f"all graphs must have {key} of one width, or none may") from None
    return from_packed(joined, slices, _bounds(sizes), None)


def _bounds(sizes: list[int]) -> Tensor:
    return offsets_of(torch.tensor(sizes, dtype=torch.long))


def is_packed(dataset: Any) -> bool:
    """Whether the data set's stored arrays are just what indexing it would give."""
    return (
        dataset.transform is None
        and getattr(dataset, "_data", None) is not None
        and getattr(dataset, "slices", None) is not None
        and type(dataset).get.__qualname__ == "InMemoryDataset.get"
        and type(dataset).__getitem__.__qualname__ == "Dataset.__getitem__"
        and "edge_index" in dataset.slices
        and not any(map(needs_converting, dataset.slices))
    )


def from_packed_dataset(dataset: Any) -> EdgeLists | None:
    """None when the graphs' sizes are not stored."""
    store, slices = _attributes(dataset._data), dataset.slices
    sizes = dataset._data._store.__dict__.get("_num_nodes")
    if sizes is not None and None not in sizes:
        ptr = _bounds(sizes)
    elif "x" in slices or "pos" in slices:
        ptr = slices["x" if "x" in slices else "pos"]
    else:
        return None
    chosen = (
        None if dataset._indices is None else torch.as_tensor(dataset._indices, dtype=torch.long)
    )
    return from_packed(store, slices, ptr, chosen)


def _levels(slices: dict[str, Tensor], ptr: Tensor, edge_ptr: Tensor) -> dict[str, str]:
    """What each attribute's rows stand for, by where each graph's rows start."""
    spaces = {"graph": torch.arange(ptr.shape[0]), "vertex": ptr, "edge": edge_ptr}
    levels = {}
    for key, starts in slices.items():
        levels[key] = next((name for name in spaces if torch.equal(spaces[name], starts)), "other")
        if levels[key] == "other" and starts.diff().unique().numel() > 1:
            levels[key] = "ragged"
        if _is_per_vertex(key) and torch.equal(starts, ptr):
            levels[key] = "vertex"
    return levels


def from_packed(
    store: dict[str, Any], slices: dict[str, Any], ptr: Tensor, chosen: Tensor | None
) -> EdgeLists:
    index, edge_ptr = checked_edge_index(store["edge_index"]), slices["edge_index"]
    store = {
        k: v
        for k, v in store.items()
        if isinstance(v, Tensor) and k in slices and "index" not in k and k not in _BOOKKEEPING
    }
    if "x" in store and not torch.equal(slices["x"], ptr):
        raise ValueError("x must have a row for each vertex of each graph")
    levels = _levels({key: slices[key] for key in store}, ptr, edge_ptr)
    if chosen is not None:
        extents = torch.stack([edge_ptr, ptr, *(slices[key] for key in store)])
        spans = [0, 0, *range(2, len(extents))]
        arrays = [index[0], index[1], *(value.detach() for value in store.values())]
        *arrays, extents = ops.slice_graphs(arrays, spans, [-1] * len(spans), extents, chosen)
        index, store = torch.stack(arrays[:2]), dict(zip(store, arrays[2:]))
        edge_ptr, ptr = extents[0], extents[1]
    out = EdgeLists(index, ptr.to(index.device), int(ptr[-1]), edge_ptr.to(index.device))
    _file_attributes(out, store, levels)
    return out
