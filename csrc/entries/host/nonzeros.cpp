// Registers an op that computes on the CPU alone.
#include "ops/host/nonzeros.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) { RELCORE_UNTEMPLATED_OP(m, nonzero_rows); }
