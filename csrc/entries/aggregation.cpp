// Registers these ops for the device that this file is compiled for.
#include "ops/aggregation.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, linear_sum);
  RELCORE_OP(m, shared_sum);
  RELCORE_OP(m, shared_sum_backward);
}
