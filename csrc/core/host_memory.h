// How much memory this process can still take: the least that any of the system's limits leaves.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

namespace relcore {

// The number that follows `key` in a file (or opens it, for an empty key), or else `fallback`.
inline double number_in(const std::string& path, const std::string& key, double fallback) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  double number;
  return file >> number ? number : fallback;
}

// Slurm and Docker may limit any cgroup from the process's own up to the top. File cache does not
// count as used, since the kernel gives it up. `root` is where /proc and /sys are.
inline double room_in_cgroups(const std::string& root) {
  double room = INFINITY;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // number:controllers:path
    const size_t first = line.find(':') + 1, second = line.find(':', first);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first, second - first);
    const bool is_v2 = controllers.empty();
    if (!is_v2 && ("," + controllers + ",").find(",memory,") == std::string::npos) continue;
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      const std::string folder = root + "/sys/fs/cgroup/" + controllers + path;
      const double limit =
          number_in(folder + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes"), "", INFINITY);
      if (limit < 1e18) {
        const double used = number_in(folder + "/memory.stat", is_v2 ? "anon" : "total_rss", 0);
        room = std::min(room, limit - used);
      }
      if (path.find('/') == std::string::npos) break;
    }
  }
  return room;
}

// What `ulimit -v` or `ulimit -d` leaves. `counter` names the use that it limits.
template <class Resource>
double room_under_ulimit(Resource resource, const char* counter) {
  rlimit limit;
  if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY) return INFINITY;
  return limit.rlim_cur - 1024 * number_in("/proc/self/status", counter, 0);
}

inline double available_host_bytes() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const double free = 1024 * number_in("/proc/meminfo", "MemAvailable:", physical / 1024);
  return std::max(0.0, std::min({free, room_in_cgroups(""), room_under_ulimit(RLIMIT_AS, "VmSize:"),
                                 room_under_ulimit(RLIMIT_DATA, "VmData:")}));
}

}  // namespace relcore
