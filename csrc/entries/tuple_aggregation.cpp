// Registers these ops for the device that this file is compiled for.
#include "ops/tuple_aggregation.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, tuple_reduce);
  RELCORE_OP(m, tuple_reduce_backward);
}
