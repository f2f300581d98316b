import copy
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import torch
from reference import encodings as reference
from samples import as_data, connected_graph, mixed_graphs, random_graph, shuffled
from test_dispatch import emulated, second_step
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import AddRandomWalkPE, Compose
from torch_geometric.utils import to_undirected

import relcore
from relcore import engine
from relcore.encoding import laplacian
from relcore.engine import merging
from relcore.nn import Model
from relcore.transforms import Encode, Lift, Rewire

KINDS = ["rwse", "laplacian"]
union = nx.disjoint_union_all
SYMMETRIC = [
    nx.path_graph(2),
    nx.path_graph(9),
    nx.cycle_graph(12),
    nx.star_graph(20),
    nx.complete_graph(11),
    nx.petersen_graph(),
    nx.frucht_graph(),
    nx.balanced_tree(2, 4),
    union([nx.grid_2d_graph(5, 5)]),
    union([nx.cycle_graph(6), nx.empty_graph(2), nx.cycle_graph(6), nx.path_graph(2)]),
    union([nx.star_graph(3), nx.path_graph(3), nx.cycle_graph(4)]),
]
GRAPHS = [
    *map(nx.empty_graph, (0, 1, 3)),
    *SYMMETRIC,
    *map(random_graph, range(30)),
    connected_graph(0, 150, 10),
    nx.empty_graph(0),
]


def bare(graph, device="cpu"):
    return as_data(graph, device, channels=0)


def both(s):
    return relcore.encode(relcore.encode(s, "rwse", steps=6), "laplacian", k=3)


def by_graph(s, kind):
    return getattr(s, kind).cpu().split(s.vertex_ptr.diff().tolist())


def check_eigenvectors(graph, found, k):
    values, vectors = reference.least_eigenvalues(graph, k), found.double().numpy()
    assert vectors.shape == (len(graph), k)
    assert not vectors[:, len(values) :].any()
    vectors = vectors[:, : len(values)]
    product = reference.normalised_laplacian(graph) @ vectors
    np.testing.assert_allclose(product, vectors * values, atol=2e-7)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-6)


@pytest.mark.parametrize("steps", [1, 7, 20])
def test_rwse_is_the_diagonal_of_the_walk(device, steps):
    s = relcore.encode([bare(g, device) for g in GRAPHS], "rwse", steps=steps)
    assert (s.rwse.device.type, s.rwse.dtype) == (device.type, torch.float32)
    for graph, found in zip(GRAPHS, by_graph(s, "rwse")):
        np.testing.assert_allclose(found, reference.rwse(graph, steps), rtol=1e-6, atol=1e-13)


def test_known_values():
    assert relcore.encode(nx.cycle_graph(3), steps=3).rwse.tolist() == [[0, 0.5, 0.25]] * 3
    star = relcore.encode(nx.star_graph(3000), steps=2).rwse
    torch.testing.assert_close(star[:2, 1], torch.tensor([1, 1 / 3000]), rtol=1e-7, atol=0)
    pair = relcore.encode(nx.path_graph(2), "laplacian", k=2).laplacian
    torch.testing.assert_close(pair * pair[0, 0].sign(), torch.tensor([[1, 0], [-1, 0]]) / 2**0.5)


def test_rwse_of_a_large_graph_is_that_of_its_components():
    parts = [connected_graph(seed, 110, 20) for seed in range(10)] + [nx.empty_graph(3)]
    whole, numbers = shuffled(union(parts), 0)
    found = by_graph(relcore.encode([bare(parts[0]), bare(whole)]), "rwse")[1]
    assert torch.equal(found[numbers], relcore.encode([*map(bare, parts)]).rwse)


def test_equal_neighbourhoods_get_equal_bits():
    graph = connected_graph(1, 200, 150)
    other, numbers = shuffled(graph, 0)
    distances = nx.shortest_path_length(other, numbers[0])
    tailed = other.copy()
    nx.add_path(tailed, [max(distances, key=distances.get), *range(200, 230)])
    first, second, third = by_graph(relcore.encode([*map(bare, (graph, other, tailed))]), "rwse")
    assert torch.equal(first, second[numbers])
    unseen = 2 * max(distances.values()) - 1
    assert torch.equal(first[0, :unseen], third[numbers[0], :unseen])
    assert torch.equal(first[:, :5], relcore.encode(bare(graph), steps=5).rwse)


