// All eigenvalues, and chosen eigenvectors, of a dense symmetric matrix whose norm is about 1.
//
// Householder reflections make it tridiagonal, and implicit QL rotations make that diagonal. Both
// are kept, and run backwards on unit vectors. So a vector costs O(n²), and vectors are orthogonal
// however close their eigenvalues are. The stable ABI offers no LAPACK.
#pragma once

#include <cmath>
#include <vector>

#include "core/errors.h"
#include "core/interrupt.h"
#include "core/lanes.h"

namespace relcore {

class SymmetricEigen {
 public:
  static constexpr int kAtOnce = 8;
  std::vector<double> values;  // in no order

  // Starts a matrix of zeros, whose lower triangle the caller fills through row().
  void reset(int64_t n) {
    n_ = n;
    matrix_.assign(n * (n + 1) / 2, 0);
  }
  double* row(int64_t i) { return matrix_.data() + i * (i + 1) / 2; }

  void solve() {
    tridiagonalise();
    diagonalise();
  }

  // The vectors of values[which[j]], for up to kAtOnce of them, as the rows of `out`.
  void vectors(const Id* which, int64_t count, double* out) {
    double lanes[kAtOnce];
    block_.assign(n_, Block::all(0));
    Block* z = block_.data();
    for (int64_t j = 0; j < count; ++j) {
      std::fill_n(lanes, kAtOnce, 0), lanes[j] = 1;
      z[which[j]] = Block::load(lanes);
    }
    for (auto turn = rotations_.rbegin(); turn != rotations_.rend(); ++turn) {
      const Block a = z[turn->place], b = z[turn->place + 1];
      z[turn->place] = a * turn->cosine + b * turn->sine;
      z[turn->place + 1] = b * turn->cosine - a * turn->sine;
    }
    for (int64_t i = 1; i < n_; ++i) {
      const double* u = row(i);
      Block along = Block::all(0);
      for (int64_t j = 0; j < i; ++j) along += z[j] * u[j];
      for (int64_t j = 0; j < i; ++j) z[j] -= along * u[j];
    }
    for (int64_t i = 0; i < n_; ++i) {
      z[i].store(lanes);
      for (int64_t j = 0; j < count; ++j) out[j * n_ + i] = lanes[j];
    }
    pacer_.step(n_ * n_);
  }

 private:
  using Block = Lanes<double, kAtOnce>;
  struct Rotation {
    double cosine, sine;
    int64_t place;
  };
  static constexpr double kNegligible = 1e-15;

  // Turns x into u such that I - u uᵀ maps x onto its last axis, and returns the entry there.
  static double reflect(double* x, int64_t size) {
    double square = 0;
#pragma omp simd reduction(+ : square)
    for (int64_t j = 0; j < size; ++j) square += x[j] * x[j];
    if (square < kNegligible * kNegligible) return std::fill_n(x, size, 0), 0;
    const double last = x[size - 1], image = -std::copysign(std::sqrt(square), last);
    const double scale = 1 / std::sqrt(square - last * image);
    x[size - 1] -= image;
    for (int64_t j = 0; j < size; ++j) x[j] *= scale;
    return image;
  }

  // Row i ends as its reflection u. The update A -= u qᵀ + q uᵀ waits for the next one's product
  // with A, so that the two take one pass.
  void tridiagonalise() {
    values.resize(n_), off_.assign(n_, 0), update_.assign(n_, 0), product_.assign(n_, 0);
    const double* before = off_.data();  // any finite numbers, as the first update is zero
    for (int64_t i = n_; i-- > 0;) {
      double *u = row(i), *p = product_.data();
      const double* q = update_.data();
      for (int64_t j = 0; j <= i; ++j) u[j] -= before[i] * q[j] + q[i] * before[j];
      values[i] = u[i];
      if (i == 0) break;
      off_[i - 1] = reflect(u, i);
      for (int64_t r = 0; r < i; ++r) {
        double *a = row(r), sum = 0;
        const double before_r = before[r], q_r = q[r], u_r = u[r];
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < r; ++j) {
          const double entry = a[j] - before_r * q[j] - q_r * before[j];
          a[j] = entry, sum += entry * u[j], p[j] += entry * u_r;
        }
        a[r] -= 2 * before_r * q_r;
        p[r] = sum + a[r] * u_r;
      }
      double along = 0;
#pragma omp simd reduction(+ : along)
      for (int64_t j = 0; j < i; ++j) along += p[j] * u[j];
      for (int64_t j = 0; j < i; ++j) p[j] -= along / 2 * u[j];
      update_.swap(product_), before = u;
      pacer_.step(i * i);
    }
  }

  // off_[i] joins i and i + 1.
  void diagonalise() {
    double *d = values.data(), *e = off_.data();
    rotations_.clear();
    for (int64_t low = 0, sweeps = 0; low < n_;) {
      int64_t high = low;
      while (high + 1 < n_ && std::abs(e[high]) > kNegligible) ++high;
      if (high == low) {
        ++low;
        continue;
      }
      require<std::runtime_error>(++sweeps < 30 * n_, "the eigenvalues did not converge");
      double g = (d[low + 1] - d[low]) / (2 * e[low]), sine = 1, cosine = 1, moved = 0;
      g = d[high] - d[low] + e[low] / (g + std::copysign(std::sqrt(g * g + 1), g));
      int64_t i = high;
      while (i-- > low) {
        const double f = sine * e[i], b = cosine * e[i], square = f * f + g * g;
        const double length = e[i + 1] = std::sqrt(square);
        if (square < 1e-290) break;                    // the matrix has split here
        const double inverse = length * (1 / square);  // the division need not wait for the root
        sine = f * inverse, cosine = g * inverse;
        g = d[i + 1] - moved;
        const double r = (d[i] - g) * sine + 2 * cosine * b;
        moved = sine * r;
        d[i + 1] = g + moved;
        g = cosine * r - b;
        rotations_.push_back({cosine, sine, i});
      }
      d[i + 1] -= moved, e[high] = 0;
      if (i < low) e[low] = g;
    }
  }

  int64_t n_ = 0;
  std::vector<double> matrix_, off_, update_, product_;
  std::vector<Rotation> rotations_;
  std::vector<Block> block_;
  Pacer pacer_;
};

}  // namespace relcore
