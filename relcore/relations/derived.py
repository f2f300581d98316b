"""The relations of a complex, derived by name from its cells' faces."""

import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of, ops
from relcore.relations.caching import Caching
from relcore.relations.listed import Relation
from relcore.relations.product import Product

COMPLEX_RELATIONS = ("boundary", "coboundary", "lower", "upper")
# A cell hears its vertices, or its faces with their signs; and the reverse of each.
PAIRED_RELATIONS = ("vertices", "cells", "signed_boundary", "signed_coboundary")
_KINDS = (
    "up_incidence",
    "down_incidence",
    "up_adjacency",
    "down_adjacency",
    "up_laplacian",
    "down_laplacian",
    "hodge_laplacian",
)


def is_derived(name: str) -> bool:
    return name in PAIRED_RELATIONS or parse_name(name) is not None


def parse_name(name: str) -> tuple[int, str, int] | None:
    """The dimensions crossed, the kind and the senders' dimension, as in "2-up_adjacency-0"."""
    parts = name.split("-") if isinstance(name, str) else []
    parts = ["1", *parts] if len(parts) == 2 else parts
    if len(parts) == 3 and parts[1] in _KINDS and parts[0].isdecimal() and parts[2].isdecimal():
        return int(parts[0]), parts[1], int(parts[2])
    return None


def complex_relations(faces: Rows, cofaces: Rows) -> dict[str, Relation]:
    down, up = [faces], [cofaces]
    relations = {
        "boundary": Relation.of_rows(down, up),
        "coboundary": Relation.of_rows(up, down),
        "lower": Product.adjacency(faces, cofaces),
        "upper": Product.adjacency(cofaces, faces),
    }
    for name, relation in relations.items():
        relation.origin = faces.offsets, name
    return relations


