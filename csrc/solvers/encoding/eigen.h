// All eigenvalues, and chosen eigenvectors, of a dense symmetric matrix whose norm is about 1.
//
// Householder reflections make it tridiagonal, and implicit QL rotations make that diagonal. Both
// are kept, and run backwards on unit vectors. So a vector costs O(n²), and vectors are orthogonal
// however close their eigenvalues are. The stable ABI offers no LAPACK.
#pragma once

#include <algorithm>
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

  // Starts a matrix of zeros.
  void reset(int64_t n) {
    n_ = n;
    matrix_.assign(start_of(n), 0);
  }
  // For j <= i.
  void set(int64_t i, int64_t j, double value) {
    row(i)[j] = value;
    if (i / kWide == j / kWide) row(j)[i] = value;
  }

  void solve() {
    tridiagonalise();
    diagonalise();
  }

  // The vectors of values[which[j]], for up to kAtOnce of them, as the rows of `out`.
  void vectors(const Id* which, int64_t count, double* out) {
    block_.assign(n_ * kAtOnce, 0);
    const auto z = [data = block_.data()](int64_t i) { return data + i * kAtOnce; };
    for (int64_t j = 0; j < count; ++j) z(which[j])[j] = 1;
    for (auto turn = rotations_.rbegin(); turn != rotations_.rend(); ++turn) {
      const auto [cosine, sine, i] = *turn;
      const Block a = Block::load(z(i)), b = Block::load(z(i + 1));
      (a * cosine + b * sine).store(z(i));
      (b * cosine - a * sine).store(z(i + 1));
    }
    for (int64_t i = 1; i < n_; ++i) {
      const double* u = row(i);
      Block along = Block::all(0);
      for (int64_t j = 0; j < i; ++j) along += Block::load(z(j)) * u[j];
      for (int64_t j = 0; j < i; ++j) (Block::load(z(j)) - along * u[j]).store(z(j));
    }
    for (int64_t i = 0; i < n_; ++i)
      for (int64_t j = 0; j < count; ++j) out[j * n_ + i] = z(i)[j];
    pacer_.step(n_ * n_);
  }

 private:
  using Block = Lanes<double, kAtOnce>;
  static constexpr int kWide = 4;
  using Chunk = Lanes<double, kWide>;
  struct Rotation {
    double cosine, sine;
    int64_t place;
  };
  static constexpr double kNegligible = 1e-15;

  // The lower triangle is stored, with whole kWide × kWide blocks on the diagonal.
  static int64_t start_of(int64_t i) {
    return (i / kWide + 1) * kWide * (i / kWide * kWide / 2 + i % kWide);
  }
  double* row(int64_t i) { return matrix_.data() + start_of(i); }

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
    values.resize(n_), off_.assign(n_, 0), work_.assign(4 * (n_ + kWide), 0);
    double *u = work_.data(), *q = u + n_ + kWide, *last_u = q + n_ + kWide,
           *last_q = last_u + n_ + kWide;
    for (int64_t i = n_; i-- > 0;) {
      double* x = row(i);
      for (int64_t j = 0; j <= i; ++j) x[j] -= last_u[i] * last_q[j] + last_q[i] * last_u[j];
      values[i] = x[i];
      if (i == 0) break;
      off_[i - 1] = reflect(x, i);
      std::fill_n(std::copy_n(x, i, u), kWide, 0), std::fill_n(q + i, kWide, 0);
      for (int64_t r = 0; r < i; ++r) {
        double* a = row(r);
        const double own = u[r], last_own = last_u[r], last_other = last_q[r];
        Chunk sum = Chunk::all(0);
        for (int64_t j = 0;; j += kWide) {
          const Chunk entries = Chunk::load(a + j) - Chunk::load(last_q + j) * last_own -
                                Chunk::load(last_u + j) * last_other;
          entries.store(a + j);
          sum += entries * Chunk::load(u + j);
          if (j + kWide > r) break;
          (Chunk::load(q + j) + entries * own).store(q + j);
        }
        q[r] = sum.sum();
      }
      double along = 0;
#pragma omp simd reduction(+ : along)
      for (int64_t j = 0; j < i; ++j) along += q[j] * u[j];
      for (int64_t j = 0; j < i; ++j) q[j] -= along / 2 * u[j];
      std::swap(u, last_u), std::swap(q, last_q);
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
  std::vector<double> matrix_, off_, work_, block_;
  std::vector<Rotation> rotations_;
  Pacer pacer_;
};

}  // namespace relcore
