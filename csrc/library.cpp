// Every op's schema. docs/ops.md says what each one computes.
//
// Choices are passed as integers because the stable ABI leaks every string argument.
#include <torch/csrc/stable/library.h>

#define GRAPH "Tensor offsets, Tensor neighbours"
#define MATRIX "Tensor offsets, Tensor columns, Tensor values"
#define INCIDENCE "Tensor offsets, Tensor columns, Tensor member_offsets, Tensor member_columns"
#define RELATIONS \
  "Tensor[] offsets, Tensor[] columns, Tensor?[] member_offsets, Tensor?[] member_columns"
#define TERMS RELATIONS ", Tensor?[] weight, Tensor?[] row_scale, Tensor?[] column_scale"
#define TUPLES "Tensor[] x, int[] positions, Tensor index, Tensor? weight"
#define ATTENTION                                                                    \
  "Tensor query, Tensor key, Tensor value, Tensor offsets, Tensor columns, Tensor? " \
  "member_offsets, Tensor? member_columns, bool is_dot"
#define PROGRAM "Tensor?[] tensors, int[] code, float[] numbers"
#define CELLS "Tensor dim, Tensor cell_offsets, Tensor cell_vertices"
#define DRAWING "Tensor receivers, Tensor? is_needed, int fanout, int seed, int most"
#define TWO "(Tensor, Tensor)"
#define THREE "(Tensor, Tensor, Tensor)"
#define STEPS "(Tensor, Tensor, Tensor, Tensor)"
#define COMPLEX "(Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)"

