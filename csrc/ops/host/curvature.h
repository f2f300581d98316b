// Curvatures that solve a small problem for each edge, and the betweenness that weights them.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/curvature.h"
#include "solvers/curvature/balanced.h"
#include "solvers/curvature/betweenness.h"
#include "solvers/curvature/edge_view.h"
#include "solvers/curvature/ollivier.h"

namespace relcore {

// Each edge is measured from its higher end, unless that is a hub too large to be a centre.
template <class Measure>
void measure_edges(Call<Cpu>& call, const Graph& graph, const Measure& prototype, double* values,
                   const bool* among = nullptr) {
  struct Worker {
    Neighbourhood<Graph> around;
    EdgeView<Graph> near_hub;
    Measure measure;
  };
  const auto make = [&](int) {
    return Worker{{graph, graph.num_rows}, EdgeView(graph), prototype};
  };
  int8_t* can_centre = call.temporary<int8_t>(graph.num_rows);
  const Neighbourhood<Graph> judge(graph, graph.num_rows);
  call.for_each(
      graph.num_rows, [&](int64_t u) { can_centre[u] = judge.is_affordable(u); }, 1 << 14);
  const auto measure = [&](Id u, Id v, Worker& worker) {
    if (const Id other = worker.near_hub.focus(u, v); other >= 0)
      return worker.measure(worker.near_hub, other);
    if (worker.around.centre() != u) worker.around.focus(u);
    return worker.measure(worker.around, v);
  };
  const auto measure_from = [&](int64_t u, Worker& worker) {
    if (among && !among[u]) return;
    for (const Id v : graph[u]) {
      if (among && !among[v]) continue;
      const bool is_higher = outranks(graph, u, v);
      const Id high = is_higher ? u : v, low = is_higher ? v : u;
      if (graph.size(low) == 1) {
        if (is_higher) values[graph.edge_between(u, v)] = worker.measure.with_leaf(graph.size(u));
      } else if (is_higher == can_centre[high]) {
        values[graph.edge_between(u, v)] = measure(u, v, worker);
      }
    }
  };
  call.for_each_with(graph.num_rows, std::clamp<int64_t>(graph.num_rows / 512, 8, 128), make,
                     measure_from);
}

// With `among`, only the edges between its vertices are measured, and the rest are NaN.
template <class Measure>
std::tuple<Tensor, Tensor> measured_curvature(const Tensor& offsets, const Tensor& neighbours,
                                              const MaybeTensor& among, const Measure& measure) {
  Call<Cpu> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const auto edge_index = call.empty<int64_t>({2, graph.num_edges});
  const auto values = call.empty<double>({graph.num_edges});
  call.for_each_in_segments(
      graph.first_edge, graph.num_rows, graph.num_edges,
      [&](int64_t u, Offset edge) {
        edge_index[edge] = u,
        edge_index[graph.num_edges + edge] = graph.columns[graph.slot_of(u, edge)];
        values[edge] = NAN;
      },
      1 << 14);
  measure_edges(call, graph, measure, values.data,
                call.input<bool>(among, "among", {graph.num_rows}));
  return {edge_index.tensor, values.tensor};
}

inline std::tuple<Tensor, Tensor> balanced_curvature(Tensor offsets, Tensor neighbours,
                                                     MaybeTensor among) {
  return measured_curvature(offsets, neighbours, among, Balanced{});
}

inline std::tuple<Tensor, Tensor> ollivier_curvature(Tensor offsets, Tensor neighbours,
                                                     double alpha, MaybeTensor among) {
  require(alpha >= 0 && alpha <= 1, "alpha must lie in [0, 1], got ", alpha);
  return measured_curvature(offsets, neighbours, among, Ollivier(alpha));
}

// For each edge, the share of its graph's shortest paths that runs over it.
inline Tensor edge_betweenness(Tensor offsets, Tensor neighbours, Tensor ptr) {
  Call<Cpu> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const Span<const Offset> starts = call.blocks(ptr, graph);
  const auto shares = call.filled<double>({graph.num_edges}, 0);
  const auto measure = [&](int64_t g, int parts) {
    const Id first = starts[g], last = starts[g + 1];
    const Offset base = graph.offsets[first], slots = graph.offsets[last] - base;
    call.memory.require_room(parts * (8.0 * slots + 32.0 * (last - first)), "Use fewer threads",
                             "Working space");
    std::vector<double> totals(parts * slots);
    cpu::run_workers(parts, 0, [&](int part) {
      Betweenness search(graph, first, last);
      for (Id source = first + part; source < last; source += parts)
        search.add_source(source, totals.data() + part * slots);
    });
    // Over all sources, each direction of an edge carries each pair of vertices once.
    const double pairs = (last - first) * (last - first - 1.0) / 2;
    for (Id u = first; u < last; ++u) {
      for (Offset edge = graph.first_edge[u]; edge < graph.first_edge[u + 1]; ++edge) {
        for (int part = 0; part < parts; ++part)
          shares[edge] += totals[part * slots + graph.slot_of(u, edge) - base] / pairs;
      }
    }
  };
  const auto is_large = [&](int64_t g) { return starts[g + 1] - starts[g] > 500; };
  call.for_each(starts.size() - 1, [&](int64_t g) { is_large(g) ? void() : measure(g, 1); }, 8);
  for (int64_t g = 0; g + 1 < starts.size(); ++g) {
    if (is_large(g)) measure(g, cpu::thread_count());
  }
  return shares.tensor;
}

}  // namespace relcore
