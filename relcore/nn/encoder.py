"""A model's input: numbers as they are, categories embedded, edge features on the 1-cells."""

import torch
from torch import Tensor, nn

from relcore._ops import Product, Rows, Term, admit, linear_sum
from relcore.lifting.features import pool_vertices
from relcore.structure import Structure
from relcore.structure.colours import Colouring, Multisets, colouring_by


def _matrix(values: Tensor) -> Tensor:
    values = values.flatten(1) if values.ndim > 1 else values[:, None]
    return values.float() if values.dtype == torch.bool else values


def features_of(s: Structure) -> Tensor:
    return torch.ones(s.num_entities, 1, device=s.device) if s.x is None else _matrix(s.x)


class Categories(nn.Module):
    """The sum of one embedding for each column. A code of -1, or one never seen, adds nothing."""

    sizes: Tensor
    starts: Tensor

    def __init__(self, codes: Tensor, channels: int) -> None:
        super().__init__()
        sizes = (
            codes.amax(0).clamp(min=0).long().cpu() + 1
            if len(codes)
            else torch.ones(codes.shape[1], dtype=torch.long)
        )
        total = float(sizes.double().sum())
        admit(
            16 * total * channels,
            f"Embedding {total:.0f} categories",
            "Pass numbers as floats, or renumber the categories",
        )
        self.weight = nn.Parameter(torch.randn(int(total), channels))
        self.register_buffer("sizes", sizes)
        self.register_buffer("starts", sizes.cumsum(0) - sizes)

    def forward(self, codes: Tensor) -> Tensor:
        rows, columns = codes.shape
        if columns != self.sizes.shape[0] or codes.is_floating_point():
            raise ValueError(
                f"the model expects {self.sizes.shape[0]} columns of categories, got "
                f"{codes.dtype} {list(codes.shape)}"
            )
        blank = self.weight.shape[0]
        table = nn.functional.pad(self.weight, (0, 0, 0, 1))
        chosen = torch.where((codes >= 0) & (codes < self.sizes), codes + self.starts, blank)
        lookup = Rows(torch.arange(rows + 1, device=codes.device) * columns, chosen.int().view(-1))
        return linear_sum([Product(Term(lookup, lookup.transpose(blank + 1)), table)])


class Encoder(nn.Module):
    """Float features pass unchanged unless they must meet edge features or `always` is set.

    A cell starts from the pooled embeddings of its vertices. Edge features are added on the
    1-cells, or take their place with `edges_replace`.
    """

    dtype_probe: Tensor

    def __init__(
        self,
        s: Structure,
        channels: int,
        always: bool = False,
        pooling: str | None = None,
        edges_replace: bool = False,
    ) -> None:
        super().__init__()
        x = features_of(s)
        self.pooling, self.edges_replace = pooling or s.pooling, edges_replace
        self.edges = (
            None
            if s.edge_attr is None
            else self._embedding(_matrix(s.edge_attr), channels, bias=False)
        )
        is_embedded = always or self.edges is not None or not x.is_floating_point()
        self.vertices = self._embedding(x, channels, bias=True) if is_embedded else None
        self.out_channels = channels if is_embedded else x.shape[1]
        self.register_buffer("dtype_probe", torch.zeros(0), persistent=False)  # follows .double()

    @staticmethod
    def _embedding(values: Tensor, channels: int, bias: bool) -> nn.Module:
        return (
            nn.Linear(values.shape[1], channels, bias)
            if values.is_floating_point()
            else Categories(values, channels)
        )

    def _typed(self, values: Tensor) -> Tensor:
        return values.to(self.dtype_probe.dtype) if values.is_floating_point() else values

    def colouring(self, s: Structure) -> Colouring:
        """Entities of one colour are encoded alike, whatever the weights."""
        x = features_of(s)
        keys = [x, *(key for key in (s.small_dim, s.edge_attr) if key is not None)]
        if not isinstance(self.vertices, Categories) or s.cell_rows is None:
            return colouring_by(keys)
        codes = colouring_by([x.index_select(0, s.vertex_entities())]).of_entity
        return colouring_by(keys, [Multisets(codes, s.cell_rows)])

    def forward(self, s: Structure) -> Tensor:
        x = self._typed(features_of(s))
        if isinstance(self.vertices, Categories) and s.cell_rows is not None:
            x = pool_vertices(
                s, self.vertices(x.index_select(0, s.vertex_entities())), self.pooling
            )
        elif self.vertices is not None:
            x = self.vertices(x)
        if self.edges is None:
            return x
        if s.edge_attr is None:
            raise ValueError("the model was built with edge features, and this structure has none")
        on_edges = self.edges(self._typed(_matrix(s.edge_attr)))
        return (
            torch.where((s.dim == 1)[:, None], on_edges, x) if self.edges_replace else x + on_edges
        )
