"""From the entities' states to one row for each graph, vertex or root."""

import torch
from torch import Tensor, nn

from relcore._ops import Rows, Summand, Term, linear_sum, ops, size_scale, sum_type
from relcore.engine.trimming import trimmed
from relcore.errors import check_choice
from relcore.internals import is_watched
from relcore.nn.dense import Dense
from relcore.nn.norms import normalised
from relcore.structure import Structure

POOLINGS = ("mean", "sum", "logsum")
READOUTS = (*POOLINGS, "node", "root", "edge")
_MOST_DEVIATIONS = 3


def _pooled(
    x: Tensor, members: Rows, back: Rows, kind: str, row_of_entity: Tensor | None
) -> Tensor:
    if row_of_entity is not None:
        members = Rows(members.offsets, row_of_entity.index_select(0, members.columns))
        back = members.transpose(x.shape[0])
    scale = size_scale([members.offsets], "mean", sum_type(x)) if kind == "mean" else None
    pooled = linear_sum([Summand(Term(members, back, row_scale=scale), x)])
    return pooled.asinh() if kind == "logsum" else pooled


def _by_graph(x: Tensor, s: Structure, kind: str, row_of_entity: Tensor | None) -> Tensor:
    members, *back = ops.segment_rows(
        s.ptr, (x if row_of_entity is None else row_of_entity).shape[0]
    )
    return _pooled(x, Rows(s.ptr, members), Rows(*back), kind, row_of_entity)


def _on_edges(x: Tensor, s: Structure) -> Tensor:
    has_cells = s.face_rows is not None and s.is_oriented and s.max_dim > 0
    index = s.input_edge_index
    if s.is_regrouped:
        raise ValueError(
            "this batch's edges are not in order of their graphs; lift the graphs' list"
        )
    if index is None or (not has_cells and not index.numel() and s.face_rows is not None):
        return x[s.dim == 1]  # a complex or a hypergraph that came with no edge_index
    return s.on_edges(x) if has_cells else x[s.vertex_entities()[index]].sum(0)


def check_fits_sample(kind: str) -> None:
    if kind != "node":
        raise ValueError(
            f'a sampled batch is right at its seeds alone, so it needs the readout "node", not '
            f"{kind!r}"
        )


def readout(x: Tensor, s: Structure, kind: str = "mean") -> Tensor:
    """One row for each graph, vertex or edge, from the entities' rows.

    Args:
        x: `[entities, channels]`.
        kind: the "mean" or "sum" over each graph's entities; "logsum", the asinh of that sum, which
            grows as its logarithm; "root", each graph's row at its vertex `s.root`, by default 0;
            "node", each vertex's row; or "edge", a row for each of the input's edges, which is its
            cell's, or the sum of its ends' where edges are no cells.

    Example:
        >>> s = relcore.lift([nx.cycle_graph(3), nx.cycle_graph(4)], "ring")
        >>> relcore.nn.readout(s.x, s, "sum").tolist()  # the number of entities
        [[7.0], [9.0]]
    """
    check_choice("readout", kind, READOUTS)
    if s.is_sample:
        check_fits_sample(kind)
        return trimmed(x, s.levels).seeds
    if kind == "edge":
        return _on_edges(x, s)
    if kind == "node":
        return x.index_select(0, s.vertex_entities())
    if kind == "root":
        if not s.has_vertex_entities:
            raise ValueError(
                "a root readout needs vertices among the entities, and k-sets with k > 1 have none"
            )
        root = (
            s.graph_data["root"].view(-1) if "root" in s.graph_data else torch.zeros_like(s.ptr[1:])
        )
        # A root outside its graph becomes an index that torch refuses.
        return x.index_select(
            0, torch.where((root >= 0) & (root < s.vertex_ptr.diff()), s.ptr[:-1] + root, -1)
        )
    return _by_graph(x, s, kind, None)


