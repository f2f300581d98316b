// AFR (Fesser and Weber 2023): close a triangle on the edge, at random.
#pragma once

#include <cmath>

#include "solvers/rewiring/greedy.h"

namespace relcore {

class CloseTriangle {
 public:
  Pair operator()(const ScoredGraph& scores, Id edge, Random& random) {
    const auto [u, v] = scores.graph.ends[edge];
    const auto collect = [&](Id near, Id far) {
      const size_t before = options_.size();
      std::ranges::set_difference(scores.graph[near], scores.graph[far],
                                  std::back_inserter(options_));
      options_.erase(std::find(options_.begin() + before, options_.end(), far));
      return std::ssize(options_);
    };
    options_.clear();
    const int64_t beside_u = collect(u, v), all = collect(v, u);
    if (all == 0) return {};
    const int64_t choice = random.below(all);
    return Pair::of(options_[choice], choice < beside_u ? v : u);
  }

 private:
  std::vector<Id> options_;
};

// (σ₂μ₁ + σ₁μ₂) / (σ₁ + σ₂) for two Gaussians fitted to the sorted values by expectation
// maximisation, from a split at their mean. Equal values give a threshold that none is under.
inline double mixture_threshold(const std::vector<double>& sorted) {
  if (sorted.empty() || sorted.front() == sorted.back()) return -INFINITY;
  struct Bin {
    double value, count, in_lower;
  };
  std::vector<Bin> bins;
  double mean = 0;
  for (const double value : sorted) mean += value / sorted.size();
  for (const double value : sorted) {
    if (bins.empty() || bins.back().value != value)
      bins.push_back({value, 0, 1.0 * (value < mean)});
    ++bins.back().count;
  }
  double threshold = mean;
  for (int round = 0; round < 500; ++round) {
    double mass[2] = {}, centre[2] = {}, deviation[2] = {};
    for (int c = 0; c < 2; ++c) {
      const auto share = [c](const Bin& bin) {
        return bin.count * (c ? 1 - bin.in_lower : bin.in_lower);
      };
      for (const Bin& bin : bins) mass[c] += share(bin), centre[c] += share(bin) * bin.value;
      if (mass[c] < 1e-9) return threshold;
      centre[c] /= mass[c];
      for (const Bin& bin : bins) deviation[c] += share(bin) * std::pow(bin.value - centre[c], 2);
      // Curvatures are integers; the variance of rounding keeps a Gaussian from becoming a spike.
      deviation[c] = std::sqrt(deviation[c] / mass[c] + 1.0 / 12);
    }
    const double next =
        (deviation[1] * centre[0] + deviation[0] * centre[1]) / (deviation[0] + deviation[1]);
    if (std::abs(std::exchange(threshold, next) - next) < 1e-7 && round > 0) break;
    for (Bin& bin : bins) {
      const auto log_density = [&](int c) {
        return std::log(mass[c] / deviation[c]) -
               std::pow((bin.value - centre[c]) / deviation[c], 2) / 2;
      };
      bin.in_lower = 1 / (1 + std::exp(log_density(1) - log_density(0)));
    }
  }
  return threshold;
}

// One round of the threshold rule: each edge under the threshold gets one triangle, worst first.
inline void rewire_under_threshold(CycleScores& scores, CloseTriangle& propose, Random& random,
                                   std::vector<Step>& steps) {
  std::vector<std::pair<double, Id>> edges;
  for (Id edge = 0; edge < std::ssize(scores.graph.ends); ++edge)
    edges.emplace_back(scores.queue.key(edge), edge);
  std::ranges::sort(edges);
  std::vector<double> values;
  for (const auto& [value, edge] : edges) values.push_back(value);
  const double threshold = mixture_threshold(values);
  for (const auto& [value, edge] : edges) {
    if (value >= threshold) break;
    if (const Pair pair = propose(scores, edge, random)) {
      steps.push_back({pair, scores.graph.ends[edge], value});
      scores.graph.add(pair);
    }
    scores.pacer.step(256);
  }
}

}  // namespace relcore
