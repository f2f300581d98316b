// One row of B^t, with no other row of any power formed.
//
// The row is pushed through B t times, while a breadth-first search lists the entities that it
// reaches. Rows of B hold no column twice, so a team can spread one of them without conflicts.
#pragma once

#include "kernels/influence/row_sum.h"

namespace relcore {

struct SparseMatrix : Rows {
  const double* values = nullptr;

  // into += amount · row, for a row that has been explored.
  template <class Team>
  RELCORE_INLINE void spread(Team& team, int64_t row, double amount,
                             double* __restrict into) const {
    const Id* __restrict where = columns;
    const double* __restrict what = values;
    for (Offset slot = offsets[row] + team.rank(), last = offsets[row + 1]; slot < last;
         slot += team.size())
      into[where[slot]] += amount * what[slot];
    team.sync();
  }
};

// Lists the row's new columns, and calls visit(slot, column) for each entry. It trusts nothing in
// the row, and notes a fault in the scratch.
template <class Team, class Cursor, class Visit>
RELCORE_INLINE void explore(Team& team, const Rows& matrix, const RowScratch& scratch,
                            Cursor& cursor, int64_t row, Visit visit) {
  const Offset first = matrix.offsets[row], last = matrix.offsets[row + 1];
  bool is_sound = 0 <= first && first <= last && last <= matrix.num_slots;
  const Id outside = scratch.first - 1, size = scratch.last;
  Id before = outside;
  for (Offset slot = first + team.rank(); is_sound && slot < last; slot += team.size()) {
    const Id column = matrix.columns[slot];
    if (team.size() > 1 && slot > first) before = larger(matrix.columns[slot - 1], outside);
    is_sound = before < column && column < size;
    if (!is_sound) break;
    cursor.push_if(team.claim(scratch.flags + column), scratch.list, column);
    visit(slot, before = column);
  }
  if (!is_sound) team.claim(&scratch.is_faulty());
}

template <class Team>
RELCORE_INLINE auto start_list(Team& team, const RowScratch& scratch, Id source) {
  auto cursor = team.cursor();
  cursor.push_if(team.rank() == 0 && team.claim(scratch.flags + source), scratch.list, source);
  return cursor;
}

// Lists the entities within `steps` of the source and returns their number.
template <class Team>
RELCORE_INLINE int64_t count_reach(Team& team, const Rows matrix, const RowScratch scratch,
                                   Id source, int64_t steps) {
  auto cursor = start_list(team, scratch, source);
  int64_t searched = 0, reached = cursor.size();
  for (int64_t step = 0; step < steps && searched < reached; ++step, reached = cursor.size()) {
    for (; searched < reached; ++searched)
      explore(team, matrix, scratch, cursor, scratch.list[searched], [](Offset, Id) {});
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
  for (int64_t step = 0; step < steps && !scratch.is_faulty(); ++step) {
    team.sync();  // all have read that flag before any can set it
    for (int64_t i = searched; i < reached && team.size() == 1; ++i) {
      const uint64_t first = matrix.offsets[scratch.list[i]];
      const uint64_t slot = smaller<uint64_t>(first, matrix.num_slots);
      prefetch(matrix.columns + slot), prefetch(matrix.values + slot);
    }
    for (int64_t i = 0; i < searched; ++i)
      matrix.spread(team, scratch.list[i], now[scratch.list[i]], next);
    for (; searched < reached; ++searched) {
      const double amount = now[scratch.list[searched]];
      explore(team, matrix, scratch, cursor, scratch.list[searched],
              [=](Offset slot, Id column) { next[column] += amount * matrix.values[slot]; });
      team.sync();
    }
    for (int64_t i = team.rank(); i < reached; i += team.size()) now[scratch.list[i]] = 0;
    double* const spent = now;
    now = next, next = spent;
    reached = cursor.size();
    if (step + 1 < steps) team.settle(scratch.list + searched, reached - searched);
    team.pace(8 * reached);
  }
  row = now;
  return reached;
}

// Counting a row takes nearly as long as computing it. So the first rows are computed at once, and
// wait in a stash for their places; those that find it full are counted, and computed later.
struct PowerRows {
  SparseMatrix matrix;
  const int64_t* sources;
  int64_t steps;
  struct Stash {
    int64_t capacity, *used;
    Offset* places;  // of each row; the capacity if it is not there
    Id* columns;
    double* values;
  } stash;

  RELCORE_INLINE int64_t source(int64_t i) const { return sources[i]; }

  template <class Team>
  RELCORE_INLINE int64_t operator()(int64_t i, Team& team, const RowScratch& scratch) const {
    const Id source = static_cast<Id>(sources[i]);
    if (reserve(team, i, 0) == stash.capacity)
      return count_reach(team, matrix, scratch, source, steps);
    double* row;
    const int64_t size = walk_from(team, matrix, scratch, source, steps, row);
    const Offset place = reserve(team, i, size);
    if (place < stash.capacity) {
      scratch.flush(team, size, row, stash.columns + place, stash.values + place);
    } else {
      scratch.clear_values(team, size, row);
    }
    return size;
  }

  template <class Team>
  RELCORE_INLINE void operator()(int64_t i, Team& team, const RowScratch& scratch, Span<Id> columns,
                                 double* values) const {
    if (const Offset place = stash.places[i]; place < stash.capacity) {
      for (int64_t j = team.rank(); j < columns.size(); j += team.size())
        columns[j] = stash.columns[place + j], values[j] = stash.values[place + j];
      return;
    }
    double* row;
    const int64_t size = walk_from(team, matrix, scratch, static_cast<Id>(sources[i]), steps, row);
    scratch.flush(team, size, row, columns.first, values);
  }

  template <class Team>
  RELCORE_INLINE Offset reserve(Team& team, int64_t i, int64_t size) const {
    team.sync();
    if (team.rank() == 0) {
      const Offset place = atomic_add(stash.used, size);
      stash.places[i] = place + size < stash.capacity ? place : stash.capacity;
    }
    team.sync();
    return stash.places[i];
  }
};

}  // namespace relcore
