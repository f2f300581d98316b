// Registers the ops that draw neighbourhoods, which compute on the CPU alone.
#include "ops/host/sampling.h"

#include "backends/select.h"
#include "ops/host/numbering.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, sample_rows);
  RELCORE_UNTEMPLATED_OP(m, sample_cells);
  RELCORE_UNTEMPLATED_OP(m, number_cells);
  RELCORE_UNTEMPLATED_OP(m, arrange_cells);
}
