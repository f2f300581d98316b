"""Draws the README's chart from the tables in docs/performance.md: python -m benchmarks.chart"""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# Each bar's label, a pattern for how its row starts, and which ratio in that row.
BARS = [
    ("Clique lift, IMDB-BINARY: pure Python", r"IMDB-BINARY \| clique", 0),
    ("FoSR, IMDB-BINARY: its n × n form", r"IMDB-BINARY \| \d[^×]*× \| 0", 0),
    ("Ring lift, NCI1: pure Python", r"NCI1 \| ring", 0),
    ("CIN++ epoch, IMDB-BINARY: PyG", r"cin\+\+", 5),
    ("Clique lift, PROTEINS: GUDHI", r"PROTEINS \| \d[^×]*× [^×]*×", 0),
    ("Lower sum, IMDB-BINARY: torch CSR", r"IMDB-BINARY \| lower.*×", 0),
    ("Ollivier curvature, Facebook: orcut", "Facebook.*ollivier", 1),
    ("AF4 curvature, Enron: NetworKit", "Enron.*af4", 1),
    ("CIN++ epoch, PROTEINS: PyG", r"cin\+\+", 1),
]


def main() -> None:
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    rows = [next(line for line in lines if re.match(start, line[2:])) for _, start, _ in BARS]
    texts = [re.findall(r"[\d,.]+×", row)[which] for row, (_, _, which) in zip(rows, BARS)]
    ratios = [float(text[:-1].replace(",", "")) for text in texts]
    figure = Figure((7.5, 3.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [label for label, _, _ in BARS], [ratio - 1 for ratio in ratios], left=1, color="#15508d"
    )
    axes.bar_label(bars, texts, padding=3)
    axes.set(xscale="log", xlim=(1, 3000), xlabel="times as fast as the alternative")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "relcore"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
