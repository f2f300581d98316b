// Registers ops that compute on the CPU alone.
#include "backends/select.h"
#include "ops/host/engine/backward.h"
#include "ops/host/engine/forward.h"
#include "ops/host/engine/nonzeros.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_HOST_OP(m, run_program);
  RELCORE_HOST_OP(m, run_program_backward);
  RELCORE_HOST_OP(m, nonzero_rows);
}
