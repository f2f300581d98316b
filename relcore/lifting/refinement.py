"""Colour refinement on any structure: the cellular Weisfeiler-Lehman test."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from torch import Tensor

from relcore._ops import Rows
from relcore.errors import as_tensor, check_integer
from relcore.lifting.finding import structure_of
from relcore.relations.colours import Multisets, colouring_by, refined


class Colours(NamedTuple):
    """Equal colours mean that refinement could not tell two entities, or two graphs, apart."""

    entities: Tensor
    graphs: Tensor


def colour_refinement(
    s: Any, rounds: int | None = None, relations: Sequence[str] | None = None, colours: Any = None
) -> Colours:
    """Refines all graphs together, so that their colours can be compared.

    This is the Weisfeiler-Lehman test on cells. In each round, an entity's colour is replaced by
    that colour together with the multiset of the colours that it hears in each relation.

    Multisets are compared by 64-bit hashes, so two different ones all but never meet.

    Args:
        rounds: how many rounds; by default, until no colour splits.
        relations: the relations to refine over; by default all.
        colours: a value or a row for each entity to start from, beside its dimension.

    Returns:
        A colour for each entity, `[entities]`, and for each graph, `[graphs]`.

    Example:
        >>> graphs = [nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))]
        >>> relcore.colour_refinement(graphs).graphs.tolist()
        [0, 0]
        >>> relcore.colour_refinement(relcore.lift(graphs, "ring")).graphs.tolist()
        [0, 1]
    """
    s = structure_of(s)
    chosen = [s.relation(name) for name in (s.relations if relations is None else relations)]
    keys = [s.dim]
    if colours is not None:
        given = as_tensor("colours", colours)
        if given.shape[:1] != (s.num_entities,):
            raise ValueError(
                f"colours must have {s.num_entities} rows, got shape {list(given.shape)}"
            )
        keys.append(given + 0 if given.is_floating_point() else given)  # -0 becomes 0
    current = colouring_by(keys)
    for _ in count() if rounds is None else range(check_integer("rounds", rounds)):
        before, current = current, refined(current, chosen)
        if len(current.firsts) == len(before.firsts):
            break
    members = Rows(s.ptr, Rows.identity(s.num_entities, s.device).columns)
    graphs = colouring_by([s.ptr.diff()], [Multisets(current.of_entity, members)])
    return Colours(current.of_entity.long(), graphs.of_entity.long())
