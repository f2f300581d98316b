// Checks each load and store for alignment and bounds, and on request for races.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <set>
#include <string>
#include <unordered_map>

#include "card/card.h"
#include "runtime/launch.h"

using namespace emulator;

// The linker defines these if the module has constants.
extern "C" [[gnu::weak]] const char __start_tables[], __stop_tables[];

namespace {

Allocation between(const char* first, const char* last) {
  return {reinterpret_cast<u64>(first), reinterpret_cast<u64>(last)};
}

constexpr int kRemembered = 4;
Allocation recent[kRemembered];
int oldest;

bool is_in_device_memory(u64 address, int bytes) {
  const auto holds = [=](const Allocation& each) { return each.holds(address, bytes); };
  if (std::ranges::any_of(recent, holds)) return true;
  oldest = (oldest + 1) % kRemembered;
  return holds(recent[oldest] = allocation_at(address));
}

constexpr int kNobody = -1, kSeveral = -2;
struct Access {
  u64 phase = 0;
  int thread = kNobody, site = 0;
};
struct History {
  Access last[kAccessKinds];
};
std::unordered_map<u64, History> histories;  // of each word

void report_race(bool is_shared, const Access& earlier, int site) {
  static std::set<std::string> reported;
  const std::string text = std::string(is_shared ? "shared" : "global") + " memory, " +
                           (earlier.phase == running.phase ? "in a block" : "across blocks") +
                           ", lines " + std::to_string(earlier.site) + " and " +
                           std::to_string(site) + " of kernels.c: " + running.kernel->name;
  if (reported.insert(text).second) std::ofstream(race_log, std::ios::app) << text << '\n';
}

void look_for_race(u64 word, AccessKind kind, bool is_shared, int site) {
  const int thread = current->id;
  History& history = histories[word];
  for (int other = 0; other < kAccessKinds; ++other) {
    const Access& earlier = history.last[other];
    if (earlier.thread == kNobody || (other == kind && kind != kStore)) continue;
    const bool is_in_block = earlier.phase == running.phase && earlier.thread != thread;
    const bool is_across = earlier.phase < running.first_phase_of_block && !is_shared;
    if (is_in_block || is_across) report_race(is_shared, earlier, site);
  }
  Access& own = history.last[kind];
  own = {running.phase, own.phase == running.phase && own.thread != thread ? kSeveral : thread,
         site};
}

}  // namespace

void emulator::forget_accesses() {
  std::ranges::fill(recent, Allocation{});
  histories = decltype(histories)();  // clearing would keep, and walk, all of its buckets
}

void check_access(u64 address, int bytes, AccessKind kind, Space space, int site) {
  if (address % bytes) fault("a misaligned access", address);
  if (kind == kLoad && between(__start_tables, __stop_tables).holds(address, bytes)) return;
  if (space == kGeneric && (own_stack().holds(address, bytes) ||
                            (kind == kLoad && parameter_space().holds(address, bytes))))
    return;
  const bool is_shared =
      space != kGlobal &&
      between(shared_memory, shared_memory + running.kernel->shared_bytes).holds(address, bytes);
  if (!is_shared && (space == kShared || !is_in_device_memory(address, bytes)))
    fault("an access outside device memory", address);
  if (!race_log || !running.is_ours) return;
  for (u64 word = address; word < address + bytes; word += 4)
    look_for_race(word, kind, is_shared, site);
}
