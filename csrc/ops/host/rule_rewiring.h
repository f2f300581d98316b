// Rewiring by a rule for each vertex, with no budget: DIGL and LASER.
#pragma once

#include "ops/host/start_blocks.h"
#include "solvers/rewiring/diffusion.h"
#include "solvers/rewiring/laser.h"

namespace relcore {

// Sorted rows with float32 weights. Small graphs are solved as closely as float32 allows.
inline std::tuple<Tensor, Tensor, Tensor> rewire_digl(Tensor offsets, Tensor neighbours, Tensor ptr,
                                                      int64_t k, double alpha, double eps) {
  constexpr int64_t kSmallGraph = 256;
  constexpr double kLeastEps = 1e-8;
  require(k >= 1, "k must be at least 1, got ", k);
  require(alpha >= 0.001 && alpha <= 1, "alpha must be from 0.001 to 1, got ", alpha);
  require(eps >= kLeastEps && eps <= 1, "eps must be from 1e-8 to 1, got ", eps);
  Call<Cpu> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const Span<const Offset> starts = call.blocks(ptr, graph);
  const int64_t n = graph.num_rows;
  Offset* room = call.temporary<Offset>(n + 1);
  for (int64_t g = 0; g + 1 < starts.size(); ++g)
    std::fill(room + starts[g], room + starts[g + 1], smaller(k, starts[g + 1] - starts[g]));
  const int64_t most = call.total(room, n);
  call.memory.require_room(16.0 * most, "Lower k", "Keeping ", most, " senders");
  const auto senders = call.empty<Id>({most});
  const auto weights = call.empty<float>({most});
  const auto rows = call.empty<Offset>({n + 1});
  const StartBlocks blocks(graph, starts, Diffusion::kStarts, 64);
  blocks.for_each(
      call, Diffusion::kBytesPerVertex, [&] { return Diffusion(graph, blocks.largest, alpha); },
      [&](const StartBlocks::Block& block, Diffusion& diffusion) {
        const double own = block.last - block.first <= kSmallGraph ? smaller(eps, 1e-7) : eps;
        diffusion.run(block.first, block.starts, block.count, k, static_cast<float>(own),
                      [&](Id v, auto write) {
                        rows[v] = write(senders.data + room[v], weights.data + room[v]);
                      });
      });
  const int64_t total = call.total(rows.data, n);
  if (total == most) return {rows.tensor, senders.tensor, weights.tensor};
  const auto kept = call.empty<Id>({total});
  const auto kept_weights = call.empty<float>({total});
  call.for_each(n, [&](int64_t v) {
    std::copy_n(senders.data + room[v], rows[v + 1] - rows[v], kept.data + rows[v]);
    std::copy_n(weights.data + room[v], rows[v + 1] - rows[v], kept_weights.data + rows[v]);
  });
  return {rows.tensor, kept.tensor, kept_weights.tensor};
}

// The size of the union of two sorted rows, which it also writes if there is a place.
inline int64_t merge_rows(Span<const Id> a, Span<const Id> b, Id* out) {
  int64_t size = 0;
  for (; a.size() && b.size(); ++size) {
    const Id x = a[0], y = b[0];
    if (out) out[size] = smaller(x, y);
    a.first += x <= y, b.first += y <= x;
  }
  if (out) std::ranges::copy(a.size() ? a : b, out + size);
  return size + a.size() + b.size();
}

// For each distance from 2 to the radius, the offsets and the sorted neighbours of a simple graph.
inline Tensors rewire_laser(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t radius,
                            double rho) {
  constexpr double kBytesPerPair = 16;
  require(radius >= 2 && radius <= 64, "radius must be from 2 to 64, got ", radius);
  require(rho >= 0 && rho <= 1, "rho must be from 0 to 1, got ", rho);
  Call<Cpu> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const int64_t n = graph.num_rows;
  const StartBlocks blocks(graph, call.blocks(ptr, graph), Laser::kStarts, 64);
  const auto make = [&] { return Laser(graph, blocks.largest, radius, rho); };
  Offset* places = call.keep(call.filled<Offset>({(radius - 1) * n + 1}, 0));
  std::atomic<int64_t> counted{0}, checked_up_to{1 << 20};
  blocks.for_each(
      call, Laser::kBytesPerVertex, make, [&](const StartBlocks::Block& block, Laser& laser) {
        int64_t own = 0;
        laser.count(block.first, block.starts, block.count, [&](Id v, int64_t r, int64_t pairs) {
          own += places[(r - 2) * n + v] = pairs;
        });
        if (const int64_t pairs = counted += own; pairs > checked_up_to) {
          call.memory.require_room(kBytesPerPair * pairs, "Lower rho or the radius", "Adding over ",
                                   pairs, " pairs");
          checked_up_to = pairs + pairs / 16;
        }
      });
  Id* chosen = call.temporary<Id>(call.total(places, (radius - 1) * n));
  blocks.for_each(call, Laser::kBytesPerVertex, make,
                  [&](const StartBlocks::Block& block, Laser& laser) {
                    laser.choose(block.first, block.starts, block.count,
                                 [&](Id v, int64_t r) { return chosen + places[(r - 2) * n + v]; });
                  });

  Tensors results;
  for (int64_t r = 2; r <= radius; ++r) {
    Offset* own = call.temporary<Offset>(n + 1);
    const Offset* place = places + (r - 2) * n;
    for (int64_t v = 0; v <= n; ++v) own[v] = place[v] - place[0];
    const Rows forth{own, chosen + place[0], n, n, own[n]};
    Offset* back_offsets = call.temporary<Offset>(n + 1);
    const auto back_columns = call.empty<Id>({own[n]});
    call.transpose(forth, back_offsets, [data = back_columns.data](int64_t row, Offset, Offset at) {
      data[at] = static_cast<Id>(row);
    });
    const Rows back{back_offsets, back_columns.data, n, n, own[n]};
    const auto rows = call.empty<Offset>({n + 1});
    call.for_each(n, [&](int64_t v) { rows[v] = merge_rows(forth[v], back[v], nullptr); }, 512);
    const auto columns = call.empty<Id>({call.total(rows.data, n)});
    call.for_each(
        n, [&](int64_t v) { merge_rows(forth[v], back[v], columns.data + rows[v]); }, 512);
    results.insert(results.end(), {rows.tensor, columns.tensor});
  }
  return results;
}

}  // namespace relcore
