// The vertices of packed graphs in blocks of nearby ones, which walk together as vector lanes.
#pragma once

#include <numeric>

#include "backends/cpu/backend.h"
#include "ops/call.h"
#include "solvers/encoding/walks.h"

namespace relcore {

// Threads take blocks, so they share one large graph as they do many small ones.
class StartBlocks {
 public:
  int64_t largest = 0;  // of the graphs

  struct Block {
    Id first, last;  // the graph's vertices
    const Id* starts;
    int count;
  };

  // Graphs of over `large` vertices are put in an order that keeps neighbours together.
  StartBlocks(const Rows& graph, Span<const Offset> ptr, int size, int64_t large)
      : order_(graph.num_rows), large_(large) {
    std::iota(order_.begin(), order_.end(), 0);
    for (int64_t g = 0; g + 1 < ptr.size(); ++g) {
      const Id first = static_cast<Id>(ptr[g]), last = static_cast<Id>(ptr[g + 1]);
      largest = larger<int64_t>(largest, last - first);
      if (last - first > large) list_nearby(graph, first, last, &order_[first]);
      for (int64_t v = first; v < last; v += size)
        blocks_.push_back({first, last, &order_[v], smaller<int>(size, last - v)});
    }
  }

  // f(block, state), with a state from make() for each thread.
  template <class Make, class F>
  void for_each(const Call<Cpu>& call, int64_t bytes_per_vertex, Make make, F f) const {
    const int64_t count = std::ssize(blocks_), grain = largest > large_ ? 1 : 32;
    call.memory.require_room(1.0 * bytes_per_vertex * largest * cpu::workers_for(count, grain),
                             "Use fewer threads", "Working space");
    call.for_each_with(
        count, grain, [&](int) { return make(); },
        [&](int64_t i, auto& state) { f(blocks_[i], state); });
  }

 private:
  std::vector<Id> order_;
  std::vector<Block> blocks_;
  int64_t large_;
};

}  // namespace relcore
