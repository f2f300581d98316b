// Registers ops that compute on the CPU alone.
#include "ops/host/spectral_rewiring.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, rewire_fosr);
  RELCORE_UNTEMPLATED_OP(m, spectral_gap);
  RELCORE_UNTEMPLATED_OP(m, join_components);
  RELCORE_UNTEMPLATED_OP(m, rewire_gtr);
}
