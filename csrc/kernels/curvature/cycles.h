// Triangles and 4-cycles on every edge, in O(Σ_edges min(d_u, d_v)) (Chiba and Nishizeki).
//
// Each 4-cycle u-v-w-v' is seen from its top-ranked vertex u. A first sweep counts the paths u-v-w
// to each w; in a second, each path closes one cycle with every other path to its w. Each edge's
// triangles are counted from its higher end.
#pragma once

#include "core/lanes.h"
#include "core/rows.h"
#include "kernels/structure/band.h"

namespace relcore {

// Compares all pairs of two rows of at most kWindow columns, with no branch to mispredict.
RELCORE_INLINE uint32_t common_in_short_rows(const Rows& rows, int64_t u, int64_t v) {
  Id own[kWindow];
  rows.window(u, -1).store(own);
  const Window others = rows.window(v, -2);
  using Vector = Window::Vector;
  using Unsigned = Register<uint32_t, Window::kPerRegister>::type;
  const auto is_common = [&](Vector other) -> Vector {
    Unsigned least[4];  // difference; four chains, so that none waits for another
    RELCORE_UNROLL
    for (int i = 0; i < kWindow; ++i) {
      const Unsigned difference = same_bits<Unsigned>(other ^ own[i]);
      least[i % 4] = i < 4 ? difference : smaller(least[i % 4], difference);
    }
    return (smaller(smaller(least[0], least[1]), smaller(least[2], least[3])) == 0) & 1;
  };
  return Window::map(is_common, others).sum();
}

// Without squares, it leaves the edges between two short rows to common_in_short_rows.
template <class Tally, bool kSquares>
struct CountCycles {
  Graph graph;
  const Id* degree;
  uint32_t triangle_weight, square_weight;
  Tally tally;  // by slot; an edge's total is that of its two slots
  Band band;    // of two steps

  // The level that stands for zero, and a cell for each vertex in the band. Raising that level
  // clears all cells at once. Above it, bit 0 marks u's neighbours and the other bits count paths.
  static int64_t scratch_bytes(const Band& band) { return 4 * (band.width() + 1); }

  template <class Team>
  RELCORE_INLINE void operator()(int64_t u, Team& team) const {
    const Span<const Id> around = graph[u];
    const Id own = static_cast<Id>(around.size());
    if (own < (kSquares ? 2 : kWindow + 1)) return;
    uint32_t* level = reinterpret_cast<uint32_t*>(team.scratch());
    uint32_t* cell = band.around(u, level + 1);
    const uint32_t zero = *level;
    const Id* columns = graph.columns;
    const auto is_below = [own, degrees = degree, top = static_cast<Id>(u)](Id w) {
      return degrees[w] < own + (w < top);
    };
    for (int64_t i = team.rank(); i < own; i += team.size()) cell[around[i]] = zero + 1;
    team.sync();
    // The second steps of the paths u-v-w, as one run of slots for each v.
    const auto paths = team.runs(own, [=, offsets = graph.offsets](int64_t i) {
      const Id v = around[i];
      return Run{offsets[v], (offsets[v + 1] - offsets[v]) * is_below(v)};
    });
    if constexpr (kSquares) {
      paths.for_each(
          [=, &team](Offset slot) { team.raise_then_add(cell + columns[slot], zero, 2); });
      team.sync();
    }
    const auto share = tally.share(team);
    paths.sum_each(
        [=, of_triangle = triangle_weight, of_square = square_weight](Offset slot) {
          const uint32_t seen = cell[columns[slot]] - zero;
          if constexpr (!kSquares) return uint32_t{seen == 1};
          const uint32_t squares = is_below(columns[slot]) ? of_square * (seen / 2 - 1) : 0;
          share.add(slot, squares);
          return of_triangle * (seen % 2) + squares;
        },
        [=, first = graph.offsets[u], factor = kSquares ? 1 : triangle_weight](
            int64_t i, uint32_t cycles) { share.add(first + i, factor * cycles); });
    if (team.rank() == 0) *level = zero + 2 * own + 2;
    team.pace(16 * own);
  }
};

}  // namespace relcore
