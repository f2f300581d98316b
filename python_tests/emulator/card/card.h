// The emulated card's memory and its log, which torch's side and the runtime share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

constexpr size_t kCardBytes = 4'000'000'000;

struct Allocation {
  uint64_t first = 0, last = 0;

  bool holds(uint64_t address, size_t bytes) const {
    return first <= address && address < last && address + bytes <= last;
  }
};

void* allocate(size_t bytes);
void release(void* memory);
size_t free_bytes();
Allocation allocation_at(uint64_t address);  // empty outside the card's memory

void log_event(const char* what, long size = 0);
void log_copy(bool is_to_card, bool is_from_card, long bytes);
bool is_skipped(const char* kernel);
bool note_wait();  // returns whether the host may wait now

}  // namespace emulator
