// Measures how wide a team's scratch must be.
#pragma once

#include "kernels/structure/band.h"
#include "ops/call.h"

namespace relcore {

enum class Columns { kSorted, kInAnyOrder };

// The lowest and the highest of a row and its columns. It trusts nothing in the rows.
struct RowSpan {
  int64_t low, high;

  RELCORE_INLINE RowSpan(const Rows& rows, Columns order, int64_t row) : low(row), high(row) {
    const Offset first = larger<Offset>(rows.offsets[row], 0);
    const Offset last = smaller(larger(rows.offsets[row + 1], first), rows.num_slots) - 1;
    const Offset step = order == Columns::kSorted ? larger<Offset>(last - first, 1) : 1;
    for (Offset slot = first; slot <= last; slot += step) {
      const int64_t column = smaller<int64_t>(larger(rows.columns[slot], 0), rows.num_rows - 1);
      low = smaller(low, column), high = larger(high, column);
    }
  }
};

// The columns within `steps` of each row in n × n matrices. A walk moves at most by their bandwidth
// in a step, and never leaves a diagonal block, which is one graph of a data set.
//
// On the host, scratch costs nothing until it is touched, so there nothing is measured.
template <class B>
Band band_of(Call<B>& call, int64_t n, const std::vector<Rows>& matrices, Columns order,
             int64_t steps) {
  constexpr int64_t kNarrow = 256;  // not worth the launches
  const auto is_square = [=](const Rows& each) { return each.num_rows == n; };
  if (B::kIsHost || n <= kNarrow || !std::all_of(matrices.begin(), matrices.end(), is_square))
    return {n, n};
  int64_t* negated = call.keep(call.template filled<int64_t>({2}, 0));  // bandwidth, and a block's
  Offset* marks = call.keep(call.template filled<Offset>({n + 1}, 0));
  for (const Rows& rows : matrices) {
    call.for_each(n, [=] RELCORE_HD(int64_t row) {
      const RowSpan span(rows, order, row);
      atomic_add(marks + span.low, 1), atomic_add(marks + span.high, -1);
      atomic_lower(negated, smaller(span.low - row, row - span.high));
    });
  }
  call.scan(marks, n);  // how many spans join each entity to the one before
  call.for_each(n, [=] RELCORE_HD(int64_t i) { marks[i] = marks[i] == 0; });
  call.scan(marks, n);
  const Offset* blocks = marks + 1;  // of each entity
  call.for_each(n, [=] RELCORE_HD(int64_t i) {
    if (i + 1 == n || blocks[i] != blocks[i + 1])
      atomic_lower(negated + 1, first_at_least(blocks, blocks + n, blocks[i]) - blocks - i);
  });
  return {n, smaller(-call.read(negated) * steps, -call.read(negated + 1))};
}

}  // namespace relcore
