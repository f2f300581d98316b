// All that the CUDA library exports. It knows no Python, so it is lent the module's thrower.
#pragma once

#include "core/errors.h"

extern "C" [[gnu::visibility("default")]] void relcore_set_thrower(relcore::Thrower thrower) {
  relcore::thrower = thrower;
}
