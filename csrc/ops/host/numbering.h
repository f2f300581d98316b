// Numbers cells as they first appear, through a hash table that the caller keeps between calls.
#pragma once

#include <bit>
#include <numeric>

#include "backends/cpu/backend.h"
#include "ops/call.h"

namespace relcore {

// An entry of the table is 0, or half of a cell's hash above its number plus 1. For a cell of one
// column that half is a bijection, so the table alone tells cells apart.
template <bool kIsNarrow>
int64_t number_in_table(Span<uint64_t> table, Span<Id> known, int64_t count, const Id* found,
                        int64_t size, int64_t width, Id* numbers) {
  if (kIsNarrow) width = 1;
  for (int64_t i = 0; i < size; ++i) {
    uint32_t hash = 0;
    for (int64_t j = 0; j < width; ++j)
      hash = (hash ^ hash >> 15 ^ static_cast<uint32_t>(found[i * width + j])) * 0x9e3779b1u;
    numbers[i] = static_cast<Id>(hash);
  }
  const int shift = 32 - std::countr_zero(static_cast<uint64_t>(table.size()));
  const auto hash_of = [&](int64_t i) -> uint64_t { return static_cast<uint32_t>(numbers[i]); };
  for (int64_t i = 0; i < size; ++i) {
    __builtin_prefetch(&table[hash_of(smaller(i + 16, size - 1)) >> shift]);
    const uint64_t hash = hash_of(i);
    const Id* cell = found + i * width;
    for (int64_t place = hash >> shift, left = table.size();; ++place) {
      require(left-- > 0, "the table is full");
      uint64_t& entry = table[place & (table.size() - 1)];
      if (!entry) {
        for (int64_t j = 0; j < width; ++j) known[count * width + j] = cell[j];
        numbers[i] = static_cast<Id>(count), entry = hash << 32 | ++count;
        break;
      }
      if (entry >> 32 != hash) continue;
      const uint32_t number = static_cast<uint32_t>(entry) - 1;
      require(number < count, "the table names a cell that is not known");
      bool is_same = true;
      for (int64_t j = 0; !kIsNarrow && j < width; ++j)
        is_same &= known[number * width + j] == cell[j];
      if (!is_same) continue;
      numbers[i] = static_cast<Id>(number);
      break;
    }
  }
  return count;
}

// The number of each row of `found`, and the new count. `known` holds `count` cells and gets the
// new ones.
inline std::tuple<Tensor, Tensor> number_cells(Tensor table, Tensor known, int64_t count,
                                               Tensor found) {
  Call<Cpu> call(table);
  require(table.is_contiguous() && known.is_contiguous(), "table and known must be contiguous");
  const auto* entries = call.input<int64_t>(table, "table", {kAny});
  Id* cells = const_cast<Id*>(call.input<Id>(known, "known", {kAny, kAny}));
  const int64_t width = known.size(1), slots = table.numel();
  const Id* given = call.input<Id>(found, "found", {kAny, width});
  const int64_t size = found.size(0);
  require(std::has_single_bit(static_cast<uint64_t>(slots)) && slots <= int64_t{1} << 32,
          "the table's size must be a power of 2, up to 2^32");
  require(width > 0 && count >= 0 && count <= known.size(0) - size,
          "known must have room for count cells and for all that were found");
  require_entities(static_cast<double>(count + size));
  uint64_t* first = reinterpret_cast<uint64_t*>(const_cast<int64_t*>(entries));
  const auto numbers = call.empty<Id>({size});
  const auto total = call.empty<int64_t>({1});
  total[0] =
      (width == 1 ? number_in_table<true>
                  : number_in_table<false>)({first, first + slots}, {cells, cells + known.numel()},
                                            count, given, size, width, numbers.data);
  return {numbers.tensor, total.tensor};
}

// A batch's entities are the vertices of all its cells, and then its other cells. A cell's members
// are its row of `members`, up to any -1, or between its offsets. `own` marks the cells that are
// vertices; without it, those with one member are. Gives the vertices, each cell's entity, the
// cells that follow the vertices, and each entity's vertices. With `has_vertices` false, none is an
// entity.
inline Tensors arrange_cells(Tensor members, MaybeTensor offsets, MaybeTensor own,
                             int64_t num_vertices, bool has_vertices) {
  Call<Cpu> call(members);
  require_size(num_vertices, "num_vertices");
  const Id* listed = call.input<Id>(members, "members", offsets ? Shape{kAny} : Shape{kAny, kAny});
  const auto bounds =
      offsets ? call.bounds(*offsets, "offsets", members.numel()) : Span<const Offset>{};
  const int64_t n = offsets ? bounds.size() - 1 : members.size(0),
                width = offsets ? 0 : members.size(1);
  require_entities(static_cast<double>(n) + members.numel());
  const bool* is_given_vertex = call.input<bool>(own, "own", {n});

  // The members of vertices from the start, and those of other cells from the middle.
  Id* found = call.temporary<Id>(2 * members.numel());
  Id *const of_others = found + members.numel(), *next[2] = {of_others, found};
  Offset* ends = call.temporary<Offset>(n + 1);
  Offset* later = call.temporary<Offset>(n + 1);
  const auto entities = call.empty<int64_t>({n});
  int64_t counts[2] = {0, 0};
  for (int64_t i = 0; i < n; ++i) {
    const Id* first = listed + (offsets ? bounds[i] : i * width);
    int64_t size = offsets ? bounds[i + 1] - bounds[i] : 0;
    for (int64_t j = 0; j < width; ++j) size += first[j] >= 0;
    const bool is_vertex = has_vertices && size == 1 && (!is_given_vertex || is_given_vertex[i]);
    for (int64_t j = 0; j < (offsets ? size : width); ++j) next[is_vertex][j] = first[j];
    next[is_vertex] += size;
    ends[counts[0]] = next[0] - of_others, later[counts[0]] = i;
    entities[i] = counts[is_vertex]++;
  }
  const int64_t others = counts[0], slots = next[0] - of_others, all = counts[1] + slots;
  std::copy_n(of_others, slots, next[1]);
  call.in_range(found, all, "members", num_vertices);
  const int64_t size = std::bit_ceil<uint64_t>(smaller(all, num_vertices) * 3 / 2 + 2);
  auto* table = reinterpret_cast<uint64_t*>(call.keep(call.filled<int64_t>({size}, 0)));
  Id *known = call.temporary<Id>(all), *numbers = call.temporary<Id>(all);
  const int64_t count =
      number_in_table<true>({table, table + size}, {known, known + all}, 0, found, all, 1, numbers);

  const int64_t first = has_vertices ? count : 0;
  const auto vertices = call.empty<int64_t>({count}), rest = call.empty<int64_t>({others});
  const auto starts = call.empty<Offset>({first + others + 1});
  const auto columns = call.empty<Id>({first + slots});
  std::copy_n(known, count, vertices.data);
  std::iota(starts.data, starts.data + first + 1, 0);
  std::iota(columns.data, columns.data + first, 0);
  std::copy_n(numbers + counts[1], slots, columns.data + first);
  for (int64_t k = 0; k < others; ++k)
    entities[rest[k] = later[k]] += first, starts[first + k + 1] = first + ends[k];
  return {vertices.tensor, entities.tensor, rest.tensor, starts.tensor, columns.tensor};
}

}  // namespace relcore
