// Chordless cycles, each found once from its root: its vertex of highest degree.
//
// A depth-first search grows induced paths from the root through vertices that the root outranks.
// A vertex is a candidate only at the depth where the path first comes beside it, so no chord can
// form. Distances to the root cut off paths that could not close in time. A long path can also wall
// itself off from the root, so once rings stop coming, each step first looks for a way back.
#pragma once

#include <memory>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore {

// Degrees in the 2-core, and 0 outside it, where no cycle runs.
inline void peel_trees(const Rows& graph, Id first, Id last, Id* degree) {
  for (Id v = first; v < last; ++v) degree[v] = static_cast<Id>(graph.size(v));
  for (Id start = first; start < last; ++start) {
    for (Id leaf = start; degree[leaf] == 1;) {
      degree[leaf] = 0;
      const Id* parent = graph[leaf].begin();
      while (degree[*parent] == 0) ++parent;
      --degree[leaf = *parent];
    }
  }
}

class RingSearch {
 public:
  RingSearch(const Graph& graph, const Id* core_degree, int64_t max_size)
      : graph_(graph),
        degree_(core_degree),
        max_size_(static_cast<Id>(max_size)),
        distance_(graph.num_rows),
        reached_(new Id[graph.num_rows + 1]) {}

  // emit(vertices) for each ring, in cyclic order from the root.
  template <class Emit>
  void from(Id root, Emit emit) {
    if (degree_[root] < 2 || !measure_distances(root)) return;
    path_.assign(1, root);
    for (int64_t i = 0; i + 1 < num_first_; ++i) {
      // Of a ring's two directions, take the one that leaves through the earlier neighbour.
      const Id first = reached_[i];
      distance_[first] = kClosed;
      enter(first, emit);
      while (!frames_.empty()) {
        Frame& frame = frames_.back();
        if (frame.next == std::ssize(candidates_)) {
          leave();
          continue;
        }
        const Id next = candidates_[frame.next++];
        const Id distance = -distance_[next];
        if (distance > 1 && std::ssize(path_) + distance <= max_size_ && may_close(next))
          enter(next, emit);
      }
    }
    for (int64_t i = 0; i < num_reached_; ++i) distance_[reached_[i]] = kClosed;
  }

 private:
  // distance_ is positive for a free vertex, and negated while the path is beside it.
  static constexpr Id kClosed = 0;
  static constexpr int kShortRest = 5, kPatience = 64;

  struct Frame {
    int64_t first, next;  // this depth's candidates
  };

  bool measure_distances(Id root) {
    const Id own = degree_[root];
    Id *distance = distance_.data(), *reached = reached_.get();
    int64_t count = 0;
    const auto visit = [&](Id u, Id steps) {
      for (const Id v : graph_[u]) {
        const bool is_below = (degree_[v] > 0) & (degree_[v] < own + (v > root));
        if (is_below & (distance[v] == kClosed)) distance[v] = steps, reached[count++] = v;
      }
    };
    visit(root, 1);
    if ((num_first_ = count) < 2) {
      if (count) distance[reached[0]] = kClosed;
      return false;
    }
    for (int64_t i = 0; i < count && distance[reached[i]] < max_size_ / 2; ++i)
      visit(reached[i], distance[reached[i]] + 1);
    pacer_.step(num_reached_ = count);
    return true;
  }

  bool may_close(Id tip) {
    const int64_t room = max_size_ - std::ssize(path_) - 1;
    return room <= kShortRest || ++barren_steps_ <= kPatience || has_way_back(tip, room);
  }

  // Whether at most `room` free vertices lead to the root. A shortest such way has no chord.
  [[gnu::noinline]] bool has_way_back(Id tip, int64_t room) {
    bool is_found = false;
    searched_.assign(1, tip);
    for (size_t i = 0; i < searched_.size() && !is_found; --room) {
      for (const size_t end = searched_.size(); i < end && !is_found; ++i) {
        for (const Id v : graph_[searched_[i]]) {
          if (distance_[v] <= 0 || distance_[v] > room) continue;
          is_found |= distance_[v] == 1;
          distance_[v] *= -1;
          searched_.push_back(v);
        }
      }
    }
    for (size_t i = 1; i < searched_.size(); ++i) distance_[searched_[i]] *= -1;
    pacer_.step(std::ssize(searched_));
    return is_found;
  }

  template <class Emit>
  void enter(Id tip, Emit& emit) {
    path_.push_back(tip);
    frames_.push_back({std::ssize(candidates_), std::ssize(candidates_)});
    pacer_.step(graph_.size(tip));
    // A vertex too far away now is too far at any greater depth, so it needs no mark.
    const uint32_t room = max_size_ - static_cast<Id>(path_.size());
    for (const Id v : graph_[tip]) {
      const Id distance = distance_[v];
      if (static_cast<uint32_t>(distance - 1) >= room) continue;
      distance_[v] = -distance;
      candidates_.push_back(v);
      if (distance > 1) continue;
      barren_steps_ = 0;
      path_.push_back(v);
      emit(Span<const Id>{path_.data(), path_.data() + path_.size()});
      path_.pop_back();
    }
  }

  void leave() {
    for (; std::ssize(candidates_) > frames_.back().first; candidates_.pop_back()) {
      distance_[candidates_.back()] *= -1;
    }
    frames_.pop_back();
    path_.pop_back();
  }

  const Graph graph_;
  const Id* degree_;
  const Id max_size_;
  int64_t num_first_ = 0, num_reached_ = 0, barren_steps_ = 0;
  std::vector<Id> distance_;
  std::unique_ptr<Id[]> reached_;
  std::vector<Id> path_, candidates_, searched_;
  std::vector<Frame> frames_;
  Pacer pacer_;
};

}  // namespace relcore
