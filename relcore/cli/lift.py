"""relcore lift"""

from argparse import Namespace

from relcore.cli.entry import Outcome
from relcore.cli.files import load_input
from relcore.experiments import preparation
from relcore.structure import Structure


def saved(s: Structure, output: str) -> Outcome:
    s.save(output)
    tuples = {name: len(relation) for name, relation in s.relations.items()}
    sizes = {
        "num_graphs": len(s),
        "num_vertices": s.num_vertices,
        "num_entities": s.num_entities,
        "tuples": tuples,
    }
    return Outcome(f"Wrote {output}: {s}", {"output": output, **sizes})


def main(arguments: Namespace) -> Outcome:
    dataset, settings = load_input(arguments, arguments.output)
    return saved(
        preparation.lifted(dataset.graphs, settings, not arguments.quiet), arguments.output
    )
