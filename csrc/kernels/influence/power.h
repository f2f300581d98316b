// One row of B^t, with no other row of any power formed.
//
// A breadth-first search lists the entities within t steps, which gives the row's size before any
// arithmetic. The row is then pushed through B t times. Rows of B hold no column twice, so a team
// can spread one of them without conflicts.
#pragma once

#include "kernels/influence/row_sum.h"

namespace relcore {

struct SparseMatrix : Rows {
  const double* values = nullptr;

  struct Ignore {
    RELCORE_INLINE void operator()(Id) const {}
  };

  // into += amount · row, with visit(column) for each entry.
  template <class Team, class Visit = Ignore>
  RELCORE_INLINE void spread(Team& team, int64_t row, double amount, double* __restrict into,
                             Visit visit = {}) const {
    const Id* __restrict where = columns;
    const double* __restrict what = values;
    for (Offset slot = offsets[row] + team.rank(), last = offsets[row + 1]; slot < last;
         slot += team.size()) {
      const Id column = where[slot];
      into[column] += amount * what[slot];
      visit(column);
    }
    team.sync();
  }
};

template <class Team>
RELCORE_INLINE auto start_list(Team& team, const RowScratch& scratch, Id source) {
  auto cursor = team.cursor();
  cursor.push_if(team.rank() == 0 && team.claim(scratch.flags + source), scratch.list, source);
  return cursor;
}

// Lists the entities within `steps` of the source and returns their number. It trusts nothing in
// the matrix, and vouches for every row that walk_from will read.
template <class Team>
RELCORE_INLINE int64_t count_reach(Team& team, const Rows matrix, const RowScratch scratch,
                                   Id source, int64_t steps) {
  auto cursor = start_list(team, scratch, source);
  int64_t searched = 0, reached = cursor.size();
  for (int64_t step = 0; step < steps && searched < reached; ++step, reached = cursor.size()) {
    for (; searched < reached; ++searched) {
      const Offset first = matrix.offsets[scratch.list[searched]],
                   last = matrix.offsets[scratch.list[searched] + 1];
      bool is_sound = 0 <= first && first <= last && last <= matrix.num_slots;
      for (Offset slot = first + team.rank(); is_sound && slot < last; slot += team.size()) {
        const Id column = matrix.columns[slot];
        is_sound = column >= 0 && column < matrix.num_columns &&
                   (slot + 1 == last || column < matrix.columns[slot + 1]);
        if (is_sound) cursor.push_if(team.claim(scratch.flags + column), scratch.list, column);
      }
      if (!is_sound) scratch.is_faulty() = true;
    }
    team.pace(8 * reached);
  }
  return reached;
}

// Lists the same entities, and points `row` to the source's row of the power, stored densely.
template <class Team>
RELCORE_INLINE int64_t walk_from(Team& team, const SparseMatrix matrix, const RowScratch scratch,
                                 Id source, int64_t steps, double*& row) {
  auto cursor = start_list(team, scratch, source);
  double *now = scratch.values, *next = scratch.spare;
  if (team.rank() == 0) now[source] = 1;
  int64_t searched = 0, reached = cursor.size();
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t i = 0; i < searched; ++i)
      matrix.spread(team, scratch.list[i], now[scratch.list[i]], next);
    for (; searched < reached; ++searched) {
      matrix.spread(team, scratch.list[searched], now[scratch.list[searched]], next,
                    [&](Id column) {
                      cursor.push_if(team.claim(scratch.flags + column), scratch.list, column);
                    });
    }
    for (int64_t i = team.rank(); i < reached; i += team.size()) now[scratch.list[i]] = 0;
    double* const spent = now;
    now = next, next = spent;
    reached = cursor.size();
    team.settle(scratch.list + searched, reached - searched);
    team.pace(8 * reached);
  }
  row = now;
  return reached;
}

}  // namespace relcore
