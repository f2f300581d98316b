// Lifts that search: rings, cliques of any dimension, and k-sets.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/lifting.h"
#include "solvers/lifting/cliques.h"
#include "solvers/lifting/ksets.h"
#include "solvers/lifting/rings.h"

namespace relcore {

// Searches from every root to count its cells, and stops as soon as they cannot fit. Each thread
// remembers its first few million; the rest are found a second time when their places are known.
template <class MakeSearch>
void write_searched_cells(ComplexBuilder<Cpu>& builder, MakeSearch make, bool are_simplices,
                          int64_t feature_bytes, const char* advice) {
  Call<Cpu>& call = builder.call;
  const Graph graph = builder.graph;
  const int64_t n = graph.num_rows, grain = std::clamp<int64_t>(n / 256, 8, 512);
  Offset* cells = call.temporary<Offset>(n + 1);
  Offset* slots = call.temporary<Offset>(n + 1);
  std::atomic<int64_t> all_cells{0}, all_slots{0};
  constexpr size_t kRemembered = 1 << 22;
  struct alignas(128) Memory {
    std::vector<Id> cells;  // each one's size, then its vertices
  };
  struct Note {
    Id worker, place;  // a worker of -1 remembers nothing
  };
  std::vector<Memory> memories(cpu::workers_for(n, grain));
  Note* notes = reinterpret_cast<Note*>(call.temporary<Offset>(n));
  struct Counter {
    decltype(make()) search;
    int worker;
    int64_t cells = 0, slots = 0;  // not yet added to the totals
  };
  call.for_each_with(
      n, grain, [&](int worker) { return Counter{make(), worker}; },
      [&](int64_t root, Counter& counter) {
        int64_t own_cells = 0, own_slots = 0;
        std::vector<Id>& memory = memories[counter.worker].cells;
        const Id place = static_cast<Id>(memory.size());
        counter.search.from(static_cast<Id>(root), [&](Span<const Id> cell) {
          if (memory.size() < kRemembered) {
            memory.push_back(static_cast<Id>(cell.size()));
            for (const Id v : cell) memory.push_back(v);
          }
          ++own_cells, own_slots += cell.size(), ++counter.cells;
          if ((counter.slots += cell.size()) < (1 << 21)) return;
          const int64_t found = all_cells += std::exchange(counter.cells, 0);
          const int64_t faces = all_slots += std::exchange(counter.slots, 0);
          call.memory.require_room(complex_bytes(found, faces, feature_bytes), advice, "The first ",
                                   found, " cells of this lift");
          require_entities(found);
        });
        cells[root] = own_cells, slots[root] = own_slots;
        notes[root] = {memory.size() < kRemembered ? counter.worker : -1, place};
      });
  call.scan(cells, n);
  call.scan(slots, n);
  builder.allocate(
      [&](int64_t g) {
        const Offset v = builder.blocks[g];
        return GraphStart{v, graph.first_edge[v], cells[v], slots[v], slots[v]};
      },
      feature_bytes, advice);

  const ComplexWriter out = builder.writer;
  call.for_each_with(
      n, grain, [&](int) { return make(); },
      [&](int64_t root, auto& search) {
        if (cells[root] == cells[root + 1]) return;
        const int64_t g = builder.graph_of[root];
        Offset index = cells[root], slot = slots[root];
        const auto write = [&](Span<const Id> cell) {
          const int size = static_cast<int>(cell.size()), dim = are_simplices ? size - 1 : 2;
          const ComplexWriter::Cell place = out.open_cell(g, index++, slot, slot, dim);
          slot += size;
          for (int i = 0; i < size; ++i) {
            place.vertices[i] = cell[i];
            if (dim > 2) continue;
            const Id next = cell[i + 1 < size ? i + 1 : 0];
            place.faces[i] = out.edge_entity(g, graph.edge_between(cell[i], next));
          }
        };
        if (notes[root].worker < 0) return search.from(static_cast<Id>(root), write);
        const Id* next = memories[notes[root].worker].cells.data() + notes[root].place;
        for (; index < cells[root + 1]; next += 1 + *next) write({next + 1, next + 1 + *next});
      });
}

inline Complex lift_rings(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t max_size,
                          int64_t feature_bytes) {
  require(max_size >= 3, "max_size must be at least 3, got ", max_size);
  require_size(feature_bytes, "feature_bytes");
  Call<Cpu> call(offsets);
  ComplexBuilder<Cpu> builder(call, offsets, neighbours, ptr);
  const Graph graph = builder.graph;
  const Span<const Offset> blocks = builder.blocks;
  Id* core = call.temporary<Id>(graph.num_rows);
  call.for_each(
      blocks.size() - 1, [=](int64_t g) { peel_trees(graph, blocks[g], blocks[g + 1], core); }, 64);
  write_searched_cells(
      builder, [=] { return RingSearch(graph, core, smaller(max_size, kMaxId)); }, false,
      feature_bytes, "Lower max_size, lift fewer graphs at once or pass features=None");
  return builder.finish();
}

// A graph's higher simplices lie in lexicographic order, so each face is found by bisection.
inline void find_simplex_faces(ComplexBuilder<Cpu>& builder) {
  const ComplexWriter out = builder.writer;
  const Rows cells{out.vertex_offsets, out.vertices};
  builder.call.for_each(
      builder.faces.num_rows,
      [&](int64_t entity) {
        if (out.dim[entity] < 3) return;
        const Span<const Id> cell = cells[entity];
        const int64_t g = builder.graph_of[cell[0]];
        Id face[128];
        for (int64_t omitted = 0; omitted < cell.size(); ++omitted) {
          Id* end = std::remove_copy(cell.first, cell.last, face, cell[omitted]);
          Id low = out.cell_entity(g, out.starts[g].cells),
             high = out.cell_entity(g, out.starts[g + 1].cells);
          while (low < high) {
            const Id middle = low + (high - low) / 2;
            const Span<const Id> other = cells[middle];
            const bool is_before = std::lexicographical_compare(other.first, other.last, face, end);
            is_before ? low = middle + 1 : high = middle;
          }
          out.faces[out.face_offsets[entity] + omitted] = low;
        }
      },
      256);
}

inline Complex lift_cliques(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t max_dim,
                            int64_t feature_bytes) {
  require(max_dim >= 2, "max_dim must be at least 2, got ", max_dim);
  require_size(feature_bytes, "feature_bytes");
  Call<Cpu> call(offsets);
  ComplexBuilder<Cpu> builder(call, offsets, neighbours, ptr);
  // A larger simplex has more faces than any structure can hold, so the count refuses it anyway.
  const int64_t max_size = smaller<int64_t>(max_dim, 63) + 1;
  write_searched_cells(
      builder, [&] { return CliqueSearch(builder.graph, max_size); }, true, feature_bytes,
      kCliqueAdvice);
  find_simplex_faces(builder);
  return builder.finish();
}

// ptr, the subsets' vertices, then offsets and columns of the local and of the global relation.
inline std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor> lift_ksets(
    Tensor offsets, Tensor neighbours, Tensor ptr, int64_t k, int64_t feature_bytes) {
  constexpr int kLargest = 32;
  require(k >= 1 && k <= kLargest, "k must be from 1 to ", kLargest, ", got ", k);
  require_size(feature_bytes, "feature_bytes");
  Call<Cpu> call(offsets);
  const Graph graph = call.graph(offsets, neighbours);
  const Span<const Offset> blocks = call.blocks(ptr, graph);
  const int64_t graphs = blocks.size() - 1;
  double sets = 0, tuples = 0;
  int64_t largest = 0;
  for (int64_t g = 0; g < graphs; ++g) {
    const int64_t n = blocks[g + 1] - blocks[g];
    sets += binomial(n, k), tuples += binomial(n, k) * k * (n - k), largest = larger(largest, n);
  }
  call.memory.require_room(sets * (24.0 + 4 * k + feature_bytes) + 4 * tuples,
                           "Lower k or lift fewer graphs at once", "A lift of ", sets, " sets and ",
                           tuples, " tuples");
  require_entities(sets);

  const Subsets subsets(largest, k);
  const auto first_set = call.empty<Offset>({graphs + 1});
  for (int64_t g = 0; g < graphs; ++g) first_set[g] = subsets.choose(blocks[g + 1] - blocks[g], k);
  const int64_t count = call.total(first_set.data, graphs);
  const auto vertices = call.empty<Id>({count, k});
  const auto local_offsets = call.empty<Offset>({count + 1});
  const auto global_offsets = call.empty<Offset>({count + 1});
  call.for_each_in_segments(
      first_set.data, graphs, count,
      [&](int64_t g, int64_t set) {
        Id* subset = &vertices[set * k];
        subsets.unrank(set - first_set[g], subset);
        int64_t local = 0;
        for (int64_t i = 0; i < k; ++i) {
          local += graph.size(subset[i] += blocks[g]);
          for (int64_t j = 0; j < i; ++j) local -= 2 * graph.contains(subset[i], subset[j]);
        }
        local_offsets[set] = local;
        global_offsets[set] = k * (blocks[g + 1] - blocks[g] - k) - local;
      },
      1024);
  const auto local = call.empty<Id>({call.total(local_offsets.data, count)});
  const auto global = call.empty<Id>({call.total(global_offsets.data, count)});
  call.for_each_in_segments(
      first_set.data, graphs, count,
      [&](int64_t g, int64_t set) {
        Id subset[kLargest];
        for (int64_t i = 0; i < k; ++i) subset[i] = vertices[set * k + i] - blocks[g];
        Id *near = local.data + local_offsets[set], *far = global.data + global_offsets[set];
        subsets.neighbours(graph, blocks[g], blocks[g + 1] - blocks[g], subset,
                           [&](int64_t rank, bool is_local) {
                             *(is_local ? near++ : far++) = first_set[g] + rank;
                           });
      },
      256);
  return {first_set.tensor, vertices.tensor,       local_offsets.tensor,
          local.tensor,     global_offsets.tensor, global.tensor};
}

}  // namespace relcore
