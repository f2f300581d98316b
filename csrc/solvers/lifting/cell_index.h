// Finds cells by their vertices, in whatever order those were listed.
//
// Each cell has a key: its vertices in rising order or, for a polygon, from its least vertex
// towards the lesser neighbour. Cells are grouped by least vertex, and each group is sorted by key.
#pragma once

#include <algorithm>
#include <compare>
#include <vector>

#include "core/rows.h"

namespace relcore {

inline void spell_key(Span<const Id> cell, bool is_polygon, Id* key) {
  Id* end = key + cell.size();
  if (!is_polygon || cell.size() <= 3) {
    std::copy(cell.first, cell.last, key);
    return std::sort(key, end);
  }
  std::rotate_copy(cell.first, std::min_element(cell.first, cell.last), cell.last, key);
  if (key[1] > end[-1]) std::reverse(key + 1, end);
}

inline std::strong_ordering compare_keys(Span<const Id> a, Span<const Id> b) {
  return std::lexicographical_compare_three_way(a.first, a.last, b.first, b.last);
}

struct CellIndex {
  Rows keys, by_least;
  const int8_t* dim = nullptr;

  bool is_before(Id a, Id b) const {
    const auto order = compare_keys(keys[a], keys[b]);
    return order != 0 ? order < 0 : dim[a] != dim[b] ? dim[a] < dim[b] : a < b;
  }

  bool are_equal(Id a, Id b) const {
    return dim[a] == dim[b] && compare_keys(keys[a], keys[b]) == 0;
  }

  // The cell of least dimension with this key, or -1.
  Id find(Span<const Id> key) const {
    const Span<const Id> group = by_least[key[0]];
    const Id* found = std::partition_point(
        group.first, group.last, [&](Id cell) { return compare_keys(keys[cell], key) < 0; });
    return found < group.last && compare_keys(keys[*found], key) == 0 ? *found : -1;
  }

  // visit(cell) for each cell within a sorted set. Cells that start alike are ruled out together,
  // so a vertex in many cells costs only a bisection.
  template <class Visit>
  void for_subsets(Span<const Id> set, Visit visit) const {
    struct Branch {
      Span<const Id> cells;  // that agree in their first `depth` vertices, all in the set
      int64_t depth;
    };
    std::vector<Branch> branches;
    for (const Id v : set) branches.push_back({by_least[v], 1});
    while (!branches.empty()) {
      const Branch branch = branches.back();
      branches.pop_back();
      const Id *next = branch.cells.first, *last = branch.cells.last;
      for (; next < last && keys.size(*next) == branch.depth; ++next) visit(*next);
      const auto first_from = [&](int64_t vertex) {
        return std::partition_point(next, last,
                                    [&](Id cell) { return keys[cell][branch.depth] < vertex; });
      };
      while (next < last) {
        const Id* wanted = std::lower_bound(set.first, set.last, keys[*next][branch.depth]);
        if (wanted == set.last) break;
        next = first_from(*wanted);
        const Id* end = first_from(*wanted + 1);
        if (next < end) branches.push_back({{next, end}, branch.depth + 1});
        next = end;
      }
    }
  }
};

}  // namespace relcore
