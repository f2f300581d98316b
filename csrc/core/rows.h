// Views of compressed sparse rows, and searches in sorted ranges.
#pragma once

#include "core/lanes.h"

namespace relcore {

template <class T>
struct Span {
  T* first = nullptr;
  T* last = nullptr;

  RELCORE_INLINE T* begin() const { return first; }
  RELCORE_INLINE T* end() const { return last; }
  RELCORE_INLINE int64_t size() const { return last - first; }
  RELCORE_INLINE T& operator[](int64_t i) const { return first[i]; }
};

// The first place in [first, last) that holds at least value.
template <class T, class Value>
RELCORE_INLINE const T* first_at_least(const T* first, const T* last, Value value) {
  int64_t count = last - first;
  if (count == 0) return first;
  while (count > 4) {
    const int64_t half = count / 2;
    first += first[half - 1] < value ? half : 0;
    count -= half;
  }
  int64_t below = 0;  // without branches, since most rows are this short from the start
  for (int64_t i = 0; i < 4; ++i) below += first[smaller(i, count - 1)] < value;
  return first + smaller(below, count);
}

// The segment s with bounds[s] <= item < bounds[s + 1].
RELCORE_INLINE int64_t segment_of(const Offset* bounds, int64_t segments, int64_t item) {
  return first_at_least(bounds, bounds + segments + 1, item + 1) - bounds - 1;
}

struct Run {
  Offset first, size;
};

// A short row in registers, where a loop over it would end in a mispredicted branch.
constexpr int kWindow = kVectorBytes < 64 ? 8 : 16;
using Window = Lanes<Id, kWindow>;

struct Rows {
  const Offset* offsets = nullptr;
  const Id* columns = nullptr;
  int64_t num_rows = 0;
  int64_t num_columns = 0;
  int64_t num_slots = 0;

  RELCORE_INLINE Offset begin(int64_t row) const {
    guard_on_device(offsets[row] >= 0);
    return offsets[row];
  }
  RELCORE_INLINE Offset end(int64_t row) const {
    guard_on_device(offsets[row + 1] <= num_slots);
    return offsets[row + 1];
  }
  RELCORE_INLINE int64_t size(int64_t row) const { return end(row) - begin(row); }
  RELCORE_INLINE int64_t column(Offset slot) const {
    guard_on_device(columns[slot] >= 0 && columns[slot] < num_columns);
    return columns[slot];
  }
  RELCORE_INLINE Span<const Id> operator[](int64_t row) const {
    return {columns + begin(row), columns + end(row)};
  }

  // The first columns of a row, and `filler` after its end.
  RELCORE_INLINE Window window(int64_t row, Id filler) const {
    const Offset first = begin(row);
    const Id count = static_cast<Id>(smaller<int64_t>(size(row), kWindow));
    Id places[kWindow];
    if (first + kWindow > num_slots) {
      for (int i = 0; i < kWindow; ++i) places[i] = i < count ? columns[first + i] : filler;
      return Window::load(places);
    }
    for (int i = 0; i < kWindow; ++i) places[i] = i;
    using Vector = Window::Vector;
    return Window::map(
        [=](Vector place, Vector id) { return place < count ? id : Vector{} + filler; },
        Window::load(places), Window::load(columns + first));
  }

  // These two need sorted rows.
  RELCORE_INLINE Offset find(int64_t row, int64_t column) const {
    if (kVectorBytes > 1 && size(row) <= kWindow) {
      using Vector = Window::Vector;
      const auto is_below = [bound = static_cast<Id>(column)](Vector id) -> Vector {
        return (id < bound) & 1;
      };
      return begin(row) + Window::map(is_below, window(row, INT32_MAX)).sum();
    }
    return first_at_least(columns + begin(row), columns + end(row), column) - columns;
  }
  RELCORE_INLINE bool contains(int64_t row, int64_t column) const {
    const Offset slot = find(row, column);
    return slot < end(row) && columns[slot] == column;
  }
};

// A simple undirected graph with sorted rows. Its edges u < v are numbered in lexicographic order.
struct Graph : Rows {
  const Offset* first_edge = nullptr;  // of each vertex, as the smaller end
  int64_t num_edges = 0;

  RELCORE_INLINE Offset slot_of(int64_t u, Offset edge) const {
    return offsets[u + 1] - (first_edge[u + 1] - edge);
  }
  RELCORE_INLINE Offset edge_at(int64_t u, Offset slot) const {
    return first_edge[u + 1] - (offsets[u + 1] - slot);
  }
  RELCORE_INLINE Span<const Id> above(int64_t u) const {
    return {columns + slot_of(u, first_edge[u]), columns + offsets[u + 1]};
  }
  RELCORE_INLINE Offset edge_between(Id a, Id b) const {
    const Id u = smaller(a, b);
    const Span<const Id> later = above(u);
    return edge_at(u, first_at_least(later.first, later.last, larger(a, b)) - columns);
  }
};

// The order in which each edge belongs to its end of higher degree, which bounds work at hubs.
template <class Adjacency>
RELCORE_INLINE bool outranks(const Adjacency& graph, Id u, Id v) {
  return graph.size(v) < graph.size(u) + (v < u);
}

}  // namespace relcore
