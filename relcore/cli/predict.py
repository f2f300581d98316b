"""relcore predict"""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relcore.atomic import replacing
from relcore.cli.arguments import given_settings
from relcore.cli.entry import Outcome, printable
from relcore.cli.files import check_output
from relcore.data import TextFormat, load_dataset
from relcore.data.files import is_saved_structure
from relcore.data.formats import by_suffix
from relcore.data.molecules import read_smiles
from relcore.data.molecules.graphs import read_molecules
from relcore.data.text import open_file, suffix_of
from relcore.experiments.preparation import usable_device
from relcore.graphs import read_edge_lists
from relcore.graphs.edge_lists import EDGE, VERTEX
from relcore.graphs.molecules import are_read
from relcore.nn import Model, Outputs, load
from relcore.settings import Settings
from relcore.spreadsheet import csv_text
from relcore.structure import Structure

Columns = list[tuple[str, list[Any]]]
_REASONS_SHOWN = 5


def _read(arguments: Namespace, settings: Settings, model: Model) -> tuple[Any, str | None]:
    """The graphs, and the name of their column if they are molecules."""
    form = TextFormat(*(getattr(settings, name) for name in TextFormat._fields))
    path, column = Path(arguments.data).expanduser(), settings.smiles
    is_table = path.exists() and not path.is_dir() and not is_saved_structure(path)
    if is_table and form.format is None and by_suffix(suffix_of(path)) is None:
        column = column or (model.source or {}).get("smiles")
    if is_table and column is not None and settings.size is None:
        molecules = read_molecules(read_smiles(path, column, form), not arguments.quiet)
        return molecules, "smiles" if column.isdecimal() else column
    options: dict[str, Any] = {"size": settings.size, "form": form, "smiles": settings.smiles}
    graphs = load_dataset(arguments.data, arguments.data_dir, **options).graphs
    return graphs if isinstance(graphs, Structure) else read_edge_lists(graphs), None


def _keys(graphs: Any, smiles: str | None, readout: str, count: int) -> Columns:
    """What each row is about, in the user's words."""
    level = {"node": VERTEX, "edge": EDGE}.get(readout)
    if level is None:
        return [(smiles, graphs.graph_data["smiles"]) if smiles else ("graph", [*range(count)])]
    bounds = graphs.bounds(level).cpu()
    if bounds[-1] != count:  # a complex that came with no list of edges
        return [("edge", [*range(count)])]
    owners = torch.repeat_interleave(bounds.diff())
    if level == VERTEX:
        ends = {"vertex": torch.arange(count) - bounds[owners]}
    else:
        pairs: Any = graphs.edge_ends if isinstance(graphs, Structure) else graphs.edge_index.T
        ends = {"source": pairs[:, 0], "target": pairs[:, 1]}
    numbers, labels = owners.tolist(), graphs.labels or [None] * (len(bounds) - 1)
    keys: Columns = [
        (name, [str(labels[g][v]) if labels[g] else v for g, v in zip(numbers, own.tolist())])
        for name, own in ends.items()
    ]
    if smiles:
        return [(smiles, [graphs.graph_data["smiles"][g] for g in numbers]), *keys]
    return [("graph", numbers), *keys] if len(bounds) > 2 else keys


def _answers(outputs: Outputs, values: np.ndarray) -> tuple[Columns, Columns]:
    """The numbers that are asked for, and the table's columns. None marks a row with no answer."""
    is_known, width = np.isfinite(values).all(1), values.shape[1]
    short = values.astype(str).astype(float)  # with no more digits than their type has
    numbers = np.where(is_known, short.T.astype(object), np.array(None)).tolist()
    if outputs.kind != "classes":
        names = outputs.names or (["y"] if width == 1 else [f"y{i}" for i in range(width)])
        return (columns := [*zip(names, numbers)]), columns
    name, classes = (outputs.names or ["y"])[0], outputs.classes or [*map(str, range(width))]
    if classes[1:] in (["1"], ("1",)):
        return [(name, numbers[1])], [(name, numbers[1])]
    columns = [(f"{name}={each}", own) for each, own in zip(classes, numbers)]
    chosen = [classes[i] if known else None for i, known in zip(values.argmax(1), is_known)]
    return columns[1:] if width == 2 else columns, [(name, chosen), *columns]


def _notes(unreadable: dict[int, str], not_finite: int) -> list[str]:
    lines = [f"  row {row + 1}: {why}" for row, why in [*unreadable.items()][:_REASONS_SHOWN]]
    if unreadable:
        lines.insert(0, f"Molecules that cannot be read, and are left empty: {len(unreadable):,}")
    if not_finite:
        lines.append(f"Rows whose outputs are not finite, and are left empty: {not_finite:,}")
    return lines


def main(arguments: Namespace) -> Outcome:
    settings, output = Settings.of(given_settings(arguments)), arguments.output
    for name in ("targets", "target_columns", "split_column"):
        if getattr(settings, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} is for training; predict takes every row")
    if arguments.device.partition(":")[0] not in ("cpu", "cuda"):
        raise ValueError(f"device must be cpu, cuda or cuda:N, got {arguments.device!r}")
    if output is not None:
        check_output(output, arguments.model, str(Path(arguments.data).expanduser()))
    model = load(arguments.model).to(usable_device(arguments.device))
    graphs, smiles = _read(arguments, settings, model)
    values = model.predict(graphs, progress=not arguments.quiet).cpu().numpy()

    answers, columns = _answers(model.outputs, values)
    unreadable, gaps = graphs.unreadable if smiles else {}, answers[0][1].count(None)
    has_own_rows = model.readout not in ("node", "edge")
    is_read = are_read(graphs) if has_own_rows else None
    notes = _notes(unreadable, gaps - (0 if is_read is None else int((~is_read).sum())))
    report = {
        "predictions": [
            row[0] if len(row) == 1 or row[0] is None else row
            for row in zip(*(own for _, own in answers))
        ],
        "columns": [name for name, _ in answers],
        "unreadable": [{"row": row + 1, "reason": why} for row, why in unreadable.items()],
        "output": output,
    }
    if notes and (output is None or arguments.json):  # standard output is for the result
        print(printable("\n".join(notes)), file=sys.stderr)
    if output is None and arguments.json:
        return Outcome("", report)
    names, cells = zip(*_keys(graphs, smiles, model.readout, len(values)), *columns)
    is_tabbed = output is not None and suffix_of(Path(output)) in (".tsv", ".txt")
    text = csv_text([names, *zip(*cells)], "\t" if is_tabbed else ",")
    if output is None:
        return Outcome(text.removesuffix("\n"), report)
    with (
        replacing(output) as temporary,
        open_file(temporary, "wt", encoding="utf-8", newline="") as file,
    ):
        file.write(text)
    return Outcome("\n".join([f"Wrote {len(values):,} rows to {output}", *notes]), report)
