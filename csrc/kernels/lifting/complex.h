// Where the cells of a lifted data set go.
//
// Each graph's entities are its vertices, then its edges, then its other cells. The order of a
// cell's faces and vertices orients it; see kernels/structure/orientation.h.
#pragma once

#include "core/rows.h"

namespace relcore {

// What precedes a graph, summed over the graphs before it. The cells after the edges have `slots`
// faces and `members` vertices in all.
struct GraphStart {
  Offset vertices, edges, cells, slots, members;
};

struct ComplexWriter {
  const GraphStart* starts;  // one more than there are graphs
  int8_t* dim;
  Offset* face_offsets;
  Id* faces;
  Offset* vertex_offsets;
  Id* vertices;

  struct Cell {
    Id* faces;
    Id* vertices;
  };

  RELCORE_INLINE Id vertex_entity(int64_t g, int64_t v) const {
    return static_cast<Id>(v + starts[g].edges + starts[g].cells);
  }
  RELCORE_INLINE Id edge_entity(int64_t g, Offset edge) const {
    return static_cast<Id>(starts[g + 1].vertices + edge + starts[g].cells);
  }
  RELCORE_INLINE Id cell_entity(int64_t g, Offset cell) const {
    return static_cast<Id>(starts[g + 1].vertices + starts[g + 1].edges + cell);
  }

  RELCORE_INLINE void write_vertex(int64_t g, int64_t v) const {
    const Offset ends = 2 * starts[g].edges;
    *open(vertex_entity(g, v), 0, ends + starts[g].slots, v + ends + starts[g].members).vertices =
        static_cast<Id>(v);
  }

  RELCORE_INLINE void write_edge(int64_t g, Offset edge, Id u, Id v) const {
    const Cell cell = open(edge_entity(g, edge), 1, 2 * edge + starts[g].slots,
                           starts[g + 1].vertices + 2 * edge + starts[g].members);
    cell.faces[0] = vertex_entity(g, u), cell.faces[1] = vertex_entity(g, v);
    cell.vertices[0] = u, cell.vertices[1] = v;
  }

  // The caller fills the faces and vertices.
  RELCORE_INLINE Cell open_cell(int64_t g, Offset cell, Offset slot, Offset member,
                                int dimension) const {
    const Offset ends = 2 * starts[g + 1].edges;
    return open(cell_entity(g, cell), dimension, ends + slot,
                starts[g + 1].vertices + ends + member);
  }

  RELCORE_INLINE Cell open(Id entity, int dimension, Offset face, Offset vertex) const {
    face_offsets[entity] = face;
    vertex_offsets[entity] = vertex;
    dim[entity] = static_cast<int8_t>(dimension);
    return {faces + face, vertices + vertex};
  }
};

}  // namespace relcore
