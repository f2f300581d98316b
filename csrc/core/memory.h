// How much memory one result may take.
#pragma once

#include <cstdlib>

#include "core/errors.h"
#include "core/host_memory.h"

namespace relcore {

// Bytes that a result may take, given a way to ask the device what it has.
class MemoryLimit {
 public:
  explicit MemoryLimit(double (*available)() = available_host_bytes) : available_(available) {
    if (const char* setting = std::getenv("RELCORE_MEMORY_LIMIT"); setting && *setting) {
      char* rest;
      bytes_ = 1e9 * std::strtod(setting, &rest);
      require(bytes_ > 0 && !*rest, "RELCORE_MEMORY_LIMIT must be a number of gigabytes, got '",
              setting, "'");
    }
  }

  double bytes() const { return bytes_ > 0 ? bytes_ : available_() / 2; }

  // Asking the system costs more than a small op, so small results pass unasked.
  bool allows(double wanted) const { return (bytes_ == 0 && wanted < 64e6) || wanted <= bytes(); }

  template <class... What>
  void require_room(double wanted, const char* advice, What... what) const {
    if (!allows(wanted)) refuse(wanted, advice, what...);
  }

  template <class... What>
  [[noreturn]] void refuse(double wanted, const char* advice, What... what) const {
    fail<SizeLimit>(what..., " would take ", wanted / 1e9, " GB, over the limit of ", bytes() / 1e9,
                    " GB. ", advice, ", or set RELCORE_MEMORY_LIMIT (in GB) higher.");
  }

 private:
  double (*available_)();
  double bytes_ = 0;
};

}  // namespace relcore
