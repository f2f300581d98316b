"""One model, built from any of the layers."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from relcore.errors import check_choice, check_integer
from relcore.lifting import as_structure, find_structure
from relcore.nn.boundary import BoundaryConv
from relcore.nn.cellular import CINConv, CINPPConv, SINConv
from relcore.nn.convolutions import GCNConv, RGCNConv, SGCConv
from relcore.nn.encoder import Encoder
from relcore.nn.gin import GINConv, RGINConv
from relcore.nn.merging import run_merged
from relcore.nn.published import PublishedCINConv, PublishedCINPPConv
from relcore.nn.readout import READOUTS, DimensionHead, Head
from relcore.structure import Structure

# To add a layer, list how to build it from (in_channels, out_channels, relations, num_dims=).
MODELS: dict[str, Callable[..., nn.Module]] = {
    "sgc": lambda a, b, relations, num_dims: SGCConv(),
    "gcn": lambda a, b, relations, num_dims: GCNConv(a, b, num_dims=num_dims),
    "gin": lambda a, b, relations, num_dims: GINConv(a, b, num_dims=num_dims),
    "rgcn": RGCNConv,
    "rgin": RGINConv,
    "sin": SINConv,
    "cin": CINConv,
    "cin++": CINPPConv,
    "published-cin": PublishedCINConv,
    "published-cin++": PublishedCINPPConv,
    "boundary": lambda a, b, relations, num_dims: BoundaryConv(a, b, num_dims=num_dims),
    "kgnn": RGCNConv,
}


class Model(nn.Module):
    """An encoder, layers of one kind, and a head: `model(s)` gives `[graphs, out_channels]`.

    Args:
        name: "sgc", "gcn", "gin", "rgcn", "rgin", "sin", "cin", "cin++", "published-cin",
            "published-cin++", "boundary", or "kgnn" (R-GCN on the k-sets lift).
        s: the data, from which the input width, the categories and the relations are read.
        dropout: in the head.
        readout: "mean" or "sum" over each graph, "root" for each graph's root vertex, or "node"
            for a row for each vertex. By default "mean"; the published models use "sum".
        per_dimension: gives each cell dimension its own weights. The published models do.
    """

    def __init__(
        self,
        name: str,
        s: Any,
        out_channels: int,
        hidden: int = 64,
        layers: int = 4,
        *,
        dropout: float | None = None,
        readout: str | None = None,
        per_dimension: bool | None = None,
    ) -> None:
        super().__init__()
        check_choice("name", name, MODELS)
        found = find_structure(s)
        s = as_structure(s) if found is None else found
        if name == "kgnn" and "local" not in s.relations:
            raise ValueError('"kgnn" needs the k-sets lift: relcore.lift(graphs, "ksets")')
        out_channels, hidden = (
            check_integer("out_channels", out_channels, 1),
            check_integer("hidden", hidden, 1),
        )
        is_published = name.startswith("published")
        readout = readout or ("sum" if is_published else "mean")
        check_choice("readout", readout, READOUTS)
        dropout = (0.0 if is_published else 0.5) if dropout is None else dropout
        num_dims = (
            s.max_dim + 1 if (is_published if per_dimension is None else per_dimension) else 1
        )

        self.name, self.readout = name, readout
        self.encoder = Encoder(
            s, hidden, is_published, "sum" if is_published else None, is_published
        )
        width = self.encoder.out_channels
        self.convs = nn.ModuleList()
        for _ in range(check_integer("layers", layers)):
            self.convs.append(MODELS[name](width, hidden, list(s.relations), num_dims=num_dims))
            width = width if name == "sgc" else hidden
        self.head: nn.Module
        if is_published and readout in ("mean", "sum"):
            self.head = DimensionHead(readout, width, out_channels, dropout, s.max_dim + 1)
        else:
            is_linear = name == "sgc" or readout == "root"
            self.head = Head(readout, width, None if is_linear else hidden, out_channels, dropout)

    def propagate(self, x: Tensor, s: Structure) -> Tensor:
        """Each entity's state after the last layer, from encoded features."""
        for conv in self.convs:
            x = conv(x, s)
        return x

    def forward(self, s: Any) -> Tensor:
        # PyG data has a node for every entity, and its masks and targets are padded to match.
        keeps_entities = self.readout == "node" and not isinstance(s, Structure)
        s = as_structure(s)
        return self.head(self._states(s), s, keeps_entities)

    def _states(self, s: Structure) -> Tensor:
        x = self.encoder(s)
        if type(self).propagate is not Model.propagate:
            return self.propagate(x, s)
        x, done = run_merged(self.encoder, self.convs, x, s)
        for conv in list(self.convs)[done:]:
            x = conv(x, s)
        return x
