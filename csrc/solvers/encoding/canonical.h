// An order of a small graph's vertices that does not depend on their numbers.
//
// Colours are refined until they are stable. While some are shared, one vertex of such a class gets
// a colour of its own, and refinement goes on. It is the vertex that leaves the least hash, so only
// vertices that look alike even then are taken by number. In all but contrived graphs, those are
// images of each other under a symmetry, and the choice does not matter.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "core/random.h"
#include "core/rows.h"

namespace relcore {

class CanonicalOrder {
 public:
  using Colours = std::vector<uint64_t>;

  std::vector<Id> order;
  uint64_t hash = 0;  // of the coloured graph

  // From the colours that the vertices start with, which are overwritten.
  void find(const Rows& graph, Colours& colours) {
    const int64_t n = graph.num_rows;
    order.resize(n);
    std::iota(order.begin(), order.end(), 0);
    work_ = 0;
    hash = refine(graph, colours, count_colours(colours));
    for (int64_t turn = 0; turn < n; ++turn) {
      const int64_t count = count_colours(colours);
      if (count == n) break;
      const uint64_t shared = least_shared_;
      best_.clear();
      for (Id v = 0; v < n; ++v) {
        if (colours[v] != shared) continue;
        trial_ = colours;
        trial_[v] = scramble(shared + 1);
        const uint64_t left = refine(graph, trial_, count + 1);
        if (best_.empty() || left < hash) hash = left, best_.swap(trial_);
        if (work_ > n * n * n + kFreeWork) break;  // comparing must not outweigh the eigenvectors
      }
      colours.swap(best_);
    }
    std::sort(order.begin(), order.end(),
              [&](Id u, Id v) { return std::pair(colours[u], u) < std::pair(colours[v], v); });
  }

 private:
  static constexpr int64_t kFreeWork = 1 << 16;

  // Returns a hash of the stable colours.
  uint64_t refine(const Rows& graph, Colours& colours, int64_t count) {
    next_.resize(colours.size());
    for (int64_t before = 0; count > before;) {
      for (int64_t v = 0; v < graph.num_rows; ++v) {
        uint64_t heard = scramble(colours[v]) + 1;
        for (const Id u : graph[v]) heard += colours[u];
        next_[v] = scramble(heard);
      }
      colours.swap(next_);
      before = count, count = count_colours(colours);
      work_ += graph.num_rows + graph.num_slots;
    }
    return std::accumulate(colours.begin(), colours.end(), uint64_t{0});
  }

  int64_t count_colours(const Colours& colours) {
    table_.assign(std::bit_ceil(8 * colours.size()), -1);
    const uint64_t mask = table_.size() - 1;
    int64_t count = 0;
    least_shared_ = UINT64_MAX;
    for (Id v = 0; v < std::ssize(colours); ++v) {
      uint64_t slot = colours[v] & mask;
      while (table_[slot] >= 0 && colours[table_[slot]] != colours[v]) slot = (slot + 1) & mask;
      count += table_[slot] < 0;
      if (table_[slot] >= 0) least_shared_ = smaller(least_shared_, colours[v]);
      table_[slot] = v;
    }
    return count;
  }

  Colours next_, trial_, best_;
  std::vector<Id> table_;
  uint64_t least_shared_ = 0;
  int64_t work_ = 0;
};

}  // namespace relcore
