// Adds, one at a time, the vertex pair that most raises the weakest influences at a given depth.
//
// P is B / 2γ, with the added pairs as one more row-normalised relation. The cost of a graph is
// Σ (P^depth[u, v])^-½ over the aimed pairs, a soft minimum in which a pair out of reach outweighs
// a thousand of the weakest. Up to 64 receivers and 64 senders, drawn afresh at each step, are the
// lanes of two walks, against the messages and along them. Their lower powers predict the effect of
// any pair, from the walks that cross it once.
#pragma once

#include <array>
#include <bit>

#include "core/interrupt.h"
#include "core/random.h"
#include "solvers/rewiring/hearing.h"

namespace relcore {

class Strengthening {
 public:
  std::vector<Pair> added;

  Strengthening(const Hearing& graph, int64_t depth) : graph_(graph), depth_(depth) {}

  double bytes() const { return 2.0 * sizeof(float) * most_probes() * depth_ * graph_.size; }

  void start(const std::vector<Pair>& pairs) {
    added.clear(), sorted_.clear(), added_degree_.assign(graph_.size, 0), scanned_ = 0;
    for (const Pair pair : pairs) add(pair);
    for (const End end : kEnds) {
      Walk& walk = walks_[end];
      walk.probes = graph_.aimed[end];
      walk.count = smaller<int>(most_probes(), static_cast<int>(walk.probes.size()));
      walk.width = larger<int>(16, std::bit_ceil<unsigned>(walk.count));
    }
  }

  // Returns false if no pair is free.
  template <class Loops>
  bool step(Random& random, const Loops& loops) {
    for (const End end : kEnds) take_powers(end, random, loops);
    take_costs();
    best_ = {}, tried_.clear();
    const int64_t n = std::ssize(graph_.vertices);
    if (0.5 * n * n * walks_[kReceivers].count * walks_[kSenders].width <= kExhaustive) {
      for (int64_t a = 0; a < n; ++a) {
        for (int64_t b = a + 1; b < n; ++b) consider(graph_.vertices[a], graph_.vertices[b]);
      }
    } else {
      for (int draw = 0; draw < kDraws; ++draw) consider_around_weak_pair(random);
      if (!best_) consider_first_free();
      if (best_) climb(random);
    }
    if (best_) add(best_);
    pacer_.step(16 * depth_ * graph_.extent());
    return bool(best_);
  }

 private:
  static constexpr int kProbes = 64, kDraws = 3, kLevels = 4, kNeighbours = 6, kClimbs = 3;
  static constexpr double kExhaustive = 32768;  // entries to predict
  static constexpr float kTiny = 1e-30f;        // far enough from the slow subnormal numbers

  struct Walk {
    std::vector<Id> probes;  // the first `count` are the lanes
    int count = 0, width = 0;
    std::vector<float> powers;
  };

  // x^(-1/2) and x^(1/8) within a few percent, from the bits of x; the same on every processor.
  template <int N>
  using Floats = Lanes<float, N>;
  template <int N>
  static Floats<N> inverse_root(const Floats<N>& x) {
    using Vector = typename Floats<N>::Vector;
    using Bits = typename Floats<N>::Bits;
    return Floats<N>::map([](Vector v) { return Vector(0x5f3759df - (Bits(v) >> 1)); }, x);
  }
  template <int N>
  static Floats<N> eighth_root(const Floats<N>& x) {
    using Vector = typename Floats<N>::Vector;
    using Bits = typename Floats<N>::Bits;
    return Floats<N>::map([](Vector v) { return Vector(0x37900000 + (Bits(v) >> 3)); }, x);
  }

  template <class F>
  static auto with_width(int width, F f) {
    return width == 16 ? f(Floats<16>{}) : width == 32 ? f(Floats<32>{}) : f(Floats<64>{});
  }

  int most_probes() const { return graph_.size > 16384 ? kProbes / 2 : kProbes; }
  float* power(End end, int64_t k, Id entity) {
    return &walks_[end].powers[(k * graph_.size + entity) * walks_[end].width];
  }

  void add(Pair pair) {
    added.push_back(pair), sorted_.insert(std::ranges::lower_bound(sorted_, pair), pair);
    ++added_degree_[pair.u], ++added_degree_[pair.v];
  }

