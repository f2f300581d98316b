// The complex of any cells that a lift has emitted.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/lifting.h"
#include "solvers/lifting/balls.h"
#include "solvers/lifting/faces.h"

namespace relcore {

constexpr const char* kCellAdvice =
    "Use fewer cells, lift fewer graphs at once or pass features=None";

// No cell may be empty.
inline CellIndex index_cells(Call<Cpu>& call, const Rows& cells, const int8_t* dim,
                             bool are_polygons) {
  const int64_t count = cells.num_rows, n = cells.num_columns;
  Id* keys = call.temporary<Id>(cells.num_slots);
  Id* least = call.temporary<Id>(count);
  call.for_each(count, [&](int64_t cell) {
    require(cells.size(cell) > 0, "a cell must have a vertex");
    spell_key(cells[cell], are_polygons, keys + cells.begin(cell));
    least[cell] = keys[cells.begin(cell)];
  });
  Offset* starts = call.temporary<Offset>(n + 1);
  Id* grouped = call.temporary<Id>(count);
  call.group(least, count, n, starts,
             [=](int64_t cell, Offset place) { grouped[place] = static_cast<Id>(cell); });
  const CellIndex index{
      {cells.offsets, keys, count, n, cells.num_slots}, {starts, grouped, n, count, count}, dim};
  call.for_each(
      n,
      [&](int64_t v) {
        std::sort(grouped + starts[v], grouped + starts[v + 1],
                  [&](Id a, Id b) { return index.is_before(a, b); });
      },
      1 + 2048 * n / (count + 1));
  return index;
}

// Fills `offsets` and returns the columns of the chosen rows.
inline Array<Id> take_rows(Call<Cpu>& call, const Rows& rows, Span<const Id> chosen,
                           Offset* offsets) {
  call.for_each(chosen.size(), [&](int64_t i) { offsets[i] = rows.size(chosen[i]); }, 1 << 14);
  const auto columns = call.empty<Id>({call.total(offsets, chosen.size())});
  call.for_each(chosen.size(),
                [&](int64_t i) { std::ranges::copy(rows[chosen[i]], &columns[offsets[i]]); });
  return columns;
}

// Each cell once, as it was first listed, in order of dimension, size and key; and their numbers.
inline std::tuple<Tensor, Tensor, Tensor> distinct_cells(Tensor dim, Tensor cell_offsets,
                                                         Tensor cell_vertices, int64_t num_vertices,
                                                         bool are_polygons) {
  require_size(num_vertices, "num_vertices");
  Call<Cpu> call(cell_offsets);
  const Rows cells = call.rows(cell_offsets, cell_vertices, num_vertices);
  const int8_t* dims = call.input<int8_t>(dim, "dim", {cells.num_rows});
  const CellIndex index = index_cells(call, cells, dims, are_polygons);
  std::vector<Id> kept;
  std::unique_copy(index.by_least.columns, index.by_least.columns + cells.num_rows,
                   std::back_inserter(kept), [&](Id a, Id b) { return index.are_equal(a, b); });
  const auto shape = [&](Id cell) { return std::pair(dims[cell], cells.size(cell)); };
  if (!std::ranges::is_sorted(kept, {}, shape)) std::ranges::stable_sort(kept, {}, shape);
  const auto numbers = call.empty<Id>({std::ssize(kept)});
  std::ranges::copy(kept, numbers.data);
  const auto offsets = call.empty<Offset>({numbers.size + 1});
  const auto columns =
      take_rows(call, cells, {numbers.data, numbers.data + numbers.size}, offsets.data);
  return {offsets.tensor, columns.tensor, numbers.tensor};
}

// Cells of dimension 1 or more, with each graph's together in the order given.
struct GroupedCells {
  Rows vertices;
  const int8_t* dim;
  const Offset* first;  // of each graph

