// Rewiring and pruning by curvature.
#pragma once

#include "ops/host/curvature.h"
#include "ops/host/per_graph.h"
#include "solvers/rewiring/afr.h"
#include "solvers/rewiring/borf.h"
#include "solvers/rewiring/pruning.h"
#include "solvers/rewiring/sdrf.h"

namespace relcore {

// The added pairs, the edge that each one supports, that edge's curvature at the time, and the
// final curvature (or its bound) of each original edge.
using CurvatureSteps = std::tuple<Tensor, Tensor, Tensor, Tensor>;

template <bool kSquares>
const uint32_t* cycle_counts(PerGraph& call, int triangle_weight, int square_weight) {
  uint32_t* counts = reinterpret_cast<uint32_t*>(call.temporary<Id>(call.all.num_edges));
  count_cycles<kSquares>(call, call.all, triangle_weight, square_weight,
                         [=](Offset edge, int64_t, Id, uint32_t count) { counts[edge] = count; });
  return counts;
}

// make() gives a thread's scores. rewire(scores, propose, task) takes the steps.
template <class Make, class Propose, class Rewire>
CurvatureSteps take_steps(PerGraph& call, int64_t seed, const uint32_t* cycles, const double* exact,
                          Make make, const Propose& propose, Rewire rewire) {
  struct Worker {
    decltype(make()) scores;
    Propose propose;
  };
  const auto final = call.empty<double>({call.all.num_edges});
  call.run(
      seed, [&](int) { return Worker{make(), propose}; },
      [&](GraphTask& task, Worker& worker) {
        worker.scores.load(call.all, task.first, task.last, cycles, exact);
        rewire(worker.scores, worker.propose, task);
        const Offset base = call.all.first_edge[task.first];
        for (Offset edge = base; edge < call.all.first_edge[task.last]; ++edge) {
          final[edge] = worker.scores.sign * worker.scores.queue.key(edge - base);
        }
      });
  const Tensor added = call.pairs();
  const auto curvature = call.empty<double>({added.size(1)});
  double* out = curvature.data;
  for (const auto& steps : call.steps)
    out = std::ranges::transform(steps, out, &Step::curvature).out;
  return {added, call.pairs(&Step::treated), curvature.tensor, final.tensor};
}

struct WithinBudget {
  int64_t budget;

  void operator()(auto& scores, auto& propose, GraphTask& task) const {
    rewire_greedily(scores, propose, budget, task.random, task.steps);
  }
};

// Without a budget, one round of the threshold rule.
inline CurvatureSteps rewire_afr(Tensor offsets, Tensor neighbours, Tensor ptr,
                                 std::optional<int64_t> budget, int64_t seed, int64_t longest) {
  require(longest == 3 || longest == 4, "longest must be 3 or 4, got ", longest);
  PerGraph call(offsets, neighbours, ptr, budget.value_or(0));
  const uint32_t* cycles =
      longest == 4 ? cycle_counts<true>(call, 3, 2) : cycle_counts<false>(call, 3, 0);
  return take_steps(
      call, seed, cycles, nullptr, [&] { return CycleScores(1, 3, longest == 4 ? 2 : 0); },
      CloseTriangle{},
      [&](CycleScores& scores, CloseTriangle& propose, GraphTask& task) {
        budget ? WithinBudget{*budget}(scores, propose, task)
               : rewire_under_threshold(scores, propose, task.random, task.steps);
      });
}

inline CurvatureSteps rewire_sdrf(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t budget,
                                  int64_t seed, double tau) {
  require(tau >= 0, "tau must not be negative, got ", tau);
  PerGraph call(offsets, neighbours, ptr, budget);
  return take_steps(
      call, seed, cycle_counts<false>(call, 1, 0), nullptr,
      [] { return BoundedScores<Balanced>(1); }, RaiseBalanced(tau), WithinBudget{budget});
}

inline CurvatureSteps rewire_borf(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t budget) {
  PerGraph call(offsets, neighbours, ptr, budget);
  // Ollivier's bound is too loose to spare many edges, and one shared pass costs less.
  double* exact = call.temporary<double>(call.all.num_edges);
  measure_edges(call, call.all, Ollivier{}, exact);
  return take_steps(
      call, 0, cycle_counts<false>(call, 1, 0), exact, [] { return BoundedScores<Ollivier>(1); },
      ShortenTransport{}, WithinBudget{budget});
}

// Relation k has the tuples index[k], grouped by receiver in (tuple_offsets[k], order[k]). Returns
// which tuples of each relation stay, and last the removed pairs.
inline Tensors prune(Tensor offsets, Tensor neighbours, Tensor ptr, Tensors index,
                     Tensors tuple_offsets, Tensors order, int64_t budget, bool balanced,
                     bool may_disconnect) {
  require(tuple_offsets.size() == index.size() && order.size() == index.size(),
          "index, tuple_offsets and order must have the same length");
  require(budget >= 0, "num_edges must not be negative, got ", budget);
  PerGraph call(offsets, neighbours, ptr, 0);
  const int64_t n = call.all.num_rows;
  Tensors out;
  std::vector<PrunableTuples> relations;
  for (size_t k = 0; k < index.size(); ++k) {
    const Id* tuples = call.indices<Id>(index[k], "index", {kAny, kAny}, n);
    require(tuple_offsets[k].numel() == n + 1,
            "tuple_offsets must have one entry for each entity, and one more");
    const auto kept = call.filled<bool>({index[k].size(1)}, true);
    relations.push_back(
        {call.rows(tuple_offsets[k], order[k], kept.size), tuples, index[k].size(0), kept.data});
    out.push_back(kept.tensor);
  }
  const uint32_t* cycles = cycle_counts<false>(call, balanced, 0);
  const auto remove = [&](auto& scores, Pruner& pruner, GraphTask& task) {
    pruner.run(scores, task.first, budget, task.steps);
  };
  const Pruner pruner(relations, may_disconnect);
  out.push_back(std::get<0>(
      balanced
          ? take_steps(
                call, 0, cycles, nullptr, [] { return BoundedScores<Balanced>(-1); }, pruner,
                remove)
          : take_steps(
                call, 0, cycles, nullptr, [] { return CycleScores(-1, 0, 0); }, pruner, remove)));
  return out;
}

}  // namespace relcore
