// SDRF (Topping et al. 2022): draw a pair around the edge uv with weight exp(τ · gain).
//
// The d_u · d_v candidates are never listed. With X, Y and the common neighbours C, a new pair
// from u to Y or from v to X closes a triangle; one from X to Y closes a 4-cycle, whose gain
// depends only on whether each end has no links or the most; and one that touches C gains nothing.
// So each vertex has a few classes of equal partners, each counted with a bit set.
#pragma once

#include <cmath>

#include "solvers/rewiring/greedy.h"

namespace relcore {

class RaiseBalanced {
 public:
  explicit RaiseBalanced(double tau) : tau_(tau) {}

  Pair operator()(BoundedScores<Balanced>& scores, Id edge, Random& random) {
    const Id v = scores.focus(edge);
    const BalancedCounts counts = scores.measure.measure(scores.around, v);
    options_.clear();
    classify(scores.around, scores.measure, counts, v);
    offer_triangles(scores.around, scores.measure, counts, v);
    offer_others(scores.around, scores.measure, counts);
    return options_.empty() ? Pair{} : draw(scores.around, random);
  }

 private:
  using Around = Neighbourhood<EditableGraph>;
  enum Class { kUnlinked, kLinked, kBusiest, kCommon, kClasses, kSingle = kClasses };

  // `count` pairs of `vertex`, with the given partner or with its free partners in a class.
  struct Option {
    Id vertex, partner;
    Class partners;
    int64_t count;
    double curvature;
  };

  void classify(const Around& around, const Balanced& sides, const BalancedCounts& counts, Id v) {
    for (std::vector<Word>& set : classes_) set.assign(around.words(), 0);
    for (Id x = 0; x < around.degree(); ++x) {
      const Id links = sides.near_degree[x];
      const Class kind = !has_bit(sides.near.data(), x) ? kCommon
                         : links == 0                   ? kUnlinked
                         : links == counts.busiest      ? kBusiest
                                                        : kLinked;
      if (around.vertex(x) != v) set_bit(classes_[kind].data(), x);
    }
  }

  // A vertex that becomes a common neighbour leaves the bipartite graph, with its links.
  void offer_triangles(const Around& around, const Balanced& sides, const BalancedCounts& counts,
                       Id v) {
    with_degree_.assign(counts.busiest + 1, 0);
    first_link_.assign(1, 0);
    for (const Id links : sides.near_degree)
      ++with_degree_[links], first_link_.push_back(first_link_.back() + links);
    for (const Balanced::Far& y : sides.far) ++with_degree_[y.degree];
    far_degrees_.resize(first_link_.back());

    const auto offer = [&](Id vertex, Id end, Span<const Id> partner_degrees) {
      BalancedCounts after = counts;
      ++(end == v ? after.degree_v : after.degree_u), ++after.triangles;
      const auto shift = [&](int direction) {
        with_degree_[partner_degrees.size()] -= direction;
        for (const Id links : partner_degrees)
          with_degree_[links] -= direction, with_degree_[links - 1] += direction;
      };
      shift(1);
      after.linked -= (partner_degrees.size() > 0) + std::ranges::count(partner_degrees, 1);
      while (after.busiest > 0 && with_degree_[after.busiest] == 0) --after.busiest;
      shift(-1);
      options_.push_back({vertex, end, kSingle, 1, after.value()});
    };
    for (const Balanced::Far& y : sides.far) {
      near_degrees_.clear();
      for (int64_t w = 0; w < around.words(); ++w) {
        for_bits(around.beside(y.vertex)[w] & sides.near[w], w, [&](Id x) {
          near_degrees_.push_back(sides.near_degree[x]);
          far_degrees_[first_link_[x]++] = y.degree;
        });
      }
      offer(y.vertex, around.centre(),
            {near_degrees_.data(), near_degrees_.data() + near_degrees_.size()});
    }
    for (Id x = 0; x < around.degree(); ++x) {
      const Id* end = far_degrees_.data() + first_link_[x];
      if (has_bit(sides.near.data(), x))
        offer(around.vertex(x), v, {end - sides.near_degree[x], end});
    }
  }

  void offer_others(const Around& around, const Balanced& sides, const BalancedCounts& counts) {
    const auto offer = [&](Id vertex, Class kind, const BalancedCounts& after) {
      Option option{vertex, -1, kind, 0, after.value()};
      for (int64_t w = 0; w < around.words(); ++w)
        option.count += std::popcount(partners(around, option, w));
      if (option.count > 0) options_.push_back(option);
    };
    for (const Balanced::Far& y : sides.far) {
      for (const Class kind : {kUnlinked, kLinked, kBusiest}) {
        BalancedCounts after = counts;
        after.linked += (y.degree == 0) + (kind == kUnlinked);
        after.busiest += y.degree == counts.busiest || kind == kBusiest;
        offer(y.vertex, kind, after);
      }
      offer(y.vertex, kCommon, counts);
    }
    for (int64_t w = 0; w < around.words(); ++w) {
      for_bits(classes_[kCommon][w], w, [&](Id c) {
        for (const Class kind : {kUnlinked, kLinked, kBusiest, kCommon})
          offer(around.vertex(c), kind, counts);
      });
    }
  }

  // Word w of an option's partners. A pair of common neighbours counts once, at its later end.
  Word partners(const Around& around, const Option& option, int64_t w) const {
    const Word free = classes_[option.partners][w] & ~around.beside(option.vertex)[w];
    const Id own = around.bit_of(option.vertex);
    if (option.partners != kCommon || own < 0 || w < own / 64) return free;
    return w > own / 64 ? 0 : free & ((Word{1} << own % 64) - 1);
  }

  Pair pick(const Around& around, const Option& option, int64_t index) const {
    Id partner = option.partner;
    for (int64_t w = 0; partner < 0; ++w) {
      for_bits(partners(around, option, w), w,
               [&](Id x) { partner = index-- == 0 ? around.vertex(x) : partner; });
    }
    return Pair::of(option.vertex, partner);
  }

  Pair draw(const Around& around, Random& random) {
    const double best = std::ranges::max(options_, {}, &Option::curvature).curvature;
    if (std::isinf(tau_)) {
      Pair lowest{kMaxId, kMaxId};
      for (const Option& option : options_) {
        if (option.curvature == best) lowest = smaller(lowest, pick(around, option, 0));
      }
      return lowest;
    }
    cumulative_.clear();
    double total = 0;
    for (const Option& option : options_)
      cumulative_.push_back(total += option.count * std::exp(tau_ * (option.curvature - best)));
    const auto found =
        std::upper_bound(cumulative_.begin(), cumulative_.end() - 1, random.uniform() * total);
    const Option& option = options_[found - cumulative_.begin()];
    return pick(around, option, random.below(option.count));
  }

  double tau_;
  std::vector<Word> classes_[kClasses];
  std::vector<Option> options_;
  std::vector<int64_t> with_degree_, first_link_;
  std::vector<Id> near_degrees_, far_degrees_;
  std::vector<double> cumulative_;
};

}  // namespace relcore
