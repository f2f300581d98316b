// The form that every aggregation takes, so that each backend schedules all of them one way.
//
//   length(row)                             how many slots the row reduces
//   partial<L>(row, first, step, channel)   the reduction of its slots first, first + step, ...
//   merge(a, b)                             two partial results as one
//   finish(row, channel, result)            stores the row
//
// L is a Lanes type. Each row has one writer and a fixed order, so results repeat bit for bit.
#pragma once

#include "core/lanes.h"
#include "core/rows.h"

namespace relcore {

// A row-major matrix of features.
template <class T>
struct Features {
  T* data = nullptr;
  int64_t width = 0;

  template <class L>
  RELCORE_INLINE L load(int64_t row, int64_t channel) const {
    return L::load(data + row * width + channel);
  }
  template <class L>
  RELCORE_INLINE void store(int64_t row, int64_t channel, const L& value) const {
    value.store(data + row * width + channel);
  }
};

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
    L sum = L::all(0);
    for (Offset slot = rows.begin(row) + first, end = rows.end(row); slot < end; slot += step) {
      sum += term.template at<L>(row, rows.column(slot), channel);
    }
    return sum;
  }
};

}  // namespace relcore
