"""Shares, strata, scaffolds, folds, and splits that are handed over."""

from collections import Counter

import pytest
import torch
from torch_geometric.data import Data

import relcore
from relcore.experiments.splits import with_given_split
from relcore.experiments.task import Task
from relcore.settings import Settings

ROWS = torch.arange(100)
NO_EDGES = torch.zeros(2, 0, dtype=torch.long)


def graphs_of(y):
    return relcore.lift([Data(edge_index=NO_EDGES, num_nodes=2, y=row[None]) for row in y])


def molecules(ring_sizes):
    """A ring of that size is the scaffold, and no two molecules are alike."""
    pytest.importorskip("rdkit")
    s = graphs_of(torch.arange(len(ring_sizes)) % 2)
    s.smiles = [f"C1{'C' * (size - 1)}1{'C' * i}" for i, size in enumerate(ring_sizes)]
    return s


def parts(s, trial=0, **settings):
    return [part.tolist() for part in Task(s, Settings(**settings)).split.parts(trial)]


@pytest.mark.parametrize("size", [5, 15, 25, 35, 64])
def test_the_default_split_is_the_one_of_recorded_trials(size):
    order = torch.randperm(size, generator=torch.Generator().manual_seed(3)).tolist()
    held = max(1, round(size / 10))
    expected = [order[2 * held :], order[:held], order[held : 2 * held]]
    assert parts(graphs_of(ROWS[:size] % 2), 3) == expected


@pytest.mark.parametrize("split", ["random", "stratified"])
def test_other_shares(split):
    found = parts(graphs_of(ROWS % 2), split=split, validation_share=0.15, test_share=0.25)
    assert list(map(len, found)) == [60, 15, 25]
    assert sorted(row for part in found for row in part) == ROWS.tolist()


CLASSES = torch.tensor([0] * 70 + [1] * 20 + [2] * 10)[ROWS * 37 % 100]


@pytest.mark.parametrize("settings", [{}, {"folds": 5}])
@pytest.mark.parametrize(
    ("y", "strata"),
    [
        (CLASSES, CLASSES),
        (torch.stack([CLASSES > 0, CLASSES == 2], 1), CLASSES),
        ((ROWS / 10).exp(), ROWS // 10),
    ],
)
def test_each_part_has_its_share_of_each_stratum(y, strata, settings):
    split = Task(graphs_of(y), Settings(split="stratified", **settings)).split
    for trial in range(7):
        for part in split.parts(trial):
            assert torch.equal(strata[part].bincount() * 100, strata.bincount() * len(part))
    assert set(split.parts(0)[2].tolist()) != set(split.parts(5)[2].tolist())


def test_a_class_of_one_example_can_be_stratified():
    found = parts(graphs_of((ROWS % 2).masked_fill(ROWS == 7, 2)), split="stratified")
    assert list(map(len, found)) == [80, 10, 10]


def test_the_largest_scaffolds_are_trained_on():
    s = molecules([3, 4, 5, 7, 7, 8, 8, 8] + [6] * 12)
    # Rings of 6 and 8 leave room for one more, which is the last of the single ones.
    expected = [[2, *range(5, 20)], [3, 4], [0, 1]]
    assert parts(s, 0, split="scaffold") == parts(s, 1, split="scaffold") == expected


def test_an_unreadable_molecule_has_no_scaffold():
    s = molecules(range(3, 23))
    s.smiles[4] = "C1"
    with pytest.raises(ValueError, match="graph 4 has no scaffold"):
        parts(s, split="scaffold")
    s.is_read = ROWS[:20] != 4
    assert sum(map(len, parts(s, split="scaffold"))) == 19


def test_one_scaffold_cannot_be_split():
    for settings in ({}, {"folds": 2}):
        with pytest.raises(ValueError, match="never divided"):
            parts(molecules([6] * 10), split="scaffold", **settings)


@pytest.mark.parametrize("name", ["random", "stratified", "scaffold"])
def test_each_round_of_folds_tests_every_example_once(name):
    sizes = [3 + int(i**0.7) for i in range(100)]
    s = molecules(sizes) if name == "scaffold" else graphs_of(ROWS % 2)
    split = Task(s, Settings(split=name, folds=4, seed=3)).split
    trials = [[part.tolist() for part in split.parts(3 + i)] for i in range(8)]
    for found in trials:
        assert sorted(row for part in found for row in part) == ROWS.tolist()
        assert list(map(len, found)) == pytest.approx([65, 10, 25], abs=2 * (name == "scaffold"))
        if name == "scaffold":
            places = Counter(size for part in found for size in {sizes[row] for row in part})
            assert set(places.values()) == {1}
    for first in (0, 4):
        assert sorted(row for *_, test in trials[first : first + 4] for row in test) == [
            *range(100)
        ]
    assert len({frozenset(test) for *_, test in trials}) > 4
    assert split.describe(8).startswith(f"{name}, fold 2 of 4: ")


def test_a_part_with_one_class_has_no_auc():
    s = with_given_split(graphs_of(ROWS % 2), {"valid": [0, 1], "test": [2, 4]})
    assert parts(s)[2] == [2, 4]
    with pytest.raises(ValueError, match="both classes among the test examples"):
        parts(s, metric="auc")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_share": 0}, "above 0"),
        ({"test_share": 0.7, "validation_share": 0.3}, "share for training"),
        ({"folds": 2, "validation_share": 0.5}, "share for training"),
        ({"folds": 5, "test_share": 0.3}, "leave test_share out"),
        ({"folds": 101}, "too many"),
        ({"split": "scaffold"}, "--smiles"),
        ({"split": "scafold"}, "split must be one of"),
        ({"split": "stratified"}, "one column of numbers"),
    ],
)
def test_splits_that_cannot_be_drawn(settings, message):
    with pytest.raises(ValueError, match=message):
        parts(graphs_of(torch.rand(100, 2)), **settings)


