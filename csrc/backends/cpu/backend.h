// Scheduling on the CPU. It knows nothing of graphs; backends/cuda offers the same calls.
#pragma once

#include "backends/cpu/allocator.h"
#include "backends/cpu/counting_sort.h"
#include "backends/cpu/team.h"
#include "core/lanes.h"
#include "core/memory.h"

namespace relcore {

class Cpu {
 public:
  static constexpr bool kIsHost = true;
  using Team = cpu::Team;
  using Tally = cpu::Tally;
  const MemoryLimit memory;

  explicit Cpu(const Tensor&) {}

  bool holds(const Tensor& tensor) const { return tensor.is_cpu(); }
  Tensor aligned(Tensor tensor) const { return tensor; }

  Tensor allocate(const Shape& shape, ScalarType type) const {
    const double bytes = static_cast<double>(strides_of(shape).back()) * bytes_of(type);
    memory.require_room(bytes, "Use less data at once", "A result");
    return cpu::allocate(shape, type, static_cast<size_t>(bytes));
  }

  template <class T>
  T read(const T* place) const {
    return *place;
  }

  // The values must outlive the kernels that read them.
  template <class T>
  const T* upload(const std::vector<T>& values) const {
    return values.data();
  }

  // `grain` is the number of items worth a task of their own.
  template <class F>
  void for_each(int64_t count, F f, int64_t grain = 4096) const {
    cpu::for_chunks(count, grain, [&](int, int64_t first, int64_t last) {
      const F local = f;  // a copy that no store can alias
      for (int64_t i = first; i < last; ++i) local(i);
    });
  }

  // f(segment, item) for every item, split evenly whatever the segments' sizes.
  template <class F>
  void for_each_in_segments(const Offset* bounds, int64_t segments, int64_t count, F f,
                            int64_t grain = 4096) const {
    cpu::for_chunks(count, grain, [&](int, int64_t first, int64_t last) {
      walk_segments(bounds, segments, first, last, f);
    });
  }

  // The sum of f(item), modulo 2^64.
  template <class F>
  uint64_t sum(int64_t count, F f) const {
    std::atomic<uint64_t> total{0};
    cpu::for_chunks(count, 1 << 15, [&](int, int64_t first, int64_t last) {
      const F local = f;
      uint64_t sum = 0;
      for (int64_t i = first; i < last; ++i) sum += local(i);
      total += sum;
    });
    return total;
  }

  // The sum of f(segment, item) over the items from `start` on, modulo 2^64.
  template <class F>
  uint64_t sum_in_segments(const Offset* bounds, int64_t segments, int64_t count, F f,
                           int64_t start = 0, int64_t grain = 8192) const {
    std::atomic<uint64_t> total{0};
    cpu::for_chunks(count - start, grain, [&](int, int64_t first, int64_t last) {
      total += walk_segments(bounds, segments, start + first, start + last, f);
    });
    return total;
  }

  template <class F>
  bool any(int64_t count, F f) const {
    std::atomic<bool> found{false};
    const auto search = [&](int, int64_t first, int64_t last) {
      const F local = f;
      int hits = 0;
      for (int64_t i = first; i < last; ++i) hits |= local(i);
      if (hits) found = true;
    };
    constexpr int64_t kGrain = 1 << 16;
    count <= kGrain ? search(0, 0, count) : cpu::for_chunks(count, kGrain, search);
    return found;
  }

  // f(item, team). A team's scratch starts as zeros and passes from one item to the next.
  template <class F>
  void for_each_team(int64_t count, int64_t scratch_bytes, F f, int64_t grain = 64) const {
    memory.require_room(1.0 * scratch_bytes * cpu::workers_for(count, grain), "Use fewer threads",
                        "Working space");
    for_each_with(
        count, grain, [&](int worker) { return Team(worker, scratch_bytes); },
        [&](int64_t i, Team& team) { f(i, team); });
  }

