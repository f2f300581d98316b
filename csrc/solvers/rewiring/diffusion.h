// DIGL (Gasteiger et al. 2019): the largest entries in each row of a (I - (1 - a) Â)⁻¹, where
// Â = D^-½ (A + I) D^-½.
//
// A row is personalised PageRank, rescaled by the degrees. Sixteen nearby sources are the lanes of
// one push, which goes on wherever a residual is over eps times the degree. Pushing a little more
// than the residual (successive over-relaxation) needs a fraction of the rounds.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore {

class Diffusion {
 public:
  static constexpr int kStarts = 16;
  using Block = Lanes<float, kStarts>;
  static constexpr int kBytesPerVertex = 2 * sizeof(Block) + 4 * sizeof(Id) + 1;

  Diffusion(const Rows& graph, int64_t largest, double alpha)
      : graph_(graph),
        alpha_(static_cast<float>(alpha)),
        boost_(static_cast<float>(2 / (1 + std::sqrt(alpha * (2 - alpha))))),
        residual_(largest, Block::all(0)),
        mass_(largest, Block::all(0)),
        state_(largest),
        round_(largest + 1),
        next_round_(largest + 1) {}

  // Calls keep(source, write) for each source. write(senders, weights) lists its k largest by
  // rising sender, and returns their number.
  template <class Keep>
  void run(Id first, const Id* sources, int count, int64_t k, float eps, Keep keep) {
    first_ = first, touched_.clear();
    float roots[kStarts] = {};
    for (int i = 0; i < count; ++i) {
      float start[kStarts] = {};
      const Id v = sources[i] - first;
      start[i] = 1, roots[i] = alpha_ * std::sqrt(degree(v));
      residual_[v] = Block::load(start), state_[v] = kWaiting;
      touched_.push_back(v), round_[i] = v;
    }
    push_all(count, eps);
    for (const Id v : touched_)
      mass_[v] = (mass_[v] + residual_[v]) * Block::load(roots) * (1 / std::sqrt(degree(v)));
    select(sources, count, k, keep);
    for (const Id v : touched_) residual_[v] = mass_[v] = Block::all(0), state_[v] = kUntouched;
  }

 private:
  using Vector = Block::Vector;
  using Counts = Lanes<int32_t, kStarts>;
  enum State : uint8_t { kUntouched, kSettled, kWaiting };

  float degree(Id v) const { return static_cast<float>(graph_.size(first_ + v) + 1); }

  static bool any_above(const Block& block, float bound) {
    Block::Bits hits{};
    for (const Vector part : block.part) hits |= (part > bound) | (part < -bound);
    uint64_t words[sizeof hits / 8], any = 0;
    memcpy(words, &hits, sizeof hits);
    for (const uint64_t word : words) any |= word;
    return any;
  }

  // Each round looks at the vertices that the last one has changed.
  void push_all(size_t waiting, float eps) {
    for (bool is_first = true; waiting; round_.swap(next_round_), is_first = false) {
      for (const Id v : Span<Id>{round_.data(), round_.data() + std::exchange(waiting, 0)}) {
        const float d = degree(v);
        const Block own = residual_[v];
        state_[v] = kSettled;
        if (!is_first && !any_above(own, eps * d)) continue;
        const Block moved = own * (boost_ * d / (d - 1 + alpha_));  // with all turns of the loop
        const Block share = moved * ((1 - alpha_) / d);
        mass_[v] += moved, residual_[v] = own * (1 - boost_);
        state_[v] = kWaiting, next_round_[waiting++] = v;
        for (const Id neighbour : graph_[first_ + v]) {
          const Id u = neighbour - first_;
          const State state = std::exchange(state_[u], kWaiting);
          residual_[u] += share;
          if (state == kUntouched) touched_.push_back(u);
          next_round_[waiting] = u, waiting += state != kWaiting;
        }
        pacer_.step(static_cast<int64_t>(d));
      }
    }
  }

  static Counts bits_of(const Block& block) { return std::bit_cast<Counts>(block); }

  Counts count_from(const Counts& bound, const std::vector<Id>& rows) const {
    Counts count = Counts::all(0);
    const auto add = [](auto sum, auto value, auto low) { return sum - (value >= low); };
    for (const Id v : rows) count = Counts::map(add, count, bits_of(mass_[v]), bound);
    return count;
  }

  void drop_rows_below(const Counts& bound, std::vector<Id>& rows) const {
    const auto reaches = [](auto value, auto low) { return value >= low; };
    std::erase_if(rows,
                  [&](Id v) { return !Counts::map(reaches, bits_of(mass_[v]), bound).sum(); });
  }

  // Positive floats rise with their bits, so each lane's k-th largest is found bit by bit. The
  // last bits are rounding, and left out so that equal entries tie.
  template <class Keep>
  void select(const Id* sources, int count, int64_t k, Keep keep) {
    constexpr int kNoise = 6;
    std::vector<Id>& rows = kept_ = touched_;
    Counts bound = Counts::all(0);
    const int32_t wanted = static_cast<int32_t>(smaller<int64_t>(k, kMaxId));
    for (int bit = 29; bit >= kNoise && std::ssize(touched_) > k; --bit) {
      const Counts higher = bound + (1 << bit);
      bound = Counts::map([=](auto n, auto high, auto low) { return n >= wanted ? high : low; },
                          count_from(higher, rows), higher, bound);
      if (bit == 24 || bit == 21) drop_rows_below(bound, rows);
    }
    bound = Counts::map([](auto low) { return low + ((low == 0) & 1); }, bound);
    std::ranges::sort(rows);
    int32_t lows[kStarts], above[kStarts];
    bound.store(lows), count_from(bound + (1 << kNoise), rows).store(above);
    const float* values = reinterpret_cast<const float*>(mass_.data());
    for (int i = 0; i < count; ++i) {
      int64_t ties = k - above[i];
      keep(sources[i], [&](Id* senders, float* weights) {
        int64_t kept = 0;
        for (const Id v : rows) {
          const float value = values[int64_t{v} * kStarts + i];
          const int32_t bits = std::bit_cast<int32_t>(value);
          if (bits < lows[i] || (bits < lows[i] + (1 << kNoise) && ties-- <= 0)) continue;
          if (kept < k) senders[kept] = first_ + v, weights[kept++] = value;
        }
        return kept;
      });
    }
  }

  const Rows graph_;
  const float alpha_, boost_;
  Id first_ = 0;
  std::vector<Block> residual_, mass_;
  std::vector<State> state_;
  std::vector<Id> touched_, round_, next_round_, kept_;
  Pacer pacer_;
};

}  // namespace relcore
