from collections import Counter
from itertools import combinations, permutations

import networkx as nx


def sides(cycle):
    return [frozenset(pair) for pair in zip(cycle, [*cycle[1:], cycle[0]])]


def clique_faces(graph, max_dim):
    cliques = [frozenset(c) for c in nx.enumerate_all_cliques(graph) if len(c) <= max_dim + 1]
    return {c: [c - {v} for v in c] if len(c) > 1 else [] for c in cliques}


def ring_faces(graph, max_size):
    rings = nx.chordless_cycles(graph, length_bound=max_size)
    return clique_faces(graph, 1) | {frozenset(ring): sides(ring) for ring in rings}


def relations(faces):
    cofaces = {cell: [] for cell in faces}
    for cell, own in faces.items():
        for face in own:
            cofaces[face].append(cell)
    return {
        "boundary": Counter((c, f) for c in faces for f in faces[c]),
        "coboundary": Counter((f, c) for c in faces for f in faces[c]),
        "lower": Counter((*pair, d) for d in faces for pair in permutations(cofaces[d], 2)),
        "upper": Counter((*pair, d) for d in faces for pair in permutations(faces[d], 2)),
    }


def kset_relations(graph, k):
    found = {"local": Counter(), "global": Counter()}
    for a, b in permutations(map(frozenset, combinations(graph, k)), 2):
        if len(a & b) == k - 1:
            found["local" if graph.has_edge(*(a ^ b)) else "global"][a, b] += 1
    return found