  // f(item, state), with one state from make(worker) for each thread. The CPU alone has this.
  template <class Make, class F>
  void for_each_with(int64_t count, int64_t grain, Make make, F f) const {
    using State = decltype(make(0));
    std::vector<std::unique_ptr<State>> states(cpu::workers_for(count, grain));
    cpu::for_chunks(count, grain, [&](int worker, int64_t first, int64_t last) {
      if (!states[worker]) states[worker].reset(new State(make(worker)));
      for (int64_t i = first; i < last; ++i) f(i, *states[worker]);
    });
  }

  Tally tally(int64_t size) {
    const int copies = cpu::thread_count();
    memory.require_room(4.0 * size * copies, "Use fewer threads", "Working space");
    kept_.push_back(allocate({copies, size}, ScalarType::Int));
    uint32_t* counts = static_cast<uint32_t*>(kept_.back().data_ptr());
    for_each(size * copies, [=](int64_t i) { counts[i] = 0; }, 1 << 16);
    return {counts, size, copies};
  }

  // Exclusive sums of `count` values, in place, with the total after them.
  void scan(Offset* values, int64_t count) const {
    Offset sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += std::exchange(values[i], sum);
    values[count] = sum;
  }

  // starts[key] = the number of sorted keys below it, for each key up to num_keys.
  void run_starts(const Id* keys, int64_t count, int64_t num_keys, Offset* starts) const {
    cpu::for_chunks(num_keys + 1, 1 << 13, [=](int, int64_t low, int64_t high) {
      const Offset first = first_at_least(keys, keys + count, low) - keys;
      Offset next = first_at_least(keys, keys + count, high) - keys;
      std::fill(starts + low, starts + high, next);
      for (Offset i = next; i-- > first;) starts[keys[i]] = i;
      for (int64_t key = high; key-- > low;) starts[key] = next = smaller(next, starts[key]);
    });
  }

  // Sorts items by key, stably: fills offsets and calls place(item, position).
  template <class Place>
  void group(const Id* keys, int64_t count, int64_t num_keys, Offset* offsets, Place place) const {
    cpu::counting_sort(keys, count, num_keys, offsets, [=](int64_t first, int64_t last, auto next) {
      for (int64_t i = first; i < last; ++i) place(i, next(i));
    });
  }

  // The transpose has sorted rows. place(row, slot, position) learns where each entry went.
  template <class Place>
  void transpose(const Rows& rows, Offset* offsets, Place place) const {
    cpu::counting_sort(rows.columns, rows.num_slots, rows.num_columns, offsets,
                       [=](int64_t first, int64_t last, auto next) {
                         walk_segments(
                             rows.offsets, rows.num_rows, first, last,
                             [=](int64_t row, Offset slot) { place(row, slot, next(slot)); });
                       });
  }

  // Runs a row reduction (see kernels/aggregation/reduction.h) with its sums in registers.
  // `slots` estimates the work.
  template <class Kernel>
  void reduce_rows(const Kernel& kernel, int64_t rows, int64_t width, int64_t slots) const {
    using T = typename Kernel::Scalar;
    constexpr int kRegister = kVectorBytes / sizeof(T);
    const double row_work = (2.0 + 1.0 * slots / larger<int64_t>(rows, 1)) * (16 + width);
    const int64_t grain = 1 + static_cast<int64_t>(1e5 / row_work);
    cpu::for_chunks_in_parts(rows, grain, [&](int, int64_t first, int64_t last) {
      bool has_hub = false;
      for (int64_t channel = 0; channel < width;) {
        // A block that would overshoot moves back and computes a few channels twice.
        const auto run = [&]<int N>(Lanes<T, N>) {
          channel = smaller(channel, width - N);
          has_hub = reduce_block<Lanes<T, N>>(kernel, first, last, channel);
          channel += N;
        };
        const int64_t left = width - channel;
        if (left > 3 * kRegister && width >= 4 * kRegister) {
          run(Lanes<T, 4 * kRegister>{});
        } else if (left > 2 * kRegister && width >= 3 * kRegister) {
          run(Lanes<T, 3 * kRegister>{});
        } else if (left > kRegister && width >= 2 * kRegister) {
          run(Lanes<T, 2 * kRegister>{});
        } else if (width >= kRegister) {
          run(Lanes<T, kRegister>{});
        } else if (width >= 16 / int{sizeof(T)}) {
          run(Lanes<T, 16 / sizeof(T)>{});
        } else {
          run(Lanes<T, 1>{});
        }
      }
      for (int64_t row = first; has_hub && row < last; ++row) {
        if (kernel.length(row) <= kHubSlots) continue;
        width >= 2 * kRegister ? reduce_hub<Lanes<T, 2 * kRegister>>(kernel, row, width)
                               : reduce_hub<Lanes<T, 1>>(kernel, row, width);
      }
    });
  }

