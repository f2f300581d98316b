// Registers ops that compute on the CPU alone.
#include "ops/host/spectral_rewiring.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_HOST_OP(m, rewire_fosr);
  RELCORE_HOST_OP(m, spectral_gap);
  RELCORE_HOST_OP(m, join_components);
  RELCORE_HOST_OP(m, rewire_gtr);
  RELCORE_HOST_OP(m, rewire_influence);
}
