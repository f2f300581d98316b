// The functions of CUDA's runtime that nvcc's host code, CUB and relcore call.
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "card/card.h"
#include "runtime/launch.h"

using namespace emulator;

namespace {

constexpr int kArchitecture = 75;  // that the build makes PTX for

// Blocks run one after another, so a cooperative grid can hold only one. The race check needs
// several, and gets them from a card without cooperative launches.
bool is_cooperative() { return race_log == nullptr; }
int multiprocessors() { return is_cooperative() ? 1 : 4; }

// A function, since kernels register while static objects are still being made.
std::map<const void*, const Kernel*>& kernels_by_stub() {
  static std::map<const void*, const Kernel*> kernels;
  return kernels;
}

thread_local std::pair<dim3, dim3> pushed_shape;
thread_local cudaError_t last_error;

cudaError_t launch_stub(const void* stub, dim3 grid, dim3 block, void** arguments) {
  const auto found = kernels_by_stub().find(stub);
  if (found == kernels_by_stub().end()) return cudaErrorInvalidDeviceFunction;
  return launch(*found->second, grid, block, arguments);
}

bool is_on_card(const void* place, size_t bytes) {
  const u64 address = reinterpret_cast<u64>(place);
  return allocation_at(address).holds(address, bytes);
}

template <class T, class Value>
cudaError_t answer(T* place, Value value) {
  *place = value;
  return cudaSuccess;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name) {
  for (const Kernel* kernel = all_kernels; kernel->name; ++kernel) {
    if (!std::strcmp(kernel->name, name)) kernels_by_stub()[stub] = kernel;
  }
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t, void*) {
  pushed_shape = {grid, block};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void*) {
  *grid = pushed_shape.first, *block = pushed_shape.second;
  return answer(shared_bytes, 0);
}
cudaError_t __cudaGetKernel(const void** kernel, const void* stub) { return answer(kernel, stub); }
cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t,
                               void*) {
  return last_error = launch_stub(stub, grid, block, arguments);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* shape, const void* stub,
                                void** arguments) {
  for (const cudaLaunchAttribute& each : std::span(shape->attrs, shape->numAttrs)) {
    if (each.id != cudaLaunchAttributeCooperative || !each.val.cooperative) continue;
    if (!is_cooperative()) return cudaErrorNotSupported;
    if (shape->gridDim.x > 1) return cudaErrorCooperativeLaunchTooLarge;
  }
  return launch_stub(stub, shape->gridDim, shape->blockDim, arguments);
}

cudaError_t cudaGetDevice(int* device) { return answer(device, 0); }
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }
cudaError_t cudaSetDevice(int device) { return device ? cudaErrorInvalidDevice : cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = kCardBytes;
  return answer(free, free_bytes());
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  std::map<cudaDeviceAttr, int> known{{cudaDevAttrMultiProcessorCount, multiprocessors()},
                                      {cudaDevAttrCooperativeLaunch, is_cooperative()},
                                      {cudaDevAttrComputeCapabilityMajor, kArchitecture / 10},
                                      {cudaDevAttrComputeCapabilityMinor, kArchitecture % 10},
                                      {cudaDevAttrMaxGridDimX, INT32_MAX}};
  return answer(value, known[attribute]);
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = kArchitecture;
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return answer(blocks, 1);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t) {
  return answer(blocks, 1);
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
  return (text = "emulated error " + std::to_string(error)).c_str();
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  if (is_on_card(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_on_card(from, bytes) != (kind != cudaMemcpyHostToDevice))
    return cudaErrorInvalidValue;
  log_copy(kind != cudaMemcpyDeviceToHost, kind != cudaMemcpyHostToDevice, bytes);
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* place, int value, size_t bytes, cudaStream_t) {
  if (bytes && !is_on_card(place, bytes)) return cudaErrorInvalidValue;
  log_event("memset", bytes);
  std::memset(place, value, bytes);
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return note_wait() ? cudaSuccess : cudaErrorNotPermitted;
}

// torch's own, which its CPU build lacks.
int32_t aoti_torch_get_current_cuda_stream(int32_t, void** stream) {
  return answer(stream, nullptr);
}

}  // extern "C"