 private:
  static constexpr int64_t kShortSegment = 12, kHubSlots = 512, kShareSlots = 32;

  // Returns the sum of f's results, if it has any.
  template <class F>
  RELCORE_FLATTEN static uint64_t walk_segments(const Offset* bounds, int64_t segments,
                                                int64_t first, int64_t last, const F visit) {
    uint64_t sum = 0;
    const auto f = [&](int64_t segment, int64_t i) {
      if constexpr (std::is_void_v<decltype(visit(segment, i))>) {
        visit(segment, i);
      } else {
        sum += visit(segment, i);
      }
    };
    if (first == last) return 0;
    int64_t segment = segment_of(bounds, segments, first);
    if (bounds[segments] >= kShortSegment * segments) {
      for (; first < last; ++segment) {
        for (const int64_t stop = smaller(last, bounds[segment + 1]); first < stop; ++first)
          f(segment, first);
      }
      return sum;
    }
    // A mispredicted branch at each segment's end would cost more than its items. So first note
    // where segments start, and then run over the items without branching.
    constexpr int64_t kRun = 1024;
    for (Id starting[kRun]; first < last; first += kRun) {
      const int64_t count = smaller(kRun, last - first);
      std::fill_n(starting, count, 0);
      Id current = static_cast<Id>(segment);
      for (; bounds[segment + 1] < first + count; ++segment)
        starting[bounds[segment + 1] - first] = static_cast<Id>(segment + 1);
      for (int64_t i = 0; i < count; ++i) starting[i] = current = larger(current, starting[i]);
      for (int64_t i = 0; i < count; ++i) f(starting[i], first + i);
    }
    return sum;
  }

  // Leaves out the hubs, and says whether there are any.
  template <class L, class Kernel>
  RELCORE_FLATTEN [[gnu::noinline]] static bool reduce_block(const Kernel& shared, int64_t first,
                                                             int64_t last, int64_t channel) {
    const Kernel kernel = shared;
    bool has_hub = false;
    for (int64_t row = first; row < last; ++row) {
      if (kernel.length(row) > kHubSlots) [[unlikely]] {
        has_hub = true;
      } else {
        kernel.finish(row, channel, kernel.template partial<L>(row, 0, 1, channel));
      }
    }
    return has_hub;
  }

  // The rounding error of one running sum grows with its length. So a hub's slots are taken in
  // shares, which merge pairwise.
  template <class L, class Kernel>
  RELCORE_FLATTEN [[gnu::noinline]] static void reduce_hub(const Kernel& kernel, int64_t row,
                                                           int64_t width) {
    const int shares = static_cast<int>(smaller(kernel.length(row) / kShareSlots, kMaxId / 2));
    decltype(kernel.template partial<L>(0, 0, 1, 0)) waiting[32];
    for (int64_t start = 0; start < width; start += L::kSize) {
      const int64_t channel = smaller(start, width - L::kSize);
      for (int share = 0, depth = 0; share < shares; ++share) {
        auto result = kernel.template partial<L>(row, share, shares, channel);
        const bool is_last = share + 1 == shares;
        for (int carry = share; depth > 0 && (is_last || carry & 1); carry >>= 1)
          result = kernel.merge(waiting[--depth], result);
        waiting[depth++] = result;
        if (is_last) kernel.finish(row, channel, result);
      }
    }
  }

  Tensors kept_;
};

}  // namespace relcore
