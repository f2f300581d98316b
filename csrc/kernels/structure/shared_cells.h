// Lists lower or upper adjacency from the incidence that holds it in factored form.
//
// groups[σ] are the cells δ in which σ meets others, and members[δ] are all who meet there. The
// tuples are (σ, τ, δ) for δ in groups[σ] and τ ≠ σ in members[δ], so the work is that of the
// output. One incidence (σ, δ) is one item, which keeps hubs from holding up a thread.
#pragma once

#include "core/rows.h"

namespace relcore {

struct SharedCells {
  Rows groups, members;

  RELCORE_INLINE int64_t count(Offset incidence) const {
    return larger<int64_t>(members.size(groups.column(incidence)) - 1, 0);
  }

  // emit(i, τ, δ) for the i-th tuple of this incidence. Stepping over σ's place, not over its
  // value, gives exactly count() tuples whatever the input.
  template <class Emit>
  RELCORE_INLINE void list(int64_t receiver, Offset incidence, Emit emit) const {
    const int64_t shared = groups.column(incidence);
    const Id* all = members.columns + members.begin(shared);
    const int64_t others = count(incidence);
    int64_t i = 0;
    for (; i < others && all[i] != receiver; ++i) emit(i, all[i], shared);
    for (; i < others; ++i) emit(i, all[i + 1], shared);
  }
};

}  // namespace relcore
