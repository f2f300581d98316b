// A few of many numbers, uniformly and without repeats, in time that follows the few.
#pragma once

#include <algorithm>
#include <numeric>

#include "core/random.h"

namespace relcore {

// How many of `count` a fan-out takes. One of -1 takes all.
inline int64_t taken_of(int64_t count, int64_t fanout) {
  return fanout < 0 ? count : smaller(count, fanout);
}

// Writes `wanted` different numbers from [0, count), in no set order.
inline void choose(int64_t count, int64_t wanted, Random& random, int64_t* out) {
  const auto below = [&](int64_t bound) {  // a product, since a division would cost the most here
    return smaller(static_cast<int64_t>(random.uniform() * bound), bound - 1);
  };
  if (wanted == count) {
    std::iota(out, out + count, 0);
  } else if (wanted <= 64) {  // Floyd's method
    for (int64_t i = 0, last = count - wanted; i < wanted; ++i, ++last) {
      const int64_t drawn = below(last + 1);
      bool is_taken = false;
      for (int64_t j = 0; j < i; ++j) is_taken |= out[j] == drawn;
      out[i] = is_taken ? last : drawn;
    }
  } else if (count < 8 * wanted) {
    for (int64_t next = 0, found = 0; found < wanted; ++next) {
      if (below(count - next) < wanted - found) out[found++] = next;
    }
  } else {
    for (int64_t found = 0; found < wanted; found = std::unique(out, out + wanted) - out) {
      std::generate(out + found, out + wanted, [&] { return below(count); });
      std::sort(out, out + wanted);
    }
  }
}

// Chosen numbers count through groups that lie end to end. visit(group, place within it).
template <class Size, class Visit>
void locate(int64_t* first, int64_t* last, Size size, Visit visit) {
  std::sort(first, last);
  for (int64_t group = -1, start = 0, end = 0; first < last; ++first) {
    while (*first >= end) start = end, end += size(++group);
    visit(group, *first - start);
  }
}

// Each receiver has a stream of its own, so that threads change nothing.
inline Random stream_of(int64_t seed, int64_t receiver) {
  return Random(scramble(static_cast<uint64_t>(seed)) + static_cast<uint64_t>(receiver));
}

}  // namespace relcore
