// The tuples of several relations as PyG's edges.
#pragma once

#include "ops/call.h"

namespace relcore {

// Row 0 sends, as in PyG. A tuple of arity 1 is a loop. Each edge's type is its relation's number.
template <class B>
std::tuple<Tensor, Tensor> typed_edges(Tensors index) {
  require(!index.empty(), "index must hold a tensor");
  Call<B> call(index[0]);
  std::vector<const int64_t*> tuples;
  int64_t total = 0;
  for (const Tensor& each : index) {
    tuples.push_back(call.template input<int64_t>(each, "index", {kAny, kAny}));
    require(each.size(0) > 0, "an index must have a row");
    total += each.size(1);
  }
  const auto edges = call.template empty<int64_t>({2, total});
  const auto types = call.template empty<int64_t>({total});
  for (int64_t k = 0, first = 0; k < std::ssize(index); first += index[k++].size(1)) {
    const int64_t count = index[k].size(1);
    const int64_t *receivers = tuples[k], *senders = receivers + (index[k].size(0) > 1 ? count : 0);
    int64_t *out = edges.data + first, *type = types.data + first;
    call.for_each(
        count,
        [=]
        RELCORE_HD(int64_t i) { out[i] = senders[i], out[total + i] = receivers[i], type[i] = k; },
        call.kTrivial);
  }
  return {edges.tensor, types.tensor};
}

// It ignores the tuples' order and a shift of all their entities, so a batch's is the sum of its
// graphs'. The tags go with the first index.
template <class B>
Tensor tuple_checksum(Tensors index, Tensor tags) {
  require(!index.empty(), "index must hold a tensor");
  Call<B> call(tags);
  uint64_t sum = 0;
  for (size_t k = 0; k < index.size(); ++k) {
    const auto* ids = reinterpret_cast<const uint64_t*>(
        call.template input<int64_t>(index[k], "index", {kAny, kAny}));
    const int64_t arity = index[k].size(0), count = index[k].size(1);
    const int64_t* tag = k ? nullptr : call.template input<int64_t>(tags, "tags", {count});
    sum += call.sum(count, [=] RELCORE_HD(int64_t i) -> uint64_t {
      uint64_t key = 1 + (tag ? static_cast<uint64_t>(tag[i]) : k);
      for (int64_t j = 1; j < arity; ++j)
        key = key * 0x9e3779b97f4a7c15ULL + (ids[j * count + i] - ids[i]);
      return scramble(key);
    });
  }
  return call.template filled<int64_t>({1}, static_cast<int64_t>(sum)).tensor;
}

}  // namespace relcore