  GroupedCells(Call<Cpu>& call, const Rows& given, const int8_t* given_dim, const Id* owner,
               int64_t graphs)
      : vertices(given), dim(given_dim) {
    const int64_t count = given.num_rows;
    Offset* starts = call.temporary<Offset>(graphs + 1);
    first = starts;
    if (!call.any(count - 1, [=](int64_t i) { return owner[i] > owner[i + 1]; })) {
      call.run_starts(owner, count, graphs, starts);
      return;
    }
    Id* order = call.temporary<Id>(count);
    int8_t* dims = call.temporary<int8_t>(count);
    call.group(owner, count, graphs, starts, [=](int64_t cell, Offset place) {
      order[place] = static_cast<Id>(cell), dims[place] = given_dim[cell];
    });
    Offset* offsets = call.temporary<Offset>(count + 1);
    vertices.columns = call.keep(take_rows(call, given, {order, order + count}, offsets));
    vertices.offsets = offsets, dim = dims;
  }
};

inline void check_cells(Call<Cpu>& call, const GroupedCells& cells, Span<const Offset> blocks) {
  call.for_each_in_segments(
      cells.first, blocks.size() - 1, cells.vertices.num_rows, [&](int64_t g, int64_t number) {
        const Span<const Id> cell = cells.vertices[number];
        Offset last = blocks[g] - 1;
        bool rises = true;
        for (const Id v : cell) rises &= std::exchange(last, v) < v;
        if (rises & (last < blocks[g + 1]) & (cell.size() > 0)) return;
        require(cell.size() > 0 || cells.dim[number] == 1, "graph ", g, " has an empty cell");
        for (const Id v : cell) {
          require<std::out_of_range>(v >= blocks[g] && v < blocks[g + 1], "a cell of graph ", g,
                                     " names a vertex of another");
        }
        thread_local std::vector<Id> sorted;
        sorted.assign(cell.first, cell.last);
        std::ranges::sort(sorted);
        if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
          fail("a cell's vertices must be distinct, and one of graph ", g, " names vertex ",
               *twice - blocks[g], " twice");
        }
      });
}

inline void write_hyperedges(Call<Cpu>& call, const GroupedCells& cells, int64_t graphs,
                             ComplexWriter out) {
  const Rows members = cells.vertices;
  call.for_each_in_segments(cells.first, graphs, members.num_rows, [=](int64_t g, int64_t cell) {
    out.open_cell(g, cell, members.offsets[cell], members.offsets[cell], 1);
  });
  Offset* starts = call.temporary<Offset>(graphs + 1);
  call.for_each(graphs + 1, [&](int64_t g) { starts[g] = members.offsets[cells.first[g]]; });
  call.for_each_in_segments(
      starts, graphs, members.num_slots,
      [=](int64_t g, Offset slot) {
        const Id v = out.vertices[out.starts[g + 1].vertices + slot] = members.columns[slot];
        out.faces[slot] = out.vertex_entity(g, v);
      },
      1 << 14);
}

