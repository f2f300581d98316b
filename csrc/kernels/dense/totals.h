// What becomes of the sums that the parts of a stage's rows leave: statistics and gradients.
//
// Parts are added in a fixed order, so results repeat bit for bit. A total has `shares`, and
// finish(column, sums) for the sums of one of their columns.
#pragma once

#include "kernels/dense/stage.h"

namespace relcore::dense {

struct Sums {
  double of[3] = {0, 0, 0};

  RELCORE_INLINE Sums operator+(const Sums& other) const {
    return {{of[0] + other.of[0], of[1] + other.of[1], of[2] + other.of[2]}};
  }
};

// [parts, groups, rows, width] with at most three rows, seen from one group.
struct Shares {
  double* data = nullptr;
  int64_t parts = 0, groups = 1, rows = 1, width = 1, group = 0;

  int64_t size() const { return parts * groups * rows * width; }
  RELCORE_INLINE double* at(int64_t part, int64_t own_group) const {
    return data + (part * groups + own_group) * rows * width;
  }
  Shares of_group(int64_t chosen) const { return {data, parts, groups, rows, width, chosen}; }

  RELCORE_INLINE Sums sum(int64_t column, int first, int step) const {
    Sums sums;
    for (int64_t part = first; part < parts; part += step) {
      const double* own = at(part, group) + column;
      sums = sums + Sums{{own[0], rows > 1 ? own[width] : 0, rows > 2 ? own[2 * width] : 0}};
    }
    return sums;
  }
};

// Where a gradient goes, if anywhere. Only its first writer finds nothing there to add to.
struct Target {
  float* data = nullptr;
  bool adds = false;

  RELCORE_INLINE void put(int64_t i, double value) const {
    if (data) data[i] = adds ? data[i] + value : value;
  }
};

struct GradientTotal {
  Shares shares;
  Target target;

  RELCORE_INLINE void finish(int64_t column, const Sums& sums) const {
    target.put(column, sums.of[0]);
  }
};

// One row has no variance, so such a group falls back on the running statistics.
RELCORE_INLINE bool is_measured(double count) { return count > 1; }

// One group's affine, from its moments. Out of training it has no shares.
struct NormTotal {
  Shares shares;
  const float *gamma, *beta;
  float *running_mean, *running_variance, *affine;
  const int64_t* batches;  // before this one
  double momentum, eps;    // a negative momentum averages all batches

  RELCORE_INLINE void finish(int64_t j, const Sums& sums) const {
    const double n = sums.of[0];
    double mean = running_mean[j], variance = running_variance[j];
    if (is_measured(n)) {
      const double share = momentum < 0 ? 1 / larger(*batches + 1.0, 1.0) : momentum;
      mean = sums.of[1] / n, variance = larger(sums.of[2] / n - mean * mean, 0.0);
      running_mean[j] += share * (mean - running_mean[j]);
      running_variance[j] += share * (variance * n / (n - 1) - running_variance[j]);
    }
    const double inverse = 1 / std::sqrt(variance + eps);
    const int64_t width = shares.width;
    affine[kCentre * width + j] = mean;
    affine[kScale * width + j] = gamma[j] * inverse;
    affine[kShift * width + j] = beta[j];
    affine[kInverseDeviation * width + j] = inverse;
    affine[kCount * width + j] = n;
  }
};

// Apart from NormTotal, every column of which reads the count of batches.
struct BatchTotal {
  Shares shares;
  const float* affine;
  int64_t width;
  int64_t* batches;

  RELCORE_INLINE void finish(int64_t, const Sums&) const {
    if (is_measured(affine[kCount * width]) && *batches < INT64_MAX) ++*batches;
  }
};

// What one reader of one group's norm adds to the gradients of γ and β, and to Upstream's
// through_statistics.
struct NormGradientTotal {
  Shares shares;
  const float* affine;
  Target of_gamma, of_beta, statistics;

  RELCORE_INLINE void finish(int64_t j, const Sums& sums) const {
    const int64_t width = shares.width;
    const double inverse = affine[kInverseDeviation * width + j],
                 scale = affine[kScale * width + j], count = affine[kCount * width + j];
    const double sum = sums.of[0], moment = sums.of[1], share = is_measured(count) ? 1 / count : 0;
    of_gamma.put(j, moment * inverse);
    of_beta.put(j, sum);
    statistics.data[j] = affine[kCentre * width + j];
    statistics.put(width + j, -share * sum * scale);
    statistics.put(2 * width + j, -share * moment * scale * inverse * inverse);
  }
};

// [parts, rows, stride]: the gradient of one input's columns of a weight.
struct WeightShares {
  float* data = nullptr;
  int64_t parts = 0, rows = 0, stride = 0;

  int64_t size() const { return parts * rows * stride; }
  RELCORE_INLINE float* at(int64_t part, int64_t row) const {
    return data + (part * rows + row) * stride;
  }
};

struct WeightTotal {
  WeightShares shares;
  Target target;
  int64_t mapped_width, first_column, width;

  template <class L>
  RELCORE_INLINE void add_up(int64_t row, int64_t column) const {
    float* place = target.data + row * mapped_width + first_column + column;
    L sum = target.adds ? L::load(place) : L::all(0);
    RELCORE_IN_EIGHTS
    for (int64_t part = 0; part < shares.parts; ++part)
      sum += L::load(shares.at(part, row) + column);
    sum.store(place);
  }
};

// All that a stage's backward pass leaves for one input. What nobody wants has no data.
struct InputGradient {
  float* rows = nullptr;
  WeightShares weight;
  Shares norm, factor;  // Σ g and Σ g · centred for each column; one number in all
};

}  // namespace relcore::dense
