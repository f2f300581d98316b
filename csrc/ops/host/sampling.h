// Draws up to a fan-out of each receiver's tuples, from stored rows or from a graph's cells.
//
// A call costs what it draws, whatever the size of the whole. Only the receivers that `is_needed`
// marks get any. Both ops give each receiver's offsets among the drawn tuples, and the scale of its
// sums: its tuples in the whole for each that was drawn, or all of them if none was.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/call.h"
#include "solvers/sampling/cell_tuples.h"

namespace relcore {

using Drawn = std::tuple<Tensor, Tensor, Tensor, Tensor>;
constexpr int64_t kReceiversInTask = 128;

// For `checked_row`.
inline Rows unchecked_rows(Call<Cpu>& call, const Tensor& offsets, const Tensor& columns) {
  const Offset* starts = call.input<Offset>(offsets, "offsets", {kAny});
  require(offsets.numel() > 0, "offsets must hold at least one number");
  require_entities(static_cast<double>(offsets.numel() - 1));
  return {starts, call.input<Id>(columns, "columns", {kAny}), offsets.numel() - 1, 0,
          columns.numel()};
}

inline void require_room_for_tuples(const Call<Cpu>& call, int64_t count, int64_t most,
                                    double bytes_each) {
  require<SizeLimit>(most < 0 || count <= most, "more than ", most, " tuples were drawn");
  call.memory.require_room(count * bytes_each, "Use smaller fan-outs or fewer seeds", "A batch's ",
                           count, " tuples");
}

// Also gives the senders, and with members their groups; and the slots that each of these were in.
inline Drawn sample_rows(Tensor offsets, Tensor columns, MaybeTensor member_offsets,
                         MaybeTensor member_columns, bool without_self, Tensor receivers,
                         MaybeTensor is_needed, int64_t fanout, int64_t seed, int64_t most) {
  Call<Cpu> call(offsets);
  require(fanout >= -1, "fanout must be at least -1, got ", fanout);
  require(member_offsets.has_value() == member_columns.has_value(),
          "member_offsets and member_columns come together");
  const bool is_factored = member_offsets.has_value();
  const Rows rows = unchecked_rows(call, offsets, columns);
  const Rows members =
      is_factored ? unchecked_rows(call, *member_offsets, *member_columns) : Rows{};
  const Id* receiver = call.input<Id>(receivers, "receivers", {kAny});
  const int64_t n = receivers.numel();
  const bool* needed = call.input<bool>(is_needed, "is_needed", {n});
  const auto others = [&](Id group) {
    return larger<int64_t>(checked_row(members, group).size() - without_self, 0);
  };

  const auto starts = call.empty<Offset>({n + 1});
  const auto scales = call.empty<double>({n});
  const auto count_of = [&](int64_t i) {
    const CellView row = needed && !needed[i] ? CellView{} : checked_row(rows, receiver[i]);
    int64_t count = is_factored ? 0 : row.size();
    for (int64_t j = 0; is_factored && j < row.size(); ++j) count += others(row[j]);
    scales[i] = static_cast<double>(count), starts[i] = taken_of(count, fanout);
  };
  call.for_each(n, count_of, is_factored ? kReceiversInTask : 4096);
  const int64_t count = call.total(starts.data, n);
  require_room_for_tuples(call, count, most, 48 << is_factored);

  const auto found = call.empty<Id>({1 + is_factored, count});
  const auto slots = call.empty<Offset>({1 + is_factored, count});
  cpu::for_chunks(n, kReceiversInTask, [&](int, int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      Offset *slot = slots.data + starts[i], *end = slots.data + starts[i + 1];
      if (slot == end) continue;
      Random random = stream_of(seed, i);
      choose(static_cast<int64_t>(scales[i]), end - slot, random, slot);
      scales[i] /= static_cast<double>(end - slot);
      const Offset start = rows.offsets[receiver[i]];
      if (!is_factored) {
        for (; slot < end; ++slot) __builtin_prefetch(rows.columns + (*slot += start));
        continue;
      }
      const auto size = [&](int64_t j) { return others(rows.columns[start + j]); };
      locate(slot, end, size, [&](int64_t j, int64_t place) {
        const Id group = found[slot - slots.data + count] = rows.columns[start + j];
        *slot = members.offsets[group] + place;
        // The last member stands in for the receiver itself.
        if (without_self && members.columns[*slot] == receiver[i])
          *slot = members.offsets[group + 1] - 1;
        slot++[count] = start + j;
      });
    }
    const Id* senders = (is_factored ? members : rows).columns;
    for (Offset t = starts[first]; t < starts[last]; ++t) found[t] = senders[slots[t]];
  });
  return {starts.tensor, scales.tensor, found.tensor, slots.tensor};
}

