// A row-major matrix of features. A GPU reads and writes the 16-bit types as they are stored.
#pragma once

#include "core/lanes.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace relcore {

enum class Stored : int { kPlain, kHalf, kBFloat };

// One load or store of a GPU thread.
template <class T, int N>
struct alignas(N * sizeof(T)) Packet {
  T values[N];
};

template <class T>
struct Features {
  T* data = nullptr;
  int64_t width = 0;
  Stored stored = Stored::kPlain;

#ifdef __CUDA_ARCH__
  template <class L>
  RELCORE_INLINE L load(int64_t row, int64_t channel) const {
    if (sizeof(T) == 4 && stored != Stored::kPlain) {
      const auto packet = *at<uint16_t, L>(row, channel);
      L out;
      RELCORE_UNROLL
      for (int i = 0; i < L::kSize; ++i) {
        const uint16_t bits = packet.values[i];
        out.part[i] = stored == Stored::kHalf ? __half2float(__ushort_as_half(bits))
                                              : same_bits<float>(uint32_t{bits} << 16);
      }
      return out;
    }
    const auto packet = *at<std::remove_const_t<T>, L>(row, channel);
    return L::load(packet.values);
  }

  template <class L>
  RELCORE_INLINE void store(int64_t row, int64_t channel, const L& value) const {
    if (sizeof(T) == 4 && stored != Stored::kPlain) {
      Packet<uint16_t, L::kSize> packet;
      RELCORE_UNROLL
      for (int i = 0; i < L::kSize; ++i) {
        const float lane = value.part[i];
        packet.values[i] = stored == Stored::kHalf
                               ? __half_as_ushort(__float2half_rn(lane))
                               : __bfloat16_as_ushort(__float2bfloat16_rn(lane));
      }
      *at<uint16_t, L>(row, channel) = packet;
      return;
    }
    Packet<T, L::kSize> packet;
    value.store(packet.values);
    *at<T, L>(row, channel) = packet;
  }

  template <class Element, class L>
  RELCORE_INLINE Packet<Element, L::kSize>* at(int64_t row, int64_t channel) const {
    Element* first = reinterpret_cast<Element*>(const_cast<std::remove_const_t<T>*>(data));
    return reinterpret_cast<Packet<Element, L::kSize>*>(first + row * width + channel);
  }
#else
  template <class L>
  RELCORE_INLINE L load(int64_t row, int64_t channel) const {
    return L::load(data + row * width + channel);
  }
  template <class L>
  RELCORE_INLINE void store(int64_t row, int64_t channel, const L& value) const {
    value.store(data + row * width + channel);
  }
#endif
};

}  // namespace relcore
