"""relcore rewire"""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from relcore.atomic import replacing
from relcore.cli.entry import Outcome, printable
from relcore.cli.files import load_input
from relcore.cli.lift import saved
from relcore.data.text import open_file
from relcore.experiments import preparation
from relcore.lifting.finding import REWIRED, VIRTUAL
from relcore.report.naming import added_pairs, entity_names
from relcore.rewiring.methods import WITHOUT_BUDGET
from relcore.spreadsheet import csv_text
from relcore.structure import Structure


def _new_edges(before: Structure, s: Structure, method: str) -> tuple[Tensor, dict[str, list[Any]]]:
    """Each pair once, or DIGL's edges from sender to receiver; and what else there is to say."""
    added = {name: r for name, r in s.relations.items() if name not in before.relations}
    if method not in WITHOUT_BUDGET or not added:
        return added_pairs(before, s), {}
    if (weight := next(iter(added.values())).weight) is not None:
        return added[REWIRED].index.flip(0), {"weight": weight.tolist()}
    parts = [index[:, index[0] < index[1]] for index in (r.index for r in added.values())]
    distances = [r for r, part in enumerate(parts, 2) for _ in range(part.shape[1])]
    return torch.cat(parts, dim=1), {} if method == "virtual" else {"distance": distances}


def _named(s: Structure, pairs: Tensor) -> list[tuple[str, str]]:
    entities, places = pairs.unique(return_inverse=True)
    names = entity_names(s, entities)
    if VIRTUAL in s.relations:
        is_virtual = (s.dim[entities] > s.max_dim).tolist()
        taken, own = {name for name, is_it in zip(names, is_virtual) if not is_it}, VIRTUAL
        while own in taken:
            own += "_"
        names = [own if is_it else name for name, is_it in zip(names, is_virtual)]
    return [(names[a], names[b]) for a, b in zip(*places.tolist())]


def main(arguments: Namespace) -> Outcome:
    output = arguments.output
    dataset, settings, _ = source = load_input(arguments, output)
    saves = output is not None and Path(output).suffix in (".relcore", ".safetensors")
    if settings.rewire in preparation.PRUNINGS and not saves:
        raise ValueError(
            "pruning adds no edges; save the pruned structure with --output FILE.relcore"
        )
    before = preparation.lifted(dataset.graphs, settings, not arguments.quiet, with_features=saves)
    s = preparation.rewired(before, settings, not arguments.quiet)
    if saves:
        return saved(source, s, output)

    pairs, columns = _new_edges(before, s, settings.rewire)
    edges, graphs = _named(s, pairs), s.batch[pairs[0]].tolist()
    report = {"output": output, "edges": edges, "graphs": graphs}
    report |= {f"{name}s": values for name, values in columns.items()}
    columns |= {"graph": graphs} if len(s) > 1 else {}
    is_tabbed = output is not None and not {".tsv", ".txt"}.isdisjoint(Path(output).suffixes)
    rows = [(*edge, *rest) for edge, *rest in zip(edges, *columns.values())]
    text = csv_text([("source", "target", *columns), *rows], "\t" if is_tabbed else ",")
    if output is None:
        heading, fields = source.heading()
        if not arguments.json:  # standard output is the table
            print(printable(heading), file=sys.stderr)
        return Outcome(text.rstrip("\n"), report | fields)
    with (
        replacing(output) as temporary,
        open_file(temporary, "wt", encoding="utf-8", newline="") as file,
    ):
        file.write(text)
    return source.outcome(f"Wrote {len(edges)} new edges to {output}", report)
