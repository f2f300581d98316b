"""The formats that networkx parses."""

import re
from pathlib import Path

from relcore.data.found import Found, by_name, from_pairs, names_if_distinct
from relcore.data.text import TextFormat
from relcore.graphs import read_edge_lists

_STRING_OR_COMMENT = r'"[^"]*"|#.*'


def _tolerated(found: re.Match[str]) -> str:
    if found[0].startswith("#"):
        return ""
    return found[0].replace("\n", " ") if found[0].startswith('"') else f"x{found[0]}"


def gml(path: Path, text: str, form: TextFormat) -> Found:
    import networkx as nx

    # Public files repeat edges, wrap strings and start keys with "_", which networkx refuses.
    text = re.sub(rf"{_STRING_OR_COMMENT}|(?<!\w)(_|key\b|multigraph\b)", _tolerated, text)
    text = re.sub(
        rf"({_STRING_OR_COMMENT})|\bgraph\s*\[", lambda m: m[1] or f"{m[0]} multigraph 1 ", text
    )
    graph = nx.parse_gml(text.split("\n"), label=None)
    records = [attributes for _, attributes in graph.nodes(data=True)]
    graphs = from_pairs(graph, (end for edge in graph.edges() for end in edge))
    graphs.labels = [names_if_distinct([r.get("label") for r in records], list(graph))]
    return Found(graphs, "GML", attributes=by_name(records))


def graph6(path: Path, text: str, form: TextFormat) -> Found:
    import networkx as nx

    words = re.sub(">>(graph|sparse)6<<", "", text).encode("ascii").split()
    if not words or any(word.startswith((b"&", b">", b";")) for word in words):
        raise ValueError("it needs an undirected graph on each line")
    is_sparse = [word.startswith(b":") for word in words]
    graphs = [
        (nx.from_sparse6_bytes if sparse else nx.from_graph6_bytes)(word)
        for word, sparse in zip(words, is_sparse)
    ]
    return Found(read_edge_lists(graphs), "sparse6" if all(is_sparse) else "graph6")


def adjacency_list(path: Path, text: str, form: TextFormat) -> Found:
    import networkx as nx

    from relcore.data.tables.table import comment_marks, delimiter_of

    marks = comment_marks(form)
    rows = [row for row in map(str.strip, text.split("\n")) if row and not row.startswith(marks)]
    for mark in marks:
        rows = [re.sub(rf"\s+{re.escape(mark)}(\s.*)?$", "", row) for row in rows]
    if any(row.endswith("}") for row in rows):  # networkx's form with an edge on each line
        graph = nx.parse_multiline_adjlist(iter(rows), comments="\0")
    else:
        delimiter = delimiter_of(form.delimiter, rows[:200])
        if '"' in text or any(re.match(r"\S+:\s", row) for row in rows[:200]):
            raise ValueError("it must hold plain names, with no quotes or colons")
        split = (row.split(None if delimiter == " " else delimiter) for row in rows)
        tabbed = ["\t".join(filter(None, map(str.strip, row))) for row in split]
        graph = nx.parse_adjlist(filter(None, tabbed[bool(form.header) :]), "\0", "\t")
    ends = (end for edge in graph.edges() for end in edge)
    return Found(from_pairs(graph, ends), "adjacency list")
