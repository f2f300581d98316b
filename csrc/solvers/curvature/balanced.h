// Balanced Forman curvature (Topping et al. 2022) of an edge from the centre u to v.
//
// Its 4-cycle term looks at the bipartite graph between X = N(u) \ N[v] and Y = N(v) \ N[u].
#pragma once

#include "solvers/curvature/neighbourhood.h"

namespace relcore {

struct BalancedCounts {
  int64_t degree_u, degree_v, triangles;
  int64_t linked = 0;   // s: the bipartite graph's vertices that are not isolated
  int64_t busiest = 0;  // g: its largest degree

  // One division of exact integers, so that equal curvatures compare equal.
  double value() const {
    const double high = larger(degree_u, degree_v), low = smaller(degree_u, degree_v);
    if (low <= 1) return 0;
    const double g = larger<int64_t>(busiest, 1), t = triangles;
    return (g * (2 * (high + low - high * low) + t * (2 * low + high)) + linked * low) /
           (g * high * low);
  }

  // Bounds from degrees and triangles alone: s / g is at most twice the smaller side.
  double lowest() const { return BalancedCounts{degree_u, degree_v, triangles}.value(); }
  double highest() const {
    const int64_t side = smaller(degree_u, degree_v) - 1 - triangles;
    return BalancedCounts{degree_u, degree_v, triangles, 2 * side, 1}.value();
  }
};

class Balanced {
 public:
  struct Far {
    Id vertex, degree;
  };

  // After measure(): X as a bit set, the bipartite degrees of its members, and Y with its degrees.
  std::vector<Word> near;
  std::vector<Id> near_degree;
  std::vector<Far> far;

  template <class Around>
  BalancedCounts measure(Around& around, Id v) {
    const int64_t words = around.words(), listed = around.num_listed();
    BalancedCounts counts{around.degree(), around.graph.size(v), -1};  // the centre is beside v
    const Word* common = around.beside(v);
    near.resize(words);
    for (int64_t w = 0; w < words; ++w)
      near[w] = ~common[w], counts.triangles += std::popcount(common[w]);
    near[words - 1] &= (Word{1} << listed % 64) - 1;
    clear_bit(near.data(), around.bit_of(v));
    near_degree.assign(listed, 0);
    far.clear();
    Id busiest = 0;
    for (const Id y : around.graph[v]) {
      if (around.bit_of(y) >= 0) continue;
      const Word* beside = around.beside(y);
      Id links = 0;
      for (int64_t w = 0; w < words; ++w) {
        for_bits(beside[w] & near[w], w, [&](Id x) { ++links, ++near_degree[x]; });
      }
      far.push_back({y, links});
      counts.linked += links > 0, busiest = larger(busiest, links);
    }
    Id linked = 0;
    for (const Id links : near_degree) linked += links > 0, busiest = larger(busiest, links);
    counts.linked += linked, counts.busiest = busiest;
    around.pacer.step(counts.degree_v * words);
    return counts;
  }

  template <class Around>
  double operator()(Around& around, Id v) {
    return measure(around, v).value();
  }

  double with_leaf(int64_t) const { return 0; }
};

}  // namespace relcore
