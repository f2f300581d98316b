"""One entry in one table is all that a new lift, curvature, method or layer needs."""

import json
import re
from dataclasses import fields

import networkx as nx
import pytest
import torch

import relcore
from relcore.cli import main
from relcore.curvatures import CURVATURES
from relcore.graphs import simplified
from relcore.lifting import LIFTS
from relcore.lifting.cells import Cells, Lifted, build
from relcore.nn import MODELS
from relcore.rewiring import METHODS
from relcore.settings import Settings


def test_a_new_lift_method_and_layer_train(monkeypatch):
    def first_three(given, feature_bytes):
        graphs, corners = simplified(given), given.ptr[:-1, None] + torch.arange(3)
        cells = Cells.of_blocks([corners], [2], given.ptr)
        return Lifted(build(graphs, cells, 2, feature_bytes), graphs)

    def across(s, graph, budget, seed):
        return torch.stack([s.ptr[:-1], s.ptr[:-1] + 2])

    def layer(a, b):
        linear = torch.nn.Linear(a, b)
        return relcore.nn.RelationalConv({"rewired": lambda own, other: other}, linear)

    monkeypatch.setitem(LIFTS, "three", first_three)
    monkeypatch.setitem(METHODS, "across", across)
    monkeypatch.setitem(MODELS, "mine", layer)
    graphs = [nx.Graph(nx.cycle_graph(5).edges, y=i % 2) for i in range(10)]
    result = relcore.experiments.run(
        graphs, 1, lift="three", rewire="across", model="mine", epochs=2
    )
    assert result.structure.num_entities == 110
    assert len(result.structure.relations["rewired"]) == 20
    assert isinstance(result.models[0].convs[0], relcore.nn.RelationalConv)


def test_a_new_curvature_diagnoses(monkeypatch, tmp_path, capsys):
    def last_is_worst(graph, alpha, among=None):
        edges = CURVATURES["forman"](graph, alpha)[0]
        return edges, -edges.sum(0).double()

    monkeypatch.setitem(CURVATURES, "mine", last_is_worst)
    (path := tmp_path / "path.txt").write_text("0 1\n1 2\n2 3\n")
    assert main(["diagnose", str(path), "--curvature", "mine", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["bottlenecks"][0] == ["2", "3"]


@pytest.mark.parametrize(
    ("key", "table"), [("lift", LIFTS), ("rewire", METHODS), ("model", MODELS)]
)
def test_the_help_names_every_choice(key, table):
    """The help is written out, so that showing it need not import torch."""
    text = next(each.metadata["help"] for each in fields(Settings) if each.name == key)
    assert set(table) <= set(re.split(r",? (?:or )?", text))
