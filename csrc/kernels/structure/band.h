// The columns that work on one row can touch, so that a dense accumulator need hold no others.
#pragma once

#include "core/portable.h"

namespace relcore {

struct Band {
  int64_t n;
  int64_t reach;  // how far from its row a column may lie

  RELCORE_INLINE int64_t width() const { return smaller(n, 2 * reach + 1); }
  RELCORE_INLINE int64_t first(int64_t row) const {
    return larger<int64_t>(0, smaller(row - reach, n - width()));
  }

  // An array of width() cells, to be indexed by the columns near this row.
  template <class T>
  RELCORE_INLINE T* around(int64_t row, T* cells) const {
    return cells - first(row);
  }
};

}  // namespace relcore
