// The k-subsets of a graph's vertices in colexicographic order, and their neighbours.
//
// The subset v_0 < ... < v_{k-1} has the rank Σ C(v_i, i + 1), whatever the graph's size.
#pragma once

#include <algorithm>
#include <vector>

#include "core/rows.h"

namespace relcore {

inline double binomial(int64_t n, int64_t k) {
  double count = n >= k;
  for (int64_t i = 1; i <= k && count > 0; ++i) count = count * (n - k + i) / i;
  return count;
}

class Subsets {
 public:
  Subsets(int64_t max_vertices, int64_t k)
      : k_(k), stride_(max_vertices + 1), choose_((k + 1) * stride_) {
    for (int64_t n = 0; n < stride_; ++n) {
      choose_[n] = 1;
      for (int64_t i = 1; i <= k && n > 0; ++i) {
        // Saturating: no rank in use comes near the cap.
        choose_[i * stride_ + n] =
            smaller(choose(n - 1, i - 1) + choose(n - 1, i), INT64_MAX / 256);
      }
    }
  }

  int64_t choose(int64_t n, int64_t k) const { return choose_[k * stride_ + n]; }

  void unrank(int64_t rank, Id* subset) const {
    for (int64_t i = k_; i > 0; --i) {
      subset[i - 1] = static_cast<Id>(segment_of(&choose_[i * stride_], stride_ - 1, rank));
      rank -= choose(subset[i - 1], i);
    }
  }

  // emit(rank, is_local) for each subset that swaps one vertex of `subset` for another of the
  // graph on [first, first + n). It is local when those two are adjacent.
  template <class Emit>
  void neighbours(const Rows& graph, Id first, Id n, const Id* subset, Emit emit) const {
    for (int64_t out = 0; out < k_; ++out) {
      const auto kept = [&](int64_t i) { return subset[i + (i >= out)]; };
      int64_t rest = 0, place = 0;  // the kept vertices' share of the rank, and how many lie below
      for (int64_t i = 0; i + 1 < k_; ++i) rest += choose(kept(i), i + 2);
      const Span<const Id> adjacent = graph[first + subset[out]];
      const Id* next = adjacent.first;
      for (Id in = 0; in < n; ++in) {
        const bool is_local = next < adjacent.last && *next == first + in;
        next += is_local;
        if (place + 1 < k_ && in == kept(place)) {
          rest += choose(in, place + 1) - choose(in, place + 2);
          ++place;
        } else if (in != subset[out]) {
          emit(rest + choose(in, place + 1), is_local);
        }
      }
    }
  }

 private:
  int64_t k_, stride_;
  std::vector<int64_t> choose_;
};

}  // namespace relcore
