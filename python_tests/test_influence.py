import networkx as nx
import numpy as np
import pytest
import torch
from reference import matrices
from samples import as_data, mixed_graphs, random_structure

import relcore
from relcore.nn import RelationalConv


def dense(matrix):
    assert matrix.layout == torch.sparse_csr
    assert matrix.dtype == torch.float64
    torch.sparse_csr_tensor(
        matrix.crow_indices(),
        matrix.col_indices(),
        matrix.values(),
        matrix.shape,
        check_invariants=True,
    )
    return matrix.to_dense().cpu().numpy()


def plain(s, **options):
    return matrices.influence(
        [(r.index, r.weight) for r in s.relations.values()], s.num_entities, **options
    )


def all_pairs(size):
    return torch.cartesian_prod(torch.arange(size), torch.arange(size)).T


def test_appendix_h(device):
    found = relcore.influence(relcore.lift(as_data(nx.path_graph(3), device), "clique"))
    expected = np.array(
        [[1, 1, 0, 2, 0], [1, 1, 1, 2, 2], [0, 1, 1, 0, 2], [1, 2, 0, 1, 1], [0, 2, 1, 1, 1]]
    )
    np.testing.assert_array_equal(dense(found.matrix), expected)
    assert found.gamma.tolist() == [7]
    np.testing.assert_array_equal(dense(found.augmented), expected + 7 * np.eye(5))
    assert dense(found.power(3))[0, 2] == 32
    edges, values = found.curvature()
    assert values[edges.T.tolist().index([1, 0])] == 647


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("identity", [False, True])
def test_matrices_match_the_definitions(normalize, identity, device):
    lifted = [
        relcore.lift(as_data(g, device), "ring") for g in (nx.wheel_graph(6), nx.star_graph(25))
    ]
    for s in [
        *lifted,
        random_structure(device=device),
        random_structure(300, (2, 3), False, device, 200),
    ]:
        found = relcore.influence(s, normalize=normalize, identity=identity)
        matrix, gamma, b = plain(s, normalize=normalize, identity=identity)
        np.testing.assert_allclose(dense(found.matrix), matrix)
        np.testing.assert_allclose(dense(found.augmented), b)
        for t in (0, 1, 2, 5):
            power = np.linalg.matrix_power(b, t)
            np.testing.assert_allclose(dense(found.power(t)), power)
            np.testing.assert_allclose(
                dense(found.power(t, [4, 0, 4], scaled=True)), power[[4, 0, 4]] / (2 * gamma) ** t
            )
            chosen = torch.randint(s.num_entities, (2, 50))
            np.testing.assert_allclose(found.power_at(t, chosen).cpu(), power[tuple(chosen)])
        (source, target), values = (part.cpu().numpy() for part in found.curvature())
        assert len(values) == np.count_nonzero(b)
        expected = (
            4 - b.sum(0)[source] - b.sum(1)[target] + (3 * b @ b + 2 * b @ b @ b)[target, source]
        )
        np.testing.assert_allclose(values, expected, atol=1e-9)


def test_each_graph_has_its_own_gamma(device):
    s = relcore.lift(mixed_graphs(device), "clique")
    assert relcore.influence(s).gamma.tolist() == [plain(own)[1] for own in s]
    chosen = relcore.influence(s, ["upper"])
    np.testing.assert_array_equal(
        dense(chosen.matrix), plain(s.with_relations({"upper": s.relations["upper"]}))[0]
    )


