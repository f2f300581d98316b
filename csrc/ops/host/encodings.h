// Encodings of the vertices of packed graphs: random walks and Laplacian eigenvectors.
#pragma once

#include "ops/host/per_graph.h"
#include "ops/host/start_blocks.h"
#include "solvers/encoding/eigenmaps.h"
#include "solvers/encoding/walks.h"

namespace relcore {

constexpr int64_t kMostColumns = 1 << 16;  // of an encoding
constexpr int64_t kLargeGraph = 1024;      // vertices
constexpr int64_t kMostDense = 4096;       // vertices of a component

// [vertices, steps]: the diagonals of (D⁻¹A)ᵗ for t = 1 to steps.
inline Tensor walk_returns(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t steps) {
  require(steps >= 1 && steps <= kMostColumns, "steps must be from 1 to ", kMostColumns, ", got ",
          steps);
  Call<Cpu> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const Span<const Offset> starts = call.blocks(ptr, graph);
  const auto out = call.empty<float>({graph.num_rows, steps});
  double* shares = call.temporary<double>(graph.num_rows);
  call.for_each(
      graph.num_rows, [=](int64_t v) { shares[v] = graph.size(v) ? 1.0 / graph.size(v) : 0; },
      call.kTrivial);

  const StartBlocks blocks(graph, starts, Walks::kStarts, kLargeGraph);
  blocks.for_each(
      call, Walks::kBytesPerVertex, [&] { return Walks(graph, shares, blocks.largest); },
      [&](const StartBlocks::Block& block, Walks& walks) {
        walks.run(block.first, block.last, block.starts, block.count, steps, out.data);
      });
  return out.tensor;
}

// The vectors [vertices, k] and their eigenvalues [graphs, k], which are infinite for a column of
// zeros. Components of over `most` vertices are left out, and the third result marks them.
inline std::tuple<Tensor, Tensor, Tensor> laplacian_vectors(Tensor offsets, Tensor neighbours,
                                                            Tensor ptr, MaybeTensor x, int64_t k,
                                                            int64_t most) {
  require(k >= 1 && k <= kMostColumns, "k must be from 1 to ", kMostColumns, ", got ", k);
  require(most >= 1 && most <= kMostDense, "most must be from 1 to ", kMostDense, ", got ", most);
  PerGraph call(offsets, neighbours, ptr, 0);
  const int64_t n = call.all.num_rows;
  const float* features = call.input<float>(x, "x", {n, kAny});
  const int64_t width = x ? x->size(1) : 0;
  std::vector<uint64_t> labels(n);
  call.for_each(n, [&](int64_t v) {
    for (int64_t j = 0; j < width; ++j)
      labels[v] = scramble(labels[v] + 1 + std::bit_cast<uint32_t>(features[v * width + j] + 0.0f));
  });
  const auto vectors = call.filled<float>({n, k}, 0);
  const auto values = call.filled<double>({call.starts.size() - 1, k}, INFINITY);
  const auto is_left = call.filled<bool>({n}, false);
  call.run(
      0,
      [&](int) {
        return Eigenmaps(call.all, labels.data(), k, most, {vectors.data, is_left.data});
      },
      [&](GraphTask& task, Eigenmaps& maps) {
        maps.run(task.first, task.last, values.data + task.number * k);
      });
  return {vectors.tensor, values.tensor, is_left.tensor};
}

}  // namespace relcore
