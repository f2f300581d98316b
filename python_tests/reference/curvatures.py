from fractions import Fraction

import networkx as nx
import numpy as np


def forman(g, u, v):
    return 4 - g.degree[u] - g.degree[v]


def af3(g, u, v):
    return forman(g, u, v) + 3 * len(set(g[u]) & set(g[v]))


def af4(g, u, v):
    return af3(g, u, v) + 2 * sum(g.has_edge(x, y) for x in g[u] if x != v for y in g[v] if y != u)


def balanced(g, u, v):
    low, high = sorted([g.degree[u], g.degree[v]])
    if low == 1:
        return Fraction(0)
    t = len(set(g[u]) & set(g[v]))
    near, far = set(g[u]) - set(g[v]) - {v}, set(g[v]) - set(g[u]) - {u}
    links = nx.Graph((x, y) for x in near for y in far if g.has_edge(x, y))
    squares = Fraction(len(links), max(d for _, d in links.degree) * high) if links else 0
    return (
        Fraction(2, low)
        + Fraction(2, high)
        - 2
        + Fraction(2 * t, high)
        + Fraction(t, low)
        + squares
    )


def ollivier(g, u, v, alpha=0.0, weight=None):
    import ot

    supports = [[w, *g[w]] for w in sorted((u, v), key=g.degree)]
    masses = [np.array([alpha] + [(1 - alpha) / (len(s) - 1)] * (len(s) - 1)) for s in supports]
    reach = [nx.single_source_dijkstra_path_length(g, p, weight=weight) for p in supports[0]]
    cost = np.array([[row[q] for q in supports[1]] for row in reach], dtype=float)
    return 1 - ot.emd2(*masses, cost) / cost[0, 0]


KINDS = {"forman": forman, "af3": af3, "af4": af4, "balanced": balanced, "ollivier": ollivier}


def edges(g):
    return sorted(tuple(sorted(edge)) for edge in g.edges)
