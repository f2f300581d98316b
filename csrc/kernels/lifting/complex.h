// Where the cells of a lifted data set go.
//
// Each graph's entities are its vertices, then its edges, then its higher cells. A higher cell
// has as many faces as vertices. A 2-cell's face i joins its vertices i and i + 1; face i of a
// higher simplex omits vertex i. Orientations follow from that.
#pragma once

#include "core/rows.h"

namespace relcore {

// What precedes a graph, summed over the graphs before it. A slot is one face of a higher cell.
struct GraphStart {
  Offset vertices, edges, cells, slots;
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
    *open(vertex_entity(g, v), 0, 2 * starts[g].edges + starts[g].slots, v).vertices =
        static_cast<Id>(v);
  }

  RELCORE_INLINE void write_edge(int64_t g, Offset edge, Id u, Id v) const {
    const Cell cell =
        open(edge_entity(g, edge), 1, 2 * edge + starts[g].slots, starts[g + 1].vertices);
    cell.faces[0] = vertex_entity(g, u), cell.faces[1] = vertex_entity(g, v);
    cell.vertices[0] = u, cell.vertices[1] = v;
  }

  // The caller fills the faces and vertices.
  RELCORE_INLINE Cell open_cell(int64_t g, Offset cell, Offset slot, int dimension) const {
    return open(cell_entity(g, cell), dimension, 2 * starts[g + 1].edges + slot,
                starts[g + 1].vertices);
  }

  RELCORE_INLINE Cell open(Id entity, int dimension, Offset face, Offset vertices_before) const {
    face_offsets[entity] = face;
    vertex_offsets[entity] = face + vertices_before;
    dim[entity] = static_cast<int8_t>(dimension);
    return {faces + face, vertices + face + vertices_before};
  }
};

}  // namespace relcore
