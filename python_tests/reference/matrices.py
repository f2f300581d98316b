"""Dense forms of the collapsed graph, the influence matrices, FoSR and GTR."""

from itertools import combinations

import networkx as nx
import numpy as np


def collapsed(indices, size):
    counts = np.zeros((size, size))
    for index in indices:
        for receiver, *senders in index.T.tolist():
            for sender in set(senders) - {receiver}:
                counts[receiver, sender] += 1
    return (counts + counts.T) / 2


def influence(relations, size, normalize=False, identity=True):
    matrix = np.eye(size) * identity
    for index, weight in relations:
        weight = np.ones(index.shape[1]) if weight is None else weight.double().cpu().numpy()
        index = index.cpu().numpy()
        if normalize:
            totals = np.bincount(index[0], weight, size)
            weight = weight / np.where(totals > 0, totals, 1)[index[0]]
        for row in index[1:] if len(index) > 1 else index:
            np.add.at(matrix, (index[0], row), weight)
    gamma = matrix.sum(1).max()
    return matrix, gamma, gamma * np.eye(size) + matrix


def directed_ollivier(b, source, target):
    import ot

    distance = nx.floyd_warshall_numpy(nx.from_numpy_array(b.T, create_using=nx.DiGraph))
    into, out_of = np.flatnonzero(b[source]), np.flatnonzero(b[:, target])
    supply, demand = b[source, into], b[out_of, target]
    cost = ot.emd2(supply / supply.sum(), demand / demand.sum(), distance[np.ix_(into, out_of)])
    return 1 - cost / b[target, source]


def normalised(a):
    root = np.sqrt(a.sum(1))
    return a / np.outer(root, root), root


def spectral_gap(a):
    return 1 - np.linalg.eigvalsh(normalised(a)[0])[-2]


def free_pairs(a):
    return [(u, v) for u, v in combinations(range(len(a)), 2) if a[u, v] == 0]


def fosr(a, budget):
    a, added = a.copy(), []
    x = np.linalg.eigh(normalised(a)[0])[1][:, -2]
    while len(added) < budget and free_pairs(a):
        y = x / np.sqrt(1 + a.sum(1))
        u, v = min(free_pairs(a), key=lambda pair: y[pair[0]] * y[pair[1]])
        a[u, v] = a[v, u] = 1
        added.append((u, v))
        matrix, root = normalised(a)
        x = x + matrix @ x
        x -= root * (x @ root) / (root @ root)
        x /= np.linalg.norm(x)
    return added


def total_resistance(a):
    return len(a) * np.trace(np.linalg.pinv(np.diag(a.sum(1)) - a, hermitian=True, rcond=1e-10))


def gtr(a, budget):
    a, added = a.copy(), []

    def resistance_with(pair):
        trial = a.copy()
        trial[pair] = trial[pair[::-1]] = 1
        return round(total_resistance(trial), 8)

    while len(added) < budget and free_pairs(a):
        u, v = min(free_pairs(a), key=resistance_with)
        a[u, v] = a[v, u] = 1
        added.append((u, v))
    return added