def test_directed_ollivier():
    parts = [random_structure(7, (2, 3), tuples=6) for _ in range(2)]
    edges, values = relcore.influence(relcore.pack(parts)).curvature("ollivier")
    b = [plain(part)[2] for part in parts]
    assert values.tolist() == pytest.approx(
        [matrices.directed_ollivier(b[u // 7], u % 7, v % 7) for u, v in edges.T.tolist()]
    )


def test_deep_powers_never_overflow_silently():
    found = relcore.influence(relcore.lift(nx.complete_graph(5), "clique"))
    with pytest.raises(OverflowError, match="scaled=True"):
        found.power(400)
    assert 0 < dense(found.power(400, scaled=True)).sum(1).max() <= 1
    assert found.sensitivity_bound(400, [[0], [1]], 0.02, 1.0).isfinite().all()


def test_a_dense_power_points_to_rows(monkeypatch):
    found = relcore.influence(nx.star_graph(30_000))
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.05")
    with pytest.raises(relcore.SizeLimitError, match="rows="):
        found.power(2)
    assert found.power(2, rows=[5]).values().numel() == 30_001


def shallow_network(s, layers, width, bound):
    """Remark B.3's form, with tanh for both f and g."""

    def linear(inputs):
        weight = bound * (2 * torch.rand(inputs * width, width, dtype=torch.float64) - 1)
        return lambda *parts: torch.cat(parts, 1) @ weight

    def layer():
        functions = {"identity": linear(1)} | {
            name: linear(r.arity) for name, r in s.relations.items()
        }
        update = linear(len(functions))
        return RelationalConv(functions, lambda *m: update(*map(torch.tanh, m)).tanh())

    stack = [layer() for _ in range(layers)]

    def network(x, s):
        for each in stack:
            x = each(x, s)
        return x

    return network


@pytest.mark.parametrize("seed", range(10))
def test_no_bound_is_exceeded(seed):
    torch.manual_seed(seed)
    size, width, bound = 10, 1 + seed % 3, 0.3 + seed / 5
    s = random_structure(size, (2, 3) if seed % 2 else (1, 2, 4), tuples=3 + seed)
    x = 0.1 * torch.randn(size, width, dtype=torch.float64)
    for normalize in (False, True):
        if normalize:
            s = s.with_relations(
                {
                    n: relcore.Relation(r.index, r.weight / r.strength(torch.float64)[r.index[0]])
                    for n, r in s.relations.items()
                }
            )
        found = relcore.influence(s)
        for t in (1, 2, 3):
            constants = relcore.lipschitz_constants([width] * t, [width] * t, bound)
            measured = relcore.sensitivity(shallow_network(s, t, width, bound), s, x=x) * (1 - 1e-9)
            assert (
                measured.view(-1) <= found.sensitivity_bound(t, all_pairs(size), *constants)
            ).all()
            assert (measured.view(-1) <= found.depth_bound(t, all_pairs(size), *constants)).all()
            for edges, values in (
                (found.forman_bound(*constants), found.ollivier_bound(*constants)) if t == 2 else ()
            ):
                assert (measured[edges[1], edges[0]] <= values).all()


def test_a_linear_network_meets_lemma_3_2_with_equality():
    s = relcore.lift(nx.cycle_graph(7), "none")
    found = relcore.influence(s, identity=False)
    layer = RelationalConv({"upper": lambda own, other: 0.5 * (own + other)}, lambda m: 3 * m)
    measured = relcore.sensitivity(
        lambda x, s: layer(layer(layer(x, s), s), s), s, x=torch.ones(7, 1, dtype=torch.float64)
    )
    torch.testing.assert_close(
        measured.view(-1), found.sensitivity_bound(3, all_pairs(7), alpha=3, beta=0.5)
    )


def test_bounds_by_hand():
    found = relcore.influence(nx.path_graph(5), normalize=True)  # γ = 2, M = 1
    # From 0 to 2 at depth 3: r = 2, m = 1, and 1 + 3 walks. From 0 to 4: out of reach.
    assert found.depth_bound(3, [[2, 4, 1], [0, 0, 0]], 0.5, 1.0).tolist() == [
        0.5 * 2 * 3 * 4 * 1,
        0,
        float("inf"),
    ]
    b = dense(found.augmented)
    (source, target), values = found.forman_bound(2.0, [1.0, 0.5])
    np.testing.assert_allclose(values, 2 * (b @ b + 2 / 3 * b @ b @ b)[target, source])
    assert relcore.lipschitz_constants([4], [8], 0.5, 2, 3) == ([24], [2])


def test_sensitivity_is_the_jacobians_norm_and_leaves_the_model_alone():
    s = relcore.lift(mixed_graphs()[1], "clique")
    model = relcore.nn.Model("cin", s, 2, hidden=4, layers=2)
    measured = relcore.sensitivity(model, s, [0, 3])
    assert model.training
    jacobian = torch.autograd.functional.jacobian(lambda x: model.eval().propagate(x, s), s.x)
    torch.testing.assert_close(measured, jacobian.abs().sum(1).amax(2)[[0, 3]])


def test_bad_arguments():
    s = relcore.lift(nx.path_graph(3), "clique")
    with pytest.raises(ValueError, match="no relation"):
        relcore.influence(s, ["uper"])
    found = relcore.influence(s)
    for call, error in (
        (lambda: found.power(-1), ValueError),
        (lambda: found.power(2, [5]), IndexError),
        (lambda: found.forman_bound([1.0]), ValueError),
    ):
        with pytest.raises(error):
            call()


def test_a_power_with_more_entries_than_are_computed_while_counting(device):
    found = relcore.influence(relcore.lift(nx.star_graph(2200), "none").to(device))
    b = found.augmented
    assert torch.equal(found.power(2).to_dense(), b @ b.to_dense())
