"""relcore rewire"""

import sys
from argparse import Namespace
from pathlib import Path

import torch

from relcore.atomic import replacing
from relcore.cli.entry import Outcome, printable
from relcore.cli.files import load_input
from relcore.cli.lift import saved
from relcore.data.text import open_file
from relcore.experiments import preparation
from relcore.report.naming import added_pairs, entity_names
from relcore.spreadsheet import csv_text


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

    pairs = added_pairs(before, s)
    names = entity_names(s, torch.cat([*pairs]))
    edges, graphs = list(zip(names, names[pairs.shape[1] :])), s.batch[pairs[0]].tolist()
    is_tabbed = output is not None and not {".tsv", ".txt"}.isdisjoint(Path(output).suffixes)
    rows = [("source", "target", "graph"), *((*edge, g) for edge, g in zip(edges, graphs))]
    text = csv_text((row if len(s) > 1 else row[:2] for row in rows), "\t" if is_tabbed else ",")
    report = {"output": output, "edges": edges, "graphs": graphs}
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
