"""The published scores that the results page stands beside, in relcore's units."""

from typing import NamedTuple


class Published(NamedTuple):
    task: str
    sweep: str
    data: str  # as the sweep names it
    score: float | None = None
    whose: str = ""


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
    *(Published(data, "topobench", data, s, "TopoBench") for data, s in _TOPOBENCH.items()),
    Published("Cora co-citation", "cocitation", "hypergraphs/cocitation-cora.relcore"),
    Published("CiteSeer co-citation", "cocitation", "hypergraphs/cocitation-citeseer.relcore"),
]
