// The triangles u < v < w on one edge uv, in order of w.
//
// It intersects two sorted rows, and searches the longer one when their lengths differ widely,
// so an edge costs O(min(d_u, d_v) log d) however the hubs are numbered.
#pragma once

#include "core/rows.h"

namespace relcore {

// found(p, q) for each pair of places with *p == *q.
template <class Found>
RELCORE_INLINE void intersect(Span<const Id> a, Span<const Id> b, Found found) {
  constexpr int kSkew = 16;
  const Id *p = a.first, *q = b.first;
  if (a.size() * kSkew < b.size()) {
    for (; p < a.last && (q = first_at_least(q, b.last, *p)) < b.last; ++p) {
      if (*p == *q) found(p, q);
    }
  } else if (b.size() * kSkew < a.size()) {
    for (; q < b.last && (p = first_at_least(p, a.last, *q)) < a.last; ++q) {
      if (*p == *q) found(p, q);
    }
  } else {
    while (p < a.last && q < b.last) {
      if (*p == *q) {
        found(p++, q++);
      } else {
        const bool behind = *p < *q;
        p += behind, q += !behind;
      }
    }
  }
}

// emit(v, w, edge uw, edge vw).
template <class Emit>
RELCORE_INLINE void triangles_on(const Graph& graph, int64_t u, Offset edge, Emit emit) {
  const Id* at = graph.columns + graph.slot_of(u, edge);
  const Id v = *at;
  const Span<const Id> later = graph.above(v);
  const Offset first_of_v = graph.first_edge[v];
  intersect({at + 1, graph.columns + graph.offsets[u + 1]}, later, [&](const Id* p, const Id* q) {
    emit(v, *p, edge + (p - at), first_of_v + (q - later.first));
  });
}

}  // namespace relcore
