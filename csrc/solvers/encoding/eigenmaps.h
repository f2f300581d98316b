// The normalised Laplacian's eigenvectors for its k least eigenvalues above zero, for one graph.
//
// Each component is solved alone, in canonical order. The basis of an eigenspace is the projection
// of fixed pseudo-random vectors, made orthonormal, so it does not hang on rounding. A vector's
// sign then makes the sum of its cubes positive, unless that is zero.
#pragma once

#include <tuple>

#include "solvers/encoding/canonical.h"
#include "solvers/encoding/eigen.h"

namespace relcore {

class Eigenmaps {
 public:
  struct Results {
    float* vectors;  // [vertices, k], zero at first
    bool* is_left;   // the vertices of components with over `most`
  };

  // A vertex's label tells it from others that the graph alone does not.
  Eigenmaps(const Rows& graph, const uint64_t* labels, int64_t k, int64_t most, Results out)
      : graph_(graph), labels_(labels), k_(k), most_(most), out_(out) {}

  // For the graph on [first, last). `values` gets the eigenvalue of each column that is filled.
  void run(Id first, Id last, double* values) {
    first_ = first;
    place_.assign(last - first, -1), members_.clear(), found_.clear(), entries_.clear();
    for (Id v = first; v < last; ++v) {
      if (place_[v - first] >= 0) continue;
      const int64_t start = std::ssize(members_), size = search(v);
      if (size > most_) {
        for (int64_t i = 0; i < size; ++i) out_.is_left[members_[start + i]] = true;
      } else if (size > 1) {
        solve(start, size);
      }
    }
    const auto rank = [](const Found& f) {
      return std::tuple(std::round(f.value / kSame), f.hash, f.entries);
    };
    std::sort(found_.begin(), found_.end(),
              [&](const Found& a, const Found& b) { return rank(a) < rank(b); });
    for (int64_t j = 0; j < smaller(k_, std::ssize(found_)); ++j) {
      const Found& f = found_[j];
      values[j] = f.value;
      for (int64_t i = 0; i < f.size; ++i)
        out_.vectors[members_[f.members + i] * k_ + j] = entries_[f.entries + i];
    }
  }

 private:
  struct Found {
    double value;
    uint64_t hash;
    int64_t members, entries, size;
  };
  static constexpr double kSame = 1e-10, kNoSkew = 1e-6;

  // Appends v's component to members_, and returns its size.
  int64_t search(Id v) {
    const int64_t start = std::ssize(members_);
    const auto reach = [&](Id u) {
      if (place_[u - first_] >= 0) return;
      place_[u - first_] = static_cast<Id>(std::ssize(members_) - start);
      members_.push_back(u);
    };
    reach(v);
    for (int64_t i = start; i < std::ssize(members_); ++i)
      for (const Id u : graph_[members_[i]]) reach(u);
    return std::ssize(members_) - start;
  }

  void put_in_order(Id* members, int64_t n) {
    offsets_.assign(1, 0), columns_.clear(), colours_.resize(n);
    for (int64_t i = 0; i < n; ++i) {
      for (const Id u : graph_[members[i]]) columns_.push_back(place_[u - first_]);
      offsets_.push_back(std::ssize(columns_));
      colours_[i] = labels_[members[i]];
    }
    canonical_.find({offsets_.data(), columns_.data(), n, n, offsets_[n]}, colours_);
    ranked_.assign(members, members + n);
    for (Id i = 0; i < n; ++i)
      members[i] = ranked_[canonical_.order[i]], place_[members[i] - first_] = i;
  }

  void solve(int64_t start, int64_t n) {
    Id* members = members_.data() + start;
    put_in_order(members, n);
    eigen_.reset(n);
    for (int64_t i = 0; i < n; ++i) {
      const double degree = static_cast<double>(graph_.size(members[i]));
      eigen_.set(i, i, 1);
      for (const Id u : graph_[members[i]])
        if (const Id j = place_[u - first_]; j < i)
          eigen_.set(i, j, -1 / std::sqrt(degree * graph_.size(u)));
    }
    eigen_.solve();
    std::iota(ranked_.begin(), ranked_.end(), 0);
    std::sort(ranked_.begin(), ranked_.end(),
              [&](Id a, Id b) { return eigen_.values[a] < eigen_.values[b]; });
    ranked_.erase(ranked_.begin());  // the zero

    const auto value = [&](int64_t j) { return eigen_.values[ranked_[j]]; };
    const auto end_of_space = [&](int64_t j) {
      while (++j < n - 1 && value(j) - value(j - 1) < kSame) continue;
      return j;
    };
    const int64_t wanted = smaller(k_, n - 1), needed = end_of_space(wanted - 1);
    vectors_.resize(needed * n);
    for (int64_t j = 0; j < needed; j += eigen_.kAtOnce)
      eigen_.vectors(&ranked_[j], smaller<int64_t>(eigen_.kAtOnce, needed - j), &vectors_[j * n]);
    for (int64_t j = 0, end; j < wanted; j = end) {
      end = end_of_space(j);
      choose_basis(&vectors_[j * n], end - j, smaller(end, wanted) - j, n);
      for (int64_t at = 0; at < std::ssize(basis_); at += n) {
        found_.push_back({value(j), canonical_.hash, start, std::ssize(entries_), n});
        keep(&basis_[at], n);
      }
    }
  }

  static double dot(const double* a, const double* b, int64_t n) {
    return std::inner_product(a, a + n, b, 0.0);
  }

  // Fills basis_ with `count` orthonormal vectors in the span of the `size` rows of `space`.
  void choose_basis(const double* space, int64_t size, int64_t count, int64_t n) {
    Random random(0);
    basis_.assign(count * n, 0), probe_.resize(n);
    for (int64_t j = 0; j < count; ++j) {
      double* v = &basis_[j * n];
      const auto add = [&](const double* other, double times) {
        for (int64_t i = 0; i < n; ++i) v[i] += times * other[i];
      };
      for (double& entry : probe_) entry = random.uniform() - 0.5;
      for (int64_t r = 0; r < size; ++r) add(space + r * n, dot(space + r * n, probe_.data(), n));
      for (int64_t r = 0; r < j; ++r) add(&basis_[r * n], -dot(&basis_[r * n], v, n));
      const double scale = 1 / std::sqrt(dot(v, v, n));
      for (int64_t i = 0; i < n; ++i) v[i] *= scale;
    }
  }

  void keep(const double* v, int64_t n) {
    double skew = 0, total = 0;
    for (int64_t i = 0; i < n; ++i)
      skew += v[i] * v[i] * v[i], total += std::abs(v[i] * v[i] * v[i]);
    const double sign = skew < -kNoSkew * total ? -1 : 1;
    for (int64_t i = 0; i < n; ++i) entries_.push_back(static_cast<float>(sign * v[i]));
  }

  const Rows graph_;
  const uint64_t* labels_;
  const int64_t k_, most_;
  const Results out_;
  Id first_ = 0;
  std::vector<Id> place_, members_, columns_, ranked_;  // a place is within the component
  std::vector<Offset> offsets_;
  std::vector<double> vectors_, basis_, probe_;
  std::vector<float> entries_;
  std::vector<Found> found_;
  CanonicalOrder::Colours colours_;
  CanonicalOrder canonical_;
  SymmetricEigen eigen_;
};

}  // namespace relcore
