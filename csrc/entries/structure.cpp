// Registers these ops for the device that this file is compiled for.
#include "backends/select.h"
#include "ops/graphs.h"
#include "ops/incidence.h"
#include "ops/lifting.h"
#include "ops/pyg.h"
#include "ops/slicing.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, simple_graph);
  RELCORE_OP(m, edge_sources);
  RELCORE_OP(m, group);
  RELCORE_OP(m, transpose);
  RELCORE_OP(m, list_tuples);
  RELCORE_OP(m, list_entries);
  RELCORE_OP(m, segment_rows);
  RELCORE_OP(m, size_scale);
  RELCORE_OP(m, list_pairs);
  RELCORE_OP(m, typed_edges);
  RELCORE_OP(m, tuple_checksum);
  RELCORE_OP(m, face_signs);
  RELCORE_OP(m, select_entries);
  RELCORE_OP(m, slice_graphs);
  RELCORE_OP(m, lift_triangles);
}
