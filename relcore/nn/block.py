"""What a model may put around each layer."""

from typing import Any

import torch
from torch import Tensor, nn

from relcore.nn.dense import Linear
from relcore.nn.dropout import Dropout
from relcore.nn.layer import Layer
from relcore.nn.norms import NormChoice, make_norm, normalised
from relcore.structure import Structure


class Block(Layer):
    """h = x + dropout(norm(layer(x))), and then norm(h + W₂ relu(W₁ h)); each part is optional.

    Around a layer on oriented cells, all of it is odd: tanh for relu, and no bias.
    """

    def __init__(
        self,
        layer: nn.Module,
        channels: int,
        norm: NormChoice,
        residual: bool,
        feed_forward: bool,
        feed_forward_norm: NormChoice,
        is_odd: bool,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout) if dropout else None
        self.layer, self.norm, self.residual = layer, make_norm(norm, channels), residual
        self.takes_initial = getattr(layer, "takes_initial", False)
        self.activation = torch.tanh if is_odd else torch.relu
        self.widen = Linear(channels, 2 * channels, bias=not is_odd) if feed_forward else None
        self.narrow: Any = Linear(2 * channels, channels, bias=not is_odd) if feed_forward else None
        self.last_norm = make_norm(feed_forward_norm, channels) if feed_forward else None

    def record(self, *arguments: Any) -> Any:
        is_recordable = isinstance(self.layer, Layer) and type(self.layer).record is Layer.record
        return super().record(*arguments) if is_recordable and not self._drops else None

    @property
    def _drops(self) -> bool:
        return self.dropout is not None and self.dropout.training

    def forward(self, x: Tensor, s: Structure, *rest: Any) -> Tensor:
        h = normalised(self.norm, self.layer(x, s, *rest), s)
        h = self.dropout(h) if self.dropout is not None and self._drops else h
        h = x + h if self.residual else h
        if self.widen is None:
            return h
        return normalised(self.last_norm, h + self.narrow(self.activation(self.widen(h))), s)
