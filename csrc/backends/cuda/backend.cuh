// Scheduling on a GPU, with the calls of backends/cpu/backend.h.
//
// Everything runs on torch's current stream of the tensors' device, in memory from torch's
// allocator. Only read(), any() and the sums wait for the device.
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backends/cuda/loops.cuh"
#include "backends/cuda/parcel.cuh"
#include "backends/tensor.h"
#include "core/memory.h"

namespace relcore {

inline void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();  // or CUB would report it again in a later call
  require<std::runtime_error>(status == cudaSuccess, "CUDA error: ", cudaGetErrorString(status));
}

// Looked up at run time: the library may be built beside a torch that has no CUDA half, and Python
// loads that half without making its symbols global.
inline cudaStream_t current_stream(int32_t device) {
  using Getter = decltype(&aoti_torch_get_current_cuda_stream);
  static const Getter get = [] {
    void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<Getter>(
        dlsym(library ? library : RTLD_DEFAULT, "aoti_torch_get_current_cuda_stream"));
  }();
  require<std::runtime_error>(get != nullptr, "this torch was built without CUDA");
  void* stream;
  TORCH_ERROR_CODE_CHECK(get(device, &stream));
  return static_cast<cudaStream_t>(stream);
}

class Cuda {
 public:
  static constexpr bool kIsHost = false;
  using Team = gpu::Team;
  using Tally = gpu::Tally;
  const MemoryLimit memory{total_bytes};

  explicit Cuda(const Tensor& anchor) : device_(device_of(anchor)), guard_(device_) {
    stream_ = current_stream(device_);
    check_cuda(cudaSetDevice(device_));  // this library has a CUDA runtime of its own
  }

  bool holds(const Tensor& tensor) const {
    return tensor.is_cuda() && tensor.get_device_index() == device_;
  }

  // Rows are loaded 16 bytes at a time, and a view may start anywhere.
  Tensor aligned(Tensor tensor) const {
    const bool is_off = tensor.dim() == 2 && reinterpret_cast<uintptr_t>(tensor.data_ptr()) % 16;
    return is_off ? torch::stable::clone(tensor) : tensor;
  }

  Tensor allocate(const Shape& shape, ScalarType type) const {
    return allocate_tensor(shape, type, aoti_torch_device_type_cuda(), device_);
  }

  template <class T>
  T read(const T* place) const {
    T value;
    check_cuda(cudaMemcpyAsync(&value, place, sizeof value, cudaMemcpyDeviceToHost, stream_));
    check_cuda(cudaStreamSynchronize(stream_));
    return value;
  }

