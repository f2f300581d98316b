"""The encodings of a networkx graph on 0 to n - 1, from dense matrices."""

import networkx as nx
import numpy as np


def _adjacency(graph):
    adjacency = nx.to_numpy_array(graph, range(len(graph)))
    return adjacency, adjacency.sum(1)


def rwse(graph, steps):
    adjacency, degrees = _adjacency(graph)
    walk = adjacency / np.maximum(degrees, 1)[:, None]
    return np.stack([np.linalg.matrix_power(walk, t + 1).diagonal() for t in range(steps)], 1)


def normalised_laplacian(graph):
    """An isolated vertex is a component, with the eigenvalue 0."""
    adjacency, degrees = _adjacency(graph)
    scale = np.maximum(degrees, 1) ** -0.5
    return np.diag(1.0 * (degrees > 0)) - scale[:, None] * adjacency * scale


def least_eigenvalues(graph, k):
    values = np.linalg.eigvalsh(normalised_laplacian(graph))
    return values[nx.number_connected_components(graph) :][:k]
