"""Against TopoNetX, which numbers and orients cells in its own way."""

import networkx as nx
import numpy as np
import pytest

import relcore

tnx = pytest.importorskip("toponetx")


def block(s, name, rows, columns):
    """A relation between the cells that TopoNetX lists, in its order."""
    number = {frozenset(cell): entity for entity, cell in enumerate(s.cells())}
    rows, columns = (
        [number[frozenset([c] if isinstance(c, int) else c)] for c in each]
        for each in (rows, columns)
    )
    return s.to_scipy(name).toarray()[np.ix_(rows, columns)]


@pytest.mark.parametrize("seed", range(3))
def test_simplicial_complexes(seed):
    graph = nx.gnp_random_graph(9, 0.7, seed)
    theirs = tnx.SimplicialComplex([c for c in nx.enumerate_all_cliques(graph) if len(c) <= 4])
    for s in (relcore.lift(graph, "clique", max_dim=3), relcore.from_simplices(theirs)):
        for k in range(1, 4):
            faces, cells, signed = theirs.incidence_matrix(k, index=True)
            np.testing.assert_array_equal(
                block(s, f"down_incidence-{k}", faces, cells), abs(signed.toarray())
            )
            for name, own, expected in [
                (f"up_laplacian-{k - 1}", faces, theirs.up_laplacian_matrix(k - 1)),
                (f"down_laplacian-{k}", cells, theirs.down_laplacian_matrix(k)),
                (f"hodge_laplacian-{k}", cells, theirs.hodge_laplacian_matrix(k)),
                (f"up_adjacency-{k - 1}", faces, theirs.adjacency_matrix(k - 1)),
                (f"down_adjacency-{k}", cells, theirs.coadjacency_matrix(k)),
            ]:
                np.testing.assert_array_equal(block(s, name, own, own), expected.toarray(), name)


@pytest.mark.parametrize("seed", range(3))
def test_cell_complexes(seed):
    graph = nx.gnp_random_graph(10, 0.35, seed)
    theirs = tnx.CellComplex(graph)
    theirs.add_cells_from(list(nx.chordless_cycles(graph, 7)), rank=2)
    for s in (relcore.lift(graph, "ring"), relcore.from_cells(theirs)):
        edges, rings, signed = theirs.incidence_matrix(2, index=True)
        np.testing.assert_array_equal(
            block(s, "down_incidence-2", edges, rings), abs(signed.toarray())
        )
        for k, own in ((1, edges), (2, rings)):
            ours, expected = (
                block(s, f"hodge_laplacian-{k}", own, own),
                theirs.hodge_laplacian_matrix(k).toarray(),
            )
            np.testing.assert_array_equal(abs(ours), abs(expected))
            np.testing.assert_allclose(
                np.linalg.eigvalsh(ours), np.linalg.eigvalsh(expected), atol=1e-4
            )


def test_combinatorial_complexes():
    graph, groups = nx.path_graph(6), [[0, 1, 2], [2, 3, 5]]
    theirs = tnx.CombinatorialComplex(graph)
    theirs.add_cells_from(groups, ranks=2)
    s = relcore.lift(graph, lambda data: groups)
    for low, name in ((0, "2-down_incidence-2"), (1, "down_incidence-2")):
        rows, columns, expected = theirs.incidence_matrix(low, 2, index=True)
        np.testing.assert_array_equal(block(s, name, rows, columns), expected.toarray())
    vertices, expected = theirs.adjacency_matrix(0, 2, index=True)
    np.testing.assert_array_equal(
        block(s, "2-up_adjacency-0", vertices, vertices), expected.toarray()
    )