@pytest.mark.parametrize("settings", [{"folds": 5}, {"test_share": 0.2}])
def test_the_datas_split_is_set_aside_only_on_request(settings):
    s = with_given_split(graphs_of(ROWS % 2), {"test": [1, 2]})
    with pytest.raises(ValueError, match="has its own split"):
        parts(s, **settings)
    assert len(parts(s, split="stratified", **settings)[2]) == 20


@pytest.mark.parametrize("is_one_graph", [False, True])
def test_a_given_split_replaces_the_datas(is_one_graph):
    one = Data(edge_index=NO_EDGES, num_nodes=100, y=ROWS % 2)
    s = relcore.lift(one) if is_one_graph else graphs_of(ROWS % 2)
    s.is_test = ROWS < 50
    given = {"train_idx": range(5), "valid": (ROWS == 7).numpy(), "test": torch.tensor([9, 8])}
    assert parts(with_given_split(s, given)) == [[0, 1, 2, 3, 4], [7], [8, 9]]
    assert parts(s)[2] == list(range(50))


def test_numbers_count_graphs_and_a_mask_may_be_on_their_vertices():
    s = relcore.lift([Data(edge_index=NO_EDGES, num_nodes=10, y=ROWS[:10] % 2)] * 10)
    by_graph, by_vertex = (
        Task(with_given_split(s, {"test": test}), Settings()).split for test in ([3], ROWS == 3)
    )
    assert by_graph.describe(0).endswith("1 test graphs")
    assert by_vertex.describe(0).endswith("1 test vertices")


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"train": [0], "tset": [1]}, ValueError, "not 'tset'"),
        ({"train": [0]}, ValueError, "no 'test'"),
        ({"val": [0], "valid": [1], "test": [2]}, ValueError, "keep one"),
        ({"valid": [], "test": [2]}, ValueError, "no examples"),
        ({"test": ROWS % 2}, ValueError, "different numbers"),
        ({"test": ROWS[:9] > 3}, ValueError, "each of 100 graphs"),
        ({"test": [100]}, IndexError, "100"),
        ({"test": [0.5]}, TypeError, "integers"),
        ({"train": [0, 1], "test": [1]}, ValueError, "share 1"),
    ],
)
def test_a_faulty_given_split_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        parts(with_given_split(graphs_of(ROWS % 2), given))
