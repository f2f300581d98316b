// Cliques of three or more vertices, of any size, in lexicographic order from their least vertex.
#pragma once

#include <vector>

#include "core/interrupt.h"
#include "kernels/lifting/triangles.h"

namespace relcore {

class CliqueSearch {
 public:
  CliqueSearch(const Graph& graph, int64_t max_size) : graph_(graph), common_(max_size) {}

  template <class Emit>
  void from(Id root, Emit emit) {
    clique_.assign(1, root);
    extend(graph_.above(root), emit);
  }

 private:
  // `candidates` are the later vertices adjacent to the whole clique.
  template <class Emit>
  void extend(Span<const Id> candidates, Emit& emit) {
    pacer_.step(1 + candidates.size());
    for (const Id* next = candidates.first; next < candidates.last; ++next) {
      clique_.push_back(*next);
      if (clique_.size() > 2) emit(Span<const Id>{clique_.data(), clique_.data() + clique_.size()});
      if (clique_.size() < common_.size()) {
        std::vector<Id>& common = common_[clique_.size()];
        common.clear();
        intersect({next + 1, candidates.last}, graph_.above(*next),
                  [&](const Id* v, const Id*) { common.push_back(*v); });
        extend({common.data(), common.data() + common.size()}, emit);
      }
      clique_.pop_back();
    }
  }

  const Graph graph_;
  std::vector<std::vector<Id>> common_;
  std::vector<Id> clique_;
  Pacer pacer_;
};

}  // namespace relcore
