// The card's memory is host memory that is known by its bounds.
#include "card/card.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <string>

namespace {

std::mutex mutex;
auto& ends_by_start = *new std::map<uint64_t, uint64_t>;  // tensors may outlive static objects
size_t used_bytes, card_bytes = emulator::kCardBytes;
bool may_wait = true;
std::FILE* events;
std::string skipped;

}  // namespace

void* emulator::allocate(size_t bytes) {
  void* memory = nullptr;
  if (bytes == 0) return memory;
  // The margin keeps an overrun from landing in the next allocation.
  if (posix_memalign(&memory, 256, bytes + 64)) throw std::bad_alloc();
  std::memset(memory, 0xff, bytes);  // NaN or -1, so that reading it unwritten shows
  const std::lock_guard lock(mutex);
  const uint64_t start = reinterpret_cast<uint64_t>(memory);
  ends_by_start[start] = start + bytes;
  used_bytes += bytes;
  log_event("allocate", bytes);
  return memory;
}

void emulator::release(void* memory) {
  const std::lock_guard lock(mutex);
  if (const auto found = ends_by_start.extract(reinterpret_cast<uint64_t>(memory))) {
    used_bytes -= found.mapped() - found.key();
    log_event("release", found.mapped() - found.key());
  }
  std::free(memory);
}

emulator::Allocation emulator::allocation_at(uint64_t address) {
  const std::lock_guard lock(mutex);
  auto found = ends_by_start.upper_bound(address);
  if (found == ends_by_start.begin() || address >= (--found)->second) return {};
  return {found->first, found->second};
}

size_t emulator::free_bytes() {
  const std::lock_guard lock(mutex);
  return card_bytes > used_bytes ? card_bytes - used_bytes : 0;
}

void emulator::log_event(const char* what, long size) {
  if (events) std::fprintf(events, "%s %ld\n", what, size);
}

void emulator::log_copy(bool is_to_card, bool is_from_card, long bytes) {
  log_event(!is_from_card ? "upload" : !is_to_card ? "download" : "copy", bytes);
}

bool emulator::is_skipped(const char* kernel) {
  return !skipped.empty() && std::strstr(kernel, skipped.c_str());
}

bool emulator::note_wait() {
  log_event("wait");
  return may_wait;
}

extern "C" void emulator_allow_waits(int allowed) { may_wait = allowed; }

extern "C" void emulator_skip(const char* part_of_name) { skipped = part_of_name; }

// As if another process held the rest. With 0, it lets go.
extern "C" void emulator_leave_free(size_t bytes) {
  const std::lock_guard lock(mutex);
  card_bytes = bytes ? used_bytes + bytes : emulator::kCardBytes;
}

extern "C" void emulator_log_to(const char* path) {
  if (events) std::fclose(events);
  events = path ? std::fopen(path, "w") : nullptr;
}
