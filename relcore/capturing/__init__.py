"""Training steps that a GPU replays as CUDA graphs, over padded batches."""

from relcore.capturing.graphs import can_capture
from relcore.capturing.steps import CapturedSteps

__all__ = ["CapturedSteps", "can_capture"]
