"""Pajek. networkx's reader skips its lists of arcs, and merges vertices of the same name."""

import re
from pathlib import Path

import numpy as np

from relcore._ops import require_memory
from relcore.data.found import Found, labelled, names_if_distinct
from relcore.data.text import TextFormat, UnclearFile

_VERTEX = re.compile(r'(\d+)\s*(?:"([^"]*)"|(\S*))')


class _Network:
    def __init__(self) -> None:
        self.names: list[str | None] | None = None
        self.pairs: list[tuple[int, int]] = []
        self.section, self.matrix_row, self.first_side = "", 0, 0

    def start(self, section: str, words: list[str]) -> None:
        self.section, self.matrix_row = section, 0
        if section == "vertices" and self.names is None:
            require_memory(
                100.0 * int(words[0]), f"{words[0]} vertices", "Check the *Vertices line"
            )
            self.names, self.first_side = [None] * int(words[0]), int([*words, "0"][1])
        elif section not in ("network", "arcs", "edges", "arcslist", "edgeslist", "matrix"):
            raise ValueError(f"*{section} has no place in the file of one network")

    def add(self, line: str) -> None:
        if self.names is None:
            raise ValueError("*Vertices must come first")
        if self.section == "vertices":
            if not (found := _VERTEX.match(line)):
                raise ValueError("expected a vertex's number")
            self.names[self._position(found[1])] = found[2] or found[3] or None
        elif self.section == "matrix":
            self.matrix_row += 1
            columns = [j for j, cell in enumerate(line.split(), self.first_side + 1) if float(cell)]
            self._join(self.matrix_row, columns)
        else:
            source, *targets = re.sub(r"^\d+:", "", line).split()  # the prefix numbers a relation
            self._join(source, targets if self.section.endswith("list") else [targets[0]])

    def _join(self, source: str | int, targets: list[str] | list[int]) -> None:
        self.pairs += [(self._position(source), self._position(target)) for target in targets]

    def _position(self, number: str | int) -> int:
        if not 1 <= int(number) <= len(self.names or ()):
            raise ValueError(f"there is no vertex {number}")
        return int(number) - 1


def parse(path: Path, text: str, form: TextFormat) -> Found:
    network = _Network()
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        try:
            if line.startswith("*"):
                section, *words = line[1:].split()
                network.start(section.lower(), words)
            elif line and not line.startswith(("%", "#")):
                network.add(line)
        except (ValueError, IndexError) as error:
            message = f"cannot read this as Pajek ({error}); for an edge list, pass --format edges"
            raise UnclearFile(path, message, number) from None
    names = network.names or []
    index = np.array(network.pairs, np.int64).reshape(-1, 2).T
    return Found(labelled(names_if_distinct(names, range(1, len(names) + 1)), index), "Pajek")
