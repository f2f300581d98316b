"""Writes the tables of docs/results.md from the records. With --check it only compares."""

import argparse
import re
from pathlib import Path

from benchmarks.scores.tables import beside_published, of_sweep

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
# A table stands between a comment that names its sweep, or "published", and the comment "end".
_TABLE = re.compile(r"(<!-- records: (\S+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def _rewritten(found: re.Match[str]) -> str:
    header, *rows = beside_published() if found[2] == "published" else of_sweep(found[2])
    lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    return f"{found[1]}\n{''.join(lines)}\n"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scores", description=__doc__)
    parser.add_argument("--check", action="store_true")
    checks, page = parser.parse_args().check, PAGE.read_text(encoding="utf-8")
    written, count = _TABLE.subn(_rewritten, page)
    if not count or (checks and written != page):
        raise SystemExit(f"{PAGE} does not show the records; run python -m benchmarks.scores")
    if not checks:
        PAGE.write_text(written, encoding="utf-8")


if __name__ == "__main__":
    main()