  template <class L>
  L stepped(End end, const float* before, Id u) const {
    L sum = L::load(before + int64_t{u} * L::kSize) * graph_.stay;
    for (const auto [v, weight] : graph_.links(end, u))
      sum += L::load(before + int64_t{v} * L::kSize) * weight;
    using Vector = typename L::Vector;
    return L::map([](Vector x) { return x < kTiny ? Vector{} : x; }, sum);
  }

  // The powers from 0 to depth - 1.
  template <class Loops>
  void take_powers(End end, Random& random, const Loops& loops) {
    Walk& walk = walks_[end];
    const int64_t all = std::ssize(walk.probes);
    for (int i = 0; walk.count < all && i < walk.count; ++i)
      std::swap(walk.probes[i], walk.probes[i + random.below(all - i)]);
    walk.powers.resize(depth_ * graph_.size * walk.width);
    std::fill_n(walk.powers.begin(), int64_t{graph_.size} * walk.width, 0.0f);
    for (int i = 0; i < walk.count; ++i) power(end, 0, walk.probes[i])[i] = 1;
    with_width(walk.width, [&]<class L>(L) {
      for (int64_t k = 1; k < depth_; ++k) {
        const float* before = power(end, k - 1, 0);
        float* after = power(end, k, 0);
        loops.for_each(
            graph_.size,
            [=, this](int64_t u) { stepped<L>(end, before, Id(u)).store(after + u * L::kSize); },
            2048);
        for (const auto [a, b] : added) {
          for (const auto [to, from] : {Pair{a, b}, Pair{b, a}}) {
            const float weight = graph_.unit / added_degree_[end == kSenders ? to : from];
            (L::load(power(end, k, to)) + L::load(power(end, k - 1, from)) * weight)
                .store(power(end, k, to));
          }
        }
      }
    });
  }

  // The last power, among the probes alone, and its costs.
  void take_costs() {
    const Walk &receivers = walks_[kReceivers], &senders = walks_[kSenders];
    lane_.resize(graph_.size, -1);
    with_width(senders.width, [&]<class L>(L) {
      for (int i = 0; i < receivers.count; ++i) {
        lane_[receivers.probes[i]] = static_cast<int8_t>(i);
        stepped<L>(kSenders, power(kSenders, depth_ - 1, 0), receivers.probes[i]).store(last_[i]);
      }
      for (const auto [a, b] : added) {
        for (const auto [to, from] : {Pair{a, b}, Pair{b, a}}) {
          if (lane_[to] < 0) continue;
          const L more = L::load(power(kSenders, depth_ - 1, from));
          (L::load(last_[lane_[to]]) + more * (graph_.unit / added_degree_[to]))
              .store(last_[lane_[to]]);
        }
      }
      using Vector = typename L::Vector;
      L least = L::all(1);
      for (int i = 0; i < receivers.count; ++i) {
        lane_[receivers.probes[i]] = -1;
        least = L::map([](Vector x, Vector low) { return (x > 0) & (x < low) ? x : low; },
                       L::load(last_[i]), least);
      }
      float lanes[kProbes];
      least.store(lanes);
      const float floor = larger(1e-6f * *std::min_element(lanes, lanes + L::kSize), kTiny);
      for (int j = 0; j < L::kSize; ++j) lanes[j] = j < senders.count ? floor : 1e30f;
      for (int i = 0; i < receivers.count; ++i) {
        const L row = L::load(last_[i]) + L::load(lanes), cost = inverse_root(row);
        row.store(last_[i]), cost.store(costs_[i]), row_costs_[i] = cost.sum();
      }
    });
  }

  float predicted_gain(Id a, Id b) {
    const Walk& receivers = walks_[kReceivers];
    terms_.clear();
    for (const auto [to, from] : {Pair{a, b}, Pair{b, a}}) {
      for (int64_t k = 0; k < depth_; ++k) {
        terms_.push_back({power(kReceivers, k, to), power(kSenders, depth_ - 1 - k, from),
                          graph_.unit / (added_degree_[to] + 1)});
      }
    }
    return with_width(walks_[kSenders].width, [&]<class L>(L) {
      using Half = Floats < L::kSize<32 ? L::kSize : 32>;  // so that the sums stay in registers
      Half gain = Half::all(0);
      for (int i = 0; i < receivers.count; ++i) {
        if (terms_[depth_ - 1].after[i] + terms_.back().after[i] == 0) continue;
        for (int j = 0; j < L::kSize; j += Half::kSize) {
          Half row = Half::load(last_[i] + j);
          for (const Term& term : terms_)
            row += Half::load(term.before + j) * (term.weight * term.after[i]);
          gain += Half::load(costs_[i] + j) - inverse_root(row);
        }
      }
      return gain.sum();
    });
  }

