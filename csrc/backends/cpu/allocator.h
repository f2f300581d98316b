// Host memory for results.
//
// Touching a fresh page costs more than computing what goes in it, and malloc returns large
// blocks to the system at once. So freed results wait here, up to a fixed total, for the next op.
#pragma once

#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <mutex>

#include "backends/tensor.h"

namespace relcore::cpu {

class BlockCache {
 public:
  static constexpr size_t kSmallest = 64 << 10;
  static constexpr size_t kCapacity = 256 << 20;
  static constexpr size_t kHugePage = 2 << 20;

  // Never destroyed: tensors may outlive the static objects.
  static BlockCache& instance() {
    static BlockCache& cache = *new BlockCache;
    return cache;
  }

  // Eight sizes to each doubling, so that similar batches share blocks.
  static size_t rounded(size_t bytes) {
    const size_t step = std::bit_floor(bytes) / 8;
    return (bytes + step - 1) / step * step;
  }

  // Returns a block of at least `bytes`, and sets that to its real size.
  void* take(size_t& bytes) {
    {
      const std::lock_guard lock(mutex_);
      // The newest block is the likeliest to be in a processor cache still.
      for (size_t i = idle_.size(); i-- > 0;) {
        const Block block = idle_[i];
        if (block.bytes < bytes || block.bytes > bytes + bytes / 2) continue;
        idle_.erase(idle_.begin() + i);
        held_ -= bytes = block.bytes;
        return block.memory;
      }
    }
    bytes = rounded(bytes);
    void* memory;
    const bool is_huge = bytes >= kHugePage;
    require<SizeLimit>(!posix_memalign(&memory, is_huge ? kHugePage : 64, bytes),
                       "the system has no memory left for a result");
#ifdef MADV_HUGEPAGE
    if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }

  void give(void* memory, size_t bytes) {
    if (bytes > kCapacity / 2) return std::free(memory);
    const std::lock_guard lock(mutex_);
    idle_.push_back({memory, bytes});
    size_t evicted = 0;
    for (held_ += bytes; held_ > kCapacity; held_ -= idle_[evicted++].bytes) {
      std::free(idle_[evicted].memory);
    }
    idle_.erase(idle_.begin(), idle_.begin() + evicted);
  }

  std::mutex& mutex() { return mutex_; }  // also held across a fork

 private:
  struct Block {
    void* memory;
    size_t bytes;
  };
  std::mutex mutex_;
  std::vector<Block> idle_;
  size_t held_ = 0;
};

inline Tensor allocate(const Shape& shape, ScalarType type, size_t bytes) {
  const int32_t host = aoti_torch_device_type_cpu();
#ifdef __SANITIZE_ADDRESS__
  bytes = 0;  // a rounded, reused block would hide overruns
#endif
  if (bytes < BlockCache::kSmallest) return allocate_tensor(shape, type, host, -1);
  void* memory = BlockCache::instance().take(bytes);
  const auto release = [](void* block, void* size) {
    BlockCache::instance().give(block, reinterpret_cast<size_t>(size));
  };
  AtenTensorHandle handle;
  TORCH_ERROR_CODE_CHECK(torch_from_blob(
      memory, shape.size(), shape.data(), strides_of(shape).data(), 0, code_of(type), host, -1,
      &handle, aoti_torch_layout_strided(), nullptr, 0, release, reinterpret_cast<void*>(bytes)));
  return Tensor(handle);
}

}  // namespace relcore::cpu
