"""DIGL, LASER and reach, from their definitions on dense matrices."""

import networkx as nx
import numpy as np


def with_loops(graph):
    return nx.to_numpy_array(graph, range(len(graph)), weight=None) + np.eye(len(graph))


def diffusion(graph, alpha=0.15):
    looped = with_loops(graph)
    scale = looped.sum(1) ** -0.5
    return alpha * np.linalg.inv(np.eye(len(graph)) - (1 - alpha) * scale[:, None] * looped * scale)


def laser(graph, distance, rho=0.5):
    walks, arcs = np.linalg.matrix_power(with_loops(graph), 8), set()
    for v in graph:
        orbit = sorted(nx.descendants_at_distance(graph, v, distance))
        orbit.sort(key=lambda w: walks[v, w])
        for w in orbit[: max(1, round(rho * len(orbit)))]:
            arcs |= {(v, w), (w, v)}
    return arcs


def within_reach(s, depth):
    """Which vertex hears which, in a structure of one graph."""
    step = np.eye(s.num_entities)
    for relation in s.relations.values():
        index = relation.index.cpu().numpy()
        for senders in index[1:]:
            step[index[0], senders] = 1
    return np.linalg.matrix_power(step, depth)[: s.num_vertices, : s.num_vertices] > 0
