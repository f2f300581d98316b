// Sparse matrices of a structure: sums of relations, their powers, and their curvature.
#pragma once

#include "kernels/influence/extended_forman.h"
#include "ops/band.h"
#include "ops/terms.h"

namespace relcore {

using SparseResult = std::tuple<Tensor, Tensor, Tensor>;  // offsets, columns, values

// Sizes every row with kernel(row, team, scratch), then writes it with two more arguments. Counting
// stops once the result cannot fit.
template <class B, class Kernel>
SparseResult build_rows(Call<B>& call, int64_t rows, Band band, int64_t grain, const char* what,
                        const char* advice, Kernel kernel) {
  using Team = typename B::Team;
  const auto offsets = call.template empty<Offset>({rows + 1});
  Offset* starts = offsets.data;
  constexpr int kEntryBytes = 20;  // with the int64 columns that torch wants
  const double most = call.memory.allows(1.0 * kEntryBytes * rows * band.width())
                          ? INFINITY
                          : call.memory.bytes() / kEntryBytes;
  int64_t* seen = call.keep(call.template filled<int64_t>({1}, 0));
  call.for_each_team(
      rows, RowScratch::bytes(band),
      [=] RELCORE_HD(int64_t row, Team& team) {
        const RowScratch scratch(team.scratch(), band, kernel.source(row));
        if (team.rank() == 0) starts[row] = atomic_add(seen, 0) > most;
        team.sync();
        if (starts[row]) return;
        const int64_t size = kernel(row, team, scratch);
        scratch.clear_flags(team, size);
        if (team.rank() != 0) return;
        starts[row] = scratch.is_faulty() ? -1 : size;
        if (size > 256) atomic_add(seen, size);  // short rows would only contend for the counter
      },
      grain);
  require(!call.any(rows, [=] RELCORE_HD(int64_t i) { return starts[i] < 0; }),
          "offsets must rise, and columns must be in range and rise strictly within each row");
  const int64_t total = call.total(starts, rows);
  if (total > most)
    call.memory.refuse(1.0 * kEntryBytes * total, advice, what, "'s first ", total, " entries");
  const auto columns = call.template empty<Id>({total});
  const auto values = call.template empty<double>({total});
  Id* column = columns.data;
  double* value = values.data;
  call.for_each_team(
      rows, RowScratch::bytes(band),
      [=] RELCORE_HD(int64_t row, Team& team) {
        kernel(row, team, RowScratch(team.scratch(), band, kernel.source(row)),
               Span<Id>{column + starts[row], column + starts[row + 1]}, value + starts[row]);
      },
      grain);
  return {offsets.tensor, columns.tensor, values.tensor};
}

template <class B>
SparseResult sparse_sum(Tensors offsets, Tensors columns, MaybeTensors member_offsets,
                        MaybeTensors member_columns, MaybeTensors weight, MaybeTensors row_scale,
                        MaybeTensors column_scale, bool loops) {
  const TermLists lists{
      {offsets, columns, member_offsets, member_columns}, weight, row_scale, column_scale};
  const int64_t n = lists.num_rows();
  Call<B> call(offsets[0]);
  std::vector<MatrixTerm> terms;
  std::vector<Rows> factors;
  int64_t steps = 1;
  for (size_t k = 0; k < lists.size(); ++k) {
    const auto [rows, members] = lists.matrix(call, k, n);
    factors.push_back(rows);
    if (members.offsets) factors.push_back(members), steps = 2;
    terms.push_back({{rows, members},
                     call.weights(weight[k], "weight", rows.num_slots, true),
                     call.weights(row_scale[k], "row_scale", n),
                     call.weights(column_scale[k], "column_scale", n)});
  }
  const SumRows rows{{call.upload(terms), static_cast<int>(terms.size()), n, loops}};
  return build_rows(call, n, band_of(call, n, factors, Columns::kInAnyOrder, steps), 512,
                    "A matrix", "Use fewer relations (relations=) or fewer graphs", rows);
}

template <class B>
SparseMatrix sparse_argument(Call<B>& call, const Tensor& offsets, const Tensor& columns,
                             const Tensor& values) {
  return {call.sorted_rows(offsets, columns),
          call.template input<double>(values, "values", {columns.numel()})};
}

template <class B>
SparseResult power_rows(Tensor offsets, Tensor columns, Tensor values, Tensor rows, int64_t t) {
  require_size(t, "t");
  Call<B> call(offsets);
  // A few rows visit little of the matrix, so they check just what they visit.
  const int64_t n = offsets.numel() - 1, entries = columns.numel();
  require_size(n, "the number of rows");
  const SparseMatrix matrix{{call.template input<Offset>(offsets, "offsets", {kAny}),
                             call.template input<Id>(columns, "columns", {kAny}), n, n, entries},
                            call.template input<double>(values, "values", {entries})};
  const int64_t* sources = call.template indices<int64_t>(rows, "rows", {kAny}, n);
  const Band band = band_of(call, n, {matrix}, Columns::kSorted, t);
  constexpr double kMostStashed = 4e6;
  const double wanted = smaller(kMostStashed, 1.0 * rows.numel() * band.width() + 1);
  const int64_t capacity = call.memory.allows(12 * wanted) ? static_cast<int64_t>(wanted) : 0;
  const PowerRows power{
      matrix,
      sources,
      t,
      {capacity, call.keep(call.template filled<int64_t>({1}, 0)),
       call.template temporary<Offset>(rows.numel()), call.template temporary<Id>(capacity),
       call.template temporary<double>(capacity)}};
  return build_rows(call, rows.numel(), band, std::clamp<int64_t>(rows.numel() / 64, 1, 64),
                    "A power", "Ask for some of its rows with rows=", power);
}

// Entries of B^t: at the columns pair_columns[pair_offsets[i]:pair_offsets[i + 1]] of row rows[i].
template <class B>
Tensor power_entries(Tensor offsets, Tensor columns, Tensor values, Tensor rows,
                     Tensor pair_offsets, Tensor pair_columns, int64_t t) {
  require_size(t, "t");
  Call<B> call(offsets);
  const SparseMatrix matrix = sparse_argument(call, offsets, columns, values);
  const int64_t n = matrix.num_rows;
  const Rows pairs = call.rows(pair_offsets, pair_columns, n);
  const int64_t* sources = call.template indices<int64_t>(rows, "rows", {pairs.num_rows}, n);
  const auto entries = call.template empty<double>({pairs.num_slots});
  double* out = entries.data;
  const Band band = band_of(call, n, {matrix}, Columns::kSorted, t);
  call.for_each_team(
      pairs.num_rows, RowScratch::bytes(band),
      [=] RELCORE_HD(int64_t i, typename B::Team& team) {
        const RowScratch scratch(team.scratch(), band, sources[i]);
        double* row;
        const int64_t size = walk_from(team, matrix, scratch, static_cast<Id>(sources[i]), t, row);
        for (Offset slot = pairs.begin(i) + team.rank(); slot < pairs.end(i); slot += team.size()) {
          const Id column = pairs.columns[slot];
          out[slot] = scratch.first <= column && column < scratch.last ? row[column] : 0;
        }
        team.sync();
        scratch.clear_values(team, size, row);
        scratch.clear_flags(team, size);
      },
      4);
  return entries.tensor;
}

template <class B>
const double* row_sums(Call<B>& call, const SparseMatrix& matrix) {
  double* sums = call.template temporary<double>(matrix.num_rows);
  call.for_each(matrix.num_rows, [=] RELCORE_HD(int64_t row) {
    double sum = 0;
    for (Offset slot = matrix.begin(row); slot < matrix.end(row); ++slot)
      sum += matrix.values[slot];
    sums[row] = sum;
  });
  return sums;
}

template <class B>
Tensor extended_forman(Tensor offsets, Tensor columns, Tensor values) {
  Call<B> call(offsets);
  const SparseMatrix matrix = sparse_argument(call, offsets, columns, values);
  const int64_t n = matrix.num_rows, entries = matrix.num_slots;
  Offset* back_offsets = call.template temporary<Offset>(n + 1);
  Id* back_columns = call.template temporary<Id>(entries);
  double* back_values = call.template temporary<double>(entries);
  call.transpose(matrix, back_offsets, [=] RELCORE_HD(int64_t row, Offset slot, Offset place) {
    back_columns[place] = static_cast<Id>(row), back_values[place] = matrix.values[slot];
  });
  const SparseMatrix back{{back_offsets, back_columns, n, n, entries}, back_values};
  const auto out = call.template empty<double>({entries});
  const Band band = band_of(call, n, {matrix}, Columns::kSorted, 2);
  call.for_each_team(
      n, 8 * band.width(),
      ExtendedForman{matrix, back, row_sums(call, matrix), row_sums(call, back), out.data, band});
  return out.tensor;
}

}  // namespace relcore
