// What the parts of the runtime share about the launch under way.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdlib>

#include "card/card.h"
#include "runtime/device.h"

namespace emulator {

constexpr int kMostThreads = 1024;
enum ThreadState { kReady, kAtBarrier, kInWarp, kDone };

struct Launch {
  const Kernel* kernel;
  bool is_ours;  // CUB's kernels rely on the order of blocks, and race on purpose
  bool has_failed;
  u64 phase, first_phase_of_block;  // a phase lasts from one barrier to the next
};
inline Launch running;
inline Thread threads[kMostThreads];

inline const char* const race_log = std::getenv("RELCORE_EMULATOR_RACES");

Allocation own_stack();
Allocation parameter_space();
cudaError_t launch(const Kernel& kernel, dim3 grid, dim3 block, void** arguments);
void forget_accesses();
void forget_meetings();

}  // namespace emulator
