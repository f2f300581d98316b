// Matrix products of one tile of rows, with a block of the result held in registers.
//
// A library's GEMM needs whole matrices. These take rows by pointer, so that rows can be skipped
// or picked by dimension, and they leave the tile in cache for the work before and after.
#pragma once

#include "core/lanes.h"

namespace relcore::dense {

constexpr int kLanes = kVectorBytes / sizeof(float);
constexpr int kBlockVectors = kVectorBytes == 64 ? 4 : 2;  // six rows of these fit the registers

inline int64_t padded(int64_t width) { return divide_up(width, kLanes) * kLanes; }

// Fetches the next tile's rows a few at a time during the products, which leave memory idle.
class Prefetcher {
 public:
  void add(const float* matrix, int64_t width) {
    if (matrix && count_ < kMost && width <= 256) streams_[count_++] = {matrix, width};
  }
  void aim(const Id* rows, int64_t count) {
    rows_ = rows, num_rows_ = count, stream_ = 0, row_ = 0;
  }

  void advance() {
    for (int64_t floats = 0; floats < kFloatsAtOnce && stream_ < count_ && num_rows_ > 0;) {
      const auto [matrix, width] = streams_[stream_];
      const float* row = matrix + rows_[row_] * width;
      for (int64_t i = 0; i < width; i += 16) __builtin_prefetch(row + i, 0, 2);
      floats += larger<int64_t>(width, 16);
      if (++row_ == num_rows_) row_ = 0, ++stream_;
    }
  }

 private:
  static constexpr int kMost = 16, kFloatsAtOnce = 896;
  struct Stream {
    const float* matrix;
    int64_t width;
  } streams_[kMost];
  const Id* rows_ = nullptr;
  int64_t num_rows_ = 0, row_ = 0;
  int count_ = 0, stream_ = 0;
};

// c(i)[:] (+)= Σ_k a(i, k) · b(k)[:] for kRows rows from `row` and kVectors vectors from `column`.
template <int kRows, int kVectors, class A, class B, class C>
RELCORE_FLATTEN [[gnu::noinline]] void block(int64_t row, int64_t column, int64_t depth, bool adds,
                                             const A a, const B b, const C c) {
  using L = Lanes<float, kVectors * kLanes>;
  L sums[kRows];
  RELCORE_UNROLL
  for (int i = 0; i < kRows; ++i) sums[i] = adds ? L::load(c(row + i) + column) : L::all(0);
  for (int64_t k = 0; k < depth; ++k) {
    const L right = L::load(b(k) + column);
    RELCORE_UNROLL
    for (int i = 0; i < kRows; ++i) sums[i] += right * a(row + i, k);
  }
  RELCORE_UNROLL
  for (int i = 0; i < kRows; ++i) sums[i].store(c(row + i) + column);
}

template <int kVectors = kBlockVectors, class... Operands>
void product(Prefetcher& ahead, int64_t rows, int64_t columns, int64_t column,
             const Operands&... operands) {
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
    int64_t row = 0;
    for (; row + 6 <= rows; row += 6) ahead.advance(), block<6, kVectors>(row, column, operands...);
    if (row + 4 <= rows) block<4, kVectors>(row, column, operands...), row += 4;
    if (row + 2 <= rows) block<2, kVectors>(row, column, operands...), row += 2;
    if (row < rows) block<1, kVectors>(row, column, operands...);
  }
  if constexpr (kVectors > 1) product<kVectors - 1>(ahead, rows, columns, column, operands...);
}

// out[i] (+)= in[i] · matrix, where the matrix is depth × columns and `columns` is padded.
inline void rows_times(const float* const* in, float* const* out, int64_t rows, const float* matrix,
                       int64_t depth, int64_t columns, bool adds, Prefetcher& ahead) {
  product(
      ahead, rows, columns, 0, depth, adds, [=](int64_t i, int64_t k) { return in[i][k]; },
      [=](int64_t k) { return matrix + k * columns; }, [=](int64_t i) { return out[i]; });
}

// matrix += Σ_k left[k]ᵀ right[k], where the matrix is rows × columns and `columns` is padded.
inline void add_outer_products(const float* const* left, const float* const* right, int64_t count,
                               float* matrix, int64_t rows, int64_t columns, Prefetcher& ahead) {
  product(
      ahead, rows, columns, 0, count, true, [=](int64_t i, int64_t k) { return left[k][i]; },
      [=](int64_t k) { return right[k]; }, [=](int64_t i) { return matrix + i * columns; });
}

// f(Lanes, column) over all columns, in the widest blocks that fit.
template <class F>
RELCORE_FLATTEN void for_columns(int64_t width, const F f) {
  int64_t column = 0;
  const auto run = [&]<int N>(Lanes<float, N> lanes) {
    for (; column + N <= width; column += N) f(lanes, column);
  };
  run(Lanes<float, kBlockVectors * kLanes>{});
  run(Lanes<float, kLanes>{});
  run(Lanes<float, 1>{});
}

}  // namespace relcore::dense
