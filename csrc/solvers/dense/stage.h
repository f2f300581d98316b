// One stage of a layer's dense network: raw = relu(Σ mapped inputs · W + Σ added inputs + bias).
//
// A stage's batch norm is never applied to memory. The stage measures its output and hands on
// (raw, affine); the next stage normalises each tile as it reads it. So linear map, relu and batch
// norm take one pass forward and one backward. Rows come in groups, each with its own parameters.
#pragma once

#include <memory>
#include <numeric>
#include <vector>

#include "core/rows.h"
#include "solvers/dense/products.h"

namespace relcore::dense {

constexpr int kTileRows = 96;

// The rows of an affine: value = (raw - centre) · scale + shift.
enum AffineRow { kCentre, kScale, kShift, kInverseDeviation, kAffineRows };

// Aligned floats, not initialised.
class Buffer {
 public:
  explicit Buffer(int64_t size = 0) : data_(new (kAlignment) float[larger<int64_t>(size, 1)]) {}
  static Buffer zeros(int64_t size) {
    Buffer buffer(size);
    std::fill_n(buffer.get(), size, 0.0f);
    return buffer;
  }
  float* get() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(float* data) const { operator delete[](data, kAlignment); }
  };
  std::unique_ptr<float[], Free> data_;
};

struct Input {
  const float* raw;
  int64_t width;
  const float* affine;  // [groups, kAffineRows, width], or none
  const float* reach;   // rows where this is 0 count as zeros and are skipped
  float factor;         // of an added input
  bool relu;            // applied after the affine
  bool is_added;
  int64_t first_column;  // of the weight

  bool is_plain() const { return !affine && !relu; }
};

// An input's affine and relu for one block of columns, in registers.
template <class L>
struct Reader {
  const float* raw;
  int64_t width;
  bool relu;
  L centre = L::all(0), scale = L::all(1), shift = L::all(0);

  Reader(const Input& input, int64_t group, int64_t column)
      : raw(input.raw + column), width(input.width), relu(input.relu) {
    if (!input.affine) return;
    const float* affine = input.affine + group * kAffineRows * width + column;
    centre = L::load(affine + kCentre * width);
    scale = L::load(affine + kScale * width);
    shift = L::load(affine + kShift * width);
  }

  L centred(int64_t row) const { return L::load(raw + row * width) - centre; }
  L value(int64_t row) const {
    const L normal = centred(row) * scale + shift;
    return relu ? normal.relu() : normal;
  }
};

struct Stage {
  std::vector<Input> inputs;
  int64_t num_rows, width, mapped_width;
  const float* weight;      // [groups, width, mapped_width]
  const float* bias;        // [groups, width]
  const float* bias_scale;  // [rows]
  const float* copies;      // [rows]: how often batch norm counts each row; once without it
  bool relu;
  Rows groups;  // without offsets, all rows form one group

  int64_t num_groups() const { return groups.offsets ? groups.num_rows : 1; }
  int64_t group_size(int64_t group) const { return groups.offsets ? groups.size(group) : num_rows; }

  float copies_of(int64_t row) const { return copies ? copies[row] : 1; }

  int64_t widest_input() const {
    int64_t widest = 0;
    for (const Input& input : inputs) widest = larger(widest, input.width);
    return padded(widest);
  }

  // share.run(group, rows) for each tile in one thread's fixed part of every group.
  template <class Share>
  void for_tiles(int part, int parts, Share& share) const {
    Id rows[2 * kTileRows];
    for (int64_t group = 0; group < num_groups(); ++group) {
      const int64_t last = group_size(group) * (part + 1) / parts;
      for (int64_t first = group_size(group) * part / parts; first < last; first += kTileRows) {
        const int64_t count = smaller<int64_t>(kTileRows, last - first);
        const int known = static_cast<int>(smaller<int64_t>(2 * kTileRows, last - first));
        if (groups.offsets) {
          std::copy_n(&groups[group][first], known, rows);
        } else {
          std::iota(rows, rows + known, static_cast<Id>(first));
        }
        share.ahead.aim(rows + count, known - count);
        share.run(group, {rows, rows + count});
      }
    }
  }
};

// The rows of a tile that one input reaches, with that input's values.
struct Reached {
  int64_t count = 0;
  Id rows[kTileRows];
  const float* values[kTileRows];
  float* partners[kTileRows];  // the same rows of the stage's own tile

  Reached(const Input& input, Span<const Id> all, float* tile, int64_t stride) {
    const float *raw = input.raw, *reach = input.reach;
    const int64_t width = input.width;
    int64_t n = 0;
    const auto put = [&](int64_t i) {
      rows[n] = all[i], values[n] = raw + all[i] * width, partners[n] = tile + i * stride;
    };
    if (reach) {
      for (int64_t i = 0; i < all.size(); n += reach[all[i++]] != 0) put(i);
    } else {
      for (; n < all.size(); ++n) put(n);
    }
    count = n;
  }

  // Replaces the raw values by normalised copies, with rows of a padded width.
  void copy_into(float* copies, const Input& input, int64_t group) {
    const int64_t stride = padded(input.width);
    for_columns(input.width, [&, stride, n = count]<class L>(L, int64_t column) {
      const Reader<L> reader(input, group, column);
      for (int64_t i = 0; i < n; ++i) reader.value(rows[i]).store(copies + i * stride + column);
    });
    for (int64_t i = 0; i < count; ++i) values[i] = copies + i * stride;
  }
};

// Adds lanes of one tile's float sums to running sums in double.
template <class L>
void accumulate(double* sums, const L& lanes) {
  float values[L::kSize];
  lanes.store(values);
  for (int i = 0; i < L::kSize; ++i) sums[i] += values[i];
}

}  // namespace relcore::dense
