// Rewiring by influence.
#pragma once

#include "ops/host/per_graph.h"
#include "solvers/rewiring/influence.h"

namespace relcore {

// The matrix is the normalised Ã; without values, the identity plus the mean over each row.
// `roles` has a sum of Role for each entity.
inline Tensor rewire_influence(Tensor offsets, Tensor columns, MaybeTensor values, Tensor ptr,
                               Tensor roles, std::optional<int64_t> budget, int64_t seed,
                               int64_t depth) {
  require(depth >= 1 && depth <= 256, "depth must be from 1 to 256, got ", depth);
  PerGraph call(offsets, columns, ptr, budget.value_or(0), PerGraph::kAnyMatrix);
  const SparseMatrix matrix{call.all, call.weights(values, "values", columns.numel())};
  const int8_t* role = call.input<int8_t>(roles, "roles", {matrix.num_rows});
  require<SizeLimit>(matrix.num_rows < kMaxId / 2, "this method takes under 2^30 entities");
  call.run(
      seed, [&](int) { return RaiseInfluence(depth); },
      [&](GraphTask& task, RaiseInfluence& method) {
        method.graph.load(matrix, role, task.first, task.last);
        for (const Pair pair : method.run(budget, task.random, call)) task.steps.push_back({pair});
      });
  return call.pairs();
}

}  // namespace relcore
