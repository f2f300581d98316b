"""GraphML, GEXF and XGMML. Each lists nodes and edges, at any depth of nesting.

ElementTree reads them, since networkx loses nested graphs and fails on attributes that are unused.
"""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from relcore.data.found import Found, by_name, from_pairs
from relcore.data.text import TextFormat
from relcore.graphs.edge_lists import concatenate

_TITLES = {"graphml": "GraphML", "gexf": "GEXF", "graph": "XGMML"}


class _Document:
    def __init__(self, root: Element) -> None:
        self.root, self.space = root, root.tag[: root.tag.find("}") + 1]
        self.kind = root.tag.removeprefix(self.space)
        declared = [
            key for key in self.all(root, "key") if key.get("for", "all") in ("node", "all")
        ]
        for group in self.all(root, "attributes"):
            declared += list(group) if group.get("class") == "node" else []
        self.names = {e.get("id"): e.get("attr.name") or e.get("title") for e in declared}
        self.defaults = {
            self.name(each.get("id")): default
            for each in declared
            if (default := each.findtext(self.space + "default")) is not None
        }

    def all(self, parent: Element, tag: str) -> Iterator[Element]:
        return parent.iter(self.space + tag)

    def name(self, key: str | None) -> str:
        return self.names.get(key) or key or ""

    def attributes(self, node: Element) -> dict[str, str]:
        found = self.defaults | ({"label": node.attrib["label"]} if "label" in node.attrib else {})
        for child in node:
            tag = child.tag.removeprefix(self.space)
            if tag == "data":
                found[self.name(child.get("key"))] = child.text or ""
            elif tag == "att":
                found[child.get("name", "")] = child.get("value", "")
            elif tag == "attvalues":
                found |= {self.name(e.get("for") or e.get("id")): e.get("value", "") for e in child}
        return found


def parse(path: Path, text: str | bytes, form: TextFormat) -> Found:
    document = _Document(ElementTree.fromstring(text.lstrip()))
    if document.kind not in _TITLES:
        raise ValueError(f"its root is <{document.kind}>, not <graphml>, <gexf> or <graph>")
    if next(document.all(document.root, "hyperedge"), None) is not None:
        raise ValueError("it has hyperedges; see relcore.from_hyperedges")
    is_one = document.kind == "graph"
    tops = [document.root] if is_one else document.root.findall(document.space + "graph")
    if not tops:
        raise ValueError("it holds no graph")
    graphs = []
    records: list[dict[str, str]] = []
    for top in tops:
        nodes = {n.attrib["id"]: n for n in document.all(top, "node") if "id" in n.attrib}
        ends = (e.attrib[end] for e in document.all(top, "edge") for end in ("source", "target"))
        graphs.append(from_pairs(nodes, ends))
        records += map(document.attributes, nodes.values())
        records += [{}] * (graphs[-1].num_vertices - len(nodes))
    return Found(concatenate(graphs), _TITLES[document.kind], attributes=by_name(records))
