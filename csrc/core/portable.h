// What code needs to compile for the host and for a CUDA device alike.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define RELCORE_HD __host__ __device__
#define RELCORE_INLINE __host__ __device__ __forceinline__
#elif defined(__SANITIZE_ADDRESS__)  // forced inlining multiplies the checks to compile
#define RELCORE_HD
#define RELCORE_INLINE inline
#define RELCORE_FLATTEN
#else
#define RELCORE_HD
#define RELCORE_INLINE [[gnu::always_inline]] inline
#define RELCORE_FLATTEN [[gnu::flatten]]
#endif

namespace relcore {

using Id = int32_t;      // an entity or a vertex
using Offset = int64_t;  // a position among tuples, which may outnumber any Id
constexpr int64_t kMaxId = INT32_MAX - 1;

template <class T>
RELCORE_INLINE T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
RELCORE_INLINE T larger(T a, T b) {
  return a < b ? b : a;
}

RELCORE_INLINE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class To, class From>
RELCORE_INLINE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A GPU hides its waits for memory behind other threads instead.
RELCORE_INLINE void prefetch([[maybe_unused]] const void* place) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(place);
#endif
}

// Lowers *place to value. Integer minima commute, so the outcome ignores the order of threads.
RELCORE_INLINE void atomic_lower(int64_t* place, int64_t value) {
#ifdef __CUDA_ARCH__
  atomicMin(reinterpret_cast<long long*>(place), static_cast<long long>(value));
#else
  int64_t seen = __atomic_load_n(place, __ATOMIC_RELAXED);
  while (value < seen && !__atomic_compare_exchange_n(place, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

// Returns the value before. Adding 0 only reads.
RELCORE_INLINE int64_t atomic_add(int64_t* place, int64_t amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(reinterpret_cast<unsigned long long*>(place),
                   static_cast<unsigned long long>(amount));
#else
  return amount ? __atomic_fetch_add(place, amount, __ATOMIC_RELAXED)
                : __atomic_load_n(place, __ATOMIC_RELAXED);
#endif
}

// Training ops may not wait for a device, so there they check each index where they use it. On
// the host, every op has checked all of its indices before a kernel starts.
RELCORE_INLINE void guard_on_device([[maybe_unused]] bool holds) {
#ifdef __CUDA_ARCH__
  if (!holds) __trap();
#endif
}

}  // namespace relcore
