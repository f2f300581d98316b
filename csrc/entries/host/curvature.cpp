// Registers ops that compute on the CPU alone.
#include "ops/host/curvature.h"

#include "backends/select.h"
#include "ops/host/curvature_rewiring.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_HOST_OP(m, balanced_curvature);
  RELCORE_HOST_OP(m, ollivier_curvature);
  RELCORE_HOST_OP(m, edge_betweenness);
  RELCORE_HOST_OP(m, rewire_afr);
  RELCORE_HOST_OP(m, rewire_sdrf);
  RELCORE_HOST_OP(m, rewire_borf);
  RELCORE_HOST_OP(m, prune);
}
