// One graph of a data set, numbered from 0, with a list of added pairs beside its fixed rows.
#pragma once

#include "solvers/rewiring/greedy.h"

namespace relcore {

class GrownGraph {
 public:
  GrownGraph(const Graph& all, Id first, Id last, std::vector<Step>& steps)
      : all(all), first(first), size(last - first), steps(steps) {}

  const Graph& all;
  const Id first, size;
  std::vector<Step>& steps;

  int64_t num_slots() const { return all.offsets[first + size] - all.offsets[first]; }
  bool is_complete() const {
    return num_slots() + 2 * std::ssize(added_) == int64_t{size} * (size - 1);
  }

  bool is_free(Id u, Id v) const {
    return u != v && !all.contains(first + u, first + v) &&
           !std::ranges::binary_search(added_, Pair::of(u, v));
  }

  void add(Pair pair) {
    added_.insert(std::ranges::lower_bound(added_, pair), pair);
    steps.push_back({pair});
  }

  // Joins the other components to the largest, larger ones first, each at its vertex of highest
  // degree. Returns whether the graph is connected afterwards.
  bool join_components(int64_t budget) {
    std::vector<std::pair<int64_t, Id>> components;  // minus the size, and the hub
    std::vector<uint8_t> is_seen(size);
    std::vector<Id> queue;
    for (Id start = 0; start < size; ++start) {
      if (std::exchange(is_seen[start], true)) continue;
      queue.assign(1, start);
      Id hub = start;
      for (size_t i = 0; i < queue.size(); ++i) {
        if (std::ssize(queue) == size) return true;
        if (all.size(first + hub) < all.size(first + queue[i]) + (queue[i] < hub)) hub = queue[i];
        for (const Id v : all[first + queue[i]]) {
          if (!std::exchange(is_seen[v - first], true)) queue.push_back(v - first);
        }
      }
      components.emplace_back(-std::ssize(queue), hub);
    }
    std::ranges::sort(components);
    for (size_t c = 1; c < components.size(); ++c) {
      if (std::ssize(steps) >= budget) return false;
      add(Pair::of(components[0].second, components[c].second));
    }
    return true;
  }

 private:
  std::vector<Pair> added_;  // sorted
};

}  // namespace relcore
