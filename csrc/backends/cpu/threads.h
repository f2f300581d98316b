// Parallel loops on torch's thread pool, with exceptions, Ctrl-C and progress.
#pragma once

#include <torch/csrc/stable/ops.h>

#include <exception>
#include <thread>
#include <vector>

#include "core/interrupt.h"
#include "core/portable.h"

namespace relcore::cpu {

// OpenMP's pool does not survive a fork, so a forked child computes on one thread.
inline bool is_forked_child = false;
inline std::atomic<bool> has_started_threads{false};
inline thread_local bool is_in_parallel = false;

inline int thread_count() {
  return is_forked_child || is_in_parallel ? 1 : static_cast<int>(torch::stable::get_num_threads());
}

inline int workers_for(int64_t count, int64_t grain) {
  return count <= grain
             ? 1
             : static_cast<int>(smaller<int64_t>(thread_count(), divide_up(count, grain)));
}

template <class T>
class Scoped {
 public:
  Scoped(T& place, T value) : place_(place), before_(place) { place = value; }
  ~Scoped() { place_ = before_; }

 private:
  T& place_;
  T before_;
};

// A borrowed callable. Unlike a template parameter, it lets the loops below be compiled once.
template <class... Arguments>
class Task {
 public:
  template <class F>
  Task(const F& f)
      : object_(&f), call_([](const void* object, Arguments... arguments) {
          (*static_cast<const F*>(object))(arguments...);
        }) {}
  void operator()(Arguments... arguments) const { call_(object_, arguments...); }

 private:
  const void* object_;
  void (*call_)(const void*, Arguments...);
};

// Runs body(worker) for each worker. `total` is the amount of work that progress refers to.
inline void run_workers(int workers, int64_t total, Task<int> body) {
  Job own;
  own.total = total;
  const JobSeat seat = current_seat.job ? current_seat : JobSeat{&own, true};
  if (workers == 1) {
    const Scoped seated(current_seat, seat);
    return body(0);
  }
  has_started_threads.store(true, std::memory_order_relaxed);
  const std::thread::id caller = std::this_thread::get_id();
  std::exception_ptr error;
  std::atomic<int> running{0};
  torch::stable::parallel_for(0, workers, 1, [&](int64_t first, int64_t last) {
    const bool is_caller = seat.is_caller && std::this_thread::get_id() == caller;
    const Scoped seated(current_seat, JobSeat{seat.job, is_caller});
    const Scoped nested(is_in_parallel, true);
    try {
      ++running;
      struct Leave {
        std::atomic<int>& running;
        ~Leave() { --running; }
      };
      {
        const Leave leave{running};
        for (int64_t worker = first; worker < last; ++worker) body(static_cast<int>(worker));
      }
      // At the pool's barrier the caller would be deaf to Ctrl-C while another thread works on.
      for (int spins = 0; is_caller && running > 0; ++spins) {
        checkpoint();
        if (spins > 20000) std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    } catch (...) {  // torch's pool would lose it
      if (!seat.job->failed.exchange(true)) error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

// Runs body(worker, first, last) over [0, count) in chunks, handed out as workers come free.
inline void for_chunks(int64_t count, int64_t grain, Task<int, int64_t, int64_t> body) {
  const bool is_outermost = !current_seat.job;
  std::atomic<int64_t> next{0};
  run_workers(workers_for(count, grain), count, [&](int worker) {
    for (int64_t first; (first = next.fetch_add(grain, std::memory_order_relaxed)) < count;) {
      const int64_t last = smaller(count, first + grain);
      body(worker, first, last);
      if (is_outermost) current_seat.job->done.fetch_add(last - first, std::memory_order_relaxed);
      checkpoint();
    }
  });
}

// Like for_chunks, but each worker starts on its own equal part and only then helps the others.
// A layer's kernels then find their rows in the cache of the core that wrote them.
inline void for_chunks_in_parts(int64_t count, int64_t grain, Task<int, int64_t, int64_t> body) {
  struct alignas(128) Part {
    std::atomic<int64_t> taken{0};
  };
  const int workers = workers_for(count, grain);
  if (workers == 1) return for_chunks(count, grain, body);
  std::vector<Part> parts(workers);
  run_workers(workers, count, [&](int worker) {
    for (int turn = 0; turn < workers; ++turn) {
      const int part = (worker + turn) % workers;
      const int64_t start = count * part / workers, end = count * (part + 1) / workers;
      for (int64_t first; (first = start + parts[part].taken.fetch_add(grain)) < end;) {
        body(worker, first, smaller(end, first + grain));
        checkpoint();
      }
    }
  });
}

// Runs body(part, first, last) on `parts` equal ranges, for work whose split must not vary.
inline void for_parts(int parts, int64_t count, Task<int, int64_t, int64_t> body) {
  run_workers(parts, count,
              [&](int part) { body(part, count * part / parts, count * (part + 1) / parts); });
}

}  // namespace relcore::cpu
