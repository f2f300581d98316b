// The only __global__ functions. Each takes its mathematics from csrc/kernels as an argument.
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

// Threads along x share a row's channels, and each y has a row of its own. Hubs are left for a
// second phase, in which every y takes a share of their slots and the shares merge in order.
template <class L, class Kernel>
__global__ void __launch_bounds__(kBlockSize, 1)
    each_row(const __grid_constant__ Kernel kernel, int64_t rows, int64_t width) {
  using Partial = decltype(kernel.template partial<L>(0, 0, 1, 0));
  __shared__ Partial shares[kBlockSize];
  const int64_t own_channel = int64_t{threadIdx.x} * L::kSize,
                channels = int64_t{blockDim.x} * L::kSize;
  for (int64_t first = int64_t{blockIdx.x} * blockDim.y; first < rows;
       first += int64_t{gridDim.x} * blockDim.y) {
    const int64_t row = first + threadIdx.y;
    const bool is_hub = row < rows && kernel.length(row) > kHubSlots;
    for (int64_t channel = own_channel; row < rows && !is_hub && channel < width;
         channel += channels) {
      kernel.finish(row, channel, kernel.template partial<L>(row, 0, 1, channel));
    }
    if (!__syncthreads_or(is_hub)) continue;
    for (int64_t hub = first; hub < smaller<int64_t>(rows, first + blockDim.y); ++hub) {
      if (kernel.length(hub) <= kHubSlots) continue;
      for (int64_t base = 0; base < width; base += channels) {
        const int64_t channel = base + own_channel;
        Partial* column = shares + threadIdx.x;
        if (channel < width)
          column[threadIdx.y * blockDim.x] =
              kernel.template partial<L>(hub, threadIdx.y, blockDim.y, channel);
        __syncthreads();
        if (channel < width && threadIdx.y == 0) {
          Partial result = column[0];
          for (unsigned y = 1; y < blockDim.y; ++y)
            result = kernel.merge(result, column[y * blockDim.x]);
          kernel.finish(hub, channel, result);
        }
        __syncthreads();
      }
    }
  }
}

// The block for each_row: a power of two of threads across, up to a warp, and rows down.
inline dim3 row_block(int64_t lane_groups) {
  unsigned across = 1;
  while (across < 32 && across < lane_groups) across *= 2;
  return dim3(across, kBlockSize / across);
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
