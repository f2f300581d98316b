// The only header that touches LibTorch's stable ABI for tensors.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include <optional>
#include <tuple>
#include <vector>

#include "core/errors.h"
#include "core/portable.h"

namespace relcore {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using MaybeTensor = std::optional<Tensor>;
using Tensors = std::vector<Tensor>;
using MaybeTensors = std::vector<MaybeTensor>;
using Shape = std::vector<int64_t>;

template <class T>
constexpr ScalarType kScalarType = torch::headeronly::CppTypeToScalarType<T>::value;

// A contiguous tensor with its data pointer at hand.
template <class T>
struct Array {
  Tensor tensor;
  T* data;
  int64_t size;

  explicit Array(Tensor from)
      : tensor(std::move(from)), data(static_cast<T*>(tensor.data_ptr())), size(tensor.numel()) {}
  T& operator[](int64_t i) const { return data[i]; }
};

// Row-major strides, followed by the number of elements.
inline Shape strides_of(const Shape& shape) {
  Shape strides(shape.size() + 1);
  int64_t count = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = count;
    require<SizeLimit>(!__builtin_mul_overflow(count, shape[i], &count),
                       "a tensor's size overflows");
  }
  strides.back() = count;
  return strides;
}

inline int32_t code_of(ScalarType type) {
  return torch::stable::detail::to<int32_t>(torch::stable::detail::from(type));
}

inline int64_t bytes_of(ScalarType type) { return aoti_torch_dtype_element_size(code_of(type)); }

inline Tensor allocate_tensor(const Shape& shape, ScalarType type, int32_t device_type,
                              int32_t device_index) {
  AtenTensorHandle handle;
  const auto status = aoti_torch_empty_strided(shape.size(), shape.data(), strides_of(shape).data(),
                                               code_of(type), device_type, device_index, &handle);
  require<SizeLimit>(status == AOTI_TORCH_SUCCESS, "the device has no memory left for a result");
  return Tensor(handle);
}

inline Tensor converted(const Tensor& tensor, ScalarType type) {
  const Tensor typed = tensor.scalar_type() == type ? tensor : torch::stable::to(tensor, type);
  return typed.is_contiguous() ? typed : torch::stable::contiguous(typed);
}

inline bool is_floating(ScalarType type) {
  return type == ScalarType::Float || type == ScalarType::Double || type == ScalarType::Half ||
         type == ScalarType::BFloat16;
}

inline Shape shape_of(const Tensor& tensor) {
  const auto sizes = tensor.sizes();
  return {sizes.begin(), sizes.end()};
}

inline std::string describe(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) {
    text += (text.empty() ? "" : ", ") + (size < 0 ? "*" : std::to_string(size));
  }
  return std::string("[").append(text).append("]");
}

inline std::string describe(const Tensor& tensor) {
  return std::string(torch::headeronly::toString(tensor.scalar_type())) +
         describe(shape_of(tensor));
}

}  // namespace relcore
