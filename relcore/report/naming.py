"""Entities in the user's own words."""

import torch
from torch import Tensor

from relcore._ops import Rows
from relcore.rewiring import REWIRED
from relcore.structure import Structure


def entity_names(s: Structure, entities: Tensor) -> list[str]:
    """A vertex's label, or its number within its graph; a cell's vertices in braces."""
    offsets, vertices = (
        part.cpu().numpy() for part in s.cell_rows or Rows.identity(s.num_entities, s.device)
    )
    starts, names = s.vertex_ptr.tolist(), []
    for entity, g in zip(entities.tolist(), s.batch[entities].tolist()):
        labels = s.labels and s.labels[g]
        own = [
            str(labels[v] if labels else v)
            for v in (vertices[offsets[entity] : offsets[entity + 1]] - starts[g]).tolist()
        ]
        names.append(own[0] if len(own) == 1 else "{" + " ".join(own) + "}")
    return names


def added_pairs(before: Structure, after: Structure) -> Tensor:
    """The pairs u < v that rewiring has added."""

    def keys(s: Structure) -> Tensor:
        u, v = s.relations[REWIRED].index if REWIRED in s.relations else s.ptr.new_zeros(2, 0)
        return (u * s.num_entities + v)[u < v]

    new = keys(after)[~torch.isin(keys(after), keys(before))]
    return torch.stack([new // max(after.num_entities, 1), new % max(after.num_entities, 1)])
