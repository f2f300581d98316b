"""The structure that a value is, or holds as the output of a PyG transform."""

from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from relcore.graphs import is_instance, is_pyg_data
from relcore.internals import joined_graphs, store_of
from relcore.lifting.lift import is_lifted, lift
from relcore.relations import Relation, symmetric_relation
from relcore.structure import Structure, pack, pyg

# The relations that rewiring adds: pairs, the virtual entity's, and one for each distance.
REWIRED, VIRTUAL, AT_DISTANCE = "rewired", "virtual", "distance_"
# The marks of a plain graph that has been through transforms.Rewire or transforms.Prune.
NEW_EDGES, WAS_PRUNED = "edge_rewired", "relcore_pruned"
_converted = WeakIdKeyDictionary()


def is_added(name: str) -> bool:
    """Whether rewiring makes a relation of this name."""
    is_by_distance = name.startswith(AT_DISTANCE) and name.removeprefix(AT_DISTANCE).isdecimal()
    return is_by_distance or name in (REWIRED, VIRTUAL)


def _holds_structure(value: Any) -> bool:
    store = getattr(value, "_store", ()) if is_pyg_data(value) else ()
    return pyg.DESCRIPTION in store or NEW_EDGES in store or WAS_PRUNED in store


def plain_structure(graphs: Any, features: str | None = "mean") -> Structure:
    """Plain graphs, with the edges that are marked as new in a relation of their own."""
    s = lift(graphs, "none", features=features)
    if (
        index := s.input_edge_index if any(NEW_EDGES in t for t in s.data_tables.values()) else None
    ) is not None:
        if NEW_EDGES not in s.edge_data:
            raise ValueError(f"{NEW_EDGES} must have a row for each edge; edit it with edge_index")
        is_new = s.edge_data[NEW_EDGES].bool()
        for name, is_own in (("upper", ~is_new), (REWIRED, is_new)):
            s.relations[name] = symmetric_relation(index[:, is_own], s.num_entities)
        weight = s.edge_data.get("edge_weight")
        if weight is not None and weight.ndim == 1 and bool((weight[is_new] != 1).any()):  # DIGL's
            weighted = Relation(index[:, is_new].flip(0), weight[is_new])
            s.relations[REWIRED] = weighted.sized(s.num_entities)
    if index is not None or WAS_PRUNED in s.graph_data:
        s.recipe += ({"step": "transforms"},)  # whose arguments the graphs do not tell
    return s


def _state_of(data: Any) -> list[tuple[str, int, int]]:
    return [
        (
            key,
            id(value),
            value._version if isinstance(value, Tensor) and not value.is_inference() else 0,
        )
        for key, value in store_of(data).items()
    ]


def from_pyg(data: Any) -> Structure:
    """The structure in a `Data` or `Batch` that `to_pyg` or a relcore transform made.

    Example:
        >>> data = relcore.lift(nx.cycle_graph(4), "ring").to_pyg()
        >>> relcore.from_pyg(data).cells()[-1]
        (0, 1, 2, 3)
    """
    if not _holds_structure(data):
        raise TypeError(
            "expected a Structure, or PyG data from relcore.transforms.Lift, got "
            f"{type(data).__name__}"
        )
    state = _state_of(data)
    known, _, s = _converted.get(data) or (None, None, None)
    if s is None or state != known:
        s = pyg.from_data(Structure, data) if is_lifted(data) else plain_structure(data)
        _converted[data] = state, [*store_of(data).values()], s  # whose ids then stay theirs
    return s


def as_structure(value: Any) -> Structure:
    return value if isinstance(value, Structure) else from_pyg(value)


def find_structure(value: Any) -> Structure | None:
    """The structure that `value` is or holds, or None for plain graphs."""
    if isinstance(value, Structure) or _holds_structure(value):
        return as_structure(value)
    if isinstance(value, list | tuple):
        first = value[0] if value else None
    elif is_instance(value, "torch_geometric.data", "Dataset"):
        stored = joined_graphs(value) if value.transform is None else None
        first = stored if stored is not None or not len(value) else value[0]
    else:
        return None
    if isinstance(first, Structure) or is_lifted(first):
        return pack([structure_of(each) for each in value])
    return plain_structure(value) if _holds_structure(first) else None


def structure_of(value: Any, num_nodes: Any = None) -> Structure:
    """A structure as it is; plain graphs under the lift "none"."""
    s = find_structure(value)
    return lift(value, "none", num_nodes=num_nodes) if s is None else s
