// A team works on one item with scratch memory of its own. On a GPU it is one block of threads.
//
// All of a team's threads must reach sync(), sort(), settle(), cursor() and Cursor::size().
#pragma once

#include "core/rows.h"

namespace relcore::gpu {

constexpr int kTeamSize = 128;

// The kernels are compiled for the host too, where these never run.
#ifdef __CUDA_ARCH__
#define RELCORE_ON_DEVICE(expression) (expression)
#else
#define RELCORE_ON_DEVICE(expression) ::relcore::gpu::never_on_host()
[[noreturn]] inline int never_on_host() { __builtin_trap(); }
#endif

class Team {
 public:
  struct Cursor {
    int* count;

    RELCORE_INLINE void push_if(bool wanted, Id* list, Id value) const {
      if (wanted) list[RELCORE_ON_DEVICE(atomicAdd(count, 1))] = value;
    }
    RELCORE_INLINE int64_t size() const {
      sync();
      const int64_t seen = *count;
      sync();
      return seen;
    }
  };

  // Runs of slots, each walked by one thread.
  template <class F>
  struct Runs {
    F run;
    int64_t count;

    template <class Visit>
    RELCORE_INLINE void for_each(const Visit visit) const {
      sum_each([=](Offset slot) { return visit(slot), 0u; }, [](int64_t, uint32_t) {});
    }

    template <class Term, class Done>
    RELCORE_INLINE void sum_each(const Term term, const Done done) const {
      for (int64_t i = rank(); i < count; i += size()) {
        const Run own = run(i);
        uint32_t sum = 0;
        for (Offset slot = own.first; slot < own.first + own.size; ++slot) sum += term(slot);
        done(i, sum);
      }
    }
  };

  template <class F>
  RELCORE_INLINE Runs<F> runs(int64_t count, const F run) const {
    return {run, count};
  }

  // `counter` lies in the block's shared memory.
  RELCORE_INLINE Team(char* scratch, int* counter) : scratch_(scratch), counter_(counter) {}

  RELCORE_INLINE static int rank() { return RELCORE_ON_DEVICE(threadIdx.x); }
  RELCORE_INLINE static constexpr int size() { return kTeamSize; }
  RELCORE_INLINE char* scratch() const { return scratch_; }
  RELCORE_INLINE static void sync() { RELCORE_ON_DEVICE(__syncthreads()); }
  RELCORE_INLINE void pace(int64_t) const {}

  RELCORE_INLINE Cursor cursor() const {
    if (rank() == 0) *counter_ = 0;
    sync();
    return {counter_};
  }

  RELCORE_INLINE bool claim([[maybe_unused]] int32_t* flag) const {
    return !RELCORE_ON_DEVICE(atomicExch(flag, 1));
  }

  RELCORE_INLINE void raise_then_add([[maybe_unused]] uint32_t* place,
                                     [[maybe_unused]] uint32_t floor,
                                     [[maybe_unused]] uint32_t amount) const {
    RELCORE_ON_DEVICE((atomicMax(place, floor), atomicAdd(place, amount)));
  }

  // Threads append in any order, and a sum over the list must not depend on it.
  RELCORE_INLINE void settle(Id* list, int64_t count) const { sort(list, count); }

  // A bitonic network whose comparisons all point one way, so that any count works. CUB's block
  // sorts need the size at compile time.
  RELCORE_INLINE void sort(Id* list, int64_t count) const {
    for (int64_t run = 2; run < 2 * count; run *= 2) {
      for (int64_t mask = run - 1, step = run / 2; step > 0; mask = step /= 2) {
        for (int64_t i = rank(); i < count; i += size()) {
          const int64_t j = i ^ mask;
          if (j <= i || j >= count || list[i] < list[j]) continue;
          const Id moved = list[i];
          list[i] = list[j], list[j] = moved;
        }
        sync();
      }
    }
  }

 private:
  char* scratch_;
  int* counter_;
};

// Counters that every team may add to. Integer sums do not depend on their order.
struct Tally {
  uint32_t* counts;

  RELCORE_INLINE Tally share(const Team&) const { return *this; }
  RELCORE_INLINE void add([[maybe_unused]] int64_t i, uint32_t amount) const {
    if (amount) RELCORE_ON_DEVICE(atomicAdd(counts + i, amount));
  }
  RELCORE_INLINE uint32_t total(int64_t i) const { return counts[i]; }
};

}  // namespace relcore::gpu
