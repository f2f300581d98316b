"""Molecules as packed graphs."""

import operator
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import offsets_of
from relcore.data.molecules.features import featurize
from relcore.data.molecules.jobs import run_job
from relcore.data.molecules.parsing import as_texts, why_unreadable
from relcore.errors import as_tensor
from relcore.graphs import EdgeLists
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX


class Molecules(EdgeLists):
    """A graph for each SMILES. `relcore.lift` takes them all at once.

    A number picks one as a new PyG `Data`; a slice, a list or a mask picks `Molecules`.
    `graph_data` holds `smiles`, `is_read`, and whatever else has a row for each.
    """

    def __len__(self) -> int:
        return self.num_graphs

    def __iter__(self) -> Iterator[Any]:
        return map(self._data, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or np.ndim(index):
            index = index.numpy(force=True) if isinstance(index, Tensor) else index
            return self.select(torch.from_numpy(np.arange(len(self))[index].copy()))
        if not -len(self) <= (row := operator.index(index)) < len(self):
            raise IndexError(f"there are {len(self)} molecules, and none is number {row}")
        return self._data(row % len(self))

    def __repr__(self) -> str:
        return f"Molecules({len(self)}, unreadable={int((~self.graph_data['is_read']).sum())})"

    def _data(self, row: int) -> Any:
        from torch_geometric.data import Data

        spans = {GRAPH: slice(row, row + 1)}
        spans |= {at: slice(*self.bounds(at)[row : row + 2].tolist()) for at in (VERTEX, EDGE)}
        values = {
            key: each[spans[level]] if isinstance(each, Tensor) else each[row]
            for (level, key), each in self.attributes().items()
        }
        return Data(edge_index=self.edge_index[:, spans[EDGE]].contiguous(), **values)

    def select(self, chosen: Tensor) -> "Molecules":
        return Molecules(**vars(super().select(chosen)))

    @property
    def y(self) -> Tensor | None:
        """The targets, with a row for each molecule."""
        return self.graph_data.get("y")

    @y.setter
    def y(self, values: Any) -> None:
        values = as_tensor("y", values.to_numpy() if hasattr(values, "to_numpy") else values)
        if values.shape[:1] != (len(self),):
            raise ValueError(
                f"y must have a row for each of {len(self)} molecules, got {list(values.shape)}"
            )
        self.graph_data["y"], self.class_names = values, None
        self.shared_data.pop("target_names", None)

    @property
    def unreadable(self) -> dict[int, str]:
        """The reason for each row, counted from 0, that could not be read."""
        rows = (~self.graph_data["is_read"]).nonzero().view(-1).tolist()
        return {row: why_unreadable(self.graph_data["smiles"][row]) for row in rows}


def read_molecules(texts: list[str], progress: bool) -> Molecules:
    if texts:
        found = run_job(featurize, texts, "Reading molecules", progress)
    else:
        found = {name: array[:0] for name, array in featurize([""]).items()}
    num_atoms = torch.from_numpy(found["num_atoms"])
    return Molecules(
        torch.from_numpy(np.stack([found["senders"], found["receivers"]], dtype=np.int64)),
        offsets_of(num_atoms),
        len(found["x"]),
        offsets_of(torch.from_numpy(found["num_edges"])),
        vertex_data={"x": torch.from_numpy(found["x"].astype(np.int64))},
        edge_data={"edge_attr": torch.from_numpy(found["edge_attr"].astype(np.int64))},
        graph_data={"smiles": texts, "is_read": num_atoms > 0},
    )


def from_smiles(texts: Iterable[str | None], progress: bool = True) -> Molecules:
    """Graphs with the atom and bond features of PyG's `from_smiles`. Needs the extra `chem`.

    It uses as many cores as torch does, and keeps the result in a cache on disk. A text that
    cannot be read keeps its place as a graph with no atoms, is warned of, and is listed in the
    result's `unreadable`.

    Args:
        texts: a list or a column of SMILES.
        progress: shows a bar on standard error, once this has taken a second.

    Returns:
        Graphs whose `x` is `[atoms, 9]` and whose `edge_attr` is `[2 · bonds, 3]`, all categories.

    Example:
        >>> phenol = relcore.from_smiles(["CCO", "c1ccccc1O"])[1]
        >>> phenol.x.shape, phenol.edge_attr.shape
        (torch.Size([7, 9]), torch.Size([14, 3]))
    """
    molecules = read_molecules(as_texts(texts), progress)
    if rows := (~molecules.graph_data["is_read"]).nonzero().view(-1).tolist():
        reason = why_unreadable(molecules.graph_data["smiles"][rows[0]])
        warnings.warn(
            f"{len(rows):,} of {len(molecules):,} SMILES cannot be read, and have no atoms; see "
            f"`.unreadable`. The first is row {rows[0]}: {reason}",
            stacklevel=2,
        )
    return molecules
