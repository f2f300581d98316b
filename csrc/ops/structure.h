// Ops that build and rearrange sparse structure.
#pragma once

#include <array>

#include "kernels/structure/shared_cells.h"
#include "ops/call.h"

namespace relcore {

template <class B>
std::tuple<Tensor, Tensor> group(Tensor keys, int64_t num_keys) {
  Call<B> call(keys, Checks::kWithoutWaiting);
  require_size(num_keys, "num_keys");
  const Id* key = call.template indices<Id>(keys, "keys", {kAny}, num_keys);
  require<SizeLimit>(keys.numel() <= kMaxId, "a listed relation holds at most ", kMaxId, " tuples");
  const auto offsets = call.template empty<Offset>({num_keys + 1});
  const auto order = call.template empty<Id>({keys.numel()});
  Id* sorted = order.data;
  call.group(key, keys.numel(), num_keys, offsets.data,
             [=] RELCORE_HD(int64_t item, Offset place) { sorted[place] = static_cast<Id>(item); });
  return {offsets.tensor, order.tensor};
}

template <class B>
std::tuple<Tensor, Tensor> transposed(Call<B>& call, const Rows& rows) {
  const auto offsets = call.template empty<Offset>({rows.num_columns + 1});
  const auto columns = call.template empty<Id>({rows.num_slots});
  Id* out = columns.data;
  call.transpose(rows, offsets.data, [=] RELCORE_HD(int64_t row, Offset, Offset place) {
    out[place] = static_cast<Id>(row);
  });
  return {offsets.tensor, columns.tensor};
}

template <class B>
std::tuple<Tensor, Tensor> transpose(Tensor offsets, Tensor columns, int64_t num_columns) {
  Call<B> call(offsets, Checks::kWithoutWaiting);
  require_size(num_columns, "num_columns");
  return transposed(call, call.rows(offsets, columns, num_columns));
}

// The matrix that pools consecutive rows: its columns, then its transpose's offsets and columns.
template <class B>
std::tuple<Tensor, Tensor, Tensor> segment_rows(Tensor ptr, int64_t size) {
  Call<B> call(ptr, Checks::kWithoutWaiting);
  require_size(size, "size");
  const Span<const Offset> bounds = call.bounds(ptr, "ptr", size);
  const auto members = call.template empty<Id>({size}), owners = call.template empty<Id>({size});
  const auto offsets = call.template empty<Offset>({size + 1});
  Id *member = members.data, *owner = owners.data;
  Offset* offset = offsets.data;
  if (size == 0)
    return {members.tensor, call.template filled<Offset>({1}, 0).tensor, owners.tensor};
  call.for_each_in_segments(
      bounds.first, bounds.size() - 1, size,
      [=] RELCORE_HD(int64_t segment, Offset i) {
        member[i] = static_cast<Id>(i), owner[i] = static_cast<Id>(segment), offset[i + 1] = i + 1;
        if (i == 0) offset[0] = 0;
      },
      call.kTrivial);
  return {members.tensor, offsets.tensor, owners.tensor};
}

enum class SizeScale : int { kSize, kMean, kSymmetric };

template <class T, class B>
Tensor size_scale_as(const Tensors& offsets, SizeScale kind) {
  Call<B> call(offsets[0], Checks::kWithoutWaiting);
  const int64_t rows = offsets[0].numel() - 1, count = std::ssize(offsets);
  require(rows >= 0, "offsets must hold at least one number");
  std::array<const Offset*, 8> starts{};
  for (int k = 0; k < count; ++k)
    starts[k] = call.template input<Offset>(offsets[k], "offsets", {rows + 1});
  const auto scales = call.template empty<T>({rows});
  T* out = scales.data;
  call.for_each(
      rows,
      [=] RELCORE_HD(int64_t row) {
        uint64_t total = 0;
        for (int k = 0; k < count; ++k) total += uint64_t(starts[k][row + 1]) - starts[k][row];
        const T size = static_cast<T>(total);
        out[row] = kind == SizeScale::kSize   ? size
                   : kind == SizeScale::kMean ? 1 / larger<T>(size, 1)
                                              : 1 / std::sqrt(size + 1);
      },
      call.kTrivial);
  return scales.tensor;
}

// Of each row's size n over all the offsets: n, 1 / max(n, 1), or 1 / √(n + 1).
template <class B>
Tensor size_scale(Tensors offsets, int64_t kind, bool is_double) {
  require(!offsets.empty() && offsets.size() <= 8, "offsets must hold 1 to 8 tensors");
  require(kind >= 0 && kind <= static_cast<int>(SizeScale::kSymmetric), "unknown kind ", kind);
  return is_double ? size_scale_as<double, B>(offsets, static_cast<SizeScale>(kind))
                   : size_scale_as<float, B>(offsets, static_cast<SizeScale>(kind));
}

template <class B>
Tensor list_entries(Tensor offsets, Tensor columns) {
  Call<B> call(offsets, Checks::kWithoutWaiting);
  const Rows rows = call.rows(offsets, columns, kMaxId);
  const auto index = call.template empty<int64_t>({2, rows.num_slots});
  int64_t* out = index.data;
  call.for_each_in_segments(
      rows.offsets, rows.num_rows, rows.num_slots,
      [=] RELCORE_HD(int64_t row, Offset slot) {
        out[slot] = row, out[rows.num_slots + slot] = rows.columns[slot];
      },
      1 << 14);
  return index.tensor;
}

// Where each incidence's tuples start, after checking that `tuple_bytes` for each can be had. A
// total that is known, and so not negative, spares a device the wait for it.
template <class B>
const Offset* tuple_starts(Call<B>& call, const SharedCells& cells, int tuple_bytes,
                           int64_t& total) {
  require(cells.groups.num_rows == cells.members.num_rows,
          "offsets and member_offsets must have the same length");
  const int64_t incidences = cells.groups.num_slots;
  Offset* starts = call.template temporary<Offset>(incidences + 1);
  call.for_each(incidences, [=] RELCORE_HD(int64_t i) { starts[i] = cells.count(i); }, 1 << 14);
  call.scan(starts, incidences);
  if (B::kIsHost || total < 0 || incidences == 0) {
    const int64_t known = std::exchange(total, incidences ? call.read(starts + incidences) : 0);
    require(known < 0 || known == total, "count must be -1 or ", total, ", got ", known);
  }
  call.memory.require_room(
      1.0 * total * tuple_bytes,
      "Leave this relation factored or out (relations=), or list a few graphs at a time",
      "Listing ", total, " tuples");
  return starts;
}

template <class B>
Tensor list_tuples(Tensor offsets, Tensor columns, Tensor member_offsets, Tensor member_columns,
                   int64_t total) {
  Call<B> call(offsets, total < 0 ? Checks::kUpFront : Checks::kWithoutWaiting);
  const SharedCells cells{call.rows(offsets, columns), call.rows(member_offsets, member_columns)};
  const Offset* starts = tuple_starts(call, cells, 24, total);
  const auto index = call.template empty<int64_t>({3, total});
  int64_t* out = index.data;
  const Rows groups = cells.groups;
  call.for_each_in_segments(
      groups.offsets, groups.num_rows, groups.num_slots,
      [=] RELCORE_HD(int64_t receiver, Offset incidence) {
        guard_on_device(starts[groups.num_slots] == total);
        int64_t* __restrict receivers = out + starts[incidence];
        int64_t* __restrict senders = receivers + total;
        int64_t* __restrict shared = senders + total;
        cells.list(receiver, incidence, [=](int64_t i, Id sender, int64_t cell) {
          receivers[i] = receiver, senders[i] = sender, shared[i] = cell;
        });
      },
      2048);
  return index.tensor;
}

template <class B>
std::tuple<Tensor, Tensor> list_pairs(Tensor offsets, Tensor columns, Tensor member_offsets,
                                      Tensor member_columns) {
  Call<B> call(offsets);
  const SharedCells cells{call.rows(offsets, columns), call.rows(member_offsets, member_columns)};
  int64_t total = -1;
  const Offset* starts = tuple_starts(call, cells, 4, total);
  const Rows groups = cells.groups;
  const auto pair_offsets = call.template empty<Offset>({groups.num_rows + 1});
  const auto pair_columns = call.template empty<Id>({total});
  Offset* row_start = pair_offsets.data;
  Id* out = pair_columns.data;
  call.for_each(groups.num_rows + 1,
                [=] RELCORE_HD(int64_t row) { row_start[row] = starts[groups.offsets[row]]; });
  call.for_each_in_segments(groups.offsets, groups.num_rows, groups.num_slots,
                            [=] RELCORE_HD(int64_t receiver, Offset incidence) {
                              Id* senders = out + starts[incidence];
                              cells.list(receiver, incidence, [=](int64_t i, Id sender, int64_t) {
                                senders[i] = sender;
                              });
                            });
  return {pair_offsets.tensor, pair_columns.tensor};
}

}  // namespace relcore
