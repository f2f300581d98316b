// Registers ops that compute on the CPU alone.
#include "ops/host/curvature.h"

#include "backends/select.h"
#include "ops/host/curvature_rewiring.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, balanced_curvature);
  RELCORE_UNTEMPLATED_OP(m, ollivier_curvature);
  RELCORE_UNTEMPLATED_OP(m, edge_betweenness);
  RELCORE_UNTEMPLATED_OP(m, rewire_afr);
  RELCORE_UNTEMPLATED_OP(m, rewire_sdrf);
  RELCORE_UNTEMPLATED_OP(m, rewire_borf);
  RELCORE_UNTEMPLATED_OP(m, prune);
}
