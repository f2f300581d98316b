"""A model's input: numbers as they are, categories embedded, edge features on the 1-cells."""

from typing import Any

import torch
from torch import Tensor, nn

from relcore._ops import Rows, Summand, Term, linear_sum, require_memory
from relcore.encoding import encodings_of
from relcore.functional import aggregate, scatter
from relcore.lifting.features import in_columns
from relcore.nn.dropout import Dropout
from relcore.nn.layer import reset_parts
from relcore.nn.norms import normalised
from relcore.relations.colours import Colouring, Multisets, colouring_by
from relcore.structure import Structure

_FEW = 4  # past one entity in so many, it is quicker to encode all


def features_of(s: Structure) -> Tensor:
    return torch.ones(s.num_entities, 1, device=s.device) if s.x is None else in_columns(s.x)


def rows_of(x: Tensor, entities: Tensor | None) -> Tensor:
    return x if entities is None else x.index_select(0, entities)


def _category_counts(codes: Tensor) -> Tensor:
    if not len(codes):
        return torch.ones(codes.shape[1], dtype=torch.long)
    return codes.amax(0).clamp(min=0).long().cpu() + 1


def _are_sets_of_codes(s: Structure) -> bool:
    """`[sets, k, columns]`, as the k-sets lift keeps its vertices' categories."""
    x = s.x
    return not s.has_vertex_entities and x is not None and x.ndim == 3 and x.dtype == torch.int64


class Trained(nn.Module):
    """Notes which categories have been trained on. In evaluation, the others add nothing."""

    seen: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("seen", torch.zeros(count + 1))  # the last place is for no category

    def reset_parameters(self) -> None:
        self.seen.zero_()

    def forward(self, codes: Tensor, sizes: Tensor) -> Tensor:
        """Each code's place among all columns' categories."""
        blank = self.seen.shape[0] - 1
        places = torch.where((codes >= 0) & (codes < sizes), codes + sizes.cumsum(0) - sizes, blank)
        if self.training:
            self.seen.index_fill_(0, places.reshape(-1), 1)
            return places
        return torch.where((self.seen[places] > 0) | (self.seen.amax() == 0), places, blank)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        state.setdefault(f"{prefix}seen", torch.ones_like(self.seen))  # layout 1 did not tell
        super()._load_from_state_dict(state, prefix, *rest)


class Categories(nn.Module):
    """The sum of each column's embedding. A code of -1, or one never trained on, adds nothing."""

    sizes: Tensor
    starts: Tensor
    is_present: Tensor

    def __init__(self, codes: Tensor, channels: int) -> None:
        super().__init__()
        sizes = _category_counts(codes)
        total = float(sizes.double().sum())
        require_memory(
            16 * total * channels,
            f"Embedding {total:.0f} categories",
            "Pass numbers as floats, or renumber the categories",
        )
        self.weight, self.trained = (
            nn.Parameter(torch.empty(int(total), channels)),
            Trained(int(total)),
        )
        self.register_buffer("sizes", sizes)
        self.register_buffer("starts", sizes.cumsum(0) - sizes)
        present = Trained(int(total)).to(codes.device)
        present(codes, sizes.to(codes.device))
        self.register_buffer("is_present", present.seen[:-1, None].cpu(), persistent=False)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.weight.normal_().mul_(self.is_present)
        self.trained.reset_parameters()

    def forward(self, codes: Tensor) -> Tensor:
        rows, columns = codes.shape
        if columns != self.sizes.shape[0] or codes.is_floating_point():
            raise ValueError(
                f"the model expects {self.sizes.shape[0]} columns of categories, got "
                f"{codes.dtype} {list(codes.shape)}"
            )
        blank = self.weight.shape[0]
        table = nn.functional.pad(self.weight, (0, 0, 0, 1))
        chosen = self.trained(codes, self.sizes)
        lookup = Rows(torch.arange(rows + 1, device=codes.device) * columns, chosen.int().view(-1))
        return linear_sum([Summand(Term(lookup, lookup.transpose(blank + 1)), table)])


