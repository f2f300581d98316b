// The __global__ loops. Each takes its mathematics from csrc/kernels as an argument.
//
// All of them stride over the grid with 64-bit counters, so sizes past 2^31 need no special case.
// Asking for only one resident block leaves the compiler more registers.
#pragma once

#include "backends/cuda/team.cuh"
#include "core/lanes.h"
#include "core/rows.h"

namespace relcore::gpu {

constexpr int kBlockSize = 256;
constexpr int kHubSlots = 256;  // a row with more is shared by a whole block

template <class F>
__global__ void __launch_bounds__(kBlockSize, 1)
    each_item(int64_t count, const __grid_constant__ F f) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) f(i);
}

template <class F>
__global__ void __launch_bounds__(kBlockSize, 1)
    sum_items(int64_t start, int64_t count, const __grid_constant__ F f,
              unsigned long long* total) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  unsigned long long sum = 0;
  for (int64_t i = start + int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step)
    sum += f(i);
  if (sum) atomicAdd(total, sum);
}

// Teams draw items from a counter, since their costs differ widely. Without one, they stride.
template <class F>
__global__ void __launch_bounds__(kTeamSize, 1)
    each_team(int64_t count, char* scratch, int64_t scratch_bytes, unsigned long long* drawn,
              const __grid_constant__ F f) {
  __shared__ int counter;
  __shared__ int64_t next;
  Team team(scratch + blockIdx.x * scratch_bytes, &counter);
  for (int64_t item = blockIdx.x; item < count;) {
    f(item, team);
    __syncthreads();
    if (threadIdx.x == 0) next = gridDim.x + (drawn ? atomicAdd(drawn, 1ULL) : item);
    __syncthreads();
    item = next;
  }
}

// Merges the values of the threads that lie `across` apart, as a fixed tree. The first `across`
// threads get the results.
template <class T, class Merge>
__device__ __forceinline__ T merged(T* shared, T own, int across, const Merge merge) {
  const int rank = threadIdx.x;
#pragma unroll 1
  for (int half = kBlockSize / 2; half >= across; half /= 2) {
    if (rank >= half && rank < 2 * half) shared[rank] = own;
    __syncthreads();
    if (rank < half) own = merge(own, shared[rank + half]);
  }
  __syncthreads();
  return own;
}

// How many threads share a row: a power of two, up to a warp.
inline int threads_across(int64_t lane_groups) {
  int across = 1;
  while (across < 32 && across < lane_groups) across *= 2;
  return across;
}

template <class L, class Kernel>
using PartialOf = decltype(std::declval<Kernel>().template partial<L>(0, 0, 1, 0));

// The rows of one block. `across` threads share a row's channels. Hubs are left for a second phase,
// in which the whole block shares their slots, and which needs a partial result's room for each
// thread.
template <class L, class Kernel>
__device__ __forceinline__ void reduce_block(const Kernel& kernel, int64_t block, int64_t rows,
                                             int64_t width, int across, void* room) {
  using Partial = PartialOf<L, Kernel>;
  const int shift = __ffs(across) - 1, down = kBlockSize >> shift, y = threadIdx.x >> shift;
  const int own_channel = (threadIdx.x & (across - 1)) * L::kSize, channels = across * L::kSize;
  const int64_t first = block * down, row = first + y;
  const bool is_hub = row < rows && kernel.length(row) > kHubSlots;
#pragma unroll 1
  for (int64_t channel = own_channel; row < rows && !is_hub && channel < width; channel += channels)
    kernel.finish(row, channel, kernel.template partial<L>(row, 0, 1, channel));
  if (!__syncthreads_or(is_hub)) return;
  for (int64_t hub = first; hub < smaller<int64_t>(rows, first + down); ++hub) {
    if (kernel.length(hub) <= kHubSlots) continue;
    for (int64_t base = 0; base < width; base += channels) {
      const int64_t channel = smaller(base + own_channel, width - L::kSize);
      const Partial result =
          merged(static_cast<Partial*>(room), kernel.template partial<L>(hub, y, down, channel),
                 across, [&](const Partial& a, const Partial& b) { return kernel.merge(a, b); });
      if (y == 0 && base + own_channel < width) kernel.finish(hub, channel, result);
    }
  }
}

// Plain sums wait for memory, so they want many threads more than many registers.
template <class Kernel>
constexpr int kResidentBlocks = requires { Kernel::kIsPlainSum; } ? 5 : 1;

template <class L, class Kernel>
__global__ void __launch_bounds__(kBlockSize, kResidentBlocks<Kernel>)
    each_row(const __grid_constant__ Kernel kernel, int64_t blocks, int64_t rows, int64_t width,
             int across) {
  __shared__ PartialOf<L, Kernel> room[kBlockSize];
  for (int64_t block = blockIdx.x; block < blocks; block += gridDim.x)
    reduce_block<L>(kernel, block, rows, width, across, room);
}

template <class F>
struct InSegments {
  const Offset* bounds;
  int64_t segments;
  F f;

  RELCORE_INLINE auto operator()(int64_t item) const {
    const int64_t segment = segment_of(bounds, segments, item);
    guard_on_device(segment >= 0 && segment < segments);
    return f(segment, item);
  }
};

}  // namespace relcore::gpu
