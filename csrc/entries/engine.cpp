// Registers these ops for the device that this file is compiled for.
#include "backends/select.h"
#include "ops/engine/backward.h"
#include "ops/engine/forward.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, run_program);
  RELCORE_UNTEMPLATED_OP(m, run_program_backward);
}
