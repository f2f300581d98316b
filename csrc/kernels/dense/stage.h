// One stage of a layer's dense network: raw = relu(Σ mapped inputs · W + Σ added inputs + bias).
//
// A stage's batch norm is never applied to memory. The stage measures its output and hands on
// (raw, affine); the next stage normalises each tile as it reads it. So linear map, relu and batch
// norm take one pass forward and one backward. Rows come in groups, each with its own parameters.
//
// These are the formulae for one block of columns. Each device walks the tiles in its own way.
#pragma once

#include <vector>

#include "core/features.h"
#include "core/rows.h"

namespace relcore::dense {

// The rows of an affine: value = (raw - centre) · scale + shift. The count is of the rows measured.
enum AffineRow { kCentre, kScale, kShift, kInverseDeviation, kCount, kAffineRows };

RELCORE_INLINE float or_one(const float* factor) { return factor ? *factor : 1; }

struct Input {
  Features<const float> raw;
  const float* affine;     // [groups, kAffineRows, width], or none
  const float* live_rows;  // rows where this is 0 count as zeros
  const float* factor;     // of an added input, or none
  bool relu;               // applied after the affine
  bool is_added;
  int64_t first_column;  // of the weight

  bool is_plain() const { return !affine && !relu; }
};

// All of a stage but its inputs.
struct Map {
  int64_t num_rows, width, mapped_width;
  const float* weight;      // [groups, width, mapped_width]
  const float* bias;        // [groups, width]
  const float* bias_scale;  // [rows]
  const float* copies;      // [rows]: how often batch norm counts each row; once without it
  bool relu;
  Rows groups;  // without offsets, all rows form one group

  RELCORE_INLINE int64_t num_groups() const { return groups.offsets ? groups.num_rows : 1; }
  RELCORE_INLINE int64_t group_size(int64_t group) const {
    return groups.offsets ? groups.size(group) : num_rows;
  }
  RELCORE_INLINE float copies_of(int64_t row) const { return copies ? copies[row] : 1; }

  template <class L>
  RELCORE_INLINE L bias_at(int64_t group, int64_t column) const {
    return bias ? L::load(bias + group * width + column) : L::all(0);
  }
  template <class L>
  RELCORE_INLINE L times_bias_scale(const L& x, int64_t row) const {
    return bias_scale ? x * bias_scale[row] : x;
  }
  template <class L>
  RELCORE_INLINE L finished(const L& sum, const L& own_bias, int64_t row) const {
    const L z = sum + times_bias_scale(own_bias, row);
    return relu ? z.relu() : z;
  }
};

struct Stage : Map {
  std::vector<Input> inputs;
};

// What the rows of an input send back to its norm, and to its factor.
template <class L>
struct Pulled {
  L sum = L::all(0), moment = L::all(0), with_value = L::all(0);
};

// An input's affine and relu for one block of columns, in registers.
template <class L>
struct Reader {
  Features<const float> raw;
  int64_t column;
  bool relu;
  float factor;
  L centre = L::all(0), scale = L::all(1), shift = L::all(0);

  RELCORE_INLINE Reader(const Input& input, int64_t group, int64_t column)
      : raw(input.raw), column(column), relu(input.relu), factor(or_one(input.factor)) {
    if (!input.affine) return;
    const float* affine = input.affine + group * kAffineRows * raw.width + column;
    centre = L::load(affine + kCentre * raw.width);
    scale = L::load(affine + kScale * raw.width);
    shift = L::load(affine + kShift * raw.width);
  }

  RELCORE_INLINE L stored(int64_t row) const { return raw.template load<L>(row, column); }
  RELCORE_INLINE L value(const L& stored) const {
    const L normal = (stored - centre) * scale + shift;
    return relu ? normal.relu() : normal;
  }

  // From the gradient of factor · value to that of the stored row.
  RELCORE_INLINE L pull(L gradient, const L& stored, Pulled<L>& sums) const {
    const L centred = stored - centre, normal = centred * scale + shift;
    if (relu) gradient = gradient.where_positive(normal);
    sums.with_value += gradient * normal;
    gradient = gradient * factor;
    sums.sum += gradient, sums.moment += gradient * centred;
    return gradient * scale;
  }
};

// The gradient of raw is `gradient` plus, through the batch statistics, a + b · (raw - centre)
// for each of the row's copies.
struct Upstream {
  const float* gradient;
  const float* raw;
  const float* through_statistics;  // centre, a and b as [groups, 3, width], or none
};

// The gradient of the sum before the relu, for one block of columns.
template <class L>
struct Arriving {
  bool relu, reads_raw;
  L centre = L::all(0), a = L::all(0), b = L::all(0);

  RELCORE_INLINE Arriving(const Map& map, const Upstream& up, int64_t group, int64_t column)
      : relu(map.relu), reads_raw(relu || up.through_statistics) {
    if (!up.through_statistics) return;
    const float* own = up.through_statistics + 3 * group * map.width + column;
    centre = L::load(own), a = L::load(own + map.width), b = L::load(own + 2 * map.width);
  }

  RELCORE_INLINE L through(const L& gradient, const L& raw, float copies) const {
    const L whole = gradient + (a + b * (raw - centre)) * copies;
    return relu ? whole.where_positive(raw) : whole;
  }
};

// Adds the count, sum and squares of some rows, whose count is n and whose sum is about `total`, to
// three rows of `moments`. Sums about their own mean keep their digits, also when one row dwarfs
// the others.
template <class L, class Value, class Copies>
RELCORE_INLINE void measure(int size, const Value value, const Copies copies, const L& total,
                            double n, double* moments, int64_t stride) {
  const L pivot = total * (n > 0 ? 1 / static_cast<float>(n) : 0);
  L sum = L::all(0), square = sum;
  RELCORE_UNROLL_ON_DEVICE
  for (int i = 0; i < size; ++i) {
    const L offset = value(i) - pivot, counted = offset * copies(i);
    sum += counted, square += counted * offset;
  }
  float pivots[L::kSize], firsts[L::kSize], seconds[L::kSize];
  pivot.store(pivots), sum.store(firsts), square.store(seconds);
  for (int j = 0; j < L::kSize; ++j) {
    const double p = pivots[j];
    moments[j] += n;
    moments[stride + j] += firsts[j] + n * p;
    moments[2 * stride + j] += seconds[j] + p * (2.0 * firsts[j] + n * p);
  }
}

}  // namespace relcore::dense
