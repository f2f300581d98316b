// The form that every aggregation takes, so that each backend schedules all of them one way.
//
//   length(row)                             how many slots the row reduces
//   partial<L>(row, first, step, channel)   the reduction of its slots first, first + step, ...
//   merge(a, b)                             two partial results as one
//   finish(row, channel, result)            stores the row
//
// L is a Lanes type. Each row has one writer and a fixed order, so results repeat bit for bit.
#pragma once

#include "core/features.h"
#include "core/rows.h"

namespace relcore {

// Σ term(column, slot) over the slots first, first + step, ... of a row.
template <class L, class Term>
RELCORE_INLINE L sum_slots(const Rows& rows, int64_t row, int first, int step, const Term term) {
  L sum = L::all(0);
  RELCORE_ROLLED
  for (Offset slot = rows.begin(row) + first, end = rows.end(row); slot < end; slot += step)
    sum += term(rows.column(slot), slot);
  return sum;
}

// The same for a term that is little but a load. A GPU starts four before it waits for any.
template <class L, class Term>
RELCORE_INLINE L sum_loads(const Rows& rows, int64_t row, int first, int step, const Term term) {
#ifdef __CUDA_ARCH__
  constexpr int kAtOnce = 4;
  L sum = L::all(0);
  RELCORE_ROLLED
  for (Offset slot = rows.begin(row) + first, end = rows.end(row); slot < end;
       slot += kAtOnce * step) {
    const int left = static_cast<int>(smaller<Offset>(end - slot, kAtOnce * step));
    uint32_t columns[kAtOnce], largest = 0;
    RELCORE_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      columns[i] = i * step < left ? rows.columns[slot + i * step] : 0;
      largest = larger(largest, columns[i]);
    }
    guard_on_device(largest < rows.num_columns);
    L terms[kAtOnce];
    RELCORE_UNROLL
    for (int i = 0; i < kAtOnce; ++i)
      terms[i] = i * step < left ? term(columns[i], slot + i * step) : L::all(0);
    RELCORE_UNROLL
    for (int i = 0; i < kAtOnce; ++i) sum += terms[i];
  }
  return sum;
#else
  return sum_slots<L>(rows, row, first, step, term);
#endif
}

// The half of a reduction that all plain sums share.
template <class T>
struct Summing {
  using Scalar = T;
  Features<T> out;

  template <class L>
  RELCORE_INLINE static L merge(const L& a, const L& b) {
    return a + b;
  }

  template <class L>
  RELCORE_INLINE void finish(int64_t row, int64_t channel, const L& sum) const {
    out.store(row, channel, sum);
  }
};

// out[row] = Σ term(row, column) over the row's slots.
template <class T, class Term>
struct SumOver : Summing<T> {
  Rows rows;
  Term term;

  RELCORE_INLINE int64_t length(int64_t row) const { return rows.size(row); }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int step, int64_t channel) const {
    return sum_slots<L>(rows, row, first, step, [&](int64_t column, Offset) {
      return term.template at<L>(row, column, channel);
    });
  }
};

}  // namespace relcore
