"""Structures as SciPy matrices and networkx graphs."""

from typing import Any

import torch

from relcore._ops import sum_terms
from relcore.structure.collapse import collapse
from relcore.structure.structure import Structure


def to_scipy(s: Structure, relation: str | None) -> Any:
    from scipy.sparse import csr_array

    if relation is None:
        rows, values = collapse(s)
    else:
        chosen = s.relation(relation)
        with torch.no_grad():
            rows, values = sum_terms(
                [chosen.term(min(1, chosen.arity - 1), torch.float64)], loops=True
            )
    arrays = tuple(part.cpu().numpy() for part in (values, rows.columns, rows.offsets))
    return csr_array(arrays, shape=(s.num_entities, s.num_entities))


def to_networkx(s: Structure, relation: str | None) -> Any:
    import networkx as nx

    kind: Any = nx.Graph if relation is None else nx.DiGraph
    graph = nx.from_scipy_sparse_array(to_scipy(s, relation).T, create_using=kind)
    for entity, (cell, dim, g) in enumerate(zip(s.cells(), s.dim.tolist(), s.batch.tolist())):
        names = s.labels and s.labels[g]
        graph.nodes[entity].update(
            cell=tuple(names[v] for v in cell) if names else cell, dim=dim, graph=g
        )
    return graph
