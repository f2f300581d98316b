// Words that reach the device as a kernel's parameter, which the launch itself copies.
#pragma once

#include <cuda_runtime.h>

#include "core/portable.h"

namespace relcore::gpu {

// A launch copies all of a parameter, however little is used. CUDA 12.1 raised the limit to 32 KB.
constexpr int kFewWords = 64, kMostWords = CUDART_VERSION >= 12010 ? 4000 : 500;

template <int kWords>
struct Parcel {
  uint64_t* to;
  uint64_t words[kWords];

  RELCORE_INLINE void operator()(int64_t i) const { to[i] = words[i]; }
};

}  // namespace relcore::gpu
