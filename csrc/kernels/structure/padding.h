// One element of a batch's array that is padded to a fixed size by one more graph.
#pragma once

#include "core/rows.h"

namespace relcore {

// Where each chosen graph's items start in the data set and in the batch.
struct Places {
  const Offset *before = nullptr, *after = nullptr;
  int64_t graphs = 0;

  RELCORE_INLINE Offset total() const { return after[graphs]; }
};

// What the last graph holds. Its slots are spread evenly over its rows, so that none is a hub, and
// each names its own row, so that a matrix and its transpose stay each other's.
enum class Fill { kFirstRow, kZeros, kColumns, kOffsets };

template <class T>
struct Padded {
  const T* from;
  T* to;
  int64_t from_rows, width;
  Places rows, values;
  int64_t size, bound;  // of the rows' space and of the values', with the padding
  Fill fill;

  RELCORE_INLINE void operator()(int64_t i) const {
    const int64_t row = i / width, column = i % width, real = rows.total();
    guard_on_device(real >= 0 && real < size + (fill != Fill::kOffsets));
    if (row < real) {
      to[i] = taken(row, column);
    } else if (fill == Fill::kFirstRow || fill == Fill::kZeros) {
      to[i] = fill == Fill::kFirstRow && real > 0 ? taken(0, column) : T{0};
    } else {
      const int64_t own = row - real, count = size - real, spare = bound - values.total();
      to[i] = static_cast<T>(values.total() + (fill == Fill::kOffsets
                                                   ? own * spare / count
                                                   : ((own + 1) * spare - 1) / count));
    }
  }

 private:
  RELCORE_INLINE T taken(int64_t row, int64_t column) const {
    const int64_t g = segment_of(rows.after, rows.graphs, row);
    guard_on_device(g >= 0 && g < rows.graphs);
    const int64_t source = rows.before[g] + (row - rows.after[g]);
    guard_on_device(source >= 0 && source < from_rows);
    const T value = from[source * width + column];
    if (!values.after) return value;
    return value + static_cast<T>(values.after[g]) - static_cast<T>(values.before[g]);
  }
};

}  // namespace relcore
