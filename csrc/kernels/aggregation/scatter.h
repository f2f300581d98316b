// The sum, minimum, maximum or mean of some rows of a matrix, and the gradient of an extreme.
#pragma once

#include "kernels/aggregation/tuples.h"

namespace relcore {

enum class ScatterKind : int { kSum, kMin, kMax, kMean };  // the first three as in Reduce

template <class T>
struct Scatter {
  using Scalar = T;
  Rows rows;
  Features<const T> src;
  ScatterKind kind;
  Features<T> out;

  RELCORE_INLINE Reduce reduce() const {
    return kind == ScatterKind::kMean ? Reduce::kSum : static_cast<Reduce>(kind);
  }
  RELCORE_INLINE int64_t length(int64_t row) const { return rows.size(row); }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int step, int64_t channel) const {
    L result = neutral<L>(reduce());
    for (Offset slot = rows.begin(row) + first, end = rows.end(row); slot < end; slot += step)
      result = merge(result, src.template load<L>(rows.column(slot), channel));
    return result;
  }

  template <class L>
  RELCORE_INLINE L merge(const L& a, const L& b) const {
    return reduced(reduce(), a, b);
  }

  template <class L>
  RELCORE_INLINE void finish(int64_t row, int64_t channel, const L& result) const {
    const int64_t count = rows.size(row);
    out.store(row, channel,
              !count                       ? L::all(0)
              : kind == ScatterKind::kMean ? result * (T(1) / count)
                                           : result);
  }
};

// Counts the rows that attain the extreme, and then gives each its share.
template <class T>
struct ToExtremes {
  using Scalar = T;
  Rows rows;
  Features<const T> src, extreme, gradient;
  Features<T> out;

  template <class L>
  RELCORE_INLINE L where_attained(int64_t row, Offset slot, int64_t channel, const L& value) const {
    using Vector = typename L::Vector;
    return L::map([](Vector own, Vector best, Vector v) { return own == best ? v : Vector{}; },
                  src.template load<L>(rows.column(slot), channel),
                  extreme.template load<L>(row, channel), value);
  }

  RELCORE_INLINE int64_t length(int64_t row) const { return rows.size(row); }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int step, int64_t channel) const {
    L count = L::all(0);
    for (Offset slot = rows.begin(row) + first, end = rows.end(row); slot < end; slot += step)
      count += where_attained(row, slot, channel, L::all(1));
    return count;
  }

  template <class L>
  RELCORE_INLINE static L merge(const L& a, const L& b) {
    return a + b;
  }

  template <class L>
  RELCORE_INLINE void finish(int64_t row, int64_t channel, const L& count) const {
    using Vector = typename L::Vector;
    const L share = L::map([](Vector g, Vector n) { return g / n; },
                           gradient.template load<L>(row, channel), count);
    for (Offset slot = rows.begin(row), end = rows.end(row); slot < end; ++slot)
      out.store(rows.column(slot), channel, where_attained(row, slot, channel, share));
  }
};

}  // namespace relcore
