"""Reads a user's file in the format that its name or its first line says, and adds its targets."""

from pathlib import Path
from typing import Any

from relcore._ops import require_memory
from relcore.data import formats
from relcore.data.attributes import set_targets
from relcore.data.formats import FORMATS, TABLES, tu, xml
from relcore.data.found import Found
from relcore.data.text import (
    SMILES_SUFFIXES,
    TextFormat,
    UnclearFile,
    open_file,
    read_text,
    suffix_of,
)
from relcore.errors import check_choice

_ARCHIVES = ".zip .tar .tgz .7z .rar .zst".split()  # noqa: SIM905
_UNREAD = (  # noqa: SIM905
    ".xlsx .xls .ods .json .jsonl .cyjs .cx .cx2 .cys .gephi .dot .gv .gdf .dl .vna .tlp .tgf .lgl "
    ".paj .d6 .gr .col .clq .dimacs .hgr .gt .mat .rb .rds .rdata .pt .pth .npz .npy .pkl .pickle "
    ".gpickle .h5 .feather .nt .ttl .off .obj .ply .sdf .mol .mol2"
).split()


def is_saved_structure(path: Path) -> bool:
    if path.suffix in (".relcore", ".safetensors"):
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(10)[6:] == b'\0\0{"'


def check_readable(path: Path) -> None:
    if (suffix := suffix_of(path)) in _ARCHIVES:
        raise UnclearFile(path, "this is an archive; unpack it, and name the file inside")
    if suffix in _UNREAD:
        raise UnclearFile(path, f"relcore does not read {suffix} files; export CSV or GraphML")


def _read(path: Path, form: TextFormat) -> Found:
    if form.format is None:
        check_readable(path)
        if suffix_of(path) in SMILES_SUFFIXES:
            raise UnclearFile(path, "this is a list of molecules; pass --smiles 1")
    name, title = form.format or formats.by_suffix(suffix_of(path)), "a table"
    try:
        if path.is_dir():
            name, title = None, "a TU folder"
            found = tu.read_folder(path, form.encoding)
        elif suffix_of(path) == ".parquet":
            from relcore.data.tables import edges, table

            return edges.from_edge_table(table.read_table(path, form), form)
        elif name is not None and FORMATS[name].parse is xml.parse:
            title = FORMATS[name].title
            with open_file(path, "rb") as file:  # XML names its own encoding
                found = xml.parse(path, file.read(), form)
        else:
            text = read_text(path, form.encoding)
            name = name or formats.by_opening(text)
            title = FORMATS[name].title
            found = FORMATS[name].parse(path, text, form)
    except (MemoryError, UnclearFile):
        raise
    except Exception as error:  # the libraries' readers raise all kinds
        if isinstance(error, OSError) and error.filename:
            raise
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {path} as {title}: {reason}") from error
    if form.columns and name not in TABLES:
        raise UnclearFile(path, f"--columns is for edge lists, and this was read as {title}")
    return found


def _add_targets(found: Found, targets: str, form: TextFormat) -> str:
    """Returns where they came from."""
    graphs, path = found.graphs, Path(targets).expanduser()
    if targets in found.attributes:
        if form.target_columns:
            raise ValueError(f"--target-columns is for a file, and {targets!r} is an attribute")
        set_targets(graphs, found.attributes, targets, on_vertices=True)
        return f"the attribute {targets!r}"
    if not path.exists() and (found.attributes or not path.suffix):
        raise ValueError(
            f"--targets {targets!r} is neither a file nor one of the vertices' attributes: "
            + (", ".join(map(repr, found.attributes)) or f"none is read from {found.format}")
        )
    from relcore.data.tables.targets import read_targets

    check_readable(path)
    count = len(graphs.ptr) - 1
    labels: Any = range(count) if count > 1 or not graphs.labels else graphs.labels[0]
    what = "graph" if count > 1 else "vertex"
    names = found.attributes if count == 1 else {}
    columns, name, key = read_targets(path, form, list(map(str, labels)), what, names)
    set_targets(graphs, names | columns, name, count == 1)
    return f"column {name!r} of {path.name}" + (f", by {key!r}" if key else "")


def read_file(path: Path, form: TextFormat, targets: str | None) -> tuple[Found, str | None]:
    """The graphs, and where their targets came from if `targets` names any."""
    check_choice("format", form.format, (None, *FORMATS))
    found = _read(path, form)
    if not (size := found.graphs.num_vertices):
        raise UnclearFile(path, "this holds no vertices")
    require_memory(
        32.0 * size, f"The {size} vertices of {path}", "Check the sizes that it announces"
    )
    return found, None if targets is None else _add_targets(found, targets, form)
