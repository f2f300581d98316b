// Copies one graph's share of one packed array into a batch.
#pragma once

#include "core/portable.h"

namespace relcore {

// The places are in elements. Indices move by `shift`, since their graph moves too.
struct Piece {
  const void* from;
  void* to;
  int64_t count;
  int64_t shift;
  int64_t element_bytes;

  template <class T, class Team>
  RELCORE_INLINE void copy_as(const Team& team) const {
    const T* __restrict source = static_cast<const T*>(from);
    T* __restrict target = static_cast<T*>(to);
    const T moved = static_cast<T>(shift);
    for (int64_t i = team.rank(), n = count; i < n; i += team.size()) target[i] = source[i] + moved;
  }

  template <class Team>
  RELCORE_INLINE void copy(const Team& team) const {
    if (element_bytes == 8) {
      copy_as<uint64_t>(team);
    } else if (element_bytes == 4) {
      copy_as<uint32_t>(team);
    } else {
      copy_as<uint8_t>(team);
    }
  }
};

}  // namespace relcore
