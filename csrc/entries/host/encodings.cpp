// Registers ops that compute on the CPU alone.
#include "ops/host/encodings.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, walk_returns);
  RELCORE_UNTEMPLATED_OP(m, laplacian_vectors);
}
