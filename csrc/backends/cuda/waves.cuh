// Many small jobs in one launch, since a launch costs more than such a job.
//
// The jobs travel as the kernel's parameters. Those that do not depend on each other form a wave,
// whose units the blocks share out, and the grid meets between waves.
#pragma once

#include <cooperative_groups.h>

#include <unordered_map>

#include "backends/cuda/backend.cuh"

namespace relcore::gpu {

struct JobTable {
  static constexpr int kMostJobs = 192, kWords = 3584;  // within the 32 KB that parameters may take
  struct Entry {
    uint16_t kind, wave, first_word, words;
    int32_t units;
  };
  Entry entries[kMostJobs];
  uint64_t words[kWords];
};

template <class... Jobs>
constexpr size_t kLargest = std::max({sizeof(Jobs)...});

// A job has run(unit, memory), which a whole block calls.
template <class Memory, class Job, class... Rest>
__device__ __forceinline__ void run_job(int kind, const void* job, int unit, Memory& memory) {
  if (kind == 0) {
    static_cast<const Job*>(job)->run(unit, memory);
  } else if constexpr (sizeof...(Rest) > 0) {
    run_job<Memory, Rest...>(kind - 1, job, unit, memory);
  }
}

template <class Memory, class... Jobs>
__global__ void __launch_bounds__(kBlockSize, 2)
    each_wave(const __grid_constant__ JobTable table, int first, int last) {
  __shared__ Memory memory;
  __shared__ uint64_t job[kLargest<Jobs...> / 8];
  int dealt = 0;  // how many blocks have had a unit in this round
  for (int j = first; j < last; ++j) {
    const JobTable::Entry entry = table.entries[j];
    if (j > first && entry.wave != table.entries[j - 1].wave) {
      dealt = 0;
      if (gridDim.x > 1) cooperative_groups::this_grid().sync();
    }
    int64_t unit = (blockIdx.x + gridDim.x - dealt) % gridDim.x;
    dealt = (dealt + static_cast<unsigned>(entry.units)) % gridDim.x;
    if (unit >= entry.units) continue;
    __syncthreads();
    for (int i = threadIdx.x; i < entry.words; i += kBlockSize)
      job[i] = table.words[entry.first_word + i];
    for (; unit < entry.units; unit += gridDim.x) {
      __syncthreads();
      run_job<Memory, Jobs...>(entry.kind, job, static_cast<int>(unit), memory);
    }
  }
}

// The buffers that a job reads and writes, each named by its start.
struct Accesses {
  std::vector<const void*> reads, writes;
};

template <class Memory, class... Jobs>
class Waves {
 public:
  explicit Waves(const Cuda& backend) : backend_(backend) {}

  template <class Job>
  void add(const Job& job, int64_t units, const Accesses& accesses) {
    static_assert(sizeof(Job) % 8 == 0 && std::is_trivially_copyable_v<Job>);
    constexpr uint16_t kWords = sizeof(Job) / 8;
    if (units == 0) return;
    require<SizeLimit>(units <= INT32_MAX, "a layer is too large for one launch");
    if (count_ == JobTable::kMostJobs || words_ + kWords > JobTable::kWords) flush();
    constexpr bool kIsIt[] = {std::is_same_v<Job, Jobs>...};
    const uint16_t kind = std::find(kIsIt, kIsIt + sizeof...(Jobs), true) - kIsIt;
    static_assert((std::is_same_v<Job, Jobs> || ...));
    table_.entries[count_++] = {kind, earliest_wave(accesses), words_, kWords,
                                static_cast<int32_t>(units)};
    memcpy(table_.words + words_, &job, sizeof job);
    words_ += kWords;
  }

  void flush() {
    if (count_ == 0) return;
    JobTable::Entry* entries = table_.entries;
    std::stable_sort(entries, entries + count_, [](auto a, auto b) { return a.wave < b.wave; });
    const auto kernel = each_wave<Memory, Jobs...>;
    const int64_t together = entries[count_ - 1].wave > 0 ? backend_.blocks_together(kernel) : 0;
    int64_t widest = 0;
    for (int first = 0, last = 0; first < count_; first = last) {
      int64_t units = 0;
      for (; last < count_ && entries[last].wave == entries[first].wave; ++last)
        units += entries[last].units;
      widest = larger(widest, units);
      if (!together)
        backend_.launch(kernel, smaller<int64_t>(units, 1 << 16), kBlockSize, table_, first, last);
    }
    if (together)
      backend_.launch_together(kernel, smaller(widest, together), kBlockSize, table_, 0, count_);
    count_ = words_ = 0;
    free_from_.clear();
  }

 private:
  struct FreeFrom {
    uint16_t to_read = 0, to_write = 0;
  };

  uint16_t earliest_wave(const Accesses& accesses) {
    uint16_t wave = 0;
    for (const void* each : accesses.reads)
      wave = larger(wave, each ? free_from_[each].to_read : wave);
    for (const void* each : accesses.writes)
      wave = larger(wave, each ? free_from_[each].to_write : wave);
    const uint16_t next = wave + 1;
    for (const void* each : accesses.reads)
      free_from_[each].to_write = larger(free_from_[each].to_write, next);
    for (const void* each : accesses.writes) free_from_[each] = {next, next};
    return wave;
  }

  const Cuda& backend_;
  JobTable table_;
  int count_ = 0;
  uint16_t words_ = 0;
  std::unordered_map<const void*, FreeFrom> free_from_;
};

}  // namespace relcore::gpu
