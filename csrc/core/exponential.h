// exp(x) for x ≤ 0, in a form that a compiler turns into vector instructions.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/portable.h"

namespace relcore {

RELCORE_INLINE double exponential(double x) { return std::exp(x); }

// x = n log 2 + r with |r| ≤ (log 2) / 2, and a polynomial of degree 7 in r. NaN passes.
RELCORE_INLINE float exponential(float x) {
  constexpr float kRounder = 12582912.0f;  // 1.5 · 2²³, so that the sum's last bits hold n
  const float shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
  const float r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
  float sum = 1.0f / 5040;
  sum = sum * r + 1.0f / 720, sum = sum * r + 1.0f / 120, sum = sum * r + 1.0f / 24;
  sum = sum * r + 1.0f / 6, sum = sum * r + 0.5f, sum = sum * r + 1, sum = sum * r + 1;
  uint32_t bits;
  memcpy(&bits, &shifted, sizeof bits);
  bits = (bits + 127) << 23;
  float power;
  memcpy(&power, &bits, sizeof power);
  return x < -80 ? 0 : sum * power;
}

}  // namespace relcore
