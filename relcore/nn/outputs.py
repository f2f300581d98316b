"""What a model's outputs stand for."""

from typing import NamedTuple


class Outputs(NamedTuple):
    """With kind "classes" they are the logits of one choice, with "labels" each is the logit of a
    yes or no of its own, and with "numbers" a target is output · scale + mean."""

    kind: str = "numbers"
    names: tuple[str, ...] | None = None  # of the targets
    classes: tuple[str, ...] | None = None
    mean: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None
