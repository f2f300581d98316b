// Finds the few entries of a bag of words, so that a linear map can skip all the zeros.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/call.h"

namespace relcore {

// Rows of the columns that are not zero, and their values. Nothing if there are more than `most`.
inline Tensors nonzero_rows(Tensor x, int64_t most) {
  Call<Cpu> call(x);
  const float* data = call.input<float>(x, "x", {kAny, kAny});
  const int64_t n = x.size(0), width = x.size(1);
  require_entities(static_cast<double>(larger(n, width)));
  const auto offsets = call.empty<Offset>({n + 1});
  struct alignas(128) Found {
    std::vector<Id> columns;
    std::vector<float> values;
  };
  std::vector<Found> found(cpu::workers_for(n * width, 1 << 16));
  std::atomic<int64_t> total{0};
  cpu::for_parts(static_cast<int>(found.size()), n, [&](int part, int64_t first, int64_t last) {
    auto& [columns, values] = found[part];
    for (int64_t row = first; row < last && total.load(std::memory_order_relaxed) <= most; ++row) {
      const float* own = data + row * width;
      const size_t before = columns.size();
      for (int64_t start = 0; start < width; start += 32) {
        const int count = static_cast<int>(smaller<int64_t>(32, width - start));
        uint32_t bits = 0;
        const auto mark = [&](int size) {
          for (int i = 0; i < size; ++i) bits |= static_cast<uint32_t>(own[start + i] != 0) << i;
        };
        count == 32 ? mark(32) : mark(count);
        for (; bits; bits &= bits - 1) {
          columns.push_back(static_cast<Id>(start + __builtin_ctz(bits)));
          values.push_back(own[columns.back()]);
        }
      }
      total.fetch_add(offsets[row] = columns.size() - before, std::memory_order_relaxed);
    }
  });
  if (total > most) return {};
  const auto columns = call.empty<Id>({call.total(offsets.data, n)});
  const auto values = call.empty<float>({columns.size});
  int64_t place = 0;
  for (const Found& own : found) {
    std::ranges::copy(own.columns, columns.data + place);
    std::ranges::copy(own.values, values.data + place);
    place += std::ssize(own.columns);
  }
  return {offsets.tensor, columns.tensor, values.tensor};
}

}  // namespace relcore
