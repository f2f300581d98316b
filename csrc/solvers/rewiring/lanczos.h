// The top eigenpair of a symmetric operator whose spectrum lies in [-1, 1], by Lanczos iteration.
//
// It stops at convergence, before lost orthogonality can matter. The basis is kept while it is
// small; otherwise the recurrence runs a second time, so that memory stays proportional to n.
#pragma once

#include <cmath>
#include <vector>

#include "core/portable.h"

namespace relcore {

using Vector = std::vector<double>;

inline double dot(const Vector& a, const Vector& b) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

// Returns the norm that the vector had.
inline double normalise(Vector& a) {
  const double norm = std::sqrt(dot(a, a)), inverse = norm > 0 ? 1 / norm : 0;
  for (double& value : a) value *= inverse;
  return norm;
}

class Lanczos {
 public:
  // With `resolves_gap`, it goes on until the eigenvalue's distance from 1 is known to 0.1%.
  explicit Lanczos(bool resolves_gap = false) : resolves_gap_(resolves_gap) {}

  bool has_converged = false;

  // The eigenvalue, from the start x. matrix.apply(in, out) multiplies, and matrix.deflate(v)
  // projects onto the subspace of interest.
  template <class Matrix>
  double solve(Matrix& matrix, const Vector& x, int64_t max_steps) {
    const int64_t most_kept = kBasisNumbers / std::ssize(x);
    diagonal_.clear(), off_.clear(), basis_.clear();
    double value = 0;
    restart(matrix, x);
    for (int64_t k = 1, next_check = 16;; ++k) {
      if (k <= most_kept) basis_.insert(basis_.end(), now_.begin(), now_.end());
      const auto [alpha, beta] = advance(matrix, k > 1 ? off_.back() : 0);
      diagonal_.push_back(alpha), off_.push_back(beta);
      if (k < next_check && k < max_steps && beta >= kTolerance) continue;
      value = top_of_tridiagonal();
      // An eigenvalue lies within the residual of this one.
      const double residual = beta * std::abs(weights_.back()) + (resolves_gap_ ? kRounding : 0);
      has_converged = residual < (resolves_gap_ ? 1e-3 * (1 - value) : kTolerance);
      // Further digits are cheap unless eigenvalues crowd together.
      const bool is_enough = residual < kTolerance || k >= kPatience;
      if ((has_converged && is_enough) || k >= max_steps || !(beta > kRounding)) break;
      next_check += larger<int64_t>(6, k / 8);
    }
    return value;
  }

  // After solve(), turns its start into the eigenvector.
  template <class Matrix>
  void find_vector(Matrix& matrix, Vector& x) {
    const int64_t n = std::ssize(x);
    const bool is_kept = std::ssize(weights_) <= kBasisNumbers / n;
    if (!is_kept) restart(matrix, x);
    std::fill(x.begin(), x.end(), 0);
    for (int64_t k = 0; k < std::ssize(weights_); ++k) {
      const double* direction = is_kept ? &basis_[k * n] : now_.data();
      for (int64_t i = 0; i < n; ++i) x[i] += weights_[k] * direction[i];
      if (!is_kept) advance(matrix, k ? off_[k - 1] : 0);
    }
    normalise(x);
  }

 private:
  static constexpr int64_t kBasisNumbers = 1 << 22, kPatience = 300;
  static constexpr double kTolerance = 1e-6, kRounding = 1e-15;

  template <class Matrix>
  void restart(Matrix& matrix, const Vector& start) {
    now_ = start;
    matrix.deflate(now_);
    normalise(now_);
    before_.assign(start.size(), 0);
    next_.resize(start.size());
  }

  template <class Matrix>
  std::pair<double, double> advance(Matrix& matrix, double beta) {
    matrix.apply(now_, next_);
    const double alpha = dot(now_, next_);
    for (size_t i = 0; i < now_.size(); ++i) next_[i] -= alpha * now_[i] + beta * before_[i];
    matrix.deflate(next_);
    beta = normalise(next_);
    before_.swap(now_), now_.swap(next_);
    return {alpha, beta};
  }

  // Laguerre's method falls monotonically from above the spectrum onto its top. The pivots of
  // (shift - T) at the end also serve the inverse iteration that fills weights_.
  double top_of_tridiagonal() {
    const int64_t k = std::ssize(diagonal_);
    inverse_pivots_.resize(k);
    const double margin = resolves_gap_ ? kRounding : 1e-12;
    double shift = 1 + 1e-6, gap = 1;
    for (int round = 0; round < 100; ++round) {
      double slope = 0, bend = 0, first = 0, second = 0;  // the last pivot's derivatives, over it
      for (int64_t i = 0; i < k; ++i) {
        const double pull = i ? off_[i - 1] * off_[i - 1] * inverse_pivots_[i - 1] : 0;
        const double inverse = inverse_pivots_[i] = 1 / larger(shift - diagonal_[i] - pull, 1e-18);
        second = pull * (second - 2 * first * first) * inverse;
        first = (1 + pull * first) * inverse;
        slope += first, bend += first * first - second;
      }
      gap = k / (slope + std::sqrt(larger((k - 1) * (k * bend - slope * slope), 0.0)));
      if (!(gap > 10 * margin)) break;
      shift -= gap - margin;  // stay above, so that the pivots stay positive
    }
    weights_.assign(k, 1);  // the off-diagonal is positive, so the eigenvector is too
    for (int round = 0; round < 2; ++round) {
      for (int64_t i = 1; i < k; ++i)
        weights_[i] += off_[i - 1] * inverse_pivots_[i - 1] * weights_[i - 1];
      weights_[k - 1] *= inverse_pivots_[k - 1];
      for (int64_t i = k - 1; i-- > 0;)
        weights_[i] = (weights_[i] + off_[i] * weights_[i + 1]) * inverse_pivots_[i];
      normalise(weights_);
    }
    return shift - gap;
  }

  bool resolves_gap_;
  Vector diagonal_, off_, basis_, weights_, inverse_pivots_, before_, now_, next_;
};

}  // namespace relcore
