"""Lets built-in layers with a layer norm, which no program holds, run once for equal cells."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor, nn

from relcore.internals import is_watched
from relcore.nn.block import Block
from relcore.nn.cellular import CINConv, CINPPConv, SINConv
from relcore.nn.convolutions import RGCNConv
from relcore.nn.dense import MLP, Dense, Linear
from relcore.nn.gin import Branch, GINConv, RGINConv
from relcore.nn.published import PublishedCINConv, PublishedCINPPConv, SharedCellMessages
from relcore.relations import Relation
from relcore.structure import Structure

# In these, a row depends only on its own input, its dimension and the inputs that it hears.
_LAYERS = {
    CINConv, CINPPConv, SINConv, GINConv, RGINConv, RGCNConv, PublishedCINConv, PublishedCINPPConv
}  # fmt: skip
_PARTS = _LAYERS | {
    Block, Branch, SharedCellMessages, MLP, Dense, Linear,
    nn.LayerNorm, nn.ModuleList, nn.ModuleDict,
}  # fmt: skip


class Written(NamedTuple):
    """Stands in for a program, and calls the layer as it is written."""

    layer: nn.Module
    heard: dict[str, Relation]
    width: int
    num_weights: int
    is_mergeable: bool = True

    @property
    def relations(self) -> list[Relation]:
        return list(self.heard.values())

    def run(self, x: Tensor, s: Any, instead: Mapping[Relation, Relation] | None = None) -> Any:
        if instead is not None:
            s = s.shallow_copy(relations={name: instead[r] for name, r in self.heard.items()})
        return self.layer(x, s)


def as_written(conv: Any, s: Structure) -> Written | None:
    """None unless equal cells are sure to get equal rows."""
    layer: Any = conv.layer if type(conv) is Block else conv
    if type(layer) not in _LAYERS or not s.ptr.is_cpu or is_watched(conv):
        return None
    if any(type(part) not in _PARTS or "forward" in vars(part) for part in conv.modules()):
        return None
    names = getattr(layer, "relations", s.relations)
    heard = {name: s.relations.get(name) for name in names}
    if any(r is None or r.arity < 2 or r.plain_rows() is None for r in heard.values()):
        return None
    weights = sum(each.numel() for each in conv.parameters())
    return Written(conv, {name: s.relation(name) for name in names}, layer.out_channels, weights)
