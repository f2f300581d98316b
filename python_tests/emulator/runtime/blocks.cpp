// Runs a grid. Blocks go one after another and their threads are fibers, both in shuffled order.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "card/card.h"
#include "runtime/launch.h"

using namespace emulator;

Thread* current;
u32 block_width, block_height, block_number, num_blocks;
alignas(64) char shared_memory[1 << 18];
char* parameters[kMostParameters];

// Saves the registers that a call preserves, and goes on from another stack. x86-64 only.
extern "C" void switch_stack(void** from, void* to);
asm(R"(.text
switch_stack:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
)");

namespace {

constexpr int kSavedRegisters = 6;
alignas(64) char stacks[kMostThreads][(1 << 18) + 64];  // staggered over the cache's sets
alignas(64) char parameter_bytes[(1 << 15) + 16 * kMostParameters];  // nvcc allows no more
char* end_of_parameters;
void* scheduler_stack;
int votes, last_votes;
std::mt19937 generator;

void run_thread() {
  running.kernel->run();
  current->state = kDone;
  yield();
}

std::vector<u32> in_some_order(u32 count) {
  std::vector<u32> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (running.is_ours) std::shuffle(order.begin(), order.end(), generator);
  return order;
}

// Runs the threads until each has ended or waits, or one fails.
void run_phase(const std::vector<u32>& order) {
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (const u32 id : order) {
      if (threads[id].state != kReady) continue;
      has_moved = true, current = &threads[id];
      switch_stack(&scheduler_stack, current->stack);
      if (running.has_failed) return;
    }
  }
}

bool run_block(u32 size) {
  running.first_phase_of_block = ++running.phase;
  std::memset(shared_memory, 0xab,
              running.kernel->shared_bytes);  // so that reading it unwritten shows
  for (u32 id = 0; id < size; ++id) {
    void** stack = reinterpret_cast<void**>(std::end(stacks[id])) - kSavedRegisters - 2;
    stack[kSavedRegisters] = reinterpret_cast<void*>(run_thread);
    threads[id] = {id % block_width, id / block_width, id, kReady, 0, stack};
  }
  for (std::vector<u32> order = in_some_order(size);; ++running.phase) {
    run_phase(order);
    if (running.has_failed) return false;
    u32 done = 0, waiting = 0, together = 0;
    for (u32 id = 0; id < size; ++id) {
      done += threads[id].state == kDone, waiting += threads[id].state == kAtBarrier;
      together += threads[id].site == threads[0].site;
    }
    if (done == size) return true;
    if (done + waiting != size || (running.is_ours && (done || together != size))) {
      std::fprintf(stderr, "emulator: a divergent barrier in %s\n", running.kernel->name);
      return false;
    }
    last_votes = std::exchange(votes, 0);
    if (running.is_ours) std::ranges::reverse(order);
    for (u32 id = 0; id < size; ++id) {
      if (threads[id].state == kAtBarrier) threads[id].state = kReady;
    }
  }
}

void copy_parameters(const Kernel& kernel, void** arguments) {
  char*& place = end_of_parameters = parameter_bytes;
  for (int i = 0; i < kernel.num_parameters; ++i) {
    std::memcpy(parameters[i] = place, arguments[i], kernel.parameter_bytes[i]);
    place += (kernel.parameter_bytes[i] + 15) / 16 * 16;
  }
}

}  // namespace

Allocation emulator::own_stack() {
  const u64 first = reinterpret_cast<u64>(stacks[current->id]);
  return {first, first + sizeof stacks[0]};
}

Allocation emulator::parameter_space() {
  return {reinterpret_cast<u64>(parameter_bytes), reinterpret_cast<u64>(end_of_parameters)};
}

void yield() { switch_stack(&current->stack, scheduler_stack); }

void fault(const char* what, u64 address) {
  std::fprintf(stderr, "emulator: %s at %#lx, block %u, thread %u of %s\n", what, address,
               block_number, current->id, running.kernel->name);
  running.has_failed = true;
  yield();
}

int barrier(int site, int vote) {
  votes |= vote, current->site = site, current->state = kAtBarrier;
  yield();
  return last_votes;
}

cudaError_t emulator::launch(const Kernel& kernel, dim3 grid, dim3 block, void** arguments) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  const u32 size = block.x * block.y;
  if (!grid.x || !size || size > kernel.most_threads || grid.y * grid.z * block.z != 1)
    return cudaErrorInvalidConfiguration;
  log_event(kernel.name, grid.x);
  if (is_skipped(kernel.name)) return cudaSuccess;
  running = {&kernel, std::strstr(kernel.name, "7relcore3gpu") != nullptr, false, 0, 0};
  block_width = block.x, block_height = block.y, num_blocks = grid.x, votes = 0;
  copy_parameters(kernel, arguments);
  forget_accesses();
  forget_meetings();
  for (const u32 number : in_some_order(grid.x)) {
    block_number = number;
    if (!run_block(size)) return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}
