// Runs a sequential method on every graph of a data set, and packs the steps that it took.
#pragma once

#include <numeric>

#include "backends/cpu/backend.h"
#include "ops/call.h"
#include "solvers/rewiring/greedy.h"

namespace relcore {

// One graph's place in the data set, and what the method does there.
struct GraphTask {
  int64_t number;
  Id first, last;
  Random random;
  std::vector<Step>& steps;
};

// Lists the pairs that `member` picks from the steps of all graphs, as [2, steps].
inline Tensor pack_pairs(Call<Cpu>& call, const std::vector<std::vector<Step>>& steps,
                         const Offset* firsts, Pair Step::* member = &Step::added) {
  int64_t total = 0;
  for (const auto& own : steps) total += std::ssize(own);
  const auto index = call.empty<int64_t>({2, total});
  int64_t* out = index.data;
  for (size_t g = 0; g < steps.size(); ++g) {
    for (const Step& step : steps[g])
      out[0] = firsts[g] + (step.*member).u, out++[total] = firsts[g] + (step.*member).v;
  }
  return index.tensor;
}

class PerGraph : public Call<Cpu> {
 public:
  const Graph all;
  const Span<const Offset> starts;
  std::vector<std::vector<Step>> steps;

  enum Form { kSimpleGraph, kAnyMatrix };  // of the second, `all` has only the rows

  PerGraph(const Tensor& offsets, const Tensor& neighbours, const Tensor& ptr, int64_t budget,
           Form form = kSimpleGraph)
      : Call(offsets),
        all(form == kAnyMatrix ? Graph{sorted_rows(offsets, neighbours)}
                               : graph(offsets, neighbours)),
        starts(blocks(ptr, all)),
        steps(starts.size() - 1) {
    require(budget >= 0, "num_edges must not be negative, got ", budget);
    double pairs = 0;
    for (size_t g = 0; g < steps.size(); ++g)
      pairs += smaller<double>(budget, std::pow(starts[g + 1] - starts[g], 2) / 2);
    memory.require_room(128 * pairs, "Lower num_edges", "Adding ", pairs, " pairs");
    require_entities(all.num_edges + pairs);
  }

  // f(task, state). A graph's random numbers depend on the seed and on its own size, so its result
  // is the same alone or in any data set. Large graphs go first, so that none is left to the end.
  template <class Make, class F>
  void run(int64_t seed, Make make, F f) {
    const auto slots = [&](int64_t g) {
      return all.offsets[starts[g + 1]] - all.offsets[starts[g]];
    };
    std::vector<Id> order(steps.size());
    std::iota(order.begin(), order.end(), 0);
    const auto small = std::stable_partition(order.begin(), order.end(),
                                             [&](Id g) { return slots(g) > all.num_slots / 256; });
    std::stable_sort(order.begin(), small, [&](Id a, Id b) { return slots(a) > slots(b); });
    for_each_with(
        std::ssize(order), 1 + std::ssize(order) / 4096, make, [&](int64_t i, auto& state) {
          const Id g = order[i], first = starts[g], last = starts[g + 1];
          GraphTask task{g, first, last,
                         Random(scramble(seed) + scramble(slots(g)) + (last - first)), steps[g]};
          if (last > first) f(task, state);
        });
  }

  Tensor pairs(Pair Step::* member = &Step::added) {
    return pack_pairs(*this, steps, starts.first, member);
  }
};

}  // namespace relcore
