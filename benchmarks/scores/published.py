"""The published scores that the results page stands beside, in relcore's units."""

from typing import NamedTuple


class Published(NamedTuple):
    task: str
    sweep: str
    data: str  # as the sweep names it
    scores: dict[str, float]  # by whose they are


_TOPOBENCH = {
    "MUTAG": 80.4,
    "PROTEINS": 76.6,
    "NCI1": 76.7,
    "IMDB-BINARY": 72.0,
    "REDDIT-BINARY": 85.5,
    "Cora": 88.9,
    "CiteSeer": 75.6,
    "minesweeper": 0.903,
    "tolokers": 0.844,
}
PUBLISHED = [
    Published("ZINC", "zinc-500k", "ZINC", {"CIN++": 0.077, "GNN+": 0.065}),
    Published(
        "Peptides-func",
        "peptides",
        "molecules/peptides-func.csv.gz",
        {"CIN++": 0.657, "GNN+": 0.726},
    ),
    Published("HIV", "hiv", "molecules/hiv.csv.gz", {"CIN": 0.809, "GNN+": 0.804}),
    *(Published(data, "topobench", data, {"TopoBench": s}) for data, s in _TOPOBENCH.items()),
    Published("Cora co-citation", "cocitation", "hypergraphs/cocitation-cora.relcore", {}),
    Published("CiteSeer co-citation", "cocitation", "hypergraphs/cocitation-citeseer.relcore", {}),
]
# By the sweep's name and the values of its axes.
IN_THE_PAPER = {
    ("nodes", "texas", "none", "none"): "67.9 ± 3.2",
    ("nodes", "texas", "none", "fosr"): "51.1 ± 3.3",
    ("nodes", "texas", "clique", "none"): "67.4 ± 3.4",
    ("nodes", "texas", "clique", "fosr"): "62.1 ± 3.7",
    ("nodes", "Cora", "none", "none"): "86.4 ± 0.7",
    ("nodes", "Cora", "none", "fosr"): "81.9 ± 0.8",
    ("nodes", "Cora", "clique", "none"): "86.6 ± 0.6",
    ("nodes", "Cora", "clique", "fosr"): "85.7 ± 0.6",
}
