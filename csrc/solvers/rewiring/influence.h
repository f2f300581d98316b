// Rewiring by influence: to a budget, or with as few pairs as bring all aimed ones within reach.
#pragma once

#include <optional>

#include "solvers/rewiring/star.h"
#include "solvers/rewiring/strengthening.h"

namespace relcore {

class RaiseInfluence {
 public:
  Hearing graph;

  explicit RaiseInfluence(int64_t depth)
      : reach_(graph, depth), star_(graph, reach_, depth), greedy_(graph, depth) {}

  // `call` has the loops and the memory limit.
  template <class Call>
  std::vector<Pair> run(std::optional<int64_t> budget, Random& random, const Call& call) {
    if (graph.aimed[kSenders].empty() || graph.aimed[kReceivers].empty() || budget == 0) return {};
    greedy_.start({});
    std::vector<Pair> fewest;
    if (!budget) {
      const double all = std::pow(graph.vertices.size(), 2);
      const double room =
          call.memory.allows(all * kBytesPerPair) ? all : call.memory.bytes() / kBytesPerPair;
      if (!find_fewest(static_cast<int64_t>(room), fewest, random, call))
        call.memory.refuse(room * kBytesPerPair * 2, "Raise the depth", "Joining all pairs");
      return fewest;
    }
    grow(*budget, random, call);
    if (reach_.cost_of_check() > Reach::kAffordable || is_complete()) return greedy_.added;
    // Single steps are short-sighted, and may miss that the budget can join all.
    std::vector<Pair> stepwise = greedy_.added;
    const auto is_new = [&](Pair pair) { return graph.are_apart(pair.u, pair.v); };
    if (!find_fewest(std::ssize(stepwise) * 3 / 2 + 4, fewest, random, call) ||
        std::ssize(fewest) > *budget || !std::ranges::all_of(fewest, is_new))
      return stepwise;
    greedy_.start(fewest);
    grow(*budget, random, call);
    return greedy_.added;
  }

 private:
  static constexpr int64_t kMostSteps = 48;  // beyond this, a star has always needed fewer pairs
  static constexpr double kBytesPerPair = 128;

  bool is_complete() {
    return reach_.is_complete({greedy_.added.data(), greedy_.added.data() + greedy_.added.size()});
  }

  template <class Call>
  bool grow(int64_t budget, Random& random, const Call& call) {
    call.memory.require_room(greedy_.bytes(), "Lower the depth", "Working space");
    while (std::ssize(greedy_.added) < budget) {
      if (!greedy_.step(random, call)) return false;
    }
    return true;
  }

  // The better of a star and of going on step by step. A tie goes to the steps, which are stronger.
  template <class Call>
  bool find_fewest(int64_t most, std::vector<Pair>& fewest, Random& random, const Call& call) {
    if (!reach_.find_cut_off()) return true;
    if (!star_.find(most, fewest)) return false;
    const int64_t limit = std::ssize(fewest) * 5 / 4 + 1;
    const bool tries_steps = std::ssize(fewest) <= kMostSteps && greedy_.bytes() < 64e6;
    reach_.thin(fewest);
    for (int64_t count = std::ssize(greedy_.added) + 1; tries_steps && count <= limit; ++count) {
      if (!grow(count, random, call)) break;
      if (!is_complete()) continue;
      reach_.thin(greedy_.added);
      if (greedy_.added.size() <= fewest.size()) fewest = greedy_.added;
      break;
    }
    return true;
  }

  Reach reach_;
  Star star_;
  Strengthening greedy_;
};

}  // namespace relcore
