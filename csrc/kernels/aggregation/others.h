// For a member of a group, the sum of a value over all the other members, in constant time.
//
// This is what keeps lower and upper adjacency factored. Subtracting a member from its group's
// total would cancel when that member dominates. So a group keeps its value of largest magnitude
// apart from the rest: the owner of that value gets the rest, untouched, and anyone else's error
// is small beside a term that their sum really holds. One infinity or NaN stays exact too.
#pragma once

#include <limits>

#include "kernels/aggregation/reduction.h"

namespace relcore {

// value.at<L>(member, group, channel) is what gets summed. As a reduction, this fills the totals.
template <class T, class Value>
struct Others {
  using Scalar = T;
  static constexpr int kDirect = 2;  // groups this small have no totals

  Rows members;
  Value value;
  Features<T> totals;  // for each group, a row of largest values and a row of the rest

  template <class L>
  struct Total {
    L largest, rest;

    RELCORE_INLINE void add(const L& x) {
      using Vector = typename L::Vector;
      const auto exceeds = [](Vector a, Vector b) {
        constexpr auto kMagnitude = std::numeric_limits<typename L::Word>::max();
        return (same_bits<typename L::Bits>(a) & kMagnitude) >
               (same_bits<typename L::Bits>(b) & kMagnitude);
      };
      rest += L::map([=](Vector a, Vector b) { return exceeds(a, b) ? b : a; }, x, largest);
      largest = L::map([=](Vector a, Vector b) { return exceeds(a, b) ? a : b; }, x, largest);
    }
  };

  template <class L>
  RELCORE_INLINE L without(int64_t member, int64_t group, int64_t channel) const {
    const Offset begin = members.begin(group), size = members.end(group) - begin;
    if (size < kDirect) return L::all(0);
    if (size == kDirect) {
      return value.template at<L>(members.column(begin + (members.column(begin) == member)), group,
                                  channel);
    }
    using Vector = typename L::Vector;
    using Bits = typename L::Bits;
    return L::map(
        [](Vector own, Vector largest, Vector rest) {
          return same_bits<Bits>(own) == same_bits<Bits>(largest) ? rest : (rest - own) + largest;
        },
        value.template at<L>(member, group, channel), totals.template load<L>(2 * group, channel),
        totals.template load<L>(2 * group + 1, channel));
  }

  RELCORE_INLINE int64_t length(int64_t group) const { return members.size(group); }

  template <class L>
  RELCORE_INLINE Total<L> partial(int64_t group, int first, int step, int64_t channel) const {
    Total<L> total{L::all(0), L::all(0)};
    if (members.size(group) <= kDirect) return total;
    RELCORE_ROLLED
    for (Offset slot = members.begin(group) + first, end = members.end(group); slot < end;
         slot += step) {
      total.add(value.template at<L>(members.column(slot), group, channel));
    }
    return total;
  }

  template <class L>
  RELCORE_INLINE static Total<L> merge(Total<L> a, const Total<L>& b) {
    a.add(b.largest);
    a.rest += b.rest;
    return a;
  }

  template <class L>
  RELCORE_INLINE void finish(int64_t group, int64_t channel, const Total<L>& total) const {
    if (members.size(group) <= kDirect) return;
    totals.store(2 * group, channel, total.largest);
    totals.store(2 * group + 1, channel, total.rest);
  }
};

// A member's own row, scaled.
template <class T>
struct ScaledRow {
  Features<const T> x;
  const T* scale = nullptr;

  template <class L>
  RELCORE_INLINE L at(int64_t member, int64_t, int64_t channel) const {
    const L row = x.template load<L>(member, channel);
    return scale ? row * scale[member] : row;
  }
};

}  // namespace relcore
