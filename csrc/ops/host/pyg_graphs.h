// PyG's arrays in one call each, since a transform's time on a small graph is that of its calls.
#pragma once

#include <numeric>

#include "backends/cpu/backend.h"
#include "ops/pyg.h"
#include "ops/structure.h"
#include "solvers/rewiring/editable_graph.h"

namespace relcore {

// One complex as `to_pyg` lists it: the lower and upper tuples, the edges and their types, the
// sizes with the checksum, each cell's shape, and the mean of x over each cell if there is an x.
inline Tensors list_complex(Tensor dim, Tensor face_offsets, Tensor faces, Tensor coface_offsets,
                            Tensor cofaces, Tensor cell_offsets, Tensor cell_vertices,
                            MaybeTensor x, int64_t num_vertices, int64_t num_edges) {
  Call<Cpu> call(dim);
  require_size(num_vertices, "num_vertices");
  const Rows cells = call.rows(cell_offsets, cell_vertices, num_vertices);
  const int64_t n = cells.num_rows;
  const int8_t* dims = call.input<int8_t>(dim, "dim", {n});
  const Offset* face_starts = call.input<Offset>(face_offsets, "face_offsets", {n + 1});
  const Tensor lower = list_tuples<Cpu>(face_offsets, faces, coface_offsets, cofaces, -1);
  const Tensor upper = list_tuples<Cpu>(coface_offsets, cofaces, face_offsets, faces, -1);
  const auto [edges, types] =
      typed_edges<Cpu>({list_entries<Cpu>(face_offsets, faces),
                        list_entries<Cpu>(coface_offsets, cofaces), lower, upper});
  const Array<int64_t> checksum(tuple_checksum<Cpu>({edges, lower, upper}, types));
  const auto sizes = call.empty<int64_t>({1, 4});
  sizes[0] = n, sizes[1] = num_vertices, sizes[2] = num_edges, sizes[3] = checksum[0];
  const auto shapes = call.empty<Id>({n, 3});
  for (int64_t c = 0; c < n; ++c) {
    shapes[3 * c] = dims[c], shapes[3 * c + 1] = Id(face_starts[c + 1] - face_starts[c]);
    shapes[3 * c + 2] = Id(cells.size(c));
  }
  Tensors results{lower, upper, edges, types, sizes.tensor, shapes.tensor};
  if (!x) return results;
  const float* rows = call.input<float>(x, "x", {num_vertices, kAny});
  const int64_t width = x->size(1);
  const auto means = call.filled<float>({n, width}, 0);
  for (int64_t c = 0; c < n; ++c) {
    float* __restrict mean = means.data + c * width;
    for (const Id v : cells[c]) {
      for (int64_t j = 0; j < width; ++j) mean[j] += rows[v * width + j];
    }
    const float share = 1.0f / larger<int64_t>(cells.size(c), 1);
    for (int64_t j = 0; j < width; ++j) mean[j] *= share;
  }
  results.push_back(means.tensor);
  return results;
}

// Puts the entries of some relations after each graph's own edges, which are numbered within it.
// With no relation, a new last node is joined to all. Returns the edges; the number of each one's
// relation, from 1, and whether it has one; their bounds; and, if the one relation has them,
// their weights, with 1 on the graph's own.
inline Tensors append_edges(Tensor edge_index, Tensor ptr, MaybeTensor edge_ptr, Tensors offsets,
                            Tensors columns, MaybeTensor weight) {
  Call<Cpu> call(edge_index);
  const int64_t* own = call.input<int64_t>(edge_index, "edge_index", {2, kAny});
  const int64_t before = edge_index.size(1), alone[] = {0, before};
  const Offset* own_starts = edge_ptr ? call.bounds(*edge_ptr, "edge_ptr", before).first : alone;
  const int64_t graphs = edge_ptr ? edge_ptr->numel() - 1 : 1;
  const int64_t n = call.input<Offset>(ptr, "ptr", {graphs + 1})[graphs];
  require_size(n, "ptr");
  const Span<const Offset> starts = call.bounds(ptr, "ptr", n);
  require(offsets.size() == columns.size() && (!weight || offsets.size() == 1),
          "offsets and columns must be equally many, and one where there is a weight");
  std::vector<Rows> relations;
  for (size_t r = 0; r < offsets.size(); ++r) {
    relations.push_back(call.rows(offsets[r], columns[r]));
    require(relations[r].num_rows == n, "offsets must hold ", n + 1, " numbers");
  }
  const float* weights = call.input<float>(weight, "weight", {weight ? columns[0].numel() : 0});
  const auto bounds = call.empty<Offset>({graphs + 1});
  for (int64_t g = 0; g <= graphs; ++g) {
    bounds[g] = own_starts[g] + (relations.empty() ? 2 * starts[g] : 0);
    for (const Rows& rows : relations) bounds[g] += rows.offsets[starts[g]];
  }
  const int64_t total = bounds[graphs];
  const auto edges = call.empty<int64_t>({2, total}), numbers = call.empty<int64_t>({total});
  const auto is_new = call.empty<bool>({total});
  const auto all_weights = call.empty<float>({weight ? total : 0});
  const auto write = [&](int64_t g) {
    const int64_t first = starts[g], size = starts[g + 1] - first;
    const int64_t count = own_starts[g + 1] - own_starts[g], start = bounds[g], end = bounds[g + 1];
    for (const int64_t row : {int64_t{0}, before})
      call.in_range(own + row + own_starts[g], count, "edge_index", size);
    int64_t* senders = std::copy_n(own + own_starts[g], count, edges.data + start);
    int64_t* receivers =
        std::copy_n(own + before + own_starts[g], count, edges.data + total + start);
    int64_t* number = std::fill_n(numbers.data + start, count, 0);
    std::fill(std::fill_n(is_new.data + start, count, false), is_new.data + end, true);
    if (relations.empty()) {
      std::fill_n(senders, size, size), std::iota(senders + size, senders + 2 * size, 0);
      std::iota(receivers, receivers + size, 0), std::fill_n(receivers + size, size, size);
      std::fill_n(number, 2 * size, 1);
    }
    for (size_t r = 0; r < relations.size(); ++r) {
      const Rows rows = relations[r];
      const Offset low = rows.offsets[first], high = rows.offsets[first + size];
      senders = std::transform(rows.columns + low, rows.columns + high, senders,
                               [=](Id v) { return v - first; });
      for (int64_t v = 0; v < size; ++v)
        receivers = std::fill_n(receivers, rows.size(first + v), v);
      number = std::fill_n(number, high - low, r + 1);
      if (weight)
        std::copy(weights + low, weights + high,
                  std::fill_n(all_weights.data + start, count, 1.0f));
    }
  };
  call.for_each(graphs, write, 1 + graphs * 32768 / (total + 1));
  return {edges.tensor, numbers.tensor, is_new.tensor, bounds.tensor, all_weights.tensor};
}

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
