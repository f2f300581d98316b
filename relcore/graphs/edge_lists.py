"""Graphs as they came, packed end to end, before they are made simple."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from relcore._ops import offsets_of
from relcore.graphs.masks import mask_name

Labels = list[Sequence[Hashable] | None]


def is_essential(key: str) -> bool:
    """Whether training would go wrong without this attribute."""
    return key in ("x", "y", "edge_attr") or mask_name(key) is not None


@dataclass
class EdgeLists:
    """With `edge_ptr`, each graph numbers its own vertices from 0; without it, numbers run on."""

    edge_index: Tensor
    ptr: Tensor
    num_vertices: int
    edge_ptr: Tensor | None = None
    vertex_data: dict[str, Tensor] = field(default_factory=dict)
    edge_data: dict[str, Tensor] = field(default_factory=dict)
    graph_data: dict[str, Tensor] = field(default_factory=dict)
    labels: Labels | None = None
    class_names: tuple[str, ...] | None = None

    @staticmethod
    def single(edge_index: Tensor, num_vertices: int) -> "EdgeLists":
        ptr = torch.tensor([0, num_vertices], device=edge_index.device)
        return EdgeLists(edge_index, ptr, num_vertices)

    def packed_edge_index(self) -> Tensor:
        if self.edge_ptr is None:
            return self.edge_index
        return self.edge_index + self.ptr[:-1].repeat_interleave(self.edge_ptr.diff())


def concatenate_data(tables: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Joins the attributes that all tables have. The essential ones must not be partial."""
    joined = {}
    for key in dict.fromkeys(key for table in tables for key in table):
        try:
            joined[key] = torch.cat([table[key] for table in tables])
        except (KeyError, RuntimeError):
            if is_essential(key):
                raise ValueError(f"all graphs must have {key} of one width, or none may") from None
    return joined


def concatenate(parts: Sequence[EdgeLists]) -> EdgeLists:
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return EdgeLists(torch.zeros(2, 0, dtype=torch.long), torch.zeros(1, dtype=torch.long), 0)
    ptr = offsets_of(torch.cat([part.ptr.diff() for part in parts]))
    edges, counts, labels = [], [], []
    edge_data = []
    for part in parts:
        index, data, graphs = part.edge_index, part.edge_data, len(part.ptr) - 1
        if part.edge_ptr is not None:
            counts += part.edge_ptr.diff().tolist()
        elif graphs == 1:
            counts.append(index.shape[1])
        else:
            owner, order = (torch.searchsorted(part.ptr, index[0], right=True) - 1).sort(
                stable=True
            )
            index, data = index[:, order] - part.ptr[owner], {k: v[order] for k, v in data.items()}
            counts += owner.bincount(minlength=graphs).tolist()
        edges.append(index)
        if index.shape[1] or data:
            edge_data.append(data)
        labels += part.labels or [None] * graphs
    return EdgeLists(
        torch.cat(edges, dim=1),
        ptr,
        sum(part.num_vertices for part in parts),
        offsets_of(torch.tensor(counts, dtype=torch.long, device=ptr.device)),
        concatenate_data(
            [part.vertex_data for part in parts if part.num_vertices or part.vertex_data]
        ),
        concatenate_data(edge_data),
        concatenate_data([part.graph_data for part in parts]),
        labels if any(part.labels for part in parts) else None,
    )