class Positions(nn.Module):
    """A row for each vertex: rwse through a batch norm and a linear map, plus a linear map of the
    Laplacian's eigenvectors, whose signs are random for each graph in training."""

    def __init__(self, widths: dict[str, int], channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(widths["rwse"]) if "rwse" in widths else None
        self.maps = nn.ModuleDict({k: nn.Linear(n, channels, False) for k, n in widths.items()})

    def forward(self, encodings: dict[str, Tensor], s: Structure) -> Tensor:
        out = None
        for kind, linear in self.maps.items():
            values = encodings[kind].to(linear.get_parameter("weight").dtype)
            if kind == "rwse":
                values = normalised(self.norm, values, None)
            elif self.training:
                # Dropout leaves 0 or 2. Where a tool switches it off, all signs are positive.
                kept = nn.functional.dropout(values.new_ones(len(s), values.shape[1]))
                values = values * (kept - 0.5).sign().index_select(0, _graph_of_vertices(s))
            out = linear(values) if out is None else out + linear(values)
        assert out is not None
        return out

    def colours(self, encodings: dict[str, Tensor], s: Structure) -> Tensor:
        """Vertices of one colour get one row, whatever the weights and the signs."""
        keys = [*encodings.values()]
        if any(values.requires_grad for values in keys):  # each has a gradient of its own
            return torch.arange(s.num_vertices, dtype=torch.int32)
        is_signed = self.training and "laplacian" in encodings
        return colouring_by([*keys, _graph_of_vertices(s)] if is_signed else keys).of_entity


def _graph_of_vertices(s: Structure) -> Tensor:
    return torch.repeat_interleave(s.vertex_ptr.diff(), output_size=s.num_vertices)


def _widths(encodings: dict[str, Tensor]) -> dict[str, int]:
    return {kind: encodings[kind].shape[1] for kind in sorted(encodings)}


def _listed(widths: dict[str, int]) -> str:
    return " and ".join(f"{kind} of width {n}" for kind, n in widths.items()) or "no encoding"


class Encoder(nn.Module):
    """Float features pass unchanged unless they must meet edge features or encodings, or `always`
    is set. Encodings are added to the vertices' embeddings.

    A cell starts from the pooled embeddings of its vertices, and edge features are added on the
    1-cells. `cells` may change that:

    - "published": embeddings are summed, and edge features take the place of the 1-cells' own.
    - "folded": each vertex also gets the mean of its 1-cells' edge features.
    - "oriented": each vertex also gets the mean of its cells. A cell keeps only a flow, as nothing
      else changes sign with it.
    """

    ignores_edges = False  # a run's setting, for structures that have edge features
    dtype_probe: Tensor
    one_hot_widths: Tensor | None

    def __init__(
        self,
        s: Structure,
        channels: int,
        always: bool = False,
        cells: str = "pooled",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout) if dropout else None
        counts = _category_counts(s.x.flatten(0, 1)) if _are_sets_of_codes(s) else None
        self.register_buffer("one_hot_widths", counts, persistent=False)
        self.trained = None if counts is None else Trained(int(counts.sum()))
        x = self._features(s)
        if dropout and not x.is_floating_point():
            raise ValueError("input_dropout is for floating features, and these are categories")
        reset_parts(self)  # looking at the features was no training
        self.cells, self.pooling = cells, "sum" if cells == "published" else s.pooling
        self.edges = (
            None
            if s.edge_attr is None
            else self._embedding(in_columns(s.edge_attr), channels, bias=False)
        )
        self.encodings = _widths(encodings_of(s))
        self.positions = Positions(self.encodings, channels) if self.encodings else None
        is_joined = self.edges is not None or self.positions is not None
        is_embedded = always or is_joined or not x.is_floating_point()
        self.vertices = self._embedding(x, channels, bias=True) if is_embedded else None
        self.out_channels = channels if is_embedded else x.shape[1]
        self.register_buffer("dtype_probe", torch.zeros(0), persistent=False)  # follows .double()

    @property
    def is_local(self) -> bool:
        """Whether `colouring` holds."""
        drops = self.dropout is not None and self.dropout.training
        return self.cells in ("pooled", "published") and not drops

    @staticmethod
    def _embedding(values: Tensor, channels: int, bias: bool) -> nn.Module:
        return (
            nn.Linear(values.shape[1], channels, bias)
            if values.is_floating_point()
            else Categories(values, channels)
        )

    def _features(self, s: Structure) -> Tensor:
        """A set's categories are pooled in one-hot form, and the first linear map embeds them."""
        if self.trained is None or self.one_hot_widths is None or not _are_sets_of_codes(s):
            return features_of(s)
        codes, widths = s.x, self.one_hot_widths.to(s.device)
        if codes.shape[2] != len(widths):
            raise ValueError(
                f"the model expects {len(widths)} columns of categories, got {codes.shape[2]}"
            )
        total = self.trained.seen.shape[0] - 1
        require_memory(4.0 * len(codes) * total, "One-hot categories", "Embed them before the lift")
        chosen = self.trained.to(s.device)(codes, widths)
        share = 1 / codes.shape[1] if s.pooling == "mean" else 1.0
        out = torch.zeros(len(codes), total + 1, device=s.device)
        return out.scatter_add_(
            1, chosen.flatten(1), out.new_full((1, 1), share).expand(chosen.flatten(1).shape)
        )[:, :total]

    def _typed(self, values: Tensor) -> Tensor:
        return values.to(self.dtype_probe.dtype) if values.is_floating_point() else values

    def colouring(self, s: Structure) -> Colouring:
        """Entities of one colour are encoded alike, whatever the weights."""
        x = self._features(s)
        keys = [x, *(key for key in (s.stored_dim, s.edge_attr) if key is not None)]
        own = [] if self.positions is None else [self.positions.colours(self._encodings(s), s)]
        if s.cell_rows is None:
            return colouring_by(keys + own)
        if isinstance(self.vertices, Categories):
            own.append(colouring_by([x.index_select(0, s.vertex_entities())]).of_entity)
        return colouring_by(keys, [Multisets(colours, s.cell_rows) for colours in own])

    def _encodings(self, s: Structure) -> dict[str, Tensor]:
        found = encodings_of(s)
        if _widths(found) != self.encodings:
            raise ValueError(
                f"the model was built on {_listed(self.encodings)}, and this structure has "
                f"{_listed(_widths(found))}; call relcore.encode as it was called for the model"
            )
        return found

    def _embedded(self, s: Structure, entities: Tensor | None) -> Tensor:
        x, encodings = self._typed(self._features(s)), self._encodings(s)
        x = x if self.dropout is None else self.dropout(x)
        positions = None if self.positions is None else self.positions(encodings, s)
        if isinstance(self.vertices, Categories) and s.cell_rows is not None:
            if entities is not None:
                return self._of_cells(x, s, s.cell_rows, entities)
            x = self.vertices(x.index_select(0, s.vertex_entities()))
            return s.pool(x if positions is None else x + positions, self.pooling)
        x = rows_of(x, entities)
        x = x if self.vertices is None else self.vertices(x)
        return x if positions is None else x + s.pool(positions, self.pooling)

    def _of_cells(self, codes: Tensor, s: Structure, cells: Rows, entities: Tensor) -> Tensor:
        """Embeds the vertices of just these cells, and pools them."""
        assert self.vertices is not None
        starts = cells.offsets[entities]
        sizes = cells.offsets[entities + 1] - starts
        owner = torch.repeat_interleave(sizes)
        slots = torch.arange(len(owner)) + (starts + sizes - sizes.cumsum(0))[owner]
        embedded = self.vertices(codes[s.vertex_entities()[cells.columns[slots]]])
        return scatter(embedded, owner, 0, len(entities), self.pooling)

    def forward(self, s: Structure, entities: Tensor | None = None) -> Tensor:
        """A row for each entity, or for each of `entities`, which must hold every colour."""
        if entities is not None and (self.positions or _FEW * len(entities) > s.num_entities):
            return rows_of(self.forward(s), entities)
        x = self._embedded(s, entities)
        if (self.edges is None) != (s.edge_attr is None) and not self.ignores_edges:
            had, has = ("without", "them") if self.edges is None else ("with", "none")
            raise ValueError(
                f"the model was built {had} edge features, and this structure has {has}"
            )
        edges = None
        if self.edges is not None:
            edges = self.edges(self._typed(rows_of(in_columns(s.edge_attr), entities)))
        if self.cells == "oriented":
            is_flow = "edge_attr" in s.flows
            even = x if edges is None or is_flow else x + edges
            x = (even + aggregate(s.relation("cells"), even, "mean")) * (s.dim == 0)[:, None]
            return x + edges if edges is not None and is_flow else x
        if edges is None:
            return x
        if self.cells == "folded":
            # Picking the 1-cells out of the cofaces would make each batch wait for a device.
            cofaces, is_edge = s.derived("coboundary"), (s.dim == 1)[:, None].to(edges.dtype)
            degrees = aggregate(cofaces, is_edge).clamp(min=1)
            return x + edges + aggregate(cofaces, edges * is_edge) / degrees
        if self.cells == "published":
            return torch.where(rows_of(s.dim, entities)[:, None] == 1, edges, x)
        return x + edges
