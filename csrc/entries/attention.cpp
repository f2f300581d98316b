// Registers these ops for the device that this file is compiled for.
#include "ops/attention.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_OP(m, attention);
  RELCORE_OP(m, attention_backward);
}
