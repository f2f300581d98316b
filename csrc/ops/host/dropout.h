// Dropout's random factors, from a counter: torch's generator draws them one at a time.
#pragma once

#include "backends/cpu/backend.h"
#include "core/random.h"
#include "ops/call.h"

namespace relcore {

// The i-th number under a key, in 32-bit arithmetic so that a vector of them is made at once.
RELCORE_INLINE uint32_t keyed_bits(uint64_t key, uint32_t i) {
  uint32_t z = (i ^ static_cast<uint32_t>(key)) * 0x9e3779b1U;
  z = ((z ^ (z >> 16)) + static_cast<uint32_t>(key >> 32)) * 0x85ebca6bU;
  z = (z ^ (z >> 13)) * 0xc2b2ae35U;
  return z ^ (z >> 16);
}

inline void draw_factors(float* factors, int64_t count, double p, uint64_t key) {
  const auto least = static_cast<uint32_t>(p * 0x1p32);
  const auto kept = static_cast<float>(1 / (1 - p));
#pragma omp simd
  for (int i = 0; i < static_cast<int>(count); ++i) {
    factors[i] = keyed_bits(key, i) >= least ? kept : 0.0f;
  }
}

// For each entry of x, 0 with probability p, and otherwise 1 / (1 - p).
inline Tensor dropout_factors(Tensor x, double p, int64_t seed) {
  Call<Cpu> call(x);
  require(p >= 0 && p < 1, "p must lie in [0, 1), got ", p);
  const auto factors = call.empty<float>({x.numel()});
  constexpr int64_t kBlock = 1 << 12;
  const int64_t blocks = (factors.size + kBlock - 1) / kBlock;
  cpu::for_parts(cpu::workers_for(blocks, 16), blocks, [&](int, int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) {
      const int64_t start = block * kBlock;
      draw_factors(factors.data + start, smaller(kBlock, factors.size - start), p,
                   scramble(scramble(seed) + block));
    }
  });
  return factors.tensor;
}

}  // namespace relcore