  bool is_free(Pair pair) const {
    return graph_.are_apart(pair.u, pair.v) && !std::ranges::binary_search(sorted_, pair);
  }

  void consider(Id a, Id b) {
    const Pair pair = Pair::of(a, b);
    if (!is_free(pair)) return;
    const float gain = predicted_gain(a, b);
    if (!best_ || gain > best_gain_ * (1 + 1e-5f)) best_ = pair, best_gain_ = gain;
  }

  void consider_once(Id a, Id b) {
    if (std::ranges::find(tried_, Pair::of(a, b)) != tried_.end()) return;
    tried_.push_back(Pair::of(a, b)), consider(a, b);
  }

  static int drawn(const float* weights, int count, Random& random) {
    double left = random.uniform() * std::accumulate(weights, weights + count, 0.0);
    int i = 0;
    while (i + 1 < count && (left -= weights[i]) >= 0) ++i;
    return i;
  }

  // The two vertices within k steps of a probe that are also near the most other needy probes.
  std::array<Id, 2> gateways(End end, int64_t k, int lane, const float* needs) {
    if (k == 0) return {walks_[end].probes[lane], -1};
    std::array<Id, 2> best{-1, -1};
    float scores[2] = {};
    with_width(walks_[end].width, [&]<class L>(L) {
      for (const Id v : graph_.vertices) {
        const float* row = power(end, k, v);
        if (row[lane] == 0) continue;
        const float score = (eighth_root(L::load(row)) * L::load(needs)).sum();
        if (score > scores[1]) scores[1] = score, best[1] = v;
        if (scores[1] > scores[0]) std::swap(scores[0], scores[1]), std::swap(best[0], best[1]);
      }
    });
    return best;
  }

  void consider_around_weak_pair(Random& random) {
    const Walk &receivers = walks_[kReceivers], &senders = walks_[kSenders];
    const int i = drawn(row_costs_, receivers.count, random);
    const int j = drawn(costs_[i], senders.count, random);
    float column[kProbes] = {};
    for (int row = 0; row < receivers.count; ++row) column[row] = costs_[row][j];
    consider_once(receivers.probes[i], senders.probes[j]);
    const int64_t levels = smaller<int64_t>(depth_, kLevels);
    for (int64_t level = 0; levels > 1 && level < levels; ++level) {
      const int64_t k = level * (depth_ - 1) / (levels - 1);
      const auto [a, next_a] = gateways(kReceivers, k, i, column);
      const auto [b, next_b] = gateways(kSenders, depth_ - 1 - k, j, costs_[i]);
      for (const Pair pair : {Pair{a, b}, Pair{a, next_b}, Pair{next_a, b}}) {
        if (pair.u >= 0 && pair.v >= 0) consider_once(pair.u, pair.v);
      }
    }
  }

  void consider_first_free() {
    const std::vector<Id>& vertices = graph_.vertices;
    for (; scanned_ < vertices.size(); ++scanned_) {
      for (size_t b = scanned_ + 1; b < vertices.size(); ++b) {
        if (consider(vertices[scanned_], vertices[b]); best_) return;
      }
    }
  }

  // Moves an end of the best pair to a neighbour, while that gains.
  void climb(Random& random) {
    Pair start;
    for (int round = 0; round < kClimbs && start != best_; ++round) {
      start = best_;
      for (const auto [moved, kept] : {start, Pair{start.v, start.u}}) {
        const auto links = graph_.links(kSenders, moved);
        const int64_t count = links.size(), first = count > kNeighbours ? random.below(count) : 0;
        for (int64_t i = 0, left = kNeighbours; i < count && left; ++i) {
          const Id v = links[(first + i) % count].entity;
          if (graph_.is_vertex(v)) consider_once(v, kept), --left;
        }
      }
    }
  }

  struct Term {
    const float *after, *before;  // the walks on either side of the new pair
    float weight;
  };

  const Hearing& graph_;
  const int64_t depth_;
  Walk walks_[2];
  float last_[kProbes][kProbes], costs_[kProbes][kProbes], row_costs_[kProbes], best_gain_ = 0;
  Pair best_;
  size_t scanned_ = 0;
  std::vector<Pair> sorted_, tried_;
  std::vector<Id> added_degree_;
  std::vector<int8_t> lane_;
  std::vector<Term> terms_;
  Pacer pacer_;
};

}  // namespace relcore
