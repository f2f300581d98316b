// Registers ops that compute on the CPU alone.
#include "ops/host/colours.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, refine_colours);
  RELCORE_UNTEMPLATED_OP(m, colour_tuples);
}
