"""The pieces of a layer that have no parameters. All are differentiable, on either device."""

from relcore.functional.aggregation import aggregate
from relcore.functional.attending import attention
from relcore.functional.scattering import scatter, softmax

__all__ = ["aggregate", "attention", "scatter", "softmax"]