// Also gives the cells at each position, as [positions, tuples, width], and the tuples' signs.
inline Drawn sample_cells(Tensor offsets, Tensor neighbours, Tensor hub_rows, Tensor hub_bits,
                          bool has_rings, int64_t relation, Tensor receivers, MaybeTensor is_needed,
                          int64_t fanout, int64_t seed, int64_t most) {
  Call<Cpu> call(offsets);
  require(fanout >= -1, "fanout must be at least -1, got ", fanout);
  const Heard heard = static_cast<Heard>(relation);
  require(heard >= Heard::kBoundary && heard <= Heard::kCells, "relation must be from 0 to 5");
  const Rows graph = unchecked_rows(call, offsets, neighbours);
  const int64_t words = graph.num_rows / 64 + 1;
  const auto* bits = call.input<int64_t>(hub_bits, "hub_bits", {kAny, words});
  const HubRows hubs{call.input<Id>(hub_rows, "hub_rows", {graph.num_rows}),
                     reinterpret_cast<const uint64_t*>(bits), hub_bits.size(0), words};
  const Id* cells = call.input<Id>(receivers, "receivers", {kAny, kAny});
  const int64_t n = receivers.size(0), width = receivers.size(1);
  require(width >= 1 && width <= kMostVertices, "a cell must have from 1 to ", kMostVertices,
          " vertices, got ", width);
  const bool* needed = call.input<bool>(is_needed, "is_needed", {n});
  const int positions = heard == Heard::kLower || heard == Heard::kUpper ? 2 : 1;

  const auto starts = call.empty<Offset>({n + 1});
  const auto scales = call.empty<double>({n});
  std::vector<DrawnCells> parts(divide_up(n, kReceiversInTask));
  std::atomic<int64_t> so_far{0};
  const auto draw = [&](int64_t part, CellTuples& tuples) {
    DrawnCells& out = parts[part];
    for (int64_t i = part * kReceiversInTask; i < smaller(n, (part + 1) * kReceiversInTask); ++i) {
      const Id* first = cells + i * width;
      starts[i] = 0, scales[i] = 0;
      if ((needed && !needed[i]) || *first == -1) continue;
      const CellView cell{first, std::find(first, first + width, -1)};
      const int64_t before = std::ssize(out.signs);
      const double total = tuples.draw(heard, cell, stream_of(seed, i), out);
      starts[i] = std::ssize(out.signs) - before;
      scales[i] = total / larger<int64_t>(starts[i], 1);
      // The limits are looked at whenever the count has passed another 2^20.
      if (fanout >= 0 && fanout < 1024) continue;
      const int64_t earlier = so_far.fetch_add(starts[i], std::memory_order_relaxed);
      if ((earlier + starts[i]) >> 20 != earlier >> 20)
        require_room_for_tuples(call, earlier + starts[i], most, positions * (32.0 + 12 * width));
    }
  };
  call.for_each_with(
      std::ssize(parts), 1, [&](int) { return CellTuples(graph, hubs, width, has_rings, fanout); },
      draw);
  const int64_t count = call.total(starts.data, n);
  require_room_for_tuples(call, count, most, positions * (32.0 + 12 * width));

  const auto found = call.empty<Id>({positions, count, width});
  const auto signs = call.empty<float>({count});
  const auto copy = [&](int64_t part) {
    const Offset start = starts[part * kReceiversInTask];
    for (int j = 0; j < positions; ++j)
      std::ranges::copy(parts[part].at[j], found.data + (j * count + start) * width);
    std::ranges::copy(parts[part].signs, signs.data + start);
  };
  call.for_each(std::ssize(parts), copy, 64);
  return {starts.tensor, scales.tensor, found.tensor, signs.tensor};
}

}  // namespace relcore
