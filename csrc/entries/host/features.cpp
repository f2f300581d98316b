// Registers the ops on feature matrices that compute on the CPU alone.
#include "backends/select.h"
#include "ops/host/dropout.h"
#include "ops/host/nonzeros.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, dropout_factors);
  RELCORE_UNTEMPLATED_OP(m, nonzero_rows);
}
