// Reductions of weight × activation(x_0[i_0] + x_1[i_1] + ...) over listed tuples of any arity.
//
// The rows group tuple numbers by one position: the receiver on the way forward, and each
// argument's own position for its gradient. Messages are recomputed there and never stored.
#pragma once

#include "kernels/aggregation/reduction.h"

namespace relcore {

enum class Reduce : int { kSum, kMin, kMax, kCount };

template <class L>
RELCORE_INLINE L neutral(Reduce reduce) {
  return L::all(reduce == Reduce::kSum ? 0 : reduce == Reduce::kMin ? INFINITY : -INFINITY);
}

// NaN wins a minimum or maximum, as in torch.
template <class L>
RELCORE_INLINE L reduced(Reduce reduce, const L& a, const L& b) {
  using Vector = typename L::Vector;
  if (reduce == Reduce::kSum) return a + b;
  if (reduce == Reduce::kMin)
    return L::map([](Vector p, Vector q) { return q != q ? q : q < p ? q : p; }, a, b);
  return L::map([](Vector p, Vector q) { return q != q ? q : q > p ? q : p; }, a, b);
}

// One row of the tuples' index.
struct Position {
  const Id* index;
  int64_t bound;

  RELCORE_INLINE int64_t operator[](int64_t tuple) const {
    guard_on_device(index[tuple] >= 0 && index[tuple] < bound);
    return index[tuple];
  }
};

template <class T>
struct TupleArgument {
  Features<const T> x;
  Position entity;
};

template <class T, class Act>
struct Messages {
  const TupleArgument<T>* arguments;
  int count;
  const T* weight;
  Act activation;

  template <class L>
  RELCORE_INLINE L input(int64_t tuple, int64_t channel) const {
    L sum = arguments[0].x.template load<L>(arguments[0].entity[tuple], channel);
    for (int j = 1; j < count; ++j) {
      sum += arguments[j].x.template load<L>(arguments[j].entity[tuple], channel);
    }
    return sum;
  }
  template <class L>
  RELCORE_INLINE L weighted(const L& value, int64_t tuple) const {
    return weight ? value * weight[tuple] : value;
  }
};

template <class T, class Act>
struct TupleReduction {
  using Scalar = T;
  Rows rows;
  Messages<T, Act> messages;
  Reduce reduce;
  Features<T> out;

  RELCORE_INLINE int64_t length(int64_t row) const { return rows.size(row); }

  template <class L>
  RELCORE_INLINE L partial(int64_t row, int first, int step, int64_t channel) const {
    L result = neutral<L>(reduce);
    for (Offset slot = rows.begin(row) + first, end = rows.end(row); slot < end; slot += step) {
      const int64_t tuple = rows.column(slot);
      const L value = messages.activation.value(messages.template input<L>(tuple, channel));
      result = merge(result, messages.weighted(value, tuple));
    }
    return result;
  }

  template <class L>
  RELCORE_INLINE L merge(const L& a, const L& b) const {
    return reduced(reduce, a, b);
  }

  template <class L>
  RELCORE_INLINE void finish(int64_t row, int64_t channel, const L& result) const {
    out.store(row, channel, rows.size(row) ? result : L::all(0));
  }
};

// One tuple's share of a gradient. Under min and max, only the tuples that attain `extreme` count.
template <class T, class Act>
struct TupleGradient {
  Messages<T, Act> messages;
  Position receivers;
  Features<const T> gradient;  // without it, at() counts the tuples that attain the extreme
  Features<const T> extreme;

  template <class L>
  RELCORE_INLINE L arriving(int64_t tuple, int64_t channel, const L& input) const {
    using Vector = typename L::Vector;
    const int64_t receiver = receivers[tuple];
    const L share = gradient.data ? gradient.template load<L>(receiver, channel) : L::all(1);
    if (!extreme.data) return share;
    return L::map([](Vector g, Vector own, Vector best) { return own == best ? g : Vector{}; },
                  share, messages.weighted(messages.activation.value(input), tuple),
                  extreme.template load<L>(receiver, channel));
  }

  template <class L>
  RELCORE_INLINE L at(int64_t, int64_t tuple, int64_t channel) const {
    const L input = messages.template input<L>(tuple, channel);
    const L share = arriving(tuple, channel, input);
    return gradient.data ? messages.activation.pull(messages.weighted(share, tuple), input) : share;
  }

  template <class L>
  RELCORE_INLINE L for_weight(int64_t tuple, int64_t channel) const {
    const L input = messages.template input<L>(tuple, channel);
    return arriving(tuple, channel, input) * messages.activation.value(input);
  }

  RELCORE_INLINE T of_weight(int64_t tuple) const {
    using Wide = Lanes<T, Lanes<T, 1>::kFit>;
    Wide sums = Wide::all(0);
    int64_t channel = 0;
    for (; channel + Wide::kSize <= gradient.width; channel += Wide::kSize) {
      sums += for_weight<Wide>(tuple, channel);
    }
    T lanes[Wide::kSize], sum = 0;
    sums.store(lanes);
    for (const T lane : lanes) sum += lane;
    for (; channel < gradient.width; ++channel)
      sum += for_weight<Lanes<T, 1>>(tuple, channel).part[0];
    return sum;
  }
};

}  // namespace relcore
