// Registers ops that compute on the CPU alone.
#include "ops/host/pyg_graphs.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, list_complex);
  RELCORE_UNTEMPLATED_OP(m, append_edges);
  RELCORE_UNTEMPLATED_OP(m, collapse_listed);
  RELCORE_UNTEMPLATED_OP(m, append_pairs);
}