@pytest.mark.parametrize("k", [1, 8, 19])
def test_laplacian_holds_the_least_eigenvectors(device, k):
    s = relcore.encode([bare(g, device) for g in GRAPHS], "laplacian", k=k)
    assert (s.laplacian.device.type, s.laplacian.dtype) == (device.type, torch.float32)
    for graph, found in zip(GRAPHS, by_graph(s, "laplacian")):
        check_eigenvectors(graph, found, k)


@pytest.mark.parametrize(
    "graph",
    [
        nx.cycle_graph(200),
        nx.star_graph(120),
        nx.complete_graph(90),
        union([nx.hypercube_graph(8)]),
        union([nx.path_graph(30), connected_graph(0, 300, 900), nx.empty_graph(1)]),
        union([nx.path_graph(100), nx.path_graph(45), nx.path_graph(35), nx.path_graph(100)]),
    ],
    ids=["cycle", "star", "complete", "cube", "expander", "paths"],
)
def test_large_components(device, monkeypatch, graph):
    monkeypatch.setattr(laplacian, "_MOST_DENSE", 40)
    graphs = [nx.path_graph(5), nx.empty_graph(0), graph, nx.cycle_graph(4)]
    s = relcore.encode([bare(g, device) for g in graphs], "laplacian", k=10)
    for each, found in zip(graphs, by_graph(s, "laplacian")):
        check_eigenvectors(each, found, 10)


def test_both_solvers_choose_one_sign(monkeypatch):
    graph = connected_graph(2, 100, 30)
    native = relcore.encode(graph, "laplacian").laplacian
    monkeypatch.setattr(laplacian, "_MOST_DENSE", 40)
    torch.testing.assert_close(relcore.encode(graph, "laplacian").laplacian, native)


def test_a_search_that_fails_is_refused(monkeypatch):
    monkeypatch.setattr(laplacian, "_is_thin", lambda _: False)
    monkeypatch.setattr(laplacian, "_MOST_PRODUCTS", 0)
    with pytest.raises(ArithmeticError, match="too close"):
        relcore.encode(nx.path_graph(4000), "laplacian", k=1)


def renumbered(data, seed):
    numbers = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(seed))
    return Data(x=data.x[numbers.argsort()], edge_index=numbers[data.edge_index]), numbers


def described(data, rows):
    """The graph with its features and these rows, whatever the numbering."""
    own = [tuple(row) for row in torch.cat([data.x, rows], 1).tolist()]
    return sorted(own), sorted(sorted((own[u], own[v])) for u, v in data.edge_index.T.tolist())


@pytest.mark.parametrize("colours", [1, 2])
def test_renumbering_changes_the_laplacian_by_a_symmetry_at_most(colours):
    regular = [nx.random_regular_graph(3, 14, seed) for seed in range(5)]
    for graph in [*SYMMETRIC, *regular, *map(random_graph, range(20))]:
        data = Data(x=torch.randint(colours, (len(graph), 1)), edge_index=bare(graph).edge_index)
        forms = [data, *(renumbered(data, seed)[0] for seed in range(3))]
        found = by_graph(relcore.encode(forms, "laplacian"), "laplacian")
        first, *others = map(described, forms, found)
        assert others == [first] * 3


def test_without_symmetry_each_vertex_keeps_its_row():
    for data in (
        as_data(nx.cycle_graph(8)),
        as_data(nx.frucht_graph(), x=torch.ones(12, 1), channels=0),
    ):
        other, numbers = renumbered(data, 0)
        first, second = by_graph(relcore.encode([data, other], "laplacian"), "laplacian")
        assert torch.equal(first, second[numbers])


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_of_the_input_graph(device, kind):
    graphs = [bare(g, device) for g in (connected_graph(0), nx.empty_graph(2), nx.wheel_graph(6))]
    expected, ring = getattr(relcore.encode(graphs, kind), kind), relcore.lift(graphs, "ring")
    noisy = [copy.copy(g) for g in graphs]
    noisy[0].edge_index = torch.cat([e := graphs[0].edge_index, e.flip(0), e[[0, 0]], e], 1)
    rewired = [Rewire("fosr", 3)(g) for g in graphs]
    for form in (
        *(relcore.lift(graphs, name) for name in ("clique", "ksets", "khop")),
        relcore.rewire(ring, "fosr", 3),
        relcore.prune(ring, 3),
        ring.with_relations(["boundary"]),
        ring.to_pyg(),
        Batch.from_data_list(graphs),
        noisy,
        rewired,
        relcore.lift(rewired, "clique"),
    ):
        found = getattr(relcore.encode(form, kind), kind)
        # Features decide among the symmetric answers.
        torch.testing.assert_close(found.square().sum(1)[:14], expected.square().sum(1)[:14])
        assert kind == "laplacian" or torch.equal(found, expected)