class _Standardised(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, x: Tensor) -> Tensor:
        # A channel that hardly varied in training would otherwise explode on an unusual graph.
        return (normalised(self.norm, x, None) / _MOST_DEVIATIONS).tanh() * _MOST_DEVIATIONS


def _deep_layers(channels: int, width: int, dropout: float) -> list[nn.Module]:
    """Large graphs pool to nearly one row, so the first norm brings out their differences."""
    layers: list[nn.Module] = [_Standardised(channels)]
    for before in (channels, width):
        layers += [Dense(before, width, norm_first=True), nn.Dropout(dropout)]
    return layers


class Head(nn.Module):
    """A readout, then two linear maps around relu and dropout, or one linear map.

    Args:
        is_odd: the states of cells change sign with their orientation, so their size is read.
        is_flow: the result changes sign with an edge's direction.
        is_deep: a batch norm and two hidden layers, each with a batch norm, take the first's place.
    """

    def __init__(
        self,
        kind: str,
        in_channels: int,
        hidden: int | None,
        out_channels: int,
        dropout: float,
        is_odd: bool = False,
        is_flow: bool = False,
        is_deep: bool = False,
    ) -> None:
        super().__init__()
        self.kind, self.is_odd, self.is_flow = kind, is_odd, is_flow
        bias = not (is_odd and is_flow)
        inner: list[nn.Module] = []
        if hidden is not None and is_deep:
            if not bias:
                raise ValueError("head_width needs batch norms, which a flow's signs rule out")
            inner = _deep_layers(in_channels, hidden, dropout)
        elif hidden is not None:
            activation = nn.ReLU() if bias else nn.Tanh()
            inner = [nn.Linear(in_channels, hidden, bias), activation, nn.Dropout(dropout)]
        self.layers = nn.Sequential(*inner, nn.Linear(hidden or in_channels, out_channels, bias))

    def forward(
        self,
        x: Tensor,
        s: Structure,
        keeps_entities: bool = False,
        row_of_entity: Tensor | None = None,
    ) -> Tensor:
        if row_of_entity is not None:
            return self.layers(_by_graph(x, s, self.kind, row_of_entity))
        if self.is_flow:
            return s.on_edges(self.layers(x), flow=True)
        if self.is_odd:
            x = torch.where((s.dim == 0)[:, None], x, x.abs())
        return self.layers(x if keeps_entities else readout(x, s, self.kind))


class DimensionHead(nn.Module):
    """The published CIN's head: pool each dimension, map it to twice the width, relu, and add."""

    def __init__(
        self, kind: str, channels: int, out_channels: int, dropout: float, num_dims: int
    ) -> None:
        super().__init__()
        self.kind = kind
        self.by_dimension = nn.ModuleList(
            nn.Linear(channels, 2 * channels) for _ in range(num_dims)
        )
        self.layers = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * channels, out_channels))

    def forward(
        self,
        x: Tensor,
        s: Structure,
        keeps_entities: bool = False,
        row_of_entity: Tensor | None = None,
    ) -> Tensor:
        dims, graphs = len(self.by_dimension), s.ptr.shape[0] - 1
        _, offsets, graph = ops.segment_rows(s.ptr, s.dim.shape[0])
        owner = graph.add(s.dim.clamp(max=dims - 1).int(), alpha=graphs)
        members = Rows(*ops.group(owner, dims * graphs))
        pooled = _pooled(x, members, Rows(offsets, owner), self.kind, row_of_entity)
        mapped = [
            linear(each).relu()
            for linear, each in zip(self.by_dimension, pooled.unflatten(0, (dims, graphs)))
        ]
        return self.layers(sum(mapped[1:], mapped[0]))


def pools_by_itself(head: nn.Module) -> bool:
    """Whether it can read merged states, through `row_of_entity`."""
    is_plain = type(head) is DimensionHead or (type(head) is Head and not head.is_odd)
    return is_plain and head.kind in POOLINGS and not is_watched(head)
