// Σ softmax(score) · value over a receiver's senders, for some heads, and its gradients.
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

  // visit(ids, count), with at most kChunk at a time. All kChunk ids may be read.
  template <class Visit>
  RELCORE_INLINE void for_chunks(int64_t row, Visit visit) const {
    Id ids[kChunk] = {};
    int count = 0;
    const bool is_factored = members.offsets != nullptr;
    const Rows& lists = is_factored ? members : rows;
    Offset group = is_factored ? rows.begin(row) : 0, slot = 0, end = 0;
    const Offset last = is_factored ? rows.end(row) : 1;
    do {
      for (count = 0; count < kChunk && (slot < end || group < last);) {
        if (slot == end) {
          const int64_t list = is_factored ? rows.column(group) : row;
          slot = lists.begin(list), end = lists.end(list), ++group;
          continue;
        }
        ids[count] = static_cast<Id>(lists.column(slot++));
        count += !is_factored || ids[count] != row;
      }
      if (count) visit(ids, count);
    } while (count == kChunk);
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

// Widths of kWidth are known to the compiler, which then keeps a head in registers; 0 is any.
template <class T, int kWidth>
struct HeadMath {
  static constexpr int kFit = Lanes<T, 1>::kFit;

  RELCORE_INLINE static T dot(const T* a, const T* b, int64_t width) {
    using L = Lanes<T, (kFit < 8 ? kFit : 8)>;
    width = kWidth ? kWidth : width;
    L sums = L::all(0);
    int64_t i = 0;
    for (; i + L::kSize <= width; i += L::kSize) sums += L::load(a + i) * L::load(b + i);
    T sum = sums.sum();
    for (; i < width; ++i) sum += a[i] * b[i];
    return sum;
  }

  // out = keep · out + Σ weights[j] · rows(ids[j], head). The first chunk reads no `out`.
  RELCORE_INLINE static void accumulate(T* out, bool is_first, T keep, const T* weights,
                                        const Id* ids, int count, const Heads<const T>& rows,
                                        int64_t head) {
    const int64_t width = kWidth ? kWidth : rows.width;
    int64_t i = 0;
    const auto run = [&](auto lanes) {
      using L = decltype(lanes);
      for (; i + L::kSize <= width; i += L::kSize) {
        L sum = L::all(0);
        for (int j = 0; j < count; ++j) sum += L::load(rows(ids[j], head) + i) * weights[j];
        (is_first ? sum : L::load(out + i) * keep + sum).store(out + i);
      }
    };
    if constexpr (kVectorBytes > 1)
      run(Lanes<T, 64 / sizeof(T)>{}), run(Lanes<T, 16 / sizeof(T)>{});
    run(Lanes<T, 1>{});
  }
};

template <class T>
struct Attention {
  static constexpr T kSlope = T(0.2);

  Neighbours senders, receivers;
  Heads<const T> query, key, value;
  bool is_dot;
  T scale;  // of a dot product

  // Of `own` with each of the others' rows. Places past `count` are minus infinity.
  template <int kWidth>
  RELCORE_INLINE void score(const T* own, const Heads<const T>& others, const Id* ids, int count,
                            int64_t head, T* scores) const {
    if (is_dot) {
      for (int j = 0; j < kChunk; ++j) scores[j] = 0;
      for (int j = 0; j < count; ++j)
        scores[j] = HeadMath<T, kWidth>::dot(own, others(ids[j], head), key.width);
    } else {
      for (int j = 0; j < kChunk; ++j) scores[j] = *own + *others(ids[j], head);
    }
    const T above = is_dot ? scale : 1, below = is_dot ? scale : kSlope;
    RELCORE_SIMD
    for (int j = 0; j < kChunk; ++j)
      scores[j] = j < count ? scores[j] * (scores[j] > 0 ? above : below) : -INFINITY;
  }

  // `totals` gets each head's highest score, and 1 over its softmax's total.
  template <int kWidth>
  RELCORE_INLINE void forward(int64_t row, int64_t first, int64_t last, const Heads<T>& out,
                              const Heads<T>& totals) const {
    for (int64_t head = first; head < last; ++head)
      totals(row, head)[0] = std::numeric_limits<T>::lowest(), totals(row, head)[1] = 0;
    bool is_first = true;
    senders.for_chunks(row, [&](const Id* ids, int count) {
      for (int64_t head = first; head < last; ++head) {
        T weights[kChunk], *total = totals(row, head), highest = total[0];
        score<kWidth>(query(row, head), key, ids, count, head, weights);
        for (const T each : weights) highest = each > highest ? each : highest;
        RELCORE_SIMD
        for (int j = 0; j < kChunk; ++j) weights[j] = exponential(weights[j] - highest);
        const T keep = is_first || highest == total[0] ? 1 : exponential(total[0] - highest);
        total[0] = highest, total[1] = total[1] * keep + Lanes<T, kChunk>::load(weights).sum();
        HeadMath<T, kWidth>::accumulate(out(row, head), is_first, keep, weights, ids, count, value,
                                        head);
      }
      is_first = false;
    });
    for (int64_t head = first; head < last; ++head) {
      T* total = totals(row, head);
      const T inverse = total[1] = total[1] == 0 ? 0 : 1 / total[1];
      HeadMath<T, kWidth>::accumulate(out(row, head), is_first, inverse, nullptr, nullptr, 0, value,
                                      head);
    }
  }
};

template <class T>
struct AttentionGradient {
  Attention<T> forward;
  Heads<const T> gradient, totals;
  Heads<const T> expected;  // gradient · output

  // The gradient of a receiver's query, or of a sender's key and value.
  template <bool kBySender, int kWidth>
  RELCORE_INLINE void pull(int64_t row, int64_t first, int64_t last, const Heads<T>& of_own,
                           const Heads<T>& of_value) const {
    using Math = HeadMath<T, kWidth>;
    const Attention<T>& a = forward;
    const Heads<const T>&own = kBySender ? a.key : a.query, &others = kBySender ? a.query : a.key;
    bool is_first = true;
    const auto visit = [&](const Id* ids, int count) {
      for (int64_t head = first; head < last; ++head) {
        T weights[kChunk] = {}, of_score[kChunk] = {}, highest[kChunk] = {}, shares[kChunk] = {};
        if (count) a.template score<kWidth>(own(row, head), others, ids, count, head, weights);
        for (int j = 0; j < count; ++j) {
          const int64_t receiver = kBySender ? ids[j] : row, sender = kBySender ? row : ids[j];
          highest[j] = totals(receiver, head)[0], shares[j] = totals(receiver, head)[1];
          of_score[j] = Math::dot(gradient(receiver, head), a.value(sender, head), a.value.width) -
                        *expected(receiver, head);
        }
        const T above = a.is_dot ? a.scale : 1, below = a.is_dot ? a.scale : a.kSlope;
        RELCORE_SIMD
        for (int j = 0; j < kChunk; ++j) {
          const T slope = weights[j] > 0 ? above : below;
          weights[j] = exponential(weights[j] - highest[j]) * shares[j];
          of_score[j] *= weights[j] * slope;
        }
        if constexpr (kBySender)
          Math::accumulate(of_value(row, head), is_first, 1, weights, ids, count, gradient, head);
        T* out = of_own(row, head);
        if (a.is_dot) {
          Math::accumulate(out, is_first, 1, of_score, ids, count, others, head);
        } else {
          *out = (is_first ? 0 : *out) + Lanes<T, kChunk>::load(of_score).sum();
        }
      }
      is_first = false;
    };
    (kBySender ? a.receivers : a.senders).for_chunks(row, visit);
    if (is_first) visit(nullptr, 0);
  }
};

}  // namespace relcore
