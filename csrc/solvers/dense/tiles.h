// How a CPU walks the rows of a stage, which kernels/dense/stage.h defines.
#pragma once

#include <memory>
#include <numeric>
#include <vector>

#include "kernels/dense/totals.h"
#include "solvers/dense/products.h"

namespace relcore::dense {

constexpr int kTileRows = 96;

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

inline int64_t widest_input(const Stage& stage) {
  int64_t widest = 0;
  for (const Input& input : stage.inputs) widest = larger(widest, input.raw.width);
  return padded(widest);
}

// share.run(group, rows) for each tile in one thread's fixed part of every group.
template <class Share>
void for_tiles(const Map& map, int part, int parts, Share& share) {
  Id rows[2 * kTileRows];
  for (int64_t group = 0; group < map.num_groups(); ++group) {
    const int64_t size = map.group_size(group), last = size * (part + 1) / parts;
    for (int64_t first = size * part / parts; first < last; first += kTileRows) {
      const int64_t count = smaller<int64_t>(kTileRows, last - first);
      const int known = static_cast<int>(smaller<int64_t>(2 * kTileRows, last - first));
      if (map.groups.offsets) {
        std::copy_n(&map.groups[group][first], known, rows);
      } else {
        std::iota(rows, rows + known, static_cast<Id>(first));
      }
      share.ahead.aim(rows + count, known - count);
      share.run(group, {rows, rows + count});
    }
  }
}

inline void clear(const Shares& shares, int part) {
  if (shares.data) std::fill(shares.at(part, 0), shares.at(part + 1, 0), 0.0);
}

// The rows of a tile that one input reaches, with that input's values.
struct Reached {
  int64_t count = 0;
  Id rows[kTileRows];
  const float* values[kTileRows];
  float* partners[kTileRows];  // the same rows of the stage's own tile

  Reached(const Input& input, Span<const Id> all, float* tile, int64_t stride) {
    const float *raw = input.raw.data, *live_rows = input.live_rows;
    const int64_t width = input.raw.width;
    int64_t n = 0;
    const auto put = [&](int64_t i) {
      rows[n] = all[i], values[n] = raw + all[i] * width, partners[n] = tile + i * stride;
    };
    if (live_rows) {
      for (int64_t i = 0; i < all.size(); n += live_rows[all[i++]] != 0) put(i);
    } else {
      for (; n < all.size(); ++n) put(n);
    }
    count = n;
  }

  // Replaces the raw values by normalised copies, with rows of a padded width.
  void copy_into(float* copies, const Input& input, int64_t group) {
    const int64_t stride = padded(input.raw.width);
    for_columns(input.raw.width, [&, stride, n = count]<class L>(L, int64_t column) {
      const Reader<L> reader(input, group, column);
      for (int64_t i = 0; i < n; ++i)
        reader.value(reader.stored(rows[i])).store(copies + i * stride + column);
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
