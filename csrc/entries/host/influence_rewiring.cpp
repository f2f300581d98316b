// Registers ops that compute on the CPU alone.
#include "ops/host/influence_rewiring.h"

#include "backends/select.h"

RELCORE_IMPLEMENT(m) { RELCORE_UNTEMPLATED_OP(m, rewire_influence); }
