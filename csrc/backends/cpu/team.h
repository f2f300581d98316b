// A team works on one item with scratch memory of its own. On the CPU it is a single thread.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore::cpu {

// Zeroed memory whose pages cost nothing until they are touched.
template <class T>
std::shared_ptr<T> lazy_zeros(int64_t count) {
  void* memory = std::calloc(larger<int64_t>(count, 1), sizeof(T));
  if (!memory) throw std::bad_alloc();
  return {static_cast<T*>(memory), std::free};
}

class alignas(128) Team {
 public:
  // The end of a list that the whole team appends to.
  struct Cursor {
    int64_t count;
    void push_if(bool wanted, Id* list, Id value) {
      list[count] = value, count += wanted;  // so a list needs one spare place
    }
    int64_t size() const { return count; }
  };

  // Runs of slots. Short ones are laid end to end, since each loop ends in a mispredicted branch.
  struct Runs {
    struct Long {
      int64_t index;
      Run run;
    };
    Id* slots;  // from place 1
    const Id* ends;
    int64_t count;
    Span<const Long> longs;

    template <class F>
    void for_each(const F f) const {
      for (int64_t j = 1, total = ends[count]; j <= total; ++j) f(slots[j]);
      for (const auto [i, run] : longs) {
        for (Offset slot = run.first; slot < run.first + run.size; ++slot) f(slot);
      }
    }

    // add(i, Σ f(slot)) over run i, in one or more parts. It uses the runs up.
    template <class F, class Add>
    void sum_each(const F f, const Add add) const {
      uint32_t *running = reinterpret_cast<uint32_t*>(slots), total = running[0] = 0;
      for (int64_t j = 1, last = ends[count]; j <= last; ++j) running[j] = total += f(slots[j]);
      for (int64_t i = 0; i < count; ++i) add(i, running[ends[i + 1]] - running[ends[i]]);
      for (const auto [i, run] : longs) {
        uint32_t sum = 0;
        const Offset first = run.first, last = first + run.size;
#pragma omp simd reduction(+ : sum)
        for (Offset slot = first; slot < last; ++slot) sum += f(slot);
        add(i, sum);
      }
    }
  };

  Team(int worker, int64_t scratch_bytes)
      : worker_(worker), scratch_(lazy_zeros<char>(scratch_bytes)) {}

  static constexpr int rank() { return 0; }
  static constexpr int size() { return 1; }
  int worker() const { return worker_; }
  char* scratch() const { return scratch_.get(); }
  void sync() const {}
  void pace(int64_t work) { pacer_.step(work); }
  Cursor cursor() const { return {0}; }

  // run_of(i) gives each of `count` runs, whose slots must fit an Id.
  template <class F>
  Runs runs(int64_t count, const F run_of) {
    constexpr int kShort = 16;
    if (std::ssize(ends_) <= count) ends_.resize(count + 1), slots_.resize(kShort * count + 1);
    longs_.clear();
    Id *slots = slots_.data(), *ends = ends_.data(), total = 0, places[kShort];
    std::iota(places, places + kShort, 0);
    const auto steps = Lanes<Id, kShort>::load(places);
    for (int64_t i = 0; i < count; ++i) {
      const Run run = run_of(i);
      if (run.size > kShort) longs_.push_back({i, run});
      (steps + static_cast<Id>(run.first)).store(slots + 1 + total);
      ends[i + 1] = total += run.size > kShort ? 0 : run.size;
    }
    return {slots, ends, count, {longs_.data(), longs_.data() + longs_.size()}};
  }

  // Sets the flag and says whether it was clear.
  bool claim(int32_t* flag) const { return !std::exchange(*flag, 1); }

  void raise_then_add(uint32_t* place, uint32_t floor, uint32_t amount) const {
    *place = larger(*place, floor) + amount;
  }

  // Puts what the team appended in an order that repeats; one thread's order already does.
  void settle(Id*, int64_t) const {}

  // Sorts distinct ids, in linear time through a two-level bitmap wherever that pays.
  void sort(Id* list, int64_t count) {
    if (count < 2) return;
    Id low = list[0], high = list[0];
    for (int64_t i = 1; i < count; ++i) low = smaller(low, list[i]), high = larger(high, list[i]);
    const int64_t summaries = (high - low) / 4096 + 1;
    if (summaries > 8 * count) return std::sort(list, list + count);
    if (std::ssize(summary_) < summaries) summary_.resize(summaries), words_.resize(64 * summaries);
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t bit = list[i] - low;
      words_[bit / 64] |= uint64_t{1} << bit % 64;
      summary_[bit / 4096] |= uint64_t{1} << bit / 64 % 64;
    }
    for (int64_t s = 0; s < summaries; ++s) {
      for (uint64_t used = std::exchange(summary_[s], 0); used; used &= used - 1) {
        const int64_t w = 64 * s + std::countr_zero(used);
        for (uint64_t word = std::exchange(words_[w], 0); word; word &= word - 1) {
          *list++ = static_cast<Id>(low + 64 * w + std::countr_zero(word));
        }
      }
    }
  }

 private:
  int worker_;
  std::shared_ptr<char> scratch_;
  Pacer pacer_;
  std::vector<Id> slots_, ends_;
  std::vector<Runs::Long> longs_;
  std::vector<uint64_t> words_, summary_;
};

// Counters that every team may add to. Each thread has its own copy, since atomics are slow here.
struct Tally {
  uint32_t* counts;
  int64_t size;
  int copies;

  struct Share {
    uint32_t* counts;
    void add(int64_t i, uint32_t amount) const { counts[i] += amount; }
  };
  Share share(const Team& team) const { return {counts + team.worker() * size}; }

  uint32_t total(int64_t i) const {
    uint32_t sum = 0;
    for (int copy = 0; copy < copies; ++copy) sum += counts[copy * size + i];
    return sum;
  }
};

}  // namespace relcore::cpu
