// The sign of a face in a cell's boundary, read from the order of their vertices.
//
// An edge points from its first vertex to its second. A polygon runs along its vertices, and its
// face i joins vertices i and i + 1. Face i of a higher simplex omits vertex i. Any other cell has
// no orientation, and its faces get 0.
#pragma once

#include "core/rows.h"

namespace relcore {

struct Orientation {
  const int8_t* dim;
  Rows faces, vertices;

  RELCORE_INLINE int sign(int64_t cell, Offset slot) const {
    const int64_t face = faces.column(slot), i = slot - faces.begin(cell);
    const Span<const Id> own = vertices[cell], other = vertices[face];
    const int d = dim[cell];
    if (faces.size(cell) != own.size() || dim[face] != d - 1 || other.size() != d) return 0;
    if (d == 2 && own.size() >= 3) {
      const Id a = own[i], b = own[i + 1 < own.size() ? i + 1 : 0];
      return (other[0] == a && other[1] == b) - (other[0] == b && other[1] == a);
    }
    if (d < 1 || own.size() != d + 1) return 0;
    if (d == 1) return (other[0] == own[1]) - (other[0] == own[0]);
    return (i % 2 ? -1 : 1) * parity(own, i, other);
  }

 private:
  // ±1 for an even or odd arrangement of the cell's other vertices, and 0 if the face is none.
  RELCORE_INLINE static int parity(Span<const Id> own, int64_t omitted, Span<const Id> face) {
    bool is_same = true, is_odd = false;
    for (int64_t j = 0; j < face.size(); ++j) is_same &= face[j] == own[j + (j >= omitted)];
    for (int64_t j = 0; !is_same && j < face.size(); ++j) {
      const Id v = own[j + (j >= omitted)];
      bool is_there = false;
      for (int64_t k = 0; k < face.size(); ++k) is_there |= face[k] == v;
      if (!is_there) return 0;
      // Each order's distance from the sorted one.
      for (int64_t k = 0; k < j; ++k) is_odd ^= (own[k + (k >= omitted)] > v) ^ (face[k] > face[j]);
    }
    return is_odd ? -1 : 1;
  }
};

}  // namespace relcore
