// out = Σ_k ((1 + ε_k) I + diag(row_scale_k) A_k diag(column_scale_k)) x_k, in one pass over out.
//
// Each A_k is listed, with optional weights, or factored. Several relations into one sum, and the
// gradient of several branches of one input, are both this kernel.
#pragma once

#include "kernels/aggregation/others.h"

namespace relcore {

template <class T>
struct LinearTerm {
  Rows rows;
  Others<T, ScaledRow<T>> source;  // its members are set only when the term is factored
  const T* weight = nullptr;
  const T* row_scale = nullptr;
  const T* epsilon = nullptr;

  template <class L>
  RELCORE_INLINE L sum(int64_t row, int first, int step, int64_t channel) const {
    const ScaledRow<T>& in = source.value;
    L sum;
    if (source.members.offsets) {
      sum = sum_slots<L>(rows, row, first, step, [&](int64_t group, Offset) {
        return source.template without<L>(row, group, channel);
      });
    } else if (weight) {
      sum = sum_slots<L>(rows, row, first, step, [&](int64_t column, Offset slot) {
        return in.template at<L>(column, 0, channel) * weight[slot];
      });
    } else if (in.scale) {
      sum = sum_slots<L>(rows, row, first, step, [&](int64_t column, Offset) {
        return in.template at<L>(column, 0, channel);
      });
    } else {
      sum = sum_loads<L>(rows, row, first, step, [&](int64_t column, Offset) {
        return in.x.template load<L>(column, channel);
      });
    }
    if (row_scale) sum = sum * row_scale[row];
    if (epsilon && first == 0) sum += in.x.template load<L>(row, channel) * (1 + *epsilon);
    return sum;
  }
};

template <class T, int kCapacity>
struct LinearSum : Summing<T> {
  static constexpr bool kIsPlainSum = true;
  LinearTerm<T> terms[kCapacity];
  int count;

  RELCORE_INLINE int size() const { return kCapacity == 1 ? 1 : count; }

  RELCORE_INLINE int64_t length(int64_t row) const {
    int64_t slots = 0;
    RELCORE_ROLLED
    for (int k = 0; k < size(); ++k) slots += terms[k].rows.size(row);
    return slots;
  }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int step, int64_t channel) const {
    if constexpr (kCapacity == 1)
      return terms[0].template sum<L>(row, first, step, channel);
    else {
      L sum = L::all(0);
      RELCORE_ROLLED
      for (int k = 0; k < count; ++k) sum += terms[k].template sum<L>(row, first, step, channel);
      return sum;
    }
  }
};

}  // namespace relcore
