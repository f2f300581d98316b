// Rewiring one small graph that lists its tuples, as a PyG transform meets it.
#pragma once

#include <numeric>

#include "backends/cpu/backend.h"
#include "ops/call.h"
#include "solvers/rewiring/editable_graph.h"

namespace relcore {

// The collapsed graph of PyG's edges, and of the third and later rows of some tuples.
inline std::tuple<Tensor, Tensor, Tensor> collapse_listed(Tensor edge_index, Tensors tuples,
                                                          int64_t size) {
  Call<Cpu> call(edge_index);
  require_size(size, "size");
  std::vector<Pair> arcs;
  tuples.insert(tuples.begin(), edge_index);
  for (size_t k = 0; k < tuples.size(); ++k) {
    const auto* ids = call.indices<int64_t>(tuples[k], "index", {k ? kAny : 2, kAny}, size);
    const int64_t arity = tuples[k].size(0), count = tuples[k].size(1);
    for (int64_t position = k ? 2 : 1; position < arity; ++position) {
      for (int64_t i = 0; i < count; ++i) {
        bool is_new = true;  // a tuple that names an entity twice counts once
        for (int64_t j = 0; j < position; ++j)
          is_new &= ids[j * count + i] != ids[position * count + i];
        if (is_new) arcs.push_back({Id(ids[i]), Id(ids[position * count + i])});
      }
    }
  }
  const auto offsets = call.filled<Offset>({size + 1}, 0);
  std::vector<Offset> starts(size + 2);
  for (const auto [u, v] : arcs) ++starts[u + 2], ++starts[v + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Id> unsorted(2 * arcs.size()), last(size, -1);
  for (const auto [u, v] : arcs) unsorted[starts[u + 1]++] = v, unsorted[starts[v + 1]++] = u;
  // The matrix is symmetric, so handing each row's number to its columns sorts the rows.
  for (Id u = 0; u < size; ++u) {
    for (Offset slot = starts[u]; slot < starts[u + 1]; ++slot)
      offsets[u] += std::exchange(last[unsorted[slot]], u) != u;
  }
  const auto columns = call.empty<Id>({call.total(offsets.data, size)});
  const auto weights = call.filled<double>({columns.size}, 0);
  std::vector<Offset> ends(offsets.data, offsets.data + size);
  std::ranges::fill(last, -1);
  for (Id u = 0; u < size; ++u) {
    for (Offset slot = starts[u]; slot < starts[u + 1]; ++slot) {
      const Id v = unsorted[slot];
      const Offset at = (ends[v] += std::exchange(last[v], u) != u) - 1;
      columns[at] = u, weights[at] += 0.5;
    }
  }
  return {offsets.tensor, columns.tensor, weights.tensor};
}

// The edges and their types with both directions of the pairs after them, in order of receiver;
// and those alone as a relation's index.
inline std::tuple<Tensor, Tensor, Tensor> append_pairs(Tensor edge_index, Tensor edge_type,
                                                       Tensor pairs, int64_t type) {
  Call<Cpu> call(edge_index);
  const int64_t* own = call.input<int64_t>(edge_index, "edge_index", {2, kAny});
  const int64_t* ends = call.indices<int64_t>(pairs, "pairs", {2, kAny}, kMaxId);
  const int64_t before = edge_index.size(1), count = pairs.size(1), total = before + 2 * count;
  const int64_t* own_types = call.input<int64_t>(edge_type, "edge_type", {before});
  std::vector<int64_t> keys;
  for (int64_t i = 0; i < count; ++i)
    keys.insert(keys.end(), {ends[i] << 32 | ends[count + i], ends[count + i] << 32 | ends[i]});
  std::ranges::sort(keys);
  const auto edges = call.empty<int64_t>({2, total}), index = call.empty<int64_t>({2, 2 * count});
  const auto types = call.filled<int64_t>({total}, type);
  std::copy_n(own, before, edges.data), std::copy_n(own + before, before, edges.data + total);
  std::copy_n(own_types, before, types.data);
  for (int64_t i = 0; i < 2 * count; ++i) {
    edges[total + before + i] = index[i] = keys[i] >> 32;
    edges[before + i] = index[2 * count + i] = keys[i] & INT32_MAX;
  }
  return {edges.tensor, types.tensor, index.tensor};
}

}  // namespace relcore
