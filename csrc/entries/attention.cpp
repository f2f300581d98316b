// Registers these ops for the device that this file is compiled for.
#include "ops/attention.h"

#include "backends/select.h"
#include "ops/scatter.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, attention);
  RELCORE_OP(m, attention_backward);
  RELCORE_OP(m, scatter_rows);
  RELCORE_OP(m, scatter_rows_backward);
}
