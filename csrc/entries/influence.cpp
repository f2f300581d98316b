// Registers these ops for the device that this file is compiled for.
#include "ops/influence.h"

#include "backends/select.h"
#include "ops/curvature.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, sparse_sum);
  RELCORE_OP(m, power_rows);
  RELCORE_OP(m, power_entries);
  RELCORE_OP(m, extended_forman);
  RELCORE_OP(m, forman_curvature);
}
