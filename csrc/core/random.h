// Seeded random numbers that are the same on every platform (SplitMix64).
#pragma once

#include "core/portable.h"

namespace relcore {

RELCORE_INLINE uint64_t scramble(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31);
}

class Random {
 public:
  explicit Random(uint64_t seed) : state_(scramble(seed)) {}

  // In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  int64_t below(int64_t bound) { return static_cast<int64_t>(next() % bound); }

 private:
  uint64_t next() { return scramble(state_ += 0x9e3779b97f4a7c15ULL); }

  uint64_t state_;
};

}  // namespace relcore
