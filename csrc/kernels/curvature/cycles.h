// Triangles and 4-cycles on every edge, in O(Σ_edges min(d_u, d_v)) (Chiba and Nishizeki).
//
// Each 4-cycle u-v-w-v' is seen from its top-ranked vertex u. A first sweep counts the paths u-v-w
// to each w; in a second, each path closes one cycle with every other path to its w. Each edge's
// triangles are counted from its higher end.
#pragma once

#include "core/lanes.h"
#include "core/rows.h"

namespace relcore {

constexpr int kShortRow = 8;

// Compares all pairs of two short rows, with no branch to mispredict. Neither may be empty.
RELCORE_INLINE uint32_t common_in_short_rows(Span<const Id> a, Span<const Id> b) {
  using Row = Lanes<Id, kShortRow>;
  Id padded[kShortRow];
  for (int i = 0; i < kShortRow; ++i) padded[i] = i < b.size() ? b[i] : -1;
  const Row others = Row::load_unaligned(padded);
  Row hits = Row::all(0);
  for (int i = 0; i < kShortRow; ++i) {
    // Past its end, `a` repeats its last entry, which marks no new lane.
    const Id own = a[smaller<int64_t>(i, a.size() - 1)];
    hits = Row::map([own](Row::Vector hit,
                          Row::Vector other) -> Row::Vector { return hit | ((other == own) & 1); },
                    hits, others);
  }
  hits.store(padded);
  uint32_t count = 0;
  for (const Id hit : padded) count += hit;
  return count;
}

// Without squares, it leaves the edges between two short rows to common_in_short_rows.
template <class Tally, bool kSquares>
struct CountCycles {
  Graph graph;
  const Id* degree;
  uint32_t triangle_weight, square_weight;
  Tally tally;  // by slot; an edge's total is that of its two slots

  // One cell for each vertex and, last, the level that stands for zero. Raising that level clears
  // all cells at once. Above it, bit 0 marks u's neighbours and the other bits count paths.
  static int64_t scratch_bytes(int64_t n) { return 4 * (n + 1); }

  template <class Team>
  RELCORE_INLINE void operator()(int64_t u, Team& team) const {
    const Span<const Id> around = graph[u];
    const Id own = static_cast<Id>(around.size());
    if (own < (kSquares ? 2 : kShortRow + 1)) return;
    uint32_t* __restrict cell = reinterpret_cast<uint32_t*>(team.scratch());
    const uint32_t zero = cell[graph.num_rows];
    const Id* __restrict degrees = degree;
    const Id* __restrict columns = graph.columns;
    const auto is_below = [=, top = static_cast<Id>(u)](Id w) {
      return degrees[w] < own + (w < top);
    };
    const auto share = tally.share(team);
    for (int64_t i = team.rank(); i < own; i += team.size()) cell[around[i]] = zero + 1;
    team.sync();
    for (int64_t i = team.rank(); kSquares && i < own; i += team.size()) {
      if (!is_below(around[i])) continue;
      for (const Id w : graph[around[i]]) team.raise_then_add(cell + w, zero, 2);
    }
    team.sync();
    for (int64_t i = team.rank(); i < own; i += team.size()) {
      if (!is_below(around[i])) continue;
      uint32_t triangles = 0, squares = 0;
      const uint32_t weight = square_weight;
      const Offset begin = graph.offsets[around[i]], end = graph.offsets[around[i] + 1];
#ifndef __CUDACC__
#pragma omp simd reduction(+ : triangles, squares)
#endif
      for (Offset slot = begin; slot < end; ++slot) {
        const uint32_t seen = cell[columns[slot]] - zero;
        if constexpr (kSquares) {
          const uint32_t closed = is_below(columns[slot]) ? seen / 2 - 1 : 0;
          triangles += seen % 2, squares += closed;
          share.add(slot, weight * closed);
        } else {
          triangles += seen == 1;
        }
      }
      share.add(graph.offsets[u] + i, triangle_weight * triangles + weight * squares);
    }
    if (team.rank() == 0) cell[graph.num_rows] = zero + 2 * own + 2;
    team.pace(16 * own);
  }
};

}  // namespace relcore
