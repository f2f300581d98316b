"""A structure as named tensors and a plain description.

Files, PyG objects and packing all go through this form. It stores sizes rather than offsets, so
joining two of them is concatenation, with a shift for the tensors whose names end in "_index".
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of
from relcore.errors import check_choice, check_range, check_within_graphs
from relcore.structure.incidence import (
    COMPLEX_RELATIONS,
    Incidence,
    RowRelation,
    symmetric_relation,
)
from relcore.structure.relation import Relation
from relcore.structure.structure import Structure

VERTEX, GRAPH = "vertex/", "graph/"  # prefixes of the user's own tensors


class Flat(NamedTuple):
    description: dict[str, Any]
    tensors: dict[str, Tensor]


def _kind(s: Structure, relation: Relation) -> str:
    """How to get the relation back: from the incidence, from its pairs or from its tuples."""
    if isinstance(relation, RowRelation):
        for rows, names in zip(s.incidence or (), (("boundary", "lower"), ("coboundary", "upper"))):
            if rows.offsets is relation.rows.offsets:
                return names[relation.arity - 2]
        if relation.is_symmetric and relation.arity == 2:
            return "symmetric"
    return "listed"


def flatten(s: Structure) -> Flat:
    tensors = {"graph_entities": s.ptr.diff(), "graph_vertices": s.vertex_ptr.diff()}
    optional = {"x": s.x, "cell_attr": s.edge_attr, "cell_dim": s.small_dim}
    if s.incidence is not None:
        optional |= {
            "face_count": s.incidence.faces.sizes().int(),
            "face_index": s.incidence.faces.columns,
        }
    if s.cell_rows is not None:
        optional |= {
            "cell_size": s.cell_rows.sizes().int(),
            "cell_vertices": s.local_cell_rows().columns,
        }
    kinds = {name: _kind(s, s.relation(name)) for name in s.relations}
    for number, (name, kind) in enumerate(kinds.items()):
        if kind not in COMPLEX_RELATIONS:
            relation = s.relation(name)
            optional |= {
                f"relation{number}_index": relation.index,
                f"relation{number}_weight": relation.weight,
            }
    tensors |= {key: value for key, value in optional.items() if value is not None}
    tensors |= {VERTEX + key: value for key, value in s.vertex_data.items()}
    tensors |= {GRAPH + key: value for key, value in s.graph_data.items()}
    description = {
        "relations": [list(item) for item in kinds.items()],
        "max_dim": s.max_dim,
        "pooling": s.pooling,
        "has_vertex_entities": s.has_vertex_entities,
        "is_oriented": s.is_oriented,
    }
    if s.class_names is not None:
        description["class_names"] = list(s.class_names)
    return Flat(description, tensors)


def _with_rows(name: str, tensor: Tensor, rows: int) -> Tensor:
    if tensor.ndim == 0 or tensor.shape[0] != rows:
        raise ValueError(f"{name} must have {rows} rows, got shape {list(tensor.shape)}")
    return tensor


def _offsets(name: str, sizes: Tensor, rows: int) -> Tensor:
    check_range(name, _with_rows(name, sizes, rows), 2**31)
    return offsets_of(sizes.long())


def unflatten(flat: Flat) -> Structure:
    """Checks everything, since the tensors may come from a file."""
    description, tensors = flat
    graphs = len(tensors["graph_entities"])
    ptr, vertex_ptr = (
        _offsets(key, tensors[key], graphs) for key in ("graph_entities", "graph_vertices")
    )
    n = int(ptr[-1])
    s = Structure.blank(ptr, n, vertex_ptr, int(vertex_ptr[-1]))
    s.max_dim, s.pooling = int(description["max_dim"]), description["pooling"]
    s.has_vertex_entities = bool(description["has_vertex_entities"])
    s.is_oriented = bool(description["is_oriented"])
    if "class_names" in description:
        s.class_names = tuple(map(str, description["class_names"]))
    for key, attribute in (("x", "x"), ("cell_attr", "edge_attr"), ("cell_dim", "small_dim")):
        if key in tensors:
            setattr(s, attribute, _with_rows(key, tensors[key], n))
    if "face_count" in tensors:
        faces = Rows(_offsets("face_count", tensors["face_count"], n), tensors["face_index"].int())
        s.incidence = Incidence(faces, faces.transpose(n))
        if graphs > 1:
            check_within_graphs("face_index", faces.entries(), s.batch)
    if "cell_size" in tensors:
        offsets = _offsets("cell_size", tensors["cell_size"], n)
        vertices = _with_rows("cell_vertices", tensors["cell_vertices"], int(offsets[-1])).int()
        if graphs > 1:
            vertices = vertices + vertex_ptr[:-1].int().repeat_interleave(offsets[ptr].diff())
        check_range("cell_vertices", vertices, s.num_vertices)
        s.cell_rows = Rows(offsets, vertices)
    for number, (name, kind) in enumerate(description["relations"]):
        check_choice(
            "a relation's kind",
            kind,
            ("listed", "symmetric", *(COMPLEX_RELATIONS if s.incidence else ())),
        )
        if s.incidence is not None and kind in COMPLEX_RELATIONS:
            s.relations[name] = s.incidence.relation(kind)
            continue
        index, weight = tensors[f"relation{number}_index"], tensors.get(f"relation{number}_weight")
        s.relations[name] = (
            symmetric_relation(index, n)
            if kind == "symmetric"
            else Relation(index, weight).sized(n)
        )
        if graphs > 1:
            check_within_graphs(f"relation {name!r}", index, s.batch)
    for prefix, table, rows in (
        (VERTEX, s.vertex_data, s.num_vertices),
        (GRAPH, s.graph_data, graphs),
    ):
        for key in sorted(key for key in tensors if key.startswith(prefix)):
            table[key.removeprefix(prefix)] = _with_rows(key, tensors[key], rows)
    return s


def pack(structures: Sequence[Structure]) -> Structure:
    """Joins structures with the same relations and data into one."""
    if not structures or not all(isinstance(s, Structure) for s in structures):
        raise TypeError("structures must be a non-empty list of Structure objects")
    flats = [flatten(s) for s in structures]
    # A graph of one vertex cannot tell the two levels apart, so the others decide.
    for key in {key for s in structures for key in s.vertex_data}:
        for s, (_, tensors) in zip(structures, flats):
            if GRAPH + key in tensors and s.num_vertices == len(s):
                tensors[VERTEX + key] = tensors.pop(GRAPH + key)
    description, first = flats[0]
    for other, tensors in flats:
        if other.get("class_names") != description.get("class_names"):
            raise ValueError("structures must all have the same class names")
        if other["relations"] != description["relations"] or tensors.keys() != first.keys():
            raise ValueError(
                "structures must all have the same relations and data, built the same way"
            )
    starts = offsets_of(torch.tensor([s.num_entities for s in structures])).tolist()
    joined = {}
    for key in first:
        is_index = key.endswith("_index") and not key.startswith((VERTEX, GRAPH))
        parts = [
            flat.tensors[key] + start if is_index else flat.tensors[key]
            for flat, start in zip(flats, starts)
        ]
        try:
            joined[key] = torch.cat(parts, dim=-1 if is_index else 0)
        except RuntimeError:
            raise ValueError(f"structures must agree in the shape of {key}") from None
    s = unflatten(Flat({**description, "max_dim": max(s.max_dim for s in structures)}, joined))
    if any(part.labels for part in structures):
        s.labels = [names for part in structures for names in part.labels or [None] * len(part)]
    return s
