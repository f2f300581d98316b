// Registers ops that compute on the CPU alone.
#include "ops/host/dense.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_HOST_OP(m, dense_stage);
  RELCORE_HOST_OP(m, dense_stage_backward);
}
