// Cuts a batch out of one array, at a size that does not depend on the batch.
//
// Which graphs are taken is read on the device, so a CUDA graph can replay this on any batch.
#pragma once

#include "kernels/structure/padding.h"
#include "ops/call.h"

namespace relcore {

// The batch must have at most `most` items, and they must come from the first `available`.
template <class B>
Places checked_places(Call<B>& call, const Tensor& table, const char* name, int64_t columns,
                      int64_t most, int64_t available) {
  const Offset* data = call.template input<Offset>(table, name, {2, columns});
  const int64_t graphs = table.size(1) - 1;
  require(graphs >= 0, name, " must have at least one column");
  const Places places{data, data + graphs + 1, graphs};
  if (B::kIsHost) {
    const Offset *before = places.before, *after = places.after;
    require(after[0] == 0 && places.total() <= most, name, " must count from 0 to at most ", most);
    for (int64_t g = 0; g < graphs; ++g) {
      require(after[g] <= after[g + 1] && before[g] >= 0 &&
                  before[g] <= available - (after[g + 1] - after[g]),
              name, " must rise, and lie within the array");
    }
  }
  return places;
}

template <class T, class B>
void pad_as(Call<B>& call, const Tensor& from, const Tensor& to, Places rows, Places values,
            int64_t size, int64_t bound, Fill fill) {
  const int64_t width = strides_of(shape_of(from))[0] * bytes_of(from.scalar_type()) / sizeof(T);
  call.for_each(to.size(0) * width,
                Padded<T>{static_cast<const T*>(from.data_ptr()), static_cast<T*>(to.data_ptr()),
                          from.size(0), width, rows, values, size, bound, fill});
}

template <class B>
Tensor pad_graphs(Tensor array, Tensor rows, MaybeTensor values, int64_t size, int64_t bound,
                  int64_t fill) {
  Call<B> call(array, Checks::kWithoutWaiting);
  require(fill >= 0 && fill <= static_cast<int>(Fill::kOffsets), "fill must be 0, 1, 2 or 3");
  const Fill kind = static_cast<Fill>(fill);
  const bool closes = kind == Fill::kOffsets, shifts = closes || kind == Fill::kColumns;
  const ScalarType type = array.scalar_type();
  require_size(size, "size"), require_size(bound, "bound");
  require(array.dim() > 0, "array must have rows");
  require(shifts == values.has_value(), "columns and offsets need values, and data takes none");
  require(!shifts || (array.dim() == 1 && type == (closes ? ScalarType::Long : ScalarType::Int)),
          "columns must be an int32 vector, and offsets an int64 one");
  array = converted(array, type);
  const Places own = checked_places(call, rows, "rows", kAny, size - closes, array.size(0));
  Places named;
  if (shifts)
    named = checked_places(call, *values, "values", own.graphs + 1, bound - !closes, INT64_MAX);
  Shape shape = shape_of(array);
  shape[0] = size + closes;
  const Tensor padded = call.allocate(shape, type);
  const auto pad = bytes_of(type) % 8 == 0 ? pad_as<uint64_t, B>
                   : bytes_of(type) == 4   ? pad_as<uint32_t, B>
                                           : pad_as<uint8_t, B>;
  pad(call, array, padded, own, named, size, bound, kind);
  return padded;
}

}  // namespace relcore
