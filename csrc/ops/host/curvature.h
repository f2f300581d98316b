// Curvatures that solve a small problem for each edge: balanced Forman and Ollivier.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/curvature.h"
#include "solvers/curvature/balanced.h"
#include "solvers/curvature/ollivier.h"

namespace relcore {

// Each edge is measured from its higher end, unless that is a hub too large to be a centre.
template <class Measure>
void measure_edges(Call<Cpu>& call, const Graph& graph, const Measure& prototype, double* values,
                   const bool* among = nullptr) {
  struct Worker {
    Neighbourhood<Graph> around;
    Measure measure;
  };
  const auto make = [&](int) { return Worker{{graph, graph.num_rows}, prototype}; };
  int8_t* can_centre = call.temporary<int8_t>(graph.num_rows);
  const Neighbourhood<Graph> judge(graph, graph.num_rows);
  call.for_each(
      graph.num_rows, [&](int64_t u) { can_centre[u] = judge.is_affordable(u); }, 1 << 14);
  call.for_each_with(graph.num_rows, std::clamp<int64_t>(graph.num_rows / 512, 8, 128), make,
                     [&](int64_t u, Worker& worker) {
                       if (among && !among[u]) return;
                       for (const Id v : graph[u]) {
                         if (among && !among[v]) continue;
                         const bool is_higher = outranks(graph, u, v);
                         const Id high = is_higher ? u : v, low = is_higher ? v : u;
                         if (graph.size(low) == 1) {
                           if (is_higher)
                             values[graph.edge_between(u, v)] =
                                 worker.measure.with_leaf(graph.size(u));
                         } else if (is_higher == can_centre[high]) {
                           if (worker.around.centre() != u) worker.around.focus(u);
                           values[graph.edge_between(u, v)] = worker.measure(worker.around, v);
                         }
                       }
                     });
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

}  // namespace relcore
