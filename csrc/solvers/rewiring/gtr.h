// GTR (Black et al. 2023): add the pair that most lowers the total effective resistance.
//
// With M any inverse of the Laplacian on vectors that sum to zero, and b = e_u - e_v, that pair
// maximises bᵀM²b / (1 + bᵀMb). Both matrices then change by low rank. One sweep over their upper
// triangles applies that change and finds the next pair.
#pragma once

#include "solvers/rewiring/greedy.h"
#include "solvers/rewiring/lanczos.h"

namespace relcore {

struct ResistanceMatrices {
  double *inverse, *squared;
  uint8_t* is_taken;
  int64_t stride;
  Id size;
};

template <class Loops>
void lower_resistance(const ResistanceMatrices m, int64_t budget, const Loops& loops,
                      std::vector<Step>& steps) {
  const Id n = m.size;
  Vector w(n), z(n), own(n), own_squared(n), row_best(n);  // w = Mb and z = M²b, of the last pair
  double c = 0, cw = 0;
  const auto at = [&](const double* matrix, Id i, Id j) {
    return matrix[smaller(i, j) * m.stride + larger(i, j)];
  };
  const auto gain = [&](Id u, Id v) {
    const int64_t place = u * m.stride + v;
    const double value = (own_squared[u] + own_squared[v] - 2 * m.squared[place]) /
                         (1 + own[u] + own[v] - 2 * m.inverse[place]);
    return m.is_taken[place] ? -1 : value;
  };
  const auto update = [&](Id u, Id first, Id last) {
    const double on_inverse = c * w[u], on_w = cw * w[u] - c * z[u];
    double* __restrict inverse = m.inverse + u * m.stride;
    double* __restrict squared = m.squared + u * m.stride;
    for (Id v = first; v < last; ++v)
      inverse[v] -= on_inverse * w[v], squared[v] += on_w * w[v] - on_inverse * z[v];
  };
  while (std::ssize(steps) < budget && n > 1) {
    for (Id u = 0; u < n; ++u)
      update(u, u, u + 1), own[u] = at(m.inverse, u, u), own_squared[u] = at(m.squared, u, u);
    loops.for_each(
        n,
        [&](int64_t u) {
          update(u, u + 1, n);
          double best = -1;
#pragma omp simd reduction(max : best)
          for (Id v = u + 1; v < n; ++v) best = larger(best, gain(u, v));
          row_best[u] = best;
        },
        1 + (1 << 17) / n);
    // Symmetric graphs tie up to rounding, and the lowest pair should win those ties.
    const double wanted = std::ranges::max(row_best) * (1 - 1e-9);
    if (!(wanted >= 0)) return;
    const Id u = static_cast<Id>(
        std::ranges::find_if(row_best, [&](double best) { return best >= wanted; }) -
        row_best.begin());
    Id v = -1;
    for (Id other = u + 1; other < n && (v < 0 || gain(u, v) < wanted); ++other) {
      if (v < 0 || gain(u, other) > gain(u, v)) v = other;
    }
    steps.push_back({{u, v}});
    m.is_taken[u * m.stride + v] = true;
    for (Id i = 0; i < n; ++i)
      w[i] = at(m.inverse, i, u) - at(m.inverse, i, v),
      z[i] = at(m.squared, i, u) - at(m.squared, i, v);
    c = 1 / (1 + w[u] - w[v]), cw = c * c * dot(w, w);
  }
}

}  // namespace relcore
