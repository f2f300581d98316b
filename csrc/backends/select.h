// Picks the backend for an entry file, which is compiled once for each device.
#pragma once

#ifdef __CUDACC__
#include "backends/cuda/backend.cuh"
#define RELCORE_BACKEND relcore::Cuda
#define RELCORE_IMPLEMENT(m) STABLE_TORCH_LIBRARY_IMPL(relcore, CUDA, m)
#else
#include "backends/cpu/backend.h"
#define RELCORE_BACKEND relcore::Cpu
#define RELCORE_IMPLEMENT(m) STABLE_TORCH_LIBRARY_IMPL(relcore, CPU, m)
#endif

#define RELCORE_BOXED(op) \
  relcore::with_python_errors<&TORCH_BOX(op), StableIValue*, uint64_t, uint64_t>
#define RELCORE_OP(m, name) m.impl(#name, RELCORE_BOXED(&relcore::name<RELCORE_BACKEND>))
#define RELCORE_UNTEMPLATED_OP(m, name) m.impl(#name, RELCORE_BOXED(&relcore::name))
