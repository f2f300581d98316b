// The sum, minimum, maximum, mean or softmax of groups of a matrix's rows, and their gradients.
#pragma once

#include "core/exponential.h"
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

// Totals term.summand() over a group, and then gives each of its rows term.share().
template <class T, class Term>
struct Spread {
  using Scalar = T;
  Rows rows;
  Term term;
  Features<T> out;

  RELCORE_INLINE int64_t length(int64_t group) const { return rows.size(group); }

  template <class L>
  RELCORE_INLINE L partial(int64_t group, int first, int step, int64_t channel) const {
    L total = L::all(0);
    for (Offset slot = rows.begin(group) + first, end = rows.end(group); slot < end; slot += step)
      total += term.template summand<L>(group, rows.column(slot), channel);
    return total;
  }

  template <class L>
  RELCORE_INLINE static L merge(const L& a, const L& b) {
    return a + b;
  }

  template <class L>
  RELCORE_INLINE void finish(int64_t group, int64_t channel, const L& total) const {
    for (Offset slot = rows.begin(group), end = rows.end(group); slot < end; ++slot)
      out.store(rows.column(slot), channel, term.share(group, rows.column(slot), channel, total));
  }
};

template <class L>
RELCORE_INLINE L quotient(const L& a, const L& b) {
  return L::map([](typename L::Vector p, typename L::Vector q) { return p / q; }, a, b);
}

// The rows that attain the extreme share its gradient.
template <class T>
struct ExtremeGradient {
  Features<const T> src, extreme, gradient;

  template <class L>
  RELCORE_INLINE L where_attained(int64_t group, int64_t row, int64_t channel,
                                  const L& value) const {
    using Vector = typename L::Vector;
    return L::map([](Vector own, Vector best, Vector v) { return own == best ? v : Vector{}; },
                  src.template load<L>(row, channel), extreme.template load<L>(group, channel),
                  value);
  }
  template <class L>
  RELCORE_INLINE L summand(int64_t group, int64_t row, int64_t channel) const {
    return where_attained(group, row, channel, L::all(1));
  }
  template <class L>
  RELCORE_INLINE L share(int64_t group, int64_t row, int64_t channel, const L& count) const {
    return where_attained(group, row, channel,
                          quotient(gradient.template load<L>(group, channel), count));
  }
};

template <class T>
struct Softmax {
  Features<const T> src, highest;

  template <class L>
  RELCORE_INLINE L summand(int64_t group, int64_t row, int64_t channel) const {
    T values[L::kSize];
    (src.template load<L>(row, channel) - highest.template load<L>(group, channel)).store(values);
    RELCORE_SIMD
    for (int i = 0; i < L::kSize; ++i) values[i] = exponential(values[i]);
    return L::load(values);
  }
  template <class L>
  RELCORE_INLINE L share(int64_t group, int64_t row, int64_t channel, const L& total) const {
    return quotient(summand<L>(group, row, channel), total);
  }
};

template <class T>
struct SoftmaxGradient {
  Features<const T> out, gradient;

  template <class L>
  RELCORE_INLINE L summand(int64_t, int64_t row, int64_t channel) const {
    return out.template load<L>(row, channel) * gradient.template load<L>(row, channel);
  }
  template <class L>
  RELCORE_INLINE L share(int64_t, int64_t row, int64_t channel, const L& total) const {
    return out.template load<L>(row, channel) * (gradient.template load<L>(row, channel) - total);
  }
};

// Each row is its group's, divided by the group's count if there are counts.
template <class T>
struct Gather : Summing<T> {
  Features<const T> x;
  const int64_t *index, *counts;
  int64_t bound;

  RELCORE_INLINE int64_t length(int64_t) const { return 1; }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int, int64_t channel) const {
    const int64_t group = index[row];
    guard_on_device(group >= 0 && group < bound);
    if (first > 0) return L::all(0);
    const L own = x.template load<L>(group, channel);
    return counts ? own * (T(1) / counts[group]) : own;
  }
};

}  // namespace relcore
