"""relcore lift"""

from argparse import Namespace

from relcore.cli.entry import Outcome
from relcore.cli.files import Input, load_input
from relcore.experiments import preparation
from relcore.structure import Structure


def saved(source: Input, s: Structure, output: str) -> Outcome:
    s.save(output)
    tuples = {name: len(relation) for name, relation in s.relations.items()}
    sizes = {
        "num_graphs": len(s),
        "num_vertices": s.num_vertices,
        "num_entities": s.num_entities,
        "tuples": tuples,
    }
    return source.outcome(f"Wrote {output}: {s}", {"output": output, **sizes})


def main(arguments: Namespace) -> Outcome:
    source = load_input(arguments, arguments.output)
    s = preparation.lifted(source.dataset.graphs, source.settings, not arguments.quiet)
    return saved(source, s, arguments.output)