def test_without_given_edges_vertices_are_joined_by_their_cells():
    graph = nx.Graph([(0, 1), (0, 2), (1, 2), (2, 3), (2, 4), (3, 4)])
    cells, edges = [[0, 1, 2], [2, 3, 4]], bare(graph).edge_index
    incidences = torch.tensor([[0, 1, 2, 2, 3, 4], [0, 0, 0, 1, 1, 1]])
    mesh = Data(face=torch.tensor(cells).T, num_nodes=5)
    for s in (
        relcore.from_simplices(cells),
        relcore.from_cells(cells),
        relcore.from_hyperedges(cells),
        relcore.lift([mesh, mesh], "mesh"),
        relcore.lift(Data(hyperedge_index=incidences, num_nodes=5), "hypergraph"),
        relcore.rewire(relcore.Structure(5, {"own": relcore.Relation(edges)}), "fosr", 2),
        relcore.from_edge_types(bare(graph), [0, 1, 0, 1, 0, 1]),
    ):
        found = by_graph(relcore.encode(s, steps=4), "rwse")[-1]
        np.testing.assert_allclose(found, reference.rwse(graph, 4), rtol=1e-6)
    for run in (relcore.encode, Encode()):
        with pytest.raises(TypeError, match="mesh"):
            run(mesh)


def test_encodings_follow_the_structure(tmp_path):
    plain = relcore.lift(mixed_graphs(), "ring")
    s = both(plain)
    assert not hasattr(plain, "rwse")
    assert s.recipe[1:] == (
        {"step": "encode", "kind": "rwse", "steps": 6},
        {"step": "encode", "kind": "laplacian", "k": 3},
    )
    s.save(tmp_path / "s.pt")
    for found, alone in (
        (s[[3, 0]], plain[[3, 0]]),
        (relcore.pack([s[2], s[3:]]), plain[2:]),
        (relcore.load(tmp_path / "s.pt"), plain),
        (relcore.from_pyg(s.to_pyg()), plain),
    ):
        assert found.recipe == s.recipe
        assert all(torch.equal(found.vertex_data[k], both(alone).vertex_data[k]) for k in KINDS)
    assert relcore.encode(s, steps=2).rwse.shape == (s.num_vertices, 2)
    assert relcore.encode(plain[:0], "laplacian").laplacian.shape == (0, 8)


def test_bad_arguments_are_named(monkeypatch):
    for run in (lambda *a, **k: relcore.encode(nx.path_graph(3), *a, **k), Encode):
        with pytest.raises(ValueError, match="'rwse', 'laplacian'"):
            run("walk")
        with pytest.raises(TypeError, match="no option 'k'"):
            run("rwse", k=3)
        with pytest.raises(ValueError, match="k must be at least 1"):
            run("laplacian", k=0)
        with pytest.raises(TypeError, match="steps must be an integer"):
            run(steps=2.5)
    with pytest.raises(IndexError, match="edge_index"):
        Encode()(Data(edge_index=torch.tensor([[0], [3]]), num_nodes=2))
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.01")
    with pytest.raises(relcore.SizeLimitError, match="Lower k"):
        relcore.encode(nx.path_graph(1000), "laplacian", k=500)


def test_the_transform_agrees_with_pyg_and_keeps_the_graph():
    data = as_data(connected_graph(0), name="mine")
    data.edge_index = to_undirected(data.edge_index)
    out = Encode("rwse", steps=9)(data)
    torch.testing.assert_close(out.rwse, AddRandomWalkPE(9)(data).random_walk_pe)
    assert {*out.keys()} - {*data.keys()} == {"rwse"}
    assert out.edge_index is data.edge_index
    assert repr(Encode("laplacian")) == "Encode('laplacian', k=8)"


