// Σ softmax(score) · value over a receiver's senders, for one head, and its gradients.
//
// Senders are taken a few at a time under a running maximum, so a factored relation is walked and
// never listed. Only each receiver's maximum and total are kept; the backward pass scores the pairs
// again, once by receiver and once by sender, so nothing is added atomically.
#pragma once

#include <limits>

#include "core/exponential.h"
#include "core/rows.h"

namespace relcore {

constexpr int kChunk = 8;

// Each row's columns or, with members, all the other members of its groups.
struct Neighbours {
  Rows rows, members;

  // visit(ids, count), with at most kChunk at a time.
  template <class Visit>
  RELCORE_INLINE void for_chunks(int64_t row, Visit visit) const {
    Id ids[kChunk];
    int count = 0;
    const bool is_factored = members.offsets != nullptr;
    const Rows& lists = is_factored ? members : rows;
    const Offset first = is_factored ? rows.begin(row) : 0, last = is_factored ? rows.end(row) : 1;
    for (Offset group = first; group < last; ++group) {
      const int64_t list = is_factored ? rows.column(group) : row;
      for (Offset slot = lists.begin(list), end = lists.end(list); slot < end; ++slot) {
        ids[count] = static_cast<Id>(lists.column(slot));
        count += !is_factored || ids[count] != row;
        if (count == kChunk) visit(ids, count), count = 0;
      }
    }
    if (count) visit(ids, count);
  }
};

// An array of shape [entities, heads, width].
template <class T>
struct Heads {
  T* data;
  int64_t heads, width;

  RELCORE_INLINE T* operator()(int64_t entity, int64_t head) const {
    return data + (entity * heads + head) * width;
  }
};

template <class T>
RELCORE_INLINE T dot(const T* a, const T* b, int64_t width) {
  using L = Lanes<T, (Lanes<T, 1>::kFit < 8 ? Lanes<T, 1>::kFit : 8)>;
  L sums = L::all(0);
  int64_t i = 0;
  for (; i + L::kSize <= width; i += L::kSize)
    sums += L::load_unaligned(a + i) * L::load_unaligned(b + i);
  T sum = sums.sum();
  for (; i < width; ++i) sum += a[i] * b[i];
  return sum;
}

// out = keep · out + Σ weights[j] · rows(ids[j], head).
template <class T>
RELCORE_INLINE void accumulate(T* out, T keep, const T* weights, const Id* ids, int count,
                               const Heads<const T>& rows, int64_t head) {
  int64_t i = 0;
  const auto run = [&](auto lanes) {
    using L = decltype(lanes);
    for (; i + L::kSize <= rows.width; i += L::kSize) {
      L sum = L::all(0);
      for (int j = 0; j < count; ++j) sum += L::load_unaligned(rows(ids[j], head) + i) * weights[j];
      (L::load_unaligned(out + i) * keep + sum).store(out + i);
    }
  };
  if constexpr (kVectorBytes > 1) run(Lanes<T, 64 / sizeof(T)>{}), run(Lanes<T, 16 / sizeof(T)>{});
  run(Lanes<T, 1>{});
}

template <class T>
struct Attention {
  static constexpr T kSlope = T(0.2);

  Neighbours senders, receivers;
  Heads<const T> query, key, value;
  bool is_dot;
  T scale;  // of a dot product

  RELCORE_INLINE T score(int64_t receiver, int64_t sender, int64_t head) const {
    if (is_dot) return dot(query(receiver, head), key(sender, head), key.width) * scale;
    const T sum = *query(receiver, head) + *key(sender, head);
    return sum * (sum > 0 ? 1 : kSlope);
  }

  RELCORE_INLINE void forward(int64_t row, int64_t head, T* out, T* totals) const {
    for (int64_t i = 0; i < value.width; ++i) out[i] = 0;
    T highest = std::numeric_limits<T>::lowest();
    double total = 0;
    senders.for_chunks(row, [&](const Id* ids, int count) {
      T weights[kChunk] = {};
      const T before = highest;
      for (int j = 0; j < count; ++j)
        highest = larger(highest, weights[j] = score(row, ids[j], head));
      const T keep = total == 0 || highest == before ? 1 : std::exp(before - highest);
      for (T& weight : weights) weight = exponential(weight - highest);
      T sum = 0;
      for (int j = 0; j < count; ++j) sum += weights[j];
      total = total * keep + sum;
      accumulate(out, keep, weights, ids, count, value, head);
    });
    const T inverse = total == 0 ? 0 : static_cast<T>(1 / total);
    for (int64_t i = 0; i < value.width; ++i) out[i] *= inverse;
    totals[0] = highest, totals[1] = inverse;
  }
};

template <class T>
struct AttentionGradient {
  Attention<T> forward;
  Heads<const T> gradient, totals;  // each receiver's highest score, and 1 over its softmax's total
  Heads<const T> expected;          // gradient · output

  // The gradient of a receiver's query, or of a sender's key and value.
  template <bool kBySender>
  RELCORE_INLINE void pull(int64_t row, int64_t head, T* of_own, T* of_value) const {
    const Attention<T>& a = forward;
    for (int64_t i = 0; i < a.key.width; ++i) of_own[i] = 0;
    for (int64_t i = 0; kBySender && i < a.value.width; ++i) of_value[i] = 0;
    (kBySender ? a.receivers : a.senders).for_chunks(row, [&](const Id* ids, int count) {
      T weights[kChunk] = {}, of_score[kChunk] = {}, shares[kChunk] = {};
      for (int j = 0; j < count; ++j) {
        const int64_t receiver = kBySender ? ids[j] : row, sender = kBySender ? row : ids[j];
        const T score = a.score(receiver, sender, head), *total = totals(receiver, head);
        const T slope = a.is_dot ? a.scale : score > 0 ? 1 : a.kSlope;
        const T heard = dot(gradient(receiver, head), a.value(sender, head), a.value.width);
        weights[j] = score - total[0], shares[j] = total[1];
        of_score[j] = (heard - *expected(receiver, head)) * slope;
      }
      for (int j = 0; j < kChunk; ++j)
        of_score[j] *= weights[j] = exponential(weights[j]) * shares[j];
      if constexpr (kBySender) accumulate(of_value, T(1), weights, ids, count, gradient, head);
      if (a.is_dot) {
        accumulate(of_own, T(1), of_score, ids, count, kBySender ? a.query : a.key, head);
      } else {
        T sum = 0;
        for (const T each : of_score) sum += each;
        *of_own += sum;
      }
    });
  }
};

}  // namespace relcore
