"""A user's lift, the k-hop, hypergraph and mesh lifts, and derived relations."""

import warnings
from argparse import Namespace

import networkx as nx
import numpy as np
import scipy.sparse
import torch
from torch_geometric.data import Batch, Data

import relcore
from benchmarks.baselines import python_lift
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import as_data_list, dataset


def chordless_cycles(data: Data) -> list:
    return list(nx.chordless_cycles(nx.Graph(data.edge_index.T.tolist()), 6))


def cycle_basis(data: Data) -> list:
    return nx.cycle_basis(nx.Graph(data.edge_index.T.tolist()))


def _functions(names: list[str]) -> None:
    table = Table("A user's lift", "data", "function", "alone", "lift", "added", "for each graph")
    for name in names:
        graphs, listed = dataset(name), as_data_list(dataset(name))
        for function in (chordless_cycles, cycle_basis):
            times = [
                (
                    best_time(lambda: [*map(function, listed)]),
                    best_time(lambda: relcore.lift(graphs, function)),
                )
                for _ in range(3)
            ]
            alone, ours = map(min, zip(*times))
            added = f"{ours / alone - 1:.0%}" + " (missed)" * (ours > 1.2 * alone)
            each = duration(max(ours - alone, 0) / len(listed))
            table.row(name, function.__name__, duration(alone), duration(ours), added, each)


def _balls(names: list[str]) -> None:
    table = Table(
        "The k-hop lift",
        "data",
        "hops",
        "relcore",
        "Python",
        "ratio",
        "Python, incidence only",
        "ratio",
    )
    for name, hops in [(name, hops) for name in names for hops in (1, 2)]:
        graphs, listed = dataset(name), as_data_list(dataset(name))
        s = relcore.lift(graphs, "khop", hops=hops)
        x = torch.cat([python_lift.balls(data, hops, False)[0] for data in listed])
        torch.testing.assert_close(s.x, x)
        ours, cells = best_time(lambda: relcore.lift(graphs, "khop", hops=hops)), []
        for whole in (True, False):
            peer = best_time(lambda: all(python_lift.balls(data, hops, whole) for data in listed))
            cells += [duration(peer), ratio(peer, ours, 100)]
        table.row(name, hops, duration(ours), *cells)


def _triangles(count: int, rng: np.random.Generator) -> np.ndarray:
    """A grid, numbered and listed at random."""
    side = round((count / 2) ** 0.5) + 1
    grid = rng.permutation(side * side).reshape(side, side)
    a, b, c, d = (
        part.ravel() for part in (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1])
    )
    return rng.permutation(np.concatenate([np.stack([a, b, c], 1), np.stack([a, c, d], 1)]))


def _meshes() -> None:
    import gudhi

    def simplex_tree() -> int:
        tree = gudhi.SimplexTree()
        tree.insert_batch(faces.T, np.zeros(len(faces)))
        return tree.num_simplices()

    table = Table(
        "Meshes",
        "triangles",
        "mesh lift",
        "from_simplices",
        "from_cells",
        "GUDHI, cells only",
        "ratio",
    )
    for count in (2_000, 200_000, 1_000_000):
        faces = _triangles(count, np.random.default_rng(0))
        data = Data(x=torch.rand(faces.max() + 1, 3), face=torch.from_numpy(faces.T.copy()))
        assert relcore.lift(data, "mesh").num_entities == simplex_tree()
        ours, peer = best_time(lambda: relcore.lift(data, "mesh"), 1), best_time(simplex_tree, 1)
        others = [
            best_time(lambda: f(faces), 1) for f in (relcore.from_simplices, relcore.from_cells)
        ]
        table.row(f"{len(faces):,}", *map(duration, (ours, *others, peer)), ratio(peer, ours, 2))


class _Hypergraph(Data):
    def __inc__(self, key: str, value: torch.Tensor, *rest: object) -> object:
        counts = [[self.num_nodes], [len(self.hyperedge_attr)]]
        return torch.tensor(counts) if key == "hyperedge_index" else 0


def _hypergraphs(names: list[str]) -> None:
    table = Table(
        "An epoch's batches of 64 hypergraphs", "data", "lift, once", "relcore", "PyG", "ratio"
    )
    for name in names:
        graphs = []
        for own in relcore.lift(dataset(name), "khop"):
            n, index = own.num_vertices, own.relation("coboundary").index
            index = index - torch.tensor([[0], [n]])
            graphs.append(_Hypergraph(x=own.x[:n], hyperedge_index=index, hyperedge_attr=own.x[n:]))
        s, parts = relcore.lift(graphs, "hypergraph"), torch.randperm(len(graphs)).split(64)
        ours = best_time(lambda: [s[part] for part in parts])
        peer = best_time(
            lambda: [Batch.from_data_list([graphs[g] for g in part.tolist()]) for part in parts]
        )
        once = best_time(lambda: relcore.lift(graphs, "hypergraph"))
        table.row(name, *map(duration, (once, ours, peer)), ratio(peer, ours, 2))


def _laplacians(names: list[str]) -> None:
    table = Table(
        "The Hodge Laplacian of the edges of 64 graphs, at width 64",
        "data", "derive", "SciPy from B₁ and B₂", "ratio", "multiply", "torch CSR", "ratio",
    )  # fmt: skip
    for name in [*names, "IMDB-BINARY"]:
        s = relcore.lift(dataset(name), "clique")[:64]
        b1, b2 = (
            scipy.sparse.csr_array((b.values().numpy(), b.indices().numpy()), shape=b.shape)
            for b in map(s.boundary_matrix, (1, 2))
        )
        x, relation = torch.randn(s.num_entities, 64), s.relation("hodge_laplacian-1")
        matrix = s.to_scipy("hodge_laplacian-1").astype(np.float32)
        with warnings.catch_warnings(action="ignore"):
            csr = torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)
        torch.testing.assert_close(relcore.aggregate(relation, x), csr @ x, atol=1e-3, rtol=1e-4)
        times = [
            best_time(work)
            for work in (
                lambda: s.shallow_copy().relation("hodge_laplacian-1").term(1, torch.float32),
                lambda: (b1.T @ b1 + b2 @ b2.T).tocsr(),
                lambda: relcore.aggregate(relation, x),
                lambda: csr @ x,
            )
        ]
        pairs = [(duration(a), duration(b), ratio(b, a)) for a, b in (times[:2], times[2:])]
        table.row(name, *pairs[0], *pairs[1])


def main(options: Namespace) -> None:
    names = options.data or ["MUTAG", "NCI1", "PROTEINS"]
    _functions(names)
    _balls(names)
    _meshes()
    _hypergraphs(names)
    _laplacians(names)
