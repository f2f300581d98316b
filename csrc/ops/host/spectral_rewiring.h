// Rewiring by linear algebra: FoSR and GTR.
#pragma once

#include "ops/host/per_graph.h"
#include "solvers/rewiring/fosr.h"
#include "solvers/rewiring/gtr.h"

namespace relcore {

inline Tensor rewire_fosr(Tensor offsets, Tensor neighbours, Tensor weight, Tensor ptr,
                          int64_t budget, int64_t seed) {
  PerGraph call(offsets, neighbours, ptr, budget);
  const double* weights = call.weights(weight, "weight", call.all.num_slots);
  call.run(
      seed, [](int) { return Fosr{}; },
      [&](GraphTask& task, Fosr& fosr) {
        GrownGraph graph(call.all, task.first, task.last, task.steps);
        fosr.run(graph, weights, budget, task.random, call);
      });
  return call.pairs();
}

// 1 - λ₂ of D^-½ A D^-½ for each graph; 0 for one that is disconnected or has a single vertex.
// NaN where the iteration has not converged.
inline Tensor spectral_gap(Tensor offsets, Tensor neighbours, Tensor weight, Tensor ptr,
                           std::optional<int64_t> max_steps) {
  PerGraph call(offsets, neighbours, ptr, 0);
  const double* weights = call.weights(weight, "weight", call.all.num_slots);
  const auto gaps = call.filled<double>({call.starts.size() - 1}, 0);
  call.run(
      0, [](int) { return Lanczos(true); },
      [&](GraphTask& task, Lanczos& lanczos) {
        GrownGraph graph(call.all, task.first, task.last, task.steps);
        if (graph.size < 2 || !graph.join_components(0)) return;
        Vector x;
        const int64_t steps =
            smaller(max_steps.value_or(INT64_MAX), 1000 + 10 * int64_t{graph.size});
        const double value = NormalisedAdjacency(graph, weights, call)
                                 .second_eigenvalue(lanczos, x, task.random, steps);
        gaps[task.number] = lanczos.has_converged ? 1 - value : NAN;
      });
  return gaps.tensor;
}

inline Tensor join_components(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t budget) {
  PerGraph call(offsets, neighbours, ptr, budget);
  call.run(
      0, [](int) { return 0; },
      [&](GraphTask& task, int) {
        GrownGraph(call.all, task.first, task.last, task.steps).join_components(budget);
      });
  return call.pairs();
}

// The matrices are [graphs, n, n] and are overwritten. Graph g uses their first sizes[g] rows and
// columns, and its pairs come back numbered from firsts[g].
inline Tensor rewire_gtr(Tensor inverse, Tensor squared, Tensor is_taken, Tensor sizes,
                         Tensor firsts, Tensor budgets) {
  Call<Cpu> call(inverse);
  const int64_t graphs = sizes.numel(), n = inverse.dim() == 3 ? inverse.size(1) : 0;
  const Shape shape{graphs, n, n};
  double* inverses = const_cast<double*>(call.input<double>(inverse, "inverse", shape));
  double* squares = const_cast<double*>(call.input<double>(squared, "squared", shape));
  uint8_t* taken =
      reinterpret_cast<uint8_t*>(const_cast<bool*>(call.input<bool>(is_taken, "is_taken", shape)));
  const int64_t* size = call.indices<int64_t>(sizes, "sizes", {graphs}, n + 1);
  const int64_t* first = call.indices<int64_t>(firsts, "firsts", {graphs}, kMaxId);
  const int64_t* budget = call.input<int64_t>(budgets, "budgets", {graphs});
  std::vector<std::vector<Step>> steps(graphs);
  call.for_each(
      graphs,
      [&](int64_t g) {
        const int64_t start = g * n * n;
        lower_resistance(
            {inverses + start, squares + start, taken + start, n, static_cast<Id>(size[g])},
            smaller(budget[g], n * n), call, steps[g]);
      },
      1);
  return pack_pairs(call, steps, first);
}

}  // namespace relcore