class Complex(Caching):
    """Cells with their dimensions, faces, cofaces and vertices, all on entity numbers.

    Args:
        is_regular: its cells are known to be polygons or simplices.
    """

    def __init__(
        self,
        dim: Tensor,
        faces: Rows,
        cofaces: Rows,
        cells: Rows,
        num_vertices: int,
        max_dim: int,
        is_oriented: bool,
        is_regular: bool,
    ) -> None:
        self.dim, self.faces, self.cofaces, self.cells = dim, faces, cofaces, cells
        self.max_dim, self.is_oriented, self.size = max_dim, is_oriented, dim.shape[0]
        self.num_vertices, self.is_regular = num_vertices, is_regular
        self._cache = {}

    def relation(self, name: str) -> Relation:
        """One of COMPLEX_RELATIONS, or a name that `is_derived`."""
        return self.cached(name, lambda: self._derive(name))

    def _derive(self, name: str) -> Relation:
        if name in COMPLEX_RELATIONS:
            return self.cached("own", lambda: complex_relations(self.faces, self.cofaces))[name]
        if name in PAIRED_RELATIONS:
            return self._named(self._paired(name), name)
        steps, kind, k = self._checked(name)
        if kind.endswith("laplacian"):
            return self._named(self._laplacian(kind, k), name)
        high = k + steps if kind.startswith("up") else k
        down = self._inside(high, high - steps)
        own = {"up_incidence": "boundary", "down_incidence": "coboundary", "up_adjacency": "upper"}
        return self._named(
            complex_relations(down, down.transpose(self.size))[own.get(kind, "lower")], name
        )

    def _paired(self, name: str) -> Relation:
        if name in ("cells", "signed_coboundary"):
            return self.relation("vertices" if name == "cells" else "signed_boundary").transpose()
        if name == "vertices" and self.max_dim < 2:
            return Relation.of_rows([self.faces], [self.cofaces])
        if name == "vertices":
            rows = self._vertices_of_higher_cells()
            return Relation.of_rows([rows], [rows.transpose(self.size)])
        relation = Relation.of_rows([self.faces])
        relation._weight, relation.has_fixed_weights = self.signs(), True
        self._check_oriented()
        return relation

    def _vertices_of_higher_cells(self) -> Rows:
        """A vertex lists only itself, so the sizes are known without waiting for a device."""
        (offsets, columns), is_vertex = self.cells, self.dim == 0
        entity = is_vertex.nonzero_static(size=self.num_vertices).view(-1).int()
        dims = self.dim.index_select(0, self.cells.entries()[0])
        kept = dims.nonzero_static(size=columns.shape[0] - self.num_vertices).view(-1)
        return Rows(
            offsets - offsets_of(is_vertex), entity.index_select(0, columns.index_select(0, kept))
        )

    def _named(self, relation: Relation, name: str) -> Relation:
        relation.origin = self.faces.offsets, name
        return relation

    def _checked(self, name: str) -> tuple[int, str, int]:
        parsed = parse_name(name)
        assert parsed is not None
        steps, kind, k = parsed
        if k > self.max_dim:
            raise ValueError(f"{name!r} needs {k}-cells, and this complex ends at {self.max_dim}")
        if not 1 <= steps <= (1 if kind.endswith("laplacian") else 127):
            crossed = "a Laplacian crosses one" if steps else "a relation crosses at least one"
            raise ValueError(f"{name!r} crosses {steps} dimensions, and {crossed}")
        return parsed

    def _inside(self, high: int, low: int) -> Rows:
        """For each cell of dimension `high`, those of dimension `low` within it."""
        if high == low + 1 or low < 0 or high > self.max_dim:
            return Rows(*ops.select_entries(self.dim, *self.faces, high, low)[:2])
        if low == 0:
            entity = (self.dim == 0).nonzero().view(-1).int()
            vertices = Rows(self.cells.offsets, entity.index_select(0, self.cells.columns))
            return Rows(*ops.select_entries(self.dim, *vertices, high, 0)[:2])
        pairs = [self._faces_of(high, low)]
        for between in range(low + 1, high):  # a face may lie any number of dimensions lower
            faces = Relation.of_tuples(self._faces_of(high, between), None, self.size)
            inside = self.cached(("inside", between, low), lambda d=between: self._inside(d, low))  # type: ignore[misc]
            pairs.append(Product(faces, Relation.of_rows([inside])).index)
        return Relation.of_tuples(torch.cat(pairs, dim=1), None, self.size).matrix(1)[0]

    def _faces_of(self, high: int, low: int) -> Tensor:
        return Rows(*ops.select_entries(self.dim, *self.faces, high, low)[:2]).entries()

    def signs(self) -> Tensor:
        """±1 for each face of each cell, or 0 where the cell has no orientation."""
        if not self.is_oriented:
            raise ValueError(
                "signs need a simplicial or cell complex, and hyperedges have no orientation; "
                "use the incidences or adjacencies"
            )
        return self.cached("signs", lambda: ops.face_signs(self.dim, *self.faces, *self.cells))

    def signed_faces(self, k: int) -> tuple[Tensor, Tensor]:
        """The entries of Bₖ, as (cell, face) pairs of entities, and their signs."""
        signs = self.signs()
        offsets, columns, slots = ops.select_entries(self.dim, *self.faces, k, k - 1)
        if k > 1:
            self._check_oriented(self.dim == k)
        return Rows(offsets, columns).entries(), signs.index_select(0, slots)

    def _check_oriented(self, wanted: Tensor | None = None) -> None:
        if self.is_regular and self.dim.is_cuda:
            return  # each batch would wait for the answer
        if torch.compiler.is_compiling() or self.cached(
            "are_all_signed", lambda: bool(self.signs().all())
        ):
            return
        cells = self.faces.row_of_slots()[self.signs() == 0]
        cells = cells if wanted is None else cells[wanted[cells]]
        if len(cells):
            raise ValueError(
                f"signs need cells that are polygons or simplices, and entity {int(cells[0])}, of "
                f"dimension {int(self.dim[cells[0]])}, is neither; use incidences or adjacencies"
            )

    def boundary_matrix(self, k: int) -> Tensor:
        (cell, face), signs = self.signed_faces(k)
        is_row, is_column = self.dim.long() == k - 1, self.dim.long() == k
        index = torch.stack([is_row.cumsum(0)[face], is_column.cumsum(0)[cell]]) - 1
        shape = int(is_row.sum()), int(is_column.sum())
        return torch.sparse_coo_tensor(index, signs, shape, check_invariants=False).coalesce()

    def _laplacian(self, kind: str, k: int) -> Product:
        """A Aᵀ, where a k-cell's row of A holds its signed faces, its cofaces, or both."""
        parts = [] if kind == "up_laplacian" else [self.signed_faces(k)]
        if kind != "down_laplacian":
            above, signs = self.signed_faces(k + 1)
            parts.append((above.flip(0), signs))
        index, signs = (torch.cat(each, dim=-1) for each in zip(*parts))
        factor = Relation.of_tuples(index, signs, self.size)
        factor.has_fixed_weights = True
        return Product(factor)
