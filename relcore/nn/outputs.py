"""What a model's outputs stand for."""

from typing import NamedTuple

import torch
from torch import Tensor

from relcore.errors import check_choice


class Outputs(NamedTuple):
    """With kind "classes" they are the logits of one choice, with "labels" each is the logit of a
    yes or no of its own, and with "numbers" a target is output · scale + mean.

    Example:
        >>> relcore.nn.Outputs("labels", names=("toxic",)).meaning(torch.zeros(1, 1))
        tensor([[0.5000]])
    """

    kind: str = "numbers"
    names: tuple[str, ...] | None = None  # of the targets
    classes: tuple[str, ...] | None = None
    mean: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None

    def check(self, channels: int) -> None:
        check_choice("outputs.kind", self.kind, ("numbers", "labels", "classes"))
        for name in ("classes",) if self.kind == "classes" else ("names", "mean", "scale"):
            if (values := getattr(self, name)) is not None and len(values) != channels:
                raise ValueError(
                    f"outputs.{name} must have an entry for each of the model's {channels} "
                    f"outputs, got {len(values)}"
                )

    def meaning(self, out: Tensor) -> Tensor:
        """Probabilities, or numbers in the targets' units."""
        out = out.to(torch.promote_types(out.dtype, torch.float32))
        if self.kind != "numbers":
            return out.softmax(1) if self.kind == "classes" else out.sigmoid()
        if self.scale is not None:
            out = out * out.new_tensor(self.scale)
        return out if self.mean is None else out + out.new_tensor(self.mean)
