"""From a table of SMILES to a table of predictions, beside PyG doing the same arithmetic.

Both sides read the table, parse it with RDKit, predict and write a CSV file; relcore also loads its
model. Its cache is off. The tables are `molecules/NAME.csv.gz` under RELCORE_DATA.
"""

import contextlib
import copy
import csv
import gzip
import io
import os
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_smiles, scatter

import relcore
from benchmarks.baselines import python_lift
from benchmarks.baselines.pyg_models import OWN, PygModel
from benchmarks.harness import Table, best_time, duration, ratio
from relcore import cli
from relcore.data.named import data_root

TABLES = ["tox21", "peptides-func"]
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "rgcn": ("rgcn", "ring", {"layers": 3, "feed_forward": True}),
    "gin": ("gin", "none", {}),
    "cin++": ("cin++", "ring", {}),
    "cin-layer-norm": ("cin", "ring", {"norm": "layer", "residual": True}),
}
TARGETS, WIDTH = 12, 64


def _fed_forward(block: Any, _conv: Any, _inputs: Any, h: Tensor) -> Tensor:
    wide = nn.functional.linear(h, block.widen.weight, block.widen.bias).relu()
    return block.last_norm(h + nn.functional.linear(wide, block.narrow.weight, block.narrow.bias))


class PygPredictor(nn.Module):
    """Embeddings of atoms and bonds, as in OGB's encoders, before the plain PyG layers."""

    def __init__(
        self,
        model: relcore.nn.Model,
        norm: str = "batch",
        residual: bool = False,
        layers: int = 4,
        feed_forward: bool = False,
    ) -> None:
        super().__init__()
        self.relations = OWN.get(model.name) or model.relations or ["upper"]
        self.encoder = model.encoder
        indices = {f"{name}_index": torch.zeros(2, 0) for name in self.relations}
        self.body = PygModel(
            model.name, Data(x=torch.zeros(1, WIDTH), **indices), TARGETS, WIDTH, layers
        )
        inner = [getattr(conv, "layer", conv) for conv in model.convs]
        self.body.copy_weights(SimpleNamespace(convs=inner, head=model.head))
        for name, part in [*self.body.named_modules()]:
            if norm == "layer" and isinstance(part, nn.BatchNorm1d):
                self.body.set_submodule(name, nn.LayerNorm(WIDTH))
        for conv in self.body.convs if residual else ():
            conv.register_forward_hook(lambda _, inputs, out: inputs[0] + out)
        for conv, block in zip(self.body.convs, model.convs) if feed_forward else ():
            conv.register_forward_hook(partial(_fed_forward, copy.deepcopy(block).eval()))

    def prepared(self, graph: Data) -> Data:
        if self.relations == ["upper"]:
            return Data(x=graph.x, upper_index=graph.edge_index)
        x, relations, bonds = python_lift.lift(graph, "ring")
        dim = torch.full((len(x),), 2)
        dim[: graph.num_nodes + graph.num_edges // 2], dim[: graph.num_nodes] = 1, 0
        indices = {f"{name}_index": relations[name] for name in self.relations}
        return Data(x=x, bonds=bonds, cell_dim=dim, **indices)

    def forward(self, batch: Any) -> Tensor:
        def embedded(categories: Any, codes: Tensor) -> Tensor:
            return nn.functional.embedding_bag(
                codes + categories.starts, categories.weight, mode="sum"
            )

        x = embedded(self.encoder.vertices, batch.x.clamp(min=0))
        if "cell_dim" in batch:
            (cell, face), dim = batch.boundary_index, batch.cell_dim[:, None]
            for k in (1, 2):  # the mean over a ring's edges is that over its atoms
                x = torch.where(dim == k, scatter(x[face], cell, 0, len(x), "mean"), x)
            x = x + embedded(self.encoder.edges, batch.bonds) * (dim == 1)
        indices = [batch[f"{name}_index"] for name in self.relations]
        return self.body(x, indices, batch.batch, batch.num_graphs).sigmoid()


def _texts(table: Path) -> list[str]:
    with gzip.open(table, "rt") as file:
        return [row["smiles"] for row in csv.DictReader(file)]


@torch.no_grad()
def with_pyg(model: PygPredictor, table: Path, output: Path) -> None:
    graphs = [(text, from_smiles(text)) for text in _texts(table)]
    loader = DataLoader([model.prepared(g) for _, g in graphs if g.num_nodes], batch_size=128)
    rows = iter(torch.cat([model(batch) for batch in loader]).tolist())
    with output.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["smiles", *range(TARGETS)])
        writer.writerows([t, *(next(rows) if g.num_nodes else [""] * TARGETS)] for t, g in graphs)


def with_relcore(model: Path, table: Path, output: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert not cli.main(["predict", str(model), str(table), "-o", str(output), "--quiet"])


def _numbers(output: Path) -> np.ndarray:
    with output.open() as file:
        return np.array([[float(c or "nan") for c in row[1:]] for row in [*csv.reader(file)][1:]])


def _timed(work: Callable[[], Any]) -> tuple[float, float]:
    """The best wall time, and the least CPU time with that of worker processes."""
    spent = []

    def counted() -> None:
        start = time.process_time() + sum(os.times()[2:4])
        work()
        spent.append(time.process_time() + sum(os.times()[2:4]) - start)

    return best_time(counted, budget=3), min(spent)


def main(options: Namespace) -> None:
    columns = "table", "model", "relcore", "PyG", "speed-up", "in CPU time"
    results = Table("Predicting, from a table to a table", *columns)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, RELCORE_CACHE=""):
        saved, ours, theirs = (Path(folder, name) for name in ("model", "ours.csv", "theirs.csv"))
        for data in options.data or TABLES:
            table = data_root(None) / "molecules" / f"{data}.csv.gz"
            molecules = relcore.from_smiles(_texts(table), progress=False)
            for name in options.models or MODELS:
                layer, lift, own = MODELS[name]
                s = relcore.lift(molecules, lift)
                model = relcore.nn.Model(layer, s, TARGETS, WIDTH, **own)
                model.outputs, model.source = relcore.nn.Outputs("labels"), {"smiles": "smiles"}
                model.save(saved)
                wall, cpu = _timed(partial(with_relcore, saved, table, ours))
                peer = _timed(partial(with_pyg, PygPredictor(model, **own).eval(), table, theirs))
                np.testing.assert_allclose(_numbers(ours), _numbers(theirs), atol=1e-5)
                times = duration(wall), duration(peer[0])
                results.row(data, name, *times, ratio(peer[0], wall, 4), ratio(peer[1], cpu))
