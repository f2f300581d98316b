// Lifts to complexes: what they all share, and the clique lift to dimension 2.
#pragma once

#include "kernels/lifting/complex.h"
#include "kernels/lifting/triangles.h"
#include "ops/structure.h"

namespace relcore {

// ptr, dim, then offsets and columns of the faces, of the cofaces and of the cells' vertices.
using Complex = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor>;

// The bytes that a complex takes, when the caller will add `feature_bytes` to each entity.
inline double complex_bytes(double entities, double incidences, int64_t feature_bytes) {
  return entities * (33.0 + feature_bytes) + incidences * 12;
}

// Allocates a complex, writes its vertices and edges, and leaves the higher cells to the caller.
template <class B>
class ComplexBuilder {
 public:
  ComplexBuilder(Call<B>& call, const Tensor& offsets, const Tensor& neighbours, const Tensor& ptr)
      : call(call), graph(call.graph(offsets, neighbours)), blocks(call.blocks(ptr, graph)) {}

  // before(g) is the GraphStart of graph g.
  template <class Before>
  void allocate(Before before, int64_t feature_bytes, const char* advice) {
    const int64_t graphs = blocks.size() - 1;
    auto* starts = reinterpret_cast<GraphStart*>(call.template temporary<Offset>(5 * (graphs + 1)));
    const auto ptr = call.template empty<Offset>({graphs + 1});
    Offset* first_entity = ptr.data;
    call.for_each(graphs + 1, [=] RELCORE_HD(int64_t g) {
      starts[g] = before(g);
      first_entity[g] = starts[g].vertices + starts[g].edges + starts[g].cells;
    });
    const GraphStart all = call.read(starts + graphs);
    const int64_t entities = all.vertices + all.edges + all.cells;
    const int64_t incidences = 2 * all.edges + all.slots;
    const int64_t members = all.vertices + 2 * all.edges + all.members;
    call.memory.require_room(complex_bytes(entities, incidences, feature_bytes), advice,
                             "A lift of ", entities, " cells");
    require_entities(entities);
    parts = {ptr.tensor,
             call.allocate({entities}, ScalarType::Char),
             call.allocate({entities + 1}, ScalarType::Long),
             call.allocate({incidences}, ScalarType::Int),
             call.allocate({entities + 1}, ScalarType::Long),
             call.allocate({members}, ScalarType::Int)};
    writer = {starts,
              Array<int8_t>(parts[1]).data,
              Array<Offset>(parts[2]).data,
              Array<Id>(parts[3]).data,
              Array<Offset>(parts[4]).data,
              Array<Id>(parts[5]).data};
    faces = {writer.face_offsets, writer.faces, entities, entities, incidences};
    write_skeleton(all.edges, members);
  }

  void write_skeleton(int64_t num_edges, int64_t members) {
    const ComplexWriter out = writer;
    const Graph in = graph;
    const Rows whole = faces;
    Id* owner = call.template temporary<Id>(in.num_rows);
    graph_of = owner;
    call.for_each(1, [=] RELCORE_HD(int64_t) {
      out.face_offsets[whole.num_rows] = whole.num_slots;
      out.vertex_offsets[whole.num_rows] = members;
    });
    call.for_each_in_segments(blocks.first, blocks.size() - 1, in.num_rows,
                              [=] RELCORE_HD(int64_t g, int64_t v) {
                                owner[v] = static_cast<Id>(g);
                                out.write_vertex(g, v);
                              });
    call.for_each_in_segments(
        in.first_edge, in.num_rows, num_edges, [=] RELCORE_HD(int64_t u, Offset edge) {
          out.write_edge(owner[u], edge, static_cast<Id>(u), in.columns[in.slot_of(u, edge)]);
        });
  }

  Complex finish() {
    const auto [coface_offsets, cofaces] = transposed(call, faces);
    return {parts[0], parts[1], parts[2], parts[3], coface_offsets, cofaces, parts[4], parts[5]};
  }

  Call<B>& call;
  const Graph graph;
  const Span<const Offset> blocks;
  ComplexWriter writer{};
  const Id* graph_of = nullptr;
  Rows faces;
  Tensors parts;
};

constexpr const char* kCliqueAdvice =
    "Lower max_dim, lift fewer graphs at once or pass features=None";

// The number of triangles before each edge's own. It gives up early when they cannot fit.
template <class B>
const Offset* count_triangles(Call<B>& call, const Graph& graph, int64_t feature_bytes) {
  Offset* before = call.template temporary<Offset>(graph.num_edges + 1);
  constexpr int64_t kRound = B::kIsHost ? 1 << 18 : 1 << 24;
  double found = 0;
  for (int64_t first = 0; first < graph.num_edges; first += kRound) {
    call.memory.require_room(complex_bytes(found, 3 * found, feature_bytes), kCliqueAdvice,
                             "The first ", found, " triangles");
    found += call.sum_in_segments(
        graph.first_edge, graph.num_rows, smaller(graph.num_edges, first + kRound),
        [=] RELCORE_HD(int64_t u, Offset edge) -> uint64_t {
          int64_t count = 0;
          triangles_on(graph, u, edge, [&](Id, Id, Offset, Offset) { ++count; });
          return before[edge] = count;
        },
        first, 1024);
  }
  call.scan(before, graph.num_edges);
  return before;
}

template <class B>
Complex lift_triangles(Tensor offsets, Tensor neighbours, Tensor ptr, int64_t max_dim,
                       int64_t feature_bytes) {
  require(max_dim >= 0 && max_dim <= 2, "max_dim must be 0, 1 or 2, got ", max_dim);
  require_size(feature_bytes, "feature_bytes");
  Call<B> call(offsets);
  ComplexBuilder<B> builder(call, offsets, neighbours, ptr);
  const Graph graph = builder.graph;
  const Offset* before = max_dim == 2 ? count_triangles(call, graph, feature_bytes) : nullptr;
  const Offset* first_vertex = builder.blocks.first;
  builder.allocate(
      [=] RELCORE_HD(int64_t g) {
        const Offset v = first_vertex[g];
        const Offset edges = max_dim > 0 ? graph.first_edge[v] : 0;
        const Offset triangles = before ? before[edges] : 0;
        return GraphStart{v, edges, triangles, 3 * triangles, 3 * triangles};
      },
      feature_bytes, kCliqueAdvice);
  if (!before) return builder.finish();

  const ComplexWriter out = builder.writer;
  const Id* graph_of = builder.graph_of;
  call.for_each_in_segments(
      graph.first_edge, graph.num_rows, graph.num_edges,
      [=] RELCORE_HD(int64_t u, Offset uv) {
        Offset triangle = before[uv];
        if (triangle == before[uv + 1]) return;
        const GraphStart own[2] = {out.starts[graph_of[u]], out.starts[graph_of[u] + 1]};
        ComplexWriter local = out;  // with its numbers where no store can alias them
        local.starts = own;
        triangles_on(graph, u, uv, [&](Id v, Id w, Offset uw, Offset vw) {
          const ComplexWriter::Cell cell =
              local.open_cell(0, triangle, 3 * triangle, 3 * triangle, 2);
          cell.vertices[0] = static_cast<Id>(u), cell.vertices[1] = v, cell.vertices[2] = w;
          cell.faces[0] = local.edge_entity(0, uv);
          cell.faces[1] = local.edge_entity(0, vw);
          cell.faces[2] = local.edge_entity(0, uw);
          ++triangle;
        });
      },
      1024);
  return builder.finish();
}

}  // namespace relcore
