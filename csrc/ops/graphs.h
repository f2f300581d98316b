// Reads packed edge lists as simple undirected graphs.
#pragma once

#include "ops/structure.h"

namespace relcore {

// The edges' ends in packed numbering: all sources, then all targets, then the sources again, so
// that the first two thirds and the last two thirds list every arc and its reverse.
template <class B>
const Id* packed_ends(Call<B>& call, const Tensor& edge_index, const Tensor& ptr,
                      const MaybeTensor& edge_ptr, int64_t num_vertices) {
  require_size(num_vertices, "num_vertices");
  const int64_t* given = call.template input<int64_t>(edge_index, "edge_index", {2, kAny});
  const int64_t count = edge_index.size(1);
  const Offset* vertices = call.bounds(ptr, "ptr", num_vertices).first;
  Id* ends = call.template temporary<Id>(3 * count);
  const auto place = [=] RELCORE_HD(int64_t e, uint64_t first, uint64_t size) -> uint64_t {
    const uint64_t u = given[e], v = given[count + e];
    ends[e] = ends[2 * count + e] = static_cast<Id>(first + u);
    ends[count + e] = static_cast<Id>(first + v);
    return (u >= size) | (v >= size);
  };
  uint64_t outside;
  if (edge_ptr) {
    const Span<const Offset> edges = call.bounds(*edge_ptr, "edge_ptr", count);
    require(edges.size() == ptr.numel(), "edge_ptr and ptr must have the same length");
    outside = call.sum_in_segments(edges.first, edges.size() - 1, count,
                                   [=] RELCORE_HD(int64_t g, int64_t e) {
                                     return place(e, vertices[g], vertices[g + 1] - vertices[g]);
                                   });
  } else {
    outside = call.any(count, [=] RELCORE_HD(int64_t e) { return place(e, 0, num_vertices) != 0; });
  }
  if (outside && ptr.numel() == 2) {
    fail<std::out_of_range>("edge_index must lie in [0, ", num_vertices, "), the graph's vertices");
  }
  require<std::out_of_range>(!outside, "edge_index names a vertex that its graph does not have");
  return ends;
}

// Whether the arcs are sorted, distinct and paired already, as PyG's data sets keep them.
template <class B>
bool is_canonical(Call<B>& call, const Id* sources, const Id* targets, int64_t count) {
  const bool unsorted = call.any(count - 1, [=] RELCORE_HD(int64_t e) {
    return sources[e + 1] < sources[e] + (targets[e + 1] <= targets[e]);
  });
  if (unsorted) return false;
  return call.sum(count, [=] RELCORE_HD(int64_t e) {
    return Call<B>::direction_hash(sources[e], targets[e]);
  }) == 0;
}

template <class B>
std::tuple<Tensor, Tensor> simple_graph(Tensor edge_index, Tensor ptr, MaybeTensor edge_ptr,
                                        int64_t n) {
  Call<B> call(edge_index);
  const Id* sources = packed_ends(call, edge_index, ptr, edge_ptr, n);
  const int64_t count = edge_index.size(1);
  const Id* targets = sources + count;
  const auto offsets = call.template empty<Offset>({n + 1});
  Offset* starts = offsets.data;

  if (is_canonical(call, sources, targets, count)) {
    const auto neighbours = call.template empty<Id>({count});
    Id* out = neighbours.data;
    call.for_each(count, [=] RELCORE_HD(int64_t e) { out[e] = targets[e]; }, call.kTrivial);
    call.run_starts(sources, count, n, starts);
    return {offsets.tensor, neighbours.tensor};
  }

  // Grouping the arcs, then transposing, sorts every row; repeats then stand side by side.
  Offset* arc_starts = call.template temporary<Offset>(n + 1);
  Id* unsorted = call.template temporary<Id>(2 * count);
  call.group(sources, 2 * count, n, arc_starts,
             [=] RELCORE_HD(int64_t arc, Offset place) { unsorted[place] = targets[arc]; });
  const auto sorted = transposed(call, Rows{arc_starts, unsorted, n, n, 2 * count});
  const Id* arcs = Array<Id>(std::get<1>(sorted)).data;
  Offset* kept = call.template temporary<Offset>(2 * count + 1);
  call.for_each_in_segments(arc_starts, n, 2 * count, [=] RELCORE_HD(int64_t u, Offset slot) {
    kept[slot] = arcs[slot] != u && (slot == arc_starts[u] || arcs[slot] != arcs[slot - 1]);
  });
  const auto neighbours = call.template empty<Id>({call.total(kept, 2 * count)});
  Id* out = neighbours.data;
  call.for_each(
      2 * count,
      [=] RELCORE_HD(int64_t slot) {
        if (kept[slot + 1] > kept[slot]) out[kept[slot]] = arcs[slot];
      },
      1 << 14);
  call.for_each(n + 1, [=] RELCORE_HD(int64_t u) { starts[u] = kept[arc_starts[u]]; }, 1 << 14);
  return {offsets.tensor, neighbours.tensor};
}

// For each edge of the simple graph, the first column of edge_index that names it.
template <class B>
Tensor edge_sources(Tensor edge_index, Tensor ptr, MaybeTensor edge_ptr, Tensor offsets,
                    Tensor neighbours) {
  Call<B> call(edge_index);
  const Graph graph = call.graph(offsets, neighbours);
  const Id* ends = packed_ends(call, edge_index, ptr, edge_ptr, graph.num_rows);
  const int64_t count = edge_index.size(1);
  const auto first = call.template empty<int64_t>({graph.num_edges});
  int64_t* out = first.data;
  const auto is_moved = [=] RELCORE_HD(int64_t e) {
    const Id u = ends[e];
    return (graph.columns[e] != ends[count + e]) | (e < graph.offsets[u]) |
           (e >= graph.offsets[u + 1]);
  };
  if (count == graph.num_slots && !call.any(count, is_moved)) {  // as in PyG's data sets
    call.for_each_in_segments(
        graph.first_edge, graph.num_rows, graph.num_edges,
        [=] RELCORE_HD(int64_t u, Offset edge) { out[edge] = graph.slot_of(u, edge); });
    return first.tensor;
  }
  call.for_each(
      graph.num_edges, [=] RELCORE_HD(int64_t edge) { out[edge] = count; }, call.kTrivial);
  call.for_each(count, [=] RELCORE_HD(int64_t e) {
    const Id u = smaller(ends[e], ends[count + e]), v = larger(ends[e], ends[count + e]);
    const Offset slot = graph.find(u, v);
    if (slot < graph.end(u) && graph.columns[slot] == v)
      atomic_lower(out + graph.edge_at(u, slot), e);
  });
  return first.tensor;
}

}  // namespace relcore
