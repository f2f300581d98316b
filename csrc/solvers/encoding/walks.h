// The chance that a random walk is back at its start, for a block of starts at once.
//
// With p_t the distribution after t steps from v, that chance after a + b steps is
// d_v Σ_u p_a(u) p_b(u) / d_u. So walks go half the way, and touch only the ball of that radius.
//
// Every summand is first rounded to a grid on which sums are exact. No result then depends on the
// order of a sum, and equal neighbourhoods give equal bits.
#pragma once

#include <bit>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore {

// Lists the graph on [first, last) depth first, so that a block's starts have similar balls.
inline void list_nearby(const Rows& graph, Id first, Id last, Id* order) {
  std::vector<bool> is_listed(last - first);
  std::vector<Id> waiting;
  const auto list = [&](Id v) {
    if (is_listed[v - first]) return;
    is_listed[v - first] = true, *order++ = v;
    waiting.push_back(v);
  };
  for (Id root = first; root < last; ++root) {
    for (list(root); !waiting.empty();) {
      const Id v = waiting.back();
      waiting.pop_back();
      for (const Id u : graph[v]) list(u);
    }
  }
}

class Walks {
 public:
  static constexpr int kStarts = 16;
  using Block = Lanes<double, kStarts>;
  static constexpr int kBytesPerVertex = 2 * sizeof(Block) + sizeof(Id) + 1;

  // `largest` bounds a graph's vertices. A vertex's share is 1 over its degree, or 0.
  Walks(const Rows& graph, const double* shares, int64_t largest)
      : graph_(graph),
        shares_(shares),
        now_(largest * kStarts),
        next_(largest * kStarts),
        ball_(largest + 1),
        is_reached_(largest) {}

  // Fills the starts' rows of `out`, [vertices, steps]. They lie in the graph on [first, last).
  void run(Id first, Id last, const Id* starts, int64_t count, int64_t steps, float* out) {
    double grid[kStarts] = {}, degrees[kStarts], sums[2][kStarts];
    first_ = first, size_ = last - first, reached_ = searched_ = 0;
    for (int i = 0; i < count; ++i) {
      const Id v = starts[i];
      now_[int64_t{v - first} * kStarts + i] = (shares_[v] + 1) - 1;
      grid[i] = 1.0 / std::bit_floor<uint64_t>(larger<int64_t>(graph_.size(v), 1));
      degrees[i] = static_cast<double>(graph_.size(v));
      reach(v - first);
    }
    for (int64_t t = 0; t < steps; t += 2) {
      grow();
      step(grid, sums);
      for (int64_t j = t; j < smaller(t + 2, steps); ++j) {
        for (int i = 0; i < count; ++i)
          out[starts[i] * steps + j] = static_cast<float>(sums[j - t][i] * degrees[i]);
      }
    }
    for (Id i = 0; i < reached_; ++i) {
      const int64_t v = ball_[i];
      Block::all(0).store(&now_[v * kStarts]), Block::all(0).store(&next_[v * kStarts]);
      is_reached_[v] = false;
    }
  }

 private:
  // To a multiple of 2^-52 times `top`, a power of two that no sum exceeds.
  RELCORE_INLINE static Block rounded(const Block& value, const Block& top) {
    return (value + top) - top;
  }

  void reach(Id v) {
    ball_[reached_] = v;
    reached_ += !is_reached_[v];
    is_reached_[v] = true;
  }

  void grow() {
    if (searched_ == size_) return;
    if (2 * reached_ >= size_) {  // then all of the graph in its own order is quicker
      for (Id v = 0; v < size_; ++v) ball_[v] = v;
      reached_ = searched_ = size_;
    }
    for (const Id end = reached_; searched_ < end; ++searched_)
      for (const Id u : graph_[first_ + ball_[searched_]]) reach(u - first_);
  }

  // now_ holds p_t / d. This moves it on, and gives the sums for 2t + 1 and 2t + 2 steps.
  void step(const double* grid, double (*sums)[kStarts]) {
    const double* now = now_.data();
    double* next = next_.data();
    Block odd = Block::all(0), even = Block::all(0);
    for (Id i = 0; i < reached_; ++i) {
      const int64_t v = ball_[i];
      Block chance = Block::all(0);
      for (const int64_t u : graph_[first_ + v])
        chance += Block::load(now + (u - first_) * kStarts);
      odd += rounded(chance * Block::load(now + v * kStarts), Block::load(grid));
      const Block share = rounded(chance * shares_[first_ + v], Block::all(1));
      share.store(next + v * kStarts);
      even += rounded(chance * share, Block::load(grid));
    }
    odd.store(sums[0]), even.store(sums[1]);
    now_.swap(next_);
    pacer_.step(kStarts * int64_t{reached_});
  }

  const Rows graph_;
  const double* shares_;
  std::vector<double> now_, next_;  // [vertices, kStarts], zero outside the ball
  std::vector<Id> ball_;
  std::vector<uint8_t> is_reached_;
  Id first_ = 0, size_ = 0, reached_ = 0, searched_ = 0;
  Pacer pacer_;
};

}  // namespace relcore