STABLE_TORCH_LIBRARY(relcore, m) {
  // Structure
  m.def(
      "simple_graph(Tensor edge_index, Tensor ptr, Tensor? edge_ptr, SymInt num_vertices) -> " TWO);
  m.def("edge_sources(Tensor edge_index, Tensor ptr, Tensor? edge_ptr, " GRAPH ") -> Tensor");
  m.def("group(Tensor keys, SymInt num_keys) -> " TWO);
  m.def("transpose(Tensor offsets, Tensor columns, SymInt num_columns) -> " TWO);
  m.def("list_tuples(" INCIDENCE ", int count=-1) -> Tensor");
  m.def("segment_rows(Tensor ptr, SymInt size) -> " THREE);
  m.def("size_scale(Tensor[] offsets, int kind, bool is_double) -> Tensor");
  m.def("list_entries(Tensor offsets, Tensor columns) -> Tensor");
  m.def("list_pairs(" INCIDENCE ") -> " TWO);
  m.def("typed_edges(Tensor[] index) -> " TWO);
  m.def("tuple_checksum(Tensor[] index, Tensor tags) -> Tensor");
  m.def(
      "face_signs(Tensor dim, Tensor offsets, Tensor columns, Tensor cell_offsets, Tensor "
      "cell_vertices) -> Tensor");
  m.def(
      "select_entries(Tensor dim, Tensor offsets, Tensor columns, int row_dim, int column_dim) "
      "-> " THREE);
  m.def(
      "slice_graphs(Tensor[] arrays, int[] spans, int[] targets, Tensor extents, Tensor selection) "
      "-> Tensor[]");
  m.def("refine_colours(Tensor[] keys, Tensor[] heard, " RELATIONS ") -> " TWO);
  m.def("colour_tuples(Tensor colours, Tensor firsts, " RELATIONS ", int most) -> Tensor[]");

  // Lifting
  m.def("lift_triangles(" GRAPH ", Tensor ptr, int max_dim, int feature_bytes=0) -> " COMPLEX);
  m.def("lift_cliques(" GRAPH ", Tensor ptr, int max_dim, int feature_bytes=0) -> " COMPLEX);
  m.def("lift_rings(" GRAPH ", Tensor ptr, int max_size, int feature_bytes=0) -> " COMPLEX);
  m.def("lift_ksets(" GRAPH
        ", Tensor ptr, int k, int feature_bytes=0) -> (Tensor, Tensor, Tensor, Tensor, Tensor, "
        "Tensor)");
  m.def("list_balls(" GRAPH ", int hops) -> " TWO);
  m.def("distinct_cells(" CELLS ", int num_vertices, bool are_polygons) -> " THREE);
  m.def("build_complex(" GRAPH ", Tensor ptr, " CELLS
        ", Tensor owner, bool are_polygons, int feature_bytes=0) -> " COMPLEX);

  // Aggregation
  m.def("linear_sum(Tensor[] x, " TERMS ", Tensor?[] epsilon) -> Tensor");
  m.def("shared_sum(Tensor sender, Tensor? shared, " INCIDENCE ", int activation) -> Tensor");
  m.def("shared_sum_backward(Tensor gradient, Tensor sender, Tensor? shared, " INCIDENCE
        ", int activation) -> " TWO);
  m.def("tuple_reduce(" TUPLES
        ", Tensor offsets, Tensor order, int reduce, int activation) -> Tensor");
  m.def("tuple_reduce_backward(Tensor? gradient, Tensor? extreme, " TUPLES
        ", Tensor? offsets, Tensor? order, int activation) -> Tensor");

  m.def("scatter_rows(Tensor src, Tensor index, SymInt size, int reduce) -> " TWO);
  m.def("scatter_rows_backward(Tensor gradient, Tensor src, Tensor out, Tensor index) -> Tensor");
  m.def("gather_rows(Tensor x, Tensor index, Tensor? counts) -> Tensor");
  m.def("softmax_rows(Tensor src, Tensor index, SymInt size) -> Tensor");
  m.def("softmax_rows_backward(Tensor gradient, Tensor out, Tensor index, SymInt size) -> Tensor");

  // Attention
  m.def("attention(" ATTENTION ") -> " TWO);
  m.def(
      "attention_backward(Tensor gradient, Tensor out, Tensor totals, Tensor back_offsets, Tensor "
      "back_columns, " ATTENTION ") -> Tensor[]");

  // The engine
  m.def("run_program(" PROGRAM ", Tensor(a!)[] statistics) -> " TWO);
  m.def("run_program_backward(Tensor gradient, Tensor out, Tensor workspace, " PROGRAM
        ", int[] wanted) -> Tensor[]");
  m.def("dropout_factors(Tensor x, float p, int seed) -> Tensor");
  m.def("nonzero_rows(Tensor x, int most) -> Tensor[]");

  // Influence
  m.def("sparse_sum(" TERMS ", bool loops) -> " THREE);
  m.def("power_rows(" MATRIX ", Tensor rows, int t) -> " THREE);
  m.def("power_entries(" MATRIX
        ", Tensor rows, Tensor pair_offsets, Tensor pair_columns, int t) -> Tensor");
  m.def("extended_forman(" MATRIX ") -> Tensor");

  // Sampling
  m.def(
      "sample_rows(Tensor offsets, Tensor columns, Tensor? member_offsets, Tensor? member_columns, "
      "bool without_self, " DRAWING ") -> " STEPS);
  m.def("sample_cells(" GRAPH
        ", Tensor hub_rows, Tensor hub_bits, bool has_rings, int relation, " DRAWING ") -> " STEPS);
  m.def("number_cells(Tensor(a!) table, Tensor(b!) known, int count, Tensor found) -> " TWO);
  m.def(
      "arrange_cells(Tensor members, Tensor? offsets, Tensor? own, int num_vertices, bool "
      "has_vertices) -> Tensor[]");

  // Curvature
  m.def("forman_curvature(" GRAPH ", int longest) -> " TWO);
  m.def("balanced_curvature(" GRAPH ", Tensor? among=None) -> " TWO);
  m.def("ollivier_curvature(" GRAPH ", float alpha, Tensor? among=None) -> " TWO);
  m.def("edge_betweenness(" GRAPH ", Tensor ptr) -> Tensor");

  // Encodings
  m.def("walk_returns(" GRAPH ", Tensor ptr, int steps) -> Tensor");
  m.def("laplacian_vectors(" GRAPH ", Tensor ptr, Tensor? x, int k, int most) -> " THREE);

  // Rewiring
  m.def("rewire_afr(" GRAPH ", Tensor ptr, int? num_edges, int seed, int longest) -> " STEPS);
  m.def("rewire_sdrf(" GRAPH ", Tensor ptr, int num_edges, int seed, float tau) -> " STEPS);
  m.def("rewire_borf(" GRAPH ", Tensor ptr, int num_edges) -> " STEPS);
  m.def("prune(" GRAPH
        ", Tensor ptr, Tensor[] index, Tensor[] tuple_offsets, Tensor[] order, int num_edges, bool "
        "balanced, "
        "bool may_disconnect) -> Tensor[]");
  m.def("rewire_fosr(" GRAPH ", Tensor weight, Tensor ptr, int num_edges, int seed) -> Tensor");
  m.def("spectral_gap(" GRAPH ", Tensor weight, Tensor ptr, int? max_steps=None) -> Tensor");
  m.def("join_components(" GRAPH ", Tensor ptr, int num_edges) -> Tensor");
  m.def(
      "rewire_gtr(Tensor(a!) inverse, Tensor(b!) squared, Tensor(c!) is_taken, Tensor sizes, "
      "Tensor firsts, Tensor budgets) -> Tensor");
  m.def("rewire_digl(" GRAPH
        ", Tensor ptr, int k, float alpha, float eps) -> (Tensor, Tensor, Tensor)");
  m.def(
      "collapse_listed(Tensor edge_index, Tensor[] tuples, int size) -> (Tensor, Tensor, Tensor)");
  m.def(
      "append_pairs(Tensor edge_index, Tensor edge_type, Tensor pairs, int type) -> "
      "(Tensor, Tensor, Tensor)");
  m.def(
      "list_complex(Tensor dim, Tensor face_offsets, Tensor faces, Tensor coface_offsets, "
      "Tensor cofaces, Tensor cell_offsets, Tensor cell_vertices, Tensor? x, int num_vertices, "
      "int num_edges) -> Tensor[]");
  m.def(
      "append_edges(Tensor edge_index, Tensor ptr, Tensor? edge_ptr, Tensor[] offsets, "
      "Tensor[] columns, Tensor? weight) -> Tensor[]");
  m.def("rewire_laser(" GRAPH ", Tensor ptr, int radius, float rho) -> Tensor[]");
  m.def(
      "rewire_influence(Tensor offsets, Tensor columns, Tensor? values, Tensor ptr, Tensor roles, "
      "int? num_edges, int seed, int depth) -> Tensor");
}
