// One row of a sum of sparse matrices, with its columns sorted and merged.
//
// Influence matrices and the collapsed graph are both such sums. The team gathers the row in a
// dense accumulator. Each column has one owner in the team, so no floating-point add is atomic.
#pragma once

#include "kernels/structure/band.h"
#include "kernels/structure/shared_cells.h"

namespace relcore {

// A team's scratch for one sparse row, indexed by column. Flags and values are zero between rows.
struct RowScratch {
  Id first, last;  // the columns that it holds, without the last
  double* values;
  double* spare;
  int32_t* flags;
  Id* list;

  RELCORE_INLINE static int64_t bytes(const Band& band) { return 24 * (band.width() + 1); }
  RELCORE_INLINE RowScratch(char* memory, const Band& band, int64_t row)
      : first(static_cast<Id>(band.first(row))), last(static_cast<Id>(first + band.width())) {
    const int64_t size = band.width() + 1;
    values = band.around(row, reinterpret_cast<double*>(memory)), spare = values + size;
    flags = band.around(row, reinterpret_cast<int32_t*>(memory + 16 * size));
    list = reinterpret_cast<Id*>(memory + 20 * size);
  }

  // The spare flag records that the input was malformed.
  RELCORE_INLINE int32_t& is_faulty() const { return list[-1]; }

  template <class Team>
  RELCORE_INLINE void clear_flags(Team& team, int64_t count) const {
    for (int64_t i = team.rank(); i < count; i += team.size()) flags[list[i]] = 0;
    team.sync();
  }

  template <class Team>
  RELCORE_INLINE void clear_values(Team& team, int64_t count, double* row) const {
    for (int64_t i = team.rank(); i < count; i += team.size()) row[list[i]] = 0;
  }

  // Moves the listed entries of `from` out, in order of column.
  template <class Team>
  RELCORE_INLINE void flush(Team& team, int64_t count, double* from, Id* columns,
                            double* out) const {
    team.sort(list, count);
    for (int64_t i = team.rank(); i < count; i += team.size()) {
      const Id column = columns[i] = list[i];
      out[i] = from[column];
      from[column] = 0, flags[column] = 0;
    }
    team.sync();
  }
};

struct MatrixTerm {
  SharedCells matrix;  // a listed term has groups alone
  const double *weight, *row_scale, *column_scale;

  // visit(column, value) for this row's entries first, first + step, ... within each run.
  template <class Visit>
  RELCORE_INLINE void entries(int64_t row, int first, int step, Visit visit) const {
    const double scale = row_scale ? row_scale[row] : 1;
    const auto scaled = [&](Id column, double value) {
      visit(column, column_scale ? value * column_scale[column] : value);
    };
    const Rows& rows = matrix.groups;
    const Offset end = rows.end(row);
    if (!matrix.members.offsets) {
      for (Offset slot = rows.begin(row) + first; slot < end; slot += step) {
        scaled(rows.columns[slot], weight ? scale * weight[slot] : scale);
      }
      return;
    }
    for (Offset slot = rows.begin(row); slot < end; ++slot) {
      const Span<const Id> members = matrix.members[rows.columns[slot]];
      for (int64_t i = first; i < members.size(); i += step) {
        if (members[i] != row) scaled(members[i], scale);
      }
    }
  }
};

struct RowSum {
  const MatrixTerm* terms;
  int count;
  int64_t n;
  bool loops;

  // Lists the columns in which a term is not zero, and returns their number.
  template <class Team>
  RELCORE_INLINE int64_t pattern(Team& team, const RowScratch& scratch, int64_t row,
                                 bool sums) const {
    auto cursor = team.cursor();
    const bool sums_now = sums && team.size() == 1;
    for (int k = 0; k < count; ++k) {
      terms[k].entries(row, team.rank(), team.size(), [&](Id column, double value) {
        if (value == 0 || (column == row && !loops)) return;
        cursor.push_if(team.claim(scratch.flags + column), scratch.list, column);
        if (sums_now) scratch.values[column] += value;
      });
    }
    for (int k = 0; k < count && sums && !sums_now; ++k) {
      terms[k].entries(row, 0, 1, [&](Id column, double value) {
        if (column % team.size() == team.rank() && (column != row || loops))
          scratch.values[column] += value;
      });
    }
    const int64_t size = cursor.size();
    team.pace(size);
    return size;
  }
};

// Counts a row of the sum, or fills it in.
struct SumRows {
  RowSum sum;

  RELCORE_INLINE int64_t source(int64_t row) const { return row; }

  template <class Team>
  RELCORE_INLINE int64_t operator()(int64_t row, Team& team, const RowScratch& scratch) const {
    return sum.pattern(team, scratch, row, false);
  }
  template <class Team>
  RELCORE_INLINE void operator()(int64_t row, Team& team, const RowScratch& scratch,
                                 Span<Id> columns, double* values) const {
    scratch.flush(team, sum.pattern(team, scratch, row, true), scratch.values, columns.first,
                  values);
  }
};

}  // namespace relcore
