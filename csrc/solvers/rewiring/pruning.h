// Pruning (Appendix D.8): remove the most curved pair, with every tuple on it.
//
// A tuple of three or more entities also supports other pairs of the collapsed graph, which go
// when their last tuple does. The test for disconnection covers all that a removal takes away.
#pragma once

#include "solvers/rewiring/bridges.h"
#include "solvers/rewiring/greedy.h"

namespace relcore {

// One relation's tuples, grouped by receiver.
struct PrunableTuples {
  Rows by_receiver;
  const Id* index;  // [arity, tuples]
  int64_t arity;
  bool* is_kept;

  template <class F>
  void for_senders(Id tuple, F f) const {
    for (int64_t j = 1; j < arity; ++j) f(index[j * by_receiver.num_columns + tuple]);
  }
};

class Pruner {
 public:
  Pruner(const std::vector<PrunableTuples>& relations, bool may_disconnect)
      : relations_(relations), may_disconnect_(may_disconnect) {}

  template <class Scores>
  void run(Scores& scores, Id first, int64_t budget, std::vector<Step>& steps) {
    first_ = first;
    int64_t wasted = 0;
    side_.assign(scores.graph.num_vertices(), 0);
    for (Id edge; std::ssize(steps) < budget && (edge = most_urgent(scores)) >= 0;) {
      const Pair pair = scores.graph.ends[edge];
      const double curvature = -scores.queue.key(edge);
      scores.queue.set_asleep(edge, true);
      work_ = scores.graph.size(pair.u) + scores.graph.size(pair.v);
      drop_tuples(scores.graph, pair);
      const auto is_bridged = [&](Pair gone) {
        return stay_connected(scores.graph, gone, scores.pacer);
      };
      if (!may_disconnect_ && !std::ranges::all_of(lost_, is_bridged)) {
        for (bool* kept : dropped_) *kept = true;
        // Once refusals have cost as much as one search, that search rules out every bridge.
        if ((wasted += work_) > std::ssize(scores.graph.ends) + scores.graph.num_vertices()) {
          for_bridges(scores.graph, [&](Id bridge) { scores.queue.set_asleep(bridge, true); });
          wasted = 0;
        }
        continue;
      }
      for (const Pair gone : lost_) {
        scores.queue.set_asleep(scores.graph.edge(gone.u, gone.v), true);
        scores.remove(gone);
      }
      steps.push_back({pair, pair, curvature});
    }
  }

 private:
  // f(relation, tuple, receiver) for each kept tuple that one end receives from the other.
  template <class F>
  void for_tuples_on(Pair pair, F f) const {
    for (const Id receiver : {pair.u, pair.v}) {
      const Id sender = receiver == pair.u ? pair.v : pair.u;
      for (const PrunableTuples& relation : relations_) {
        for (const Id tuple : relation.by_receiver[first_ + receiver]) {
          bool is_on = false;
          relation.for_senders(tuple, [&](Id entity) { is_on |= entity == first_ + sender; });
          if (is_on && relation.is_kept[tuple]) f(relation, tuple, receiver);
        }
      }
    }
  }

  // Fills dropped_, and lost_ with the pairs that no tuple supports any more.
  void drop_tuples(const EditableGraph& graph, Pair pair) {
    dropped_.clear();
    lost_.assign(1, pair);
    for_tuples_on(pair, [&](const PrunableTuples& relation, Id tuple, Id receiver) {
      dropped_.push_back(&(relation.is_kept[tuple] = false));
      relation.for_senders(tuple, [&](Id entity) {
        if (graph.edge(receiver, entity - first_) >= 0)
          lost_.push_back(Pair::of(receiver, entity - first_));
      });
    });
    std::ranges::sort(lost_);
    lost_.erase(std::unique(lost_.begin(), lost_.end()), lost_.end());
    std::erase_if(lost_, [&](Pair other) {
      bool is_supported = false;
      for_tuples_on(other, [&](const PrunableTuples&, Id, Id) { is_supported = true; });
      return is_supported;
    });
  }

  // Searches from both ends in turn, so a bridge costs only its smaller side.
  bool stay_connected(const EditableGraph& graph, Pair pair, Pacer& pacer) {
    queues_[0].assign(1, pair.u), queues_[1].assign(1, pair.v);
    side_[pair.u] = 1, side_[pair.v] = 2;
    size_t next[2] = {};
    int64_t work[2] = {};
    bool have_met = false;
    while (!have_met && next[0] < queues_[0].size() && next[1] < queues_[1].size()) {
      const int s =
          work[1] + graph.size(queues_[1][next[1]]) < work[0] + graph.size(queues_[0][next[0]]);
      const Id u = queues_[s][next[s]++];
      work[s] += graph.size(u);
      for (const Id v : graph[u]) {
        if (side_[v] == s + 1 || std::ranges::binary_search(lost_, Pair::of(u, v))) continue;
        if ((have_met = side_[v] != 0)) break;
        side_[v] = s + 1, queues_[s].push_back(v);
      }
    }
    for (const std::vector<Id>& queue : queues_) {
      for (const Id v : queue) side_[v] = 0;
    }
    pacer.step(work[0] + work[1]), work_ += work[0] + work[1];
    return have_met;
  }

  const std::vector<PrunableTuples>& relations_;
  bool may_disconnect_;
  Id first_ = 0;
  int64_t work_ = 0;  // on the current pair
  std::vector<bool*> dropped_;
  std::vector<Pair> lost_;
  std::vector<int8_t> side_;
  std::vector<Id> queues_[2];
};

}  // namespace relcore