@pytest.mark.parametrize("place", [0, 2])
def test_a_model_reads_the_transforms(device, place):
    graphs = mixed_graphs(device)[2:]  # the first has one vertex
    s = both(relcore.lift(graphs, "ring"))
    steps = [Encode("rwse", steps=6), Encode("laplacian", k=3)]
    steps.insert(place, Lift("ring"))
    made, model = [*map(Compose(steps), graphs)], Model("cin", s, 2, 8, 2).to(device).eval()
    torch.testing.assert_close(model(Batch.from_data_list(made)), model(s))
    torch.testing.assert_close(model(made[0]), model(s[0]))
    batch = steps[-1 if place == 0 else 0](Batch.from_data_list(graphs))
    assert batch.num_graphs == len(graphs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lift", ["none", "ring", "ksets", "khop"])
def test_the_transform_of_a_lifted_graph_is_encode(lift, kind):
    graphs = mixed_graphs()
    for inputs in (graphs, [*map(Rewire("fosr", 2), graphs)]):
        s = relcore.encode(relcore.lift(inputs, lift), kind)
        lifted = [*map(Lift(lift), inputs)]
        batch = Batch.from_data_list(lifted)
        for made in (Batch.from_data_list([*map(Encode(kind), lifted)]), Encode(kind)(batch)):
            found = relcore.from_pyg(made)
            assert found.recipe == s.recipe
            assert torch.equal(found.vertex_data[kind], s.vertex_data[kind])
        assert kind not in lifted[0]


def test_threads_do_not_change_the_result():
    before, found = torch.get_num_threads(), []
    s = relcore.lift([bare(connected_graph(seed, 40)) for seed in range(40)], "none")
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            found.append(both(s).vertex_data)
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*found, rtol=0, atol=0)


def molecules(device="cpu", are_codes=True):
    graphs = [connected_graph(seed % 3, 9, 1) for seed in range(8)] + [nx.cycle_graph(6)]
    x = [torch.tensor([d % 2 for _, d in sorted(g.degree)])[:, None] for g in graphs]
    x = x if are_codes else [each.float() for each in x]
    return [Data(x=own, edge_index=bare(g).edge_index).to(device) for g, own in zip(graphs, x)]


@pytest.mark.parametrize("name", ["gcn", "cin++", "published-cin", "scnn", "hgnn", "kgnn"])
def test_models_learn_from_both(device, name):
    s = both(relcore.lift(molecules(device), "ksets" if name == "kgnn" else "ring"))
    model = Model(name, s, 2, 8, 2).to(device)
    model(s).square().sum().backward()
    assert all(p.grad.abs().sum() > 0 for p in model.encoder.positions.parameters())
    model.eval()
    torch.testing.assert_close(model(s)[3:4], model(s[3]))


def test_a_model_refuses_other_encodings():
    plain = relcore.lift(mixed_graphs(), "ring")
    walks = relcore.encode(plain, steps=6)
    for built, given in (
        (plain, walks),
        (walks, plain),
        (walks, both(plain)),
        (walks, relcore.encode(plain, steps=5)),
    ):
        with pytest.raises(ValueError, match="rwse of width 6"):
            Model("gin", built, 2)(given)
    assert not any("positions" in key for key in Model("gin", plain, 2).state_dict())


def test_signs_are_random_for_each_graph_and_vector_in_training(device):
    s = relcore.encode([bare(connected_graph(0), device)] * 60, "laplacian", k=2)
    encoder = Model("gin", s, 1, 8).to(device).encoder

    def kinds():
        return len(encoder(s).detach().view(60, -1).round(decimals=3).unique(dim=0))

    assert kinds() == 4
    assert not torch.equal(encoder(s), encoder(s))
    encoder.eval()
    assert kinds() == 1


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("kind", "lift", "are_codes"),
    [
        ("rwse", "ring", True),
        ("rwse", "none", False),
        ("laplacian", "ring", False),
        ("laplacian", "none", True),
    ],
)
def test_merging_changes_nothing(monkeypatch, kind, lift, are_codes, training):
    s = relcore.encode(relcore.lift(molecules(are_codes=are_codes), lift), kind)
    model = Model("rgin", s, 2, 8, 2, dropout=0, norm=None).train(training)
    for name in ("_ROUND_COST", "_LEVEL_COST"):
        monkeypatch.setattr(merging, name, -1000)
    monkeypatch.setattr(merging, "_TUPLE_COST", 1)

    def outcome():
        torch.manual_seed(1)
        out = model(s)
        return out, torch.autograd.grad(out.square().sum(), [*model.parameters()])

    with mock.patch.object(merging, "_plan", wraps=merging._plan) as plan:
        merged = outcome()
    assert plan.call_args.args[0]
    with engine.unfused():
        torch.testing.assert_close(merged, outcome(), rtol=1e-3, atol=1e-4)
    if kind == "rwse" or not training:
        assert len(model.encoder.colouring(s).firsts) < s.num_entities / 2


@emulated
@pytest.mark.parametrize("name", ["cin++", "kgnn"])
def test_a_cuda_step_does_not_wait(name):
    s = both(relcore.lift(molecules("cuda"), "ksets" if name == "kgnn" else "ring"))
    found = second_step(s, Model(name, s, 2, 8, 2).to("cuda"))
    assert (found.waits, found.copies) == (0, 0)
