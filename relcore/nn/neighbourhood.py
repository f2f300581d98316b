"""Any of PyG's graph layers on any relations (Papillon et al. 2024)."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from relcore.nn.layer import Layer
from relcore.relations import Relation
from relcore.relations.derived import parse_name
from relcore.structure import Structure


def receiving_dimensions(name: str, max_dim: int) -> range:
    """By the relation's name alone, so that no batch differs from another."""
    if parsed := parse_name(name):
        steps, kind, k = parsed
        k += {"up_incidence": steps, "down_incidence": -steps}.get(kind, 0)
        return range(k, k + 1)
    if name in ("boundary", "lower", "vertices", "signed_boundary"):
        return range(1, max_dim + 1)
    if name in ("coboundary", "upper", "signed_coboundary"):
        return range(max(max_dim, 1))
    return range(1 if name == "cells" else max_dim + 1)


def _senders_first(relation: Relation) -> Tensor:
    return relation.stored_index[:2].flip(0)


class NeighbourhoodConv(Layer):
    """For each dimension, the activation of the sum of the layers whose relations end there.

    A dimension that no relation reaches keeps its rows.

    Args:
        layers: for each relation's name, a module that is called as `layer(x, edge_index)`, in
            PyG's direction, with `edge_weight=` if the relation has weights.

    Example:
        >>> from torch_geometric.nn import GraphConv
        >>> names = "up_adjacency-0", "down_incidence-2"
        >>> layer = relcore.nn.NeighbourhoodConv({name: GraphConv(4, 4) for name in names})
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")
        >>> layer(torch.randn(21, 4), s).shape
        torch.Size([21, 4])
    """

    def __init__(
        self,
        layers: Mapping[str, nn.Module],
        activation: Callable[[Tensor], Tensor] | None = torch.relu,
    ) -> None:
        super().__init__()
        if (
            not isinstance(layers, Mapping)
            or not layers
            or not all(isinstance(each, nn.Module) for each in layers.values())
        ):
            raise TypeError("layers must map one or more relation names to modules")
        self.relations, self.layers = list(layers), nn.ModuleList(layers.values())
        self.activation = activation
        self._take_weights = [
            "edge_weight" in inspect.signature(each.forward).parameters for each in self.layers
        ]

    def record(self, *_: object) -> None:
        return None  # other libraries' layers never see a stand-in

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        if s.is_sample:
            raise ValueError(
                "PyG's layers would take a sampled batch's sums and degrees for the whole's; write "
                "the layer with relcore.aggregate or RelationalConv"
            )
        outputs, reached = [], set()
        for name, layer, takes_weights in zip(self.relations, self.layers, self._take_weights):
            relation, dims = s.relation(name), receiving_dimensions(name, s.max_dim)
            weight = relation.weight
            if weight is not None and not takes_weights:
                raise ValueError(
                    f"{name!r} has weights, and its {type(layer).__name__} takes no edge_weight"
                )
            edge_index = relation.cached("edge_index", partial(_senders_first, relation))
            out = layer(
                x, edge_index, **({} if weight is None else {"edge_weight": weight.to(x.dtype)})
            )
            outputs.append(out.where(((s.dim >= dims.start) & (s.dim < dims.stop))[:, None], 0))
            reached |= set(dims)
        total = sum(outputs[1:], outputs[0])
        total = total if self.activation is None else self.activation(total)
        for dim in set(range(s.max_dim + 1)) - reached:
            if total.shape != x.shape:
                raise ValueError(
                    f"no relation ends at dimension {dim}, whose rows are kept, so the layers must "
                    f"keep the width of {x.shape[1]}; got {total.shape[1]}"
                )
            total = torch.where((s.dim == dim)[:, None], x, total)
        return total
