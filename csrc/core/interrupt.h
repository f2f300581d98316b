// Lets long host loops stop on Ctrl-C and report their progress.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace relcore {

// Installed by the Python module. It throws to stop the running op.
inline void (*poll_hook)(int64_t done, int64_t total) = nullptr;

// Thrown in the other threads once one has failed; the first failure is the one reported.
struct Abandoned {};

// The state that the threads of one parallel loop share.
struct Job {
  using Clock = std::chrono::steady_clock;
  static constexpr auto kPollEvery = std::chrono::milliseconds(50);

  int64_t total = 0;
  std::atomic<int64_t> done{0};
  std::atomic<bool> failed{false};
  Clock::time_point next_poll = Clock::now() + kPollEvery;
};

struct JobSeat {
  Job* job = nullptr;
  bool is_caller = false;  // only the thread that came from Python may go back there
};
inline thread_local JobSeat current_seat;

inline void checkpoint() {
  const auto [job, is_caller] = current_seat;
  if (!job) return;
  if (job->failed.load(std::memory_order_relaxed)) throw Abandoned{};
  if (!is_caller || !poll_hook || Job::Clock::now() < job->next_poll) return;
  poll_hook(job->done, job->total);
  job->next_poll = Job::Clock::now() + Job::kPollEvery;
}

// Calls checkpoint() once in a while, for loops whose steps are too short to read the clock.
class Pacer {
 public:
  void step(int64_t work = 1) {
    if ((work_ += work) < (1 << 18)) return;
    work_ = 0;
    checkpoint();
  }

 private:
  int64_t work_ = 0;
};

}  // namespace relcore
