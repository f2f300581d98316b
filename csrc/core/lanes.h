// N neighbouring channels of one row: vector registers on a CPU, one thread's share on a GPU.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/portable.h"

namespace relcore {

#if defined(__CUDACC__)
constexpr int kVectorBytes = 1;
#elif defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int N>
struct Register {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T>
struct Register<T, 1> {
  using type = T;
};

#if defined(__CUDA_ARCH__)
#define RELCORE_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define RELCORE_UNROLL
#else
#define RELCORE_UNROLL _Pragma("GCC unroll 16")
#endif

#if defined(__CUDA_ARCH__)
#define RELCORE_UNROLL_ON_DEVICE RELCORE_UNROLL
#define RELCORE_ROLLED _Pragma("unroll 1")     // where copies would only lengthen the build
#define RELCORE_IN_EIGHTS _Pragma("unroll 8")  // so that several loads are under way
#else
#define RELCORE_UNROLL_ON_DEVICE
#define RELCORE_ROLLED
#define RELCORE_IN_EIGHTS
#endif

#if defined(__CUDACC__)
#define RELCORE_SIMD RELCORE_UNROLL
#else
#define RELCORE_SIMD _Pragma("omp simd")
#endif

template <class T, int N>
struct Lanes {
  static constexpr int kSize = N;
  static constexpr int kFit = kVectorBytes < sizeof(T) ? 1 : kVectorBytes / sizeof(T);
  static constexpr int kPerRegister = N < kFit ? N : kFit;
  static constexpr int kRegisters = N / kPerRegister;
  using Scalar = T;
  using Word = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  using Vector = typename Register<T, kPerRegister>::type;
  using Bits = typename Register<Word, kPerRegister>::type;

  Vector part[kRegisters];

  // Applies f register by register. Its operators work on scalars and on vectors alike.
  template <class F, class... Arguments>
  RELCORE_INLINE static Lanes map(F f, const Arguments&... arguments) {
    Lanes out;
    RELCORE_UNROLL
    for (int i = 0; i < kRegisters; ++i) out.part[i] = f(arguments.part[i]...);
    return out;
  }

  RELCORE_INLINE static Lanes all(T value) {
    return map([value]() -> Vector { return value - Vector{}; });
  }

  RELCORE_INLINE static Lanes load(const T* from) {
    Lanes out;
    RELCORE_UNROLL
    for (int i = 0; i < kRegisters; ++i) {
      Vector loaded;
      memcpy(&loaded, from + i * kPerRegister, sizeof loaded);
      out.part[i] = loaded;
    }
    return out;
  }

  RELCORE_INLINE void store(T* to) const {
    // Typed stores cannot alias indices and pointers, as memcpy could, so those stay in registers.
    typedef Vector Unaligned __attribute__((aligned(sizeof(T))));
    RELCORE_UNROLL
    for (int i = 0; i < kRegisters; ++i) reinterpret_cast<Unaligned*>(to)[i] = part[i];
  }

  // N must be a power of two.
  RELCORE_INLINE T sum() const {
    if constexpr (N == 1) {
      return part[0];
    } else {
      Lanes<T, N / 2> halves[2];
      memcpy(halves, part, sizeof halves);
      return (halves[0] + halves[1]).sum();
    }
  }

  // Applies a scalar function lane by lane.
  template <class F>
  RELCORE_INLINE Lanes each(F f) const {
    T values[N];
    store(values);
    for (T& value : values) value = f(value);
    return load(values);
  }

#define RELCORE_LANES_OPERATOR(op)                                                \
  RELCORE_INLINE Lanes operator op(const Lanes& other) const {                    \
    return map([](Vector a, Vector b) { return a op b; }, *this, other);          \
  }                                                                               \
  RELCORE_INLINE Lanes operator op(T other) const { return *this op all(other); } \
  RELCORE_INLINE void operator op## = (const Lanes& other) { *this = *this op other; }
  RELCORE_LANES_OPERATOR(+)
  RELCORE_LANES_OPERATOR(-)
  RELCORE_LANES_OPERATOR(*)
#undef RELCORE_LANES_OPERATOR

  // Written so that NaN passes, as in torch.
  RELCORE_INLINE Lanes relu() const {
    return map([](Vector a) { return a < 0 ? Vector{} : a; }, *this);
  }
  RELCORE_INLINE Lanes where_positive(const Lanes& test) const {
    return map([](Vector a, Vector t) { return t <= 0 ? Vector{} : a; }, *this, test);
  }
};

}  // namespace relcore
