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

class Walks {
 public:
  static constexpr int kStarts = 16;
  using Block = Lanes<double, kStarts>;
  static constexpr int kBytesPerVertex = 2 * sizeof(Block) + sizeof(Id) + 1;

  // `largest` bounds a graph's vertices. A vertex's share is 1 over its degree, or 0.
  Walks(const Rows& graph, const double* shares, int64_t largest)
      : graph_(graph),
        shares_(shares),
        now_(largest),
        next_(largest),
        ball_(largest + 1),
        is_reached_(largest) {}

  // Fills the rows of `out`, [vertices, steps], from `start` on, for the graph on [first, last).
  void run(Id first, Id last, Id start, int64_t steps, float* out) {
    const int count = smaller(kStarts, last - start);
    double grid[kStarts] = {}, sums[kStarts];
    first_ = first, size_ = last - first, reached_ = searched_ = 0;
    for (int i = 0; i < count; ++i) {
      const Id v = start + i;
      double unit[kStarts] = {};
      unit[i] = 1;
      now_[v - first] = rounded(Block::load(unit) * shares_[v], Block::all(1));
      grid[i] = 1.0 / std::bit_floor<uint64_t>(larger<int64_t>(graph_.size(v), 1));
      reach(v - first);
    }
    for (int64_t t = 0; t < steps; t += 2) {
      grow();
      Block returns[2];
      step(Block::load(grid), returns);
      for (int64_t j = t; j < smaller(t + 2, steps); ++j) {
        returns[j - t].store(sums);
        for (int i = 0; i < count; ++i)
          out[(start + i) * steps + j] = static_cast<float>(sums[i] * graph_.size(start + i));
      }
    }
    for (Id i = 0; i < reached_; ++i)
      now_[ball_[i]] = next_[ball_[i]] = Block::all(0), is_reached_[ball_[i]] = false;
  }

 private:
  // To a multiple of 2^-52 times `top`, a power of two that no sum exceeds.
  static Block rounded(const Block& value, const Block& top) { return (value + top) - top; }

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
  void step(const Block top, Block* returns) {
    const Block* now = now_.data();
    Block odd = Block::all(0), even = odd;
    for (Id i = 0; i < reached_; ++i) {
      const Id v = ball_[i];
      Block chance = Block::all(0);
      for (const Id u : graph_[first_ + v]) chance += now[u - first_];
      const Block share = rounded(chance * shares_[first_ + v], Block::all(1));
      odd += rounded(chance * now[v], top);
      even += rounded(chance * share, top);
      next_[v] = share;
    }
    returns[0] = odd, returns[1] = even;
    now_.swap(next_);
    pacer_.step(kStarts * int64_t{reached_});
  }

  const Rows graph_;
  const double* shares_;
  std::vector<Block> now_, next_;  // zero outside the ball
  std::vector<Id> ball_;
  std::vector<uint8_t> is_reached_;
  Id first_ = 0, size_ = 0, reached_ = 0, searched_ = 0;
  Pacer pacer_;
};

}  // namespace relcore
