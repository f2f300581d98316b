// The vertices within some hops of a centre, by breadth-first search.
#pragma once

#include <utility>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore {

class BallSearch {
 public:
  BallSearch(const Rows& graph, int64_t hops)
      : graph_(graph), hops_(hops), last_centre_(graph.num_rows, -1) {}

  // In order of distance. Each centre may be asked for once.
  const std::vector<Id>& around(Id centre) {
    ball_.assign(1, centre);
    last_centre_[centre] = centre;
    size_t next = 0;
    for (int64_t hop = 0; hop < hops_ && next < ball_.size(); ++hop) {
      for (const size_t end = ball_.size(); next < end; ++next) {
        pacer_.step(graph_.size(ball_[next]));
        for (const Id v : graph_[ball_[next]]) {
          if (std::exchange(last_centre_[v], centre) != centre) ball_.push_back(v);
        }
      }
    }
    return ball_;
  }

 private:
  const Rows graph_;
  const int64_t hops_;
  std::vector<Id> last_centre_, ball_;
  Pacer pacer_;
};

}  // namespace relcore
