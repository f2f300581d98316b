// The emulated card's memory and its log, which torch's side and the runtime share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

struct Allocation {
  uint64_t first = 0, last = 0;

  bool holds(uint64_t address, size_t bytes) const {
    return first <= address && address < last && address + bytes <= last;
  }
};

void* allocate(size_t bytes);
void release(void* memory);
Allocation allocation_at(uint64_t address);  // empty outside the card's memory

void log_event(const char* what, long size = 0);
bool note_wait();  // returns whether the host may wait now

}  // namespace emulator
