// Adds the vertex pairs that most raise the weakest influences at a given depth.
//
// P is B over its largest row sum, with the added pairs as one more row-normalised relation. The
// cost of a structure is Σ (P^depth[u, v])^-½ over vertex pairs, a soft minimum in which a pair out
// of reach outweighs a thousand of the weakest. A candidate's cost is predicted from the walks that
// cross it once, which the lower powers give without touching the graph again. Large graphs are
// judged on a fresh sample of vertices at each step.
#pragma once

#include <numeric>

#include "kernels/influence/power.h"
#include "solvers/rewiring/grown_graph.h"
#include "solvers/rewiring/lanczos.h"

namespace relcore {

class RaiseInfluence {
 public:
  static constexpr int kProbes = 64;

  RaiseInfluence(const SparseMatrix& matrix, int64_t depth) : matrix_(matrix), depth_(depth) {}

  // The graph's first `num_vertices` entities are its vertices.
  template <class Loops>
  void run(GrownGraph& graph, Id num_vertices, int64_t budget, Random& random, const Loops& loops) {
    if (num_vertices < 2) return;
    gamma_ = 0;
    for (Id u = graph.first; u < graph.first + graph.size; ++u) {
      gamma_ = larger(gamma_, std::accumulate(matrix_.values + matrix_.begin(u),
                                              matrix_.values + matrix_.end(u), 0.0));
    }
    gamma_ += 1;
    added_degree_.assign(graph.size, 0);
    probes_.resize(num_vertices);
    std::iota(probes_.begin(), probes_.end(), 0);
    count_ = smaller<Id>(num_vertices, kProbes);
    while (std::ssize(graph.steps) < budget) {
      if (count_ < num_vertices && !sample(graph, random)) return;
      take_powers(graph, loops);
      shortlist(graph, random);
      if (candidates_.empty()) return;
      Pair best;
      double least = INFINITY;
      for (const Pair candidate : candidates_) {
        const double own = predicted_cost(candidate);
        if (!best || own < least * (1 - 1e-9)) best = candidate, least = own;
      }
      graph.add(Pair::of(probes_[best.u], probes_[best.v]));
      ++added_degree_[probes_[best.u]], ++added_degree_[probes_[best.v]];
      checkpoint();
    }
  }

 private:
  static constexpr size_t kCandidates = 128, kNear = 6;

  // Draws probes that hold at least one free pair, if the graph has one.
  bool sample(const GrownGraph& graph, Random& random) {
    const Id n = static_cast<Id>(probes_.size());
    for (Id i = 0; i + 1 < n; ++i) {
      std::swap(probes_[i], probes_[i + random.below(n - i)]);
      const auto partner = std::find_if(probes_.begin() + i + 1, probes_.end(),
                                        [&](Id v) { return graph.is_free(probes_[i], v); });
      if (partner == probes_.end()) continue;
      std::swap(probes_[0], probes_[i]), std::swap(probes_[1], *partner);
      for (Id j = 2; j < count_; ++j) std::swap(probes_[j], probes_[j + random.below(n - j)]);
      return true;
    }
    return false;
  }

  double* power(int64_t k, Id receiver) { return &powers_[(k * count_ + receiver) * count_]; }

  template <class Loops>
  void take_powers(const GrownGraph& graph, const Loops& loops) {
    const int64_t width = count_;
    now_.assign(graph.size * width, 0), next_.resize(now_.size());
    powers_.resize((depth_ + 1) * width * width);
    for (Id i = 0; i < count_; ++i) now_[probes_[i] * width + i] = 1;
    const auto add_row = [&](Id to, Id from, double weight) {
      double* __restrict out = &next_[to * width];
      const double* __restrict in = &now_[from * width];
      weight /= 2 * gamma_;
      for (int64_t j = 0; j < width; ++j) out[j] += weight * in[j];
    };
    for (int64_t k = 0;; ++k, now_.swap(next_)) {
      for (Id i = 0; i < count_; ++i) std::copy_n(&now_[probes_[i] * width], width, power(k, i));
      if (k == depth_) return;
      loops.for_each(
          graph.size,
          [&](int64_t u) {
            for (int64_t j = u * width; j < (u + 1) * width; ++j) next_[j] = now_[j] / 2;
            for (Offset slot = matrix_.begin(graph.first + u); slot < matrix_.end(graph.first + u);
                 ++slot) {
              add_row(u, matrix_.columns[slot] - graph.first, matrix_.values[slot]);
            }
          },
          2048);
      for (const Step& step : graph.steps) {
        const auto [a, b] = step.added;
        add_row(a, b, 1.0 / added_degree_[a]), add_row(b, a, 1.0 / added_degree_[b]);
      }
    }
  }

  // Every free pair of probes if they are few; else those around the weakest pair, and a sample.
  void shortlist(const GrownGraph& graph, Random& random) {
    candidates_.clear();
    Pair weakest;
    double least = INFINITY;
    floor_ = 1;
    for (Id a = 0; a < count_; ++a) {
      for (Id b = 0; b < count_; ++b) {
        const double influence = power(depth_, a)[b];
        if (influence > 0) floor_ = smaller(floor_, influence);
        if (a >= b || !graph.is_free(probes_[a], probes_[b])) continue;
        candidates_.push_back({a, b});
        if (!weakest || influence < least) weakest = {a, b}, least = influence;
      }
    }
    floor_ = larger(floor_ * 1e-6, 1e-300);
    if (candidates_.size() <= kCandidates) return;
    for (size_t i = 0; i < kNear * kNear; ++i)
      std::swap(candidates_[i], candidates_[i + random.below(candidates_.size() - i)]);
    candidates_.resize(kNear * kNear);
    const auto nearest = [&](Id end) {
      std::vector<Id> order(count_);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, [&](Id a, Id b) { return power(depth_, end)[a] > power(depth_, end)[b]; });
      order.resize(kNear);
      return order;
    };
    const std::vector<Id> around_v = nearest(weakest.v);
    for (const Id a : nearest(weakest.u)) {
      for (const Id b : around_v) {
        if (graph.is_free(probes_[a], probes_[b])) candidates_.push_back(Pair::of(a, b));
      }
    }
  }

  double predicted_cost(Pair candidate) {
    double cost = 0, row[kProbes];
    for (Id u = 0; u < count_; ++u) {
      std::copy_n(power(depth_, u), count_, row);
      for (const auto& [to, from] : {candidate, Pair{candidate.v, candidate.u}}) {
        const double weight = 1 / (2 * gamma_ * (added_degree_[probes_[to]] + 1));
        for (int64_t k = 0; k < depth_; ++k) {
          const double through = weight * power(k, u)[to];
          const double* before = power(depth_ - 1 - k, from);
          for (Id v = 0; through > 0 && v < count_; ++v) row[v] += through * before[v];
        }
      }
#pragma omp simd reduction(+ : cost)
      for (Id v = 0; v < count_; ++v) cost += 1 / std::sqrt(row[v] + floor_);
    }
    return cost;
  }

  const SparseMatrix matrix_;
  const int64_t depth_;
  double gamma_ = 0, floor_ = 0;
  Id count_ = 0;
  std::vector<Id> probes_, added_degree_;
  std::vector<Pair> candidates_;
  Vector now_, next_, powers_;
};

}  // namespace relcore