  // The values travel as kernel parameters. A copy from pageable memory may wait for the stream,
  // and a CUDA graph would replay it from a vector that is gone.
  template <class T>
  const T* upload(const std::vector<T>& values) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % sizeof(uint64_t) == 0);
    const int64_t words = values.size() * sizeof(T) / sizeof(uint64_t);
    uint64_t* copy = scratch<uint64_t>(words);
    const char* bytes = reinterpret_cast<const char*>(values.data());
    words <= gpu::kFewWords ? send<gpu::kFewWords>(bytes, words, copy)
                            : send<gpu::kMostWords>(bytes, words, copy);
    return reinterpret_cast<const T*>(copy);
  }

  template <class F>
  void for_each(int64_t count, F f, int64_t = 0) const {
    if (count > 0)
      launch(gpu::each_item<F>, blocks_for(count, gpu::kBlockSize), gpu::kBlockSize, count, f);
  }

  template <class F>
  void for_each_in_segments(const Offset* bounds, int64_t segments, int64_t count, F f,
                            int64_t = 0) const {
    for_each(count, gpu::InSegments<F>{bounds, segments, f});
  }

  template <class F>
  uint64_t sum(int64_t count, F f, int64_t start = 0) {
    if (count <= start) return 0;
    unsigned long long* total = zeros<unsigned long long>(1);
    launch(gpu::sum_items<F>, smaller<int64_t>(blocks_for(count - start, gpu::kBlockSize), 2048),
           gpu::kBlockSize, start, count, f, total);
    return read(total);
  }

  template <class F>
  uint64_t sum_in_segments(const Offset* bounds, int64_t segments, int64_t count, F f,
                           int64_t start = 0, int64_t = 0) {
    return sum(count, gpu::InSegments<F>{bounds, segments, f}, start);
  }

  template <class F>
  bool any(int64_t count, F f) {
    return sum(count, f) != 0;
  }

  template <class F>
  void for_each_team(int64_t count, int64_t scratch_bytes, F f, int64_t = 0) {
    if (count <= 0) return;
    if (scratch_bytes == 0) {
      return launch(gpu::each_team<F>, smaller(count, kMostBlocks), gpu::kTeamSize, count, nullptr,
                    0, nullptr, f);
    }
    scratch_bytes = divide_up(scratch_bytes, 16) * 16;
    // Items leave the scratch fit for the next, so a second pass over them takes it over.
    if (teams_.count == 0 || teams_.bytes != scratch_bytes) {
      const int64_t teams = affordable_teams(smaller(count, kMostTeams), scratch_bytes);
      teams_ = {zeros<char>(teams * scratch_bytes), scratch_bytes, teams};
    }
    launch(gpu::each_team<F>, smaller(count, teams_.count), gpu::kTeamSize, count, teams_.scratch,
           scratch_bytes, zeros<unsigned long long>(1), f);
  }

  Tally tally(int64_t size) { return {zeros<uint32_t>(size)}; }

  void scan(Offset* values, int64_t count) {
    check_cuda(cudaMemsetAsync(values + count, 0, sizeof(Offset), stream_));
    with_workspace([&](void* workspace, size_t& bytes) {
      return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, count + 1, stream_);
    });
  }

  void run_starts(const Id* keys, int64_t count, int64_t num_keys, Offset* starts) const {
    for_each(num_keys + 1, [=] RELCORE_HD(int64_t key) {
      starts[key] = first_at_least(keys, keys + count, key) - keys;
    });
  }

  template <class Place>
  void group(const Id* keys, int64_t count, int64_t num_keys, Offset* offsets, Place place) {
    Offset *items = scratch<Offset>(count), *order = scratch<Offset>(count);
    Id* sorted = scratch<Id>(count);
    for_each(count, [=] RELCORE_HD(int64_t i) {
      guard_on_device(keys[i] >= 0 && keys[i] < num_keys);
      items[i] = i;
    });
    int bits = 1;
    while ((int64_t{1} << bits) < num_keys) ++bits;
    if (count > 0) {
      with_workspace([&](void* workspace, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(
            workspace, bytes, reinterpret_cast<const uint32_t*>(keys),
            reinterpret_cast<uint32_t*>(sorted), items, order, count, 0, bits, stream_);
      });
    }
    run_starts(sorted, count, num_keys, offsets);
    for_each(count, [=] RELCORE_HD(int64_t i) { place(order[i], i); });
  }

  template <class Place>
  void transpose(const Rows rows, Offset* offsets, Place place) {
    group(rows.columns, rows.num_slots, rows.num_columns, offsets,
          [=] RELCORE_HD(Offset slot, Offset position) {
            place(segment_of(rows.offsets, rows.num_rows, slot), slot, position);
          });
  }

  template <class Kernel>
  void reduce_rows(const Kernel& kernel, int64_t rows, int64_t width, int64_t) const {
    using T = typename Kernel::Scalar;
    constexpr int kWide = 16 / sizeof(T);
    if (rows == 0 || width == 0) return;
    const bool is_wide = width % kWide == 0;
    const int across = gpu::threads_across(is_wide ? width / kWide : width);
    const int64_t blocks = divide_up(rows, gpu::kBlockSize / across);
    launch(is_wide ? gpu::each_row<Lanes<T, kWide>, Kernel> : gpu::each_row<Lanes<T, 1>, Kernel>,
           smaller(blocks, kMostBlocks), gpu::kBlockSize, kernel, blocks, rows, width, across);
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), int64_t blocks, int threads,
              const Arguments&... arguments) const {
    const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, stream_, nullptr, 0};
    check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  // All blocks run at once, so they may wait for each other.
  template <class... Parameters, class... Arguments>
  void launch_together(void (*kernel)(Parameters...), int64_t blocks, int threads,
                       const Arguments&... arguments) const {
    cudaLaunchAttribute together{};
    together.id = cudaLaunchAttributeCooperative, together.val.cooperative = 1;
    const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, stream_, &together, 1};
    check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  // How many blocks launch_together may have, which is 0 on a device that cannot do it.
  template <class Kernel>
  int64_t blocks_together(Kernel kernel) const {
    int is_able, processors, resident;
    check_cuda(cudaDeviceGetAttribute(&is_able, cudaDevAttrCooperativeLaunch, device_));
    check_cuda(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device_));
    check_cuda(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, gpu::kBlockSize, 0));
    return is_able ? int64_t{processors} * resident : 0;
  }

 private:
  static constexpr int64_t kMostBlocks = 1 << 16, kMostTeams = 1024;

  static int32_t device_of(const Tensor& anchor) {
    require(anchor.is_cuda(), "all tensors must be on the same device");
    return anchor.get_device_index();
  }

  struct CardBytes {
    size_t free, total;
    CardBytes() { check_cuda(cudaMemGetInfo(&free, &total)); }
  };

  // Results are held to the total, since what torch has in its cache counts as used but can be had.
  static double total_bytes() { return static_cast<double>(CardBytes().total); }

  // Fewer teams only take longer, so their scratch keeps to what is certainly free.
  int64_t affordable_teams(int64_t wanted, int64_t bytes) const {
    constexpr double kUnasked = 16 << 20;  // torch takes memory from the card in larger pieces
    if (wanted * bytes <= kUnasked) return wanted;
    memory.require_room(1.0 * bytes, "Use less data at once", "Working space");
    const double budget = larger(kUnasked, smaller(CardBytes().free / 2.0, memory.bytes() / 4));
    return std::clamp<int64_t>(static_cast<int64_t>(budget / bytes), 1, wanted);
  }

  template <int kWords>
  void send(const char* from, int64_t words, uint64_t* to) const {
    gpu::Parcel<kWords> parcel{};
    for (int64_t first = 0; first < words; first += kWords) {
      const int64_t count = smaller<int64_t>(kWords, words - first);
      parcel.to = to + first;
      std::memcpy(parcel.words, from + first * sizeof(uint64_t), count * sizeof(uint64_t));
      for_each(count, parcel);
    }
  }

  static int64_t blocks_for(int64_t count, int64_t per_block) {
    return smaller(divide_up(count, per_block), kMostBlocks);
  }

  template <class T>
  T* scratch(int64_t count) {
    kept_.push_back(allocate({count * int64_t{sizeof(T)}}, ScalarType::Byte));
    return static_cast<T*>(kept_.back().data_ptr());
  }

  template <class T>
  T* zeros(int64_t count) {
    T* data = scratch<T>(count);
    if (count > 0) check_cuda(cudaMemsetAsync(data, 0, count * sizeof(T), stream_));
    return data;
  }

  // CUB is called twice: to ask for its workspace, and to run.
  template <class Run>
  void with_workspace(Run run) {
    size_t bytes = 0;
    check_cuda(run(nullptr, bytes));
    check_cuda(run(scratch<char>(bytes + 1), bytes));
  }

  int32_t device_;
  torch::stable::accelerator::DeviceGuard guard_;
  cudaStream_t stream_;
  Tensors kept_;
  struct {
    char* scratch;
    int64_t bytes, count;
  } teams_{};
};

}  // namespace relcore
