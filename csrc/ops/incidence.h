// Ops from which a complex's relations are derived.
#pragma once

#include "kernels/structure/orientation.h"
#include "ops/call.h"

namespace relcore {

template <class B>
Tensor face_signs(Tensor dim, Tensor offsets, Tensor columns, Tensor cell_offsets,
                  Tensor cell_vertices) {
  Call<B> call(offsets, Checks::kWithoutWaiting);
  const Rows faces = call.rows(offsets, columns);
  require(cell_offsets.numel() == offsets.numel(), "offsets and cell_offsets must be as long");
  const Orientation orientation{call.template input<int8_t>(dim, "dim", {faces.num_rows}), faces,
                                call.rows(cell_offsets, cell_vertices, kMaxId)};
  const auto signs = call.template empty<float>({faces.num_slots});
  float* out = signs.data;
  call.for_each_in_segments(
      faces.offsets, faces.num_rows, faces.num_slots,
      [=] RELCORE_HD(int64_t cell, Offset slot) { out[slot] = orientation.sign(cell, slot); });
  return signs.tensor;
}

// The entries from cells of one dimension to cells of another, and the slots that they had.
template <class B>
std::tuple<Tensor, Tensor, Tensor> select_entries(Tensor dim, Tensor offsets, Tensor columns,
                                                  int64_t row_dim, int64_t column_dim) {
  Call<B> call(offsets);
  const Rows rows = call.rows(offsets, columns);
  const int8_t* of = call.template input<int8_t>(dim, "dim", {rows.num_rows});
  const auto new_offsets = call.template empty<Offset>({rows.num_rows + 1});
  Offset* starts = new_offsets.data;
  call.for_each(rows.num_rows, [=] RELCORE_HD(int64_t row) {
    starts[row] = 0;
    if (of[row] != row_dim) return;
    for (const Id column : rows[row]) starts[row] += of[column] == column_dim;
  });
  const int64_t total = call.total(starts, rows.num_rows);
  const auto new_columns = call.template empty<Id>({total});
  const auto old_slots = call.template empty<Offset>({total});
  Id* kept = new_columns.data;
  Offset* sources = old_slots.data;
  call.for_each(rows.num_rows, [=] RELCORE_HD(int64_t row) {
    for (Offset slot = rows.begin(row), next = starts[row]; next < starts[row + 1]; ++slot) {
      if (of[rows.columns[slot]] == column_dim)
        kept[next] = rows.columns[slot], sources[next++] = slot;
    }
  });
  return {new_offsets.tensor, new_columns.tensor, old_slots.tensor};
}

}  // namespace relcore
