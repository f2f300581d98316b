// Extended Forman curvature (Definition 3.3) of all the edges τ → σ into one entity σ.
//
// With r = row σ of B², held only for this σ: w_T = r[τ], and w_F = r · (column τ of B).
#pragma once

#include "kernels/influence/power.h"

namespace relcore {

struct ExtendedForman {
  SparseMatrix matrix, transposed;
  const double *in_weight, *out_weight;
  double* out;
  Band band;  // of two steps

  template <class Team>
  RELCORE_INLINE void operator()(int64_t receiver, Team& team) const {
    double* squared = band.around(receiver, reinterpret_cast<double*>(team.scratch()));
    const Offset first = matrix.begin(receiver), last = matrix.end(receiver);
    int64_t work = 0, low = matrix.num_rows, high = -1;
    for (Offset slot = first; slot < last; ++slot) {
      const Span<const Id> row = matrix[matrix.columns[slot]];
      matrix.spread(team, matrix.columns[slot], matrix.values[slot], squared);
      if (row.size() > 0)
        low = smaller<int64_t>(low, row[0]), high = larger<int64_t>(high, row[row.size() - 1]);
      work += row.size();
    }
    for (Offset slot = first + team.rank(); slot < last; slot += team.size()) {
      const Id sender = matrix.columns[slot];
      out[slot] = 4 - out_weight[sender] - in_weight[receiver] + 3 * squared[sender] +
                  2 * dot(sender, squared);
    }
    team.sync();
    if (high - low < 8 * work) {
      for (int64_t i = low + team.rank(); i <= high; i += team.size()) squared[i] = 0;
    } else {
      for (Offset slot = first; slot < last; ++slot) {
        const Span<const Id> row = matrix[matrix.columns[slot]];
        for (int64_t i = team.rank(); i < row.size(); i += team.size()) squared[row[i]] = 0;
        team.sync();
      }
    }
    team.pace(work);
  }

  RELCORE_INLINE double dot(Id column, const double* dense) const {
    double sums[4] = {};  // four chains, so that the adds overlap
    Offset slot = transposed.begin(column);
    const Offset last = transposed.end(column);
    for (; slot + 4 <= last; slot += 4) {
      for (int i = 0; i < 4; ++i)
        sums[i] += transposed.values[slot + i] * dense[transposed.columns[slot + i]];
    }
    for (; slot < last; ++slot)
      sums[0] += transposed.values[slot] * dense[transposed.columns[slot]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

}  // namespace relcore
