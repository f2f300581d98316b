// Registers ops that compute on the CPU alone.
#include "ops/host/lifting.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_HOST_OP(m, lift_cliques);
  RELCORE_HOST_OP(m, lift_rings);
  RELCORE_HOST_OP(m, lift_ksets);
}
