// The answers of a Neighbourhood for one edge near a hub, found without walking the hub's edges.
//
// Each bit is looked up when asked for, by bisection. If the centre is the hub, nearly all of its
// neighbours look alike from the other end, so one of them stands for the rest.
#pragma once

#include <algorithm>

#include "solvers/curvature/neighbourhood.h"

namespace relcore {

template <class Adjacency>
class EdgeView {
 public:
  explicit EdgeView(const Adjacency& graph) : graph(graph) {}

  const Adjacency& graph;
  Pacer pacer;

  // Focuses on the edge ab and returns the end that is not the centre, or -1 where a
  // Neighbourhood costs less.
  Id focus(Id a, Id b) {
    if (outranks(graph, b, a)) std::swap(a, b);
    centre_ = a;
    if (!(degree() < kLeastHub ? list_all(b) : list_those_near(b))) return -1;
    bits_.resize(words());
    return b;
  }

  Id centre() const { return centre_; }
  int64_t degree() const { return graph.size(centre_); }
  int64_t num_listed() const { return std::ssize(listed_); }
  int64_t words() const { return num_listed() / 64 + 1; }
  Id vertex(int64_t bit) const { return bit < num_listed() ? listed_[bit] : centre_; }
  Id bit_of(Id v) const {
    const auto last = listed_.end() - (num_listed() < degree());
    const auto place = std::lower_bound(listed_.begin(), last, v);
    return v == centre_ ? num_listed() : place < last && *place == v ? place - listed_.begin() : -1;
  }

  // Both are valid until the next call of either.
  const Word* beside(Id z) {
    return where([&](Id x) { return are_adjacent(x, z); });
  }
  const Word* two_steps_from(Id z) {
    const bool is_member = bit_of(z) >= 0;  // then the centre leads to every other member
    return where([&](Id x) {
      const auto [low, high] = graph.size(x) < graph.size(z) ? std::pair{x, z} : std::pair{z, x};
      return is_member || std::any_of(graph[low].begin(), graph[low].end(),
                                      [&, high = high](Id y) { return are_adjacent(y, high); });
    });
  }

 private:
  static constexpr int kLeastHub = 128, kLookupCost = 8;

  bool are_adjacent(Id a, Id b) const {
    if (graph.size(b) < graph.size(a)) std::swap(a, b);
    return std::binary_search(graph[a].begin(), graph[a].end(), b);
  }

  template <class Test>
  const Word* where(Test test) {
    std::ranges::fill(bits_, 0);
    for (int64_t i = 0; i <= num_listed(); ++i) bits_[i / 64] |= Word{test(vertex(i))} << i % 64;
    pacer.step(kLookupCost * num_listed());
    return bits_.data();
  }

  // For a quiet centre beside a hub. A Neighbourhood would serve all of the centre's edges.
  bool list_all(Id v) {
    int64_t walked = 0;
    for (const Id x : graph[centre_]) walked += graph.size(x);
    if (walked < kLeastHub + kLookupCost * degree() * degree() * graph.size(v)) return false;
    listed_.assign(graph[centre_].begin(), graph[centre_].end());
    return true;
  }

  // For a hub as the centre: its neighbours that v's come nearer to than through the hub.
  bool list_those_near(Id v) {
    int64_t budget = degree() / kLookupCost - graph.size(v);
    for (const Id y : graph[v]) {
      if (y != centre_ && (budget -= graph.size(y)) < 0) return false;
    }
    listed_.assign(1, v);
    const auto offer = [&](Id x) {
      const bool is_member = are_adjacent(x, centre_);
      if (is_member) listed_.push_back(x);
      return is_member;
    };
    for (const Id y : graph[v]) {
      if (y == centre_) continue;
      const bool is_member = offer(y);
      for (const Id z : graph[y]) {
        offer(z);
        if (is_member) continue;
        if ((budget -= graph.size(z)) < 0) return false;
        for (const Id beyond : graph[z]) offer(beyond);
      }
    }
    std::ranges::sort(listed_);
    listed_.erase(std::unique(listed_.begin(), listed_.end()), listed_.end());
    if (num_listed() * graph.size(v) > degree() / 2) return false;
    const Id* stand_in = graph[centre_].begin();
    for (const Id member : listed_) stand_in += *stand_in == member;
    listed_.push_back(*stand_in);
    return true;
  }

  Id centre_ = -1;
  std::vector<Id> listed_;
  std::vector<Word> bits_;
};

}  // namespace relcore
