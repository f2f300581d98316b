// Registers these ops for the device that this file is compiled for.
#include "ops/scatter.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, scatter_rows);
  RELCORE_OP(m, scatter_rows_backward);
  RELCORE_OP(m, gather_rows);
  RELCORE_OP(m, softmax_rows);
  RELCORE_OP(m, softmax_rows_backward);
}
