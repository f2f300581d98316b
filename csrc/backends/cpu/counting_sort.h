// A stable, parallel counting sort.
//
// Each thread counts only the window of keys that its share of the items uses. Packed graphs use
// nearly disjoint windows, so the counters stay near one for each key at any thread count.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/threads.h"

namespace relcore::cpu {

// Fills offsets[num_keys + 1], and calls walk(first, last, place) on ranges of items. The walk
// must call place(item) for each item in turn, and gets that item's sorted position back.
template <class Walk>
void counting_sort(const Id* keys, int64_t count, int64_t num_keys, Offset* offsets, Walk walk) {
  struct Window {
    int64_t low = 0, high = 0;
    std::unique_ptr<Offset[]> cursor;
  };
  const int parts = smaller(workers_for(count, 1 << 14), 8);
  std::vector<Window> windows(parts);
  for_parts(parts, count, [&](int part, int64_t first, int64_t last) {
    if (first == last) return;
    Id low = keys[first], high = low;
    for (int64_t i = first; i < last; ++i)
      low = smaller(low, keys[i]), high = larger(high, keys[i]);
    windows[part] = {low, high + 1, std::make_unique<Offset[]>(high + 1 - low)};
    Offset* counts = windows[part].cursor.get();
    for (int64_t i = first; i < last; ++i) ++counts[keys[i] - low];
  });

  // Between two consecutive window edges, the same windows are open.
  std::vector<int64_t> edges{0, num_keys};
  for (const Window& window : windows) edges.insert(edges.end(), {window.low, window.high});
  std::sort(edges.begin(), edges.end());
  Offset position = 0;
  for (size_t e = 0; e + 1 < edges.size(); ++e) {
    const int64_t low = edges[e], length = edges[e + 1] - low;
    std::vector<Offset*> open;
    for (const Window& window : windows) {
      if (window.low <= low && low < window.high) open.push_back(&window.cursor[low - window.low]);
    }
    for (int64_t k = 0; k < length; ++k) {
      offsets[low + k] = position;
      for (Offset* cursor : open) position += std::exchange(cursor[k], position);
    }
  }
  offsets[num_keys] = position;

  for_parts(parts, count, [&](int part, int64_t first, int64_t last) {
    Offset* cursor = windows[part].cursor.get();
    const int64_t low = windows[part].low;
    walk(first, last, [=](int64_t item) { return cursor[keys[item] - low]++; });
  });
}

}  // namespace relcore::cpu
