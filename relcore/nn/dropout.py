"""Dropout that keeps up with the layers."""

import torch
from torch import Tensor, nn

from relcore._ops import ops
from relcore.engine.trimming import Trimmed, on_rows


class Dropout(nn.Dropout):
    """On a CPU, torch's draws take longer than a layer, so a kernel makes them from one seed."""

    def forward(self, x: Tensor) -> Tensor:
        if type(x) is Trimmed:
            return on_rows(lambda rows, *_: self.forward(rows[0]), [x])
        is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling()
        if not (is_plain and self.training and 0 < self.p < 1):
            return super().forward(x)
        seed = int(torch.randint(1 << 62, ()))
        factors = ops.dropout_factors(x.detach(), self.p, seed).view(x.shape)
        return x * factors if x.requires_grad else factors.mul_(x)
