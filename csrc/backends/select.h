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

#define RELCORE_OP(m, name) m.impl(#name, TORCH_BOX(&relcore::name<RELCORE_BACKEND>))
#define RELCORE_UNTEMPLATED_OP(m, name) m.impl(#name, TORCH_BOX(&relcore::name))
