// The Forman family of curvatures, which only count short cycles.
#pragma once

#include "kernels/curvature/cycles.h"
#include "ops/band.h"

namespace relcore {

// store(edge, u, v, triangle_weight · triangles + square_weight · 4-cycles) for each edge u < v.
template <bool kSquares, class B, class Store>
void count_cycles(Call<B>& call, const Graph& graph, uint32_t triangle_weight,
                  uint32_t square_weight, Store store) {
  // Keeps the kernel's 32-bit counters and levels from wrapping.
  require<SizeLimit>(graph.num_slots + graph.num_rows < (1 << 30),
                     "curvature takes at most 500 million edges at once");
  Id* degree = call.template temporary<Id>(graph.num_rows);
  call.for_each(
      graph.num_rows, [=] RELCORE_HD(int64_t u) { degree[u] = static_cast<Id>(graph.size(u)); },
      call.kTrivial);
  const auto tally = call.tally(graph.num_slots);
  using Kernel = CountCycles<typename B::Tally, kSquares>;
  const Band band = band_of(call, graph.num_rows, {graph}, Columns::kSorted, 2);
  call.for_each_team(graph.num_rows, Kernel::scratch_bytes(band),
                     Kernel{graph, degree, triangle_weight, square_weight, tally, band},
                     larger<int64_t>(16, 2048 * graph.num_rows / (graph.num_slots + 1)));
  call.for_each_in_segments(
      graph.first_edge, graph.num_rows, graph.num_edges, [=] RELCORE_HD(int64_t u, Offset edge) {
        const Offset slot = graph.slot_of(u, edge);
        const Id v = graph.columns[slot];
        const bool is_short = !kSquares && larger(degree[u], degree[v]) <= kWindow;
        store(edge, u, v,
              is_short ? triangle_weight * common_in_short_rows(graph, u, v)
                       : tally.total(slot) + tally.total(graph.find(v, u)));
      });
}

struct StoreForman {
  Graph graph;
  int64_t* edge_index;
  double* values;

  RELCORE_INLINE void operator()(Offset edge, int64_t u, Id v, uint32_t cycles) const {
    edge_index[edge] = u, edge_index[graph.num_edges + edge] = v;
    values[edge] = static_cast<double>(4 - graph.size(u) - graph.size(v) + cycles);
  }
};

// `longest` is the longest cycle that counts: 2 for Forman, 3 for AF3, 4 for AF4.
template <class B>
std::tuple<Tensor, Tensor> forman_curvature(Tensor offsets, Tensor neighbours, int64_t longest) {
  require(longest >= 2 && longest <= 4, "longest must be 2, 3 or 4, got ", longest);
  Call<B> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const auto edge_index = call.template empty<int64_t>({2, graph.num_edges});
  const auto values = call.template empty<double>({graph.num_edges});
  const StoreForman store{graph, edge_index.data, values.data};
  if (longest == 4) count_cycles<true>(call, graph, 3, 2, store);
  if (longest == 3) count_cycles<false>(call, graph, 3, 0, store);
  if (longest == 2) {
    call.for_each_in_segments(graph.first_edge, graph.num_rows, graph.num_edges,
                              [=] RELCORE_HD(int64_t u, Offset edge) {
                                store(edge, u, graph.columns[graph.slot_of(u, edge)], 0);
                              });
  }
  return {edge_index.tensor, values.tensor};
}

}  // namespace relcore
