"""Entities in the user's own words, the pairs that are new, and numbers in a sentence."""

import torch
from torch import Tensor

from relcore._ops import Rows
from relcore.lifting.finding import is_added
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
    """The pairs u < v of entities that rewiring has added, as `after` numbers them."""
    size = max(after.num_entities, 1)

    def keys(s: Structure) -> Tensor:
        index = [r.index[:2] for name, r in s.relations.items() if is_added(name)]
        ends = torch.cat([s.ptr.new_zeros(2, 0), *index], dim=1)
        u, v = ends + (after.ptr - s.ptr)[s.batch[ends[0]]]  # past any virtual entities
        return (u.minimum(v) * size + u.maximum(v))[u != v].unique()

    new = keys(after)
    new = new[~torch.isin(new, keys(before))]
    return torch.stack([new // size, new % size])


def added_counts(before: Structure, after: Structure) -> Tensor:
    """How many pairs rewiring has added to each graph."""
    return after.batch[added_pairs(before, after)[0]].bincount(minlength=len(after))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(fraction: float) -> str:
    """Never rounded to none or to all."""
    if fraction in (0, 1):
        return f"{fraction:.0%}"
    return (
        "under 0.1%" if fraction < 1e-3 else "over 99.9%" if fraction > 0.999 else f"{fraction:.1%}"
    )
