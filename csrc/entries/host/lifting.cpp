// Registers ops that compute on the CPU alone.
#include "ops/host/lifting.h"

#include "backends/select.h"
#include "ops/host/complexes.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, lift_cliques);
  RELCORE_UNTEMPLATED_OP(m, lift_rings);
  RELCORE_UNTEMPLATED_OP(m, lift_ksets);
  RELCORE_UNTEMPLATED_OP(m, distinct_cells);
  RELCORE_UNTEMPLATED_OP(m, build_complex);
  RELCORE_UNTEMPLATED_OP(m, list_balls);
}
