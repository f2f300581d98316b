// The two reductions that only the engine has.
#pragma once

#include "kernels/aggregation/activation.h"
#include "kernels/aggregation/linear.h"
#include "kernels/aggregation/shared.h"
#include "kernels/dense/stage.h"

namespace relcore {

// Matrices times rows, plus numbers times rows.
struct PartSum : Summing<float> {
  static constexpr bool kIsPlainSum = true;
  static constexpr int kMost = 8;
  LinearTerm<float> terms[kMost];
  ScaledRow<float> own[kMost];
  const float* factors[kMost];
  int num_terms = 0, num_own = 0;

  RELCORE_INLINE int64_t length(int64_t row) const {
    int64_t slots = 0;
    RELCORE_ROLLED
    for (int k = 0; k < num_terms; ++k) slots += terms[k].rows.size(row);
    return slots;
  }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int step, int64_t channel) const {
    L sum = L::all(0);
    RELCORE_ROLLED
    for (int k = 0; k < num_terms; ++k) sum += terms[k].sum<L>(row, first, step, channel);
    RELCORE_ROLLED
    for (int k = 0; k < num_own && first == 0; ++k)
      sum += own[k].at<L>(row, 0, channel) * dense::or_one(factors[k]);
    return sum;
  }
};

using ReluMessage = SharedMessage<float, SimpleActivation>;
using ReluArrival = SharedArrival<float, SimpleActivation>;
using ReluGradient = SharedGradient<float, SimpleActivation>;

// One listed tuple's message or, with a gradient, what it sends back.
struct ListedRelu {
  ReluMessage message;
  const Id* tuples;
  int64_t count, num_rows;
  Features<const float> gradient;

  RELCORE_INLINE Id member(int position, int64_t tuple) const {
    const Id id = tuples[position * count + tuple];
    guard_on_device(id >= 0 && id < num_rows);
    return id;
  }

  template <class L>
  RELCORE_INLINE L at(int64_t, int64_t tuple, int64_t channel) const {
    const L input =
        message.input<L>(member(1, tuple), message.shared.data ? member(2, tuple) : 0, channel);
    return gradient.data ? gradient.load<L>(member(0, tuple), channel).where_positive(input)
                         : input.relu();
  }
};

}  // namespace relcore
