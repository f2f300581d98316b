// Registers ops that compute on the CPU alone.
#include "backends/select.h"
#include "ops/host/influence_rewiring.h"
#include "ops/host/rule_rewiring.h"

RELCORE_IMPLEMENT(m) {
  RELCORE_UNTEMPLATED_OP(m, rewire_influence);
  RELCORE_UNTEMPLATED_OP(m, rewire_digl);
  RELCORE_UNTEMPLATED_OP(m, rewire_laser);
}
