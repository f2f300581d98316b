// How much memory one result may take.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "core/errors.h"

namespace relcore {

// The number that follows `key` in a file (or opens it, for an empty key), or else `fallback`.
inline double number_in(const char* path, const std::string& key, double fallback) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  double number;
  return file >> number ? number : fallback;
}

inline double available_host_bytes() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const double free = 1024 * number_in("/proc/meminfo", "MemAvailable:", physical / 1024);
  const double container = number_in("/sys/fs/cgroup/memory.max", "", physical);
  return std::min(free, container - number_in("/sys/fs/cgroup/memory.stat", "anon", 0));
}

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
  void admit(double wanted, const char* advice, What... what) const {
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