// The graph's vertices and edges, then the given cells. Cells of dimension 1 are hyperedges, and
// take the place of all edges and higher cells.
inline Complex build_complex(Tensor offsets, Tensor neighbours, Tensor ptr, Tensor dim,
                             Tensor cell_offsets, Tensor cell_vertices, Tensor owner,
                             bool are_polygons, int64_t feature_bytes) {
  require_size(feature_bytes, "feature_bytes");
  Call<Cpu> call(offsets);
  ComplexBuilder<Cpu> builder(call, offsets, neighbours, ptr);
  const Graph graph = builder.graph;
  const int64_t graphs = builder.blocks.size() - 1;
  const Rows given = call.rows(cell_offsets, cell_vertices, graph.num_rows);
  const int64_t count = given.num_rows;
  const GroupedCells cells(call, given, call.input<int8_t>(dim, "dim", {count}),
                           call.indices<Id>(owner, "owner", {count}, graphs), graphs);
  int8_t low = INT8_MAX, high = 0;
  for (int64_t i = 0; i < count; ++i)
    low = smaller(low, cells.dim[i]), high = larger(high, cells.dim[i]);
  require(low >= 2 || (low == 1 && high == 1 && graph.num_edges == 0),
          "dim must be at least 2, or be 1 throughout on a graph with no edges");
  check_cells(call, cells, builder.blocks);
  const CellIndex index =
      high > 2 ? index_cells(call, cells.vertices, cells.dim, false) : CellIndex{{}, {}, cells.dim};
  const auto make = [&](int) { return FaceFinder(graph, cells.vertices, index, are_polygons); };
  const int64_t grain = 1 + 4096 * count / (given.num_slots + 1);

  // Hyperedges and polygons have as many faces as vertices.
  const Offset* slots = cells.vertices.offsets;
  if (high > 2 || (high == 2 && !are_polygons)) {
    Offset* counted = call.temporary<Offset>(count + 1);
    call.for_each_with(count, grain, make, [&](int64_t cell, FaceFinder& faces) {
      faces.find(static_cast<Id>(cell));
      counted[cell] = faces.size();
    });
    call.scan(counted, count);
    slots = counted;
  }
  builder.allocate(
      [&](int64_t g) {
        const Offset v = builder.blocks[g], cell = cells.first[g];
        return GraphStart{v, graph.first_edge[v], cell, slots[cell], cells.vertices.offsets[cell]};
      },
      feature_bytes, kCellAdvice);

  const ComplexWriter out = builder.writer;
  if (high == 1) {
    write_hyperedges(call, cells, graphs, out);
    return builder.finish();
  }
  call.for_each_with(count, grain, make, [&](int64_t cell, FaceFinder& faces) {
    const int64_t g = builder.graph_of[cells.vertices[cell][0]];
    const ComplexWriter::Cell place =
        out.open_cell(g, cell, slots[cell], cells.vertices.offsets[cell], cells.dim[cell]);
    faces.find(static_cast<Id>(cell));
    std::ranges::copy(faces.members, place.vertices);
    Id* next = place.faces;
    for (const Id v : faces.vertices) *next++ = out.vertex_entity(g, v);
    for (const Offset edge : faces.edges) *next++ = out.edge_entity(g, edge);
    for (const Id face : faces.cells) *next++ = out.cell_entity(g, face);
  });
  return builder.finish();
}

// For each vertex, those within `hops` of it, in rising order.
inline std::tuple<Tensor, Tensor> list_balls(Tensor offsets, Tensor neighbours, int64_t hops) {
  require(hops >= 0, "hops must not be negative, got ", hops);
  Call<Cpu> call(offsets);
  const Rows graph = call.sorted_rows(offsets, neighbours);
  const int64_t n = graph.num_rows;
  const auto starts = call.empty<Offset>({n + 1});
  const auto require_room = [&](double members) {
    call.memory.require_room(complex_bytes(2.0 * n, members, 0),
                             "Lower hops or lift fewer graphs at once", "Balls with ", members,
                             " members or more");
  };
  if (hops == 1) {  // a row, with its own vertex put in place
    const auto members = call.empty<Id>({graph.num_slots + n});
    starts[n] = members.size;
    call.for_each(n, [&](int64_t v) {
      Id* out = members.data + (starts[v] = graph.begin(v) + v);
      const int64_t before = graph.find(v, v) - graph.begin(v);
      const Span<const Id> row = graph[v];
      for (int64_t i = 0; i < row.size(); ++i) out[i + (i >= before)] = row[i];
      out[before] = static_cast<Id>(v);
    });
    return {starts.tensor, members.tensor};
  }
  const auto make = [&](int) { return BallSearch(graph, hops); };
  std::atomic<int64_t> in_large_balls{0};
  call.for_each_with(n, 256, make, [&](int64_t v, BallSearch& search) {
    const int64_t size = starts[v] = std::ssize(search.around(static_cast<Id>(v)));
    if (size < 256) return;
    const int64_t before = in_large_balls.fetch_add(size);
    if (before >> 22 != (before + size) >> 22) require_room(before);
  });
  const int64_t total = call.total(starts.data, n);
  require_room(total);
  const auto members = call.empty<Id>({total});
  call.for_each_with(n, 256, make, [&](int64_t v, BallSearch& search) {
    Id* out = members.data + starts[v];
    std::sort(out, std::ranges::copy(search.around(static_cast<Id>(v)), out).out);
  });
  return {starts.tensor, members.tensor};
}

}  // namespace relcore
