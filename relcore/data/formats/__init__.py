"""Every format that is read, by name and by the endings of its files."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from relcore.data.formats import lines, matrix_market, pajek, through_networkx, xml
from relcore.data.found import Found
from relcore.data.tables.numbers import from_plain_pairs
from relcore.data.text import TextFormat


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    parse: Callable[[Path, str, TextFormat], Found]  # takes the file's text
    opening: str | None = None  # how such a file starts, whatever its ending


def _table(path: Path, text: str, form: TextFormat) -> Found:
    is_default = form == TextFormat(encoding=form.encoding, target_columns=form.target_columns)
    if is_default and (found := from_plain_pairs(text)):
        return found
    from relcore.data.tables import edges, table  # Arrow loads only when it is needed

    read = edges.from_matrix if form.format == "matrix" else edges.from_edge_table
    return read(table.parse_table(path, text, form), form)


FORMATS = {
    "edges": Format("an edge list", (), _table),
    "bipartite": Format("an edge list", (), _table),
    "matrix": Format("a matrix", (), _table),
    "adjlist": Format("an adjacency list", (".adjlist",), through_networkx.adjacency_list),
    "gml": Format(
        "GML", (".gml",), through_networkx.gml, r"(?:(?:Creator|Version) .*\s+)*graph\s*\["
    ),
    "graph6": Format(
        "graph6",
        (".g6", ".graph6", ".s6", ".sparse6"),
        through_networkx.graph6,
        ">>(graph|sparse)6",
    ),
    "graphml": Format("GraphML", (".graphml", ".xml"), xml.parse, r"<\?xml|<graphml"),
    "gexf": Format("GEXF", (".gexf",), xml.parse, "<gexf"),
    "xgmml": Format("XGMML", (".xgmml",), xml.parse),
    "metis": Format("METIS", (".metis", ".graph"), lines.metis),
    "mtx": Format("Matrix Market", (".mtx",), matrix_market.parse, "(?i)%+ ?MatrixMarket"),
    "pajek": Format("Pajek", (".net", ".pajek"), pajek.parse, r"(?i)\*(vertices|network)\s"),
    "sif": Format("SIF", (".sif",), lines.sif),
}
TABLES = ("edges", "bipartite", "matrix")


def by_suffix(suffix: str) -> str | None:
    return next((name for name, each in FORMATS.items() if suffix in each.suffixes), None)


def by_opening(text: str) -> str:
    start = text[:2000].lstrip()
    found = (
        name for name, each in FORMATS.items() if each.opening and re.match(each.opening, start)
    )
    return next(found, "edges")
