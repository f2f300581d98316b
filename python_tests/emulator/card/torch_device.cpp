// Gives a CPU-only torch a "cuda" device: its CPU kernels on the card's memory, under CUDA's rules
// about mixing devices and about waiting.
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/strides.h>
#include <torch/library.h>

#include <set>

#include "card/card.h"

using at::Tensor;
using c10::Device;
using c10::IntArrayRef;

namespace {

const Device kCard(c10::kCUDA, 0), kHost(c10::kCPU);
const c10::DispatchKeySet kCardKeys(c10::DispatchKey::CUDA), kHostKeys(c10::DispatchKey::CPU);

struct CardAllocator : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* memory = emulator::allocate(bytes);
    return {memory, memory, emulator::release, kCard};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }
} allocator;

struct OneStream : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  Device exchangeDevice(Device) const override { return kCard; }
  Device getDevice() const override { return kCard; }
  c10::Stream getStream(Device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, kCard);
  }
  c10::Stream getDefaultStream(Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
};

void wait_in(const std::string& op) {
  TORCH_CHECK(emulator::note_wait(), "called a synchronizing CUDA operation: ", op);
}

// The same bytes, as a CPU tensor.
Tensor host_view(const Tensor& tensor) {
  const c10::Storage& bytes = tensor.storage();
  c10::Storage storage({}, bytes.nbytes(), c10::DataPtr(bytes.mutable_data(), kHost),
                       c10::GetAllocator(c10::kCPU), true);
  Tensor view =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), kHostKeys, tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return view;
}

Tensor copy_to_card(const Tensor& tensor) {
  if (!tensor.defined() || tensor.is_cuda()) return tensor;
  const Tensor dense = tensor.is_non_overlapping_and_dense() ? tensor : tensor.contiguous();
  Tensor copy = at::detail::empty_strided_generic(dense.sizes(), dense.strides(), &allocator,
                                                  kCardKeys, tensor.scalar_type());
  host_view(copy).copy_(dense);
  return copy;
}

void take_shape(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides) {
  const c10::Storage& storage = tensor.storage();
  const size_t needed =
      at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(), tensor.storage_offset());
  if (needed > storage.nbytes()) {
    c10::DataPtr larger = allocator.allocate(needed);
    if (storage.nbytes()) std::memcpy(larger.get(), storage.data(), storage.nbytes());
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(needed);
  }
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
}

template <class F>
void map_tensors(c10::IValue& value, F f) {
  if (value.isTensor()) {
    value = f(value.toTensor());
  } else if (value.isTensorList()) {
    c10::List<Tensor> list;
    for (const Tensor& tensor : value.toTensorVector()) list.push_back(f(tensor));
    value = list;
  } else if (value.isOptionalTensorList()) {
    c10::List<std::optional<Tensor>> list;
    for (const std::optional<Tensor>& tensor : value.toOptionalTensorVector())
      list.push_back(tensor ? std::optional(f(*tensor)) : tensor);
    value = list;
  }
}

// One of torch's own ops, run on host views of its arguments.
class HostCall {
 public:
  explicit HostCall(std::string name)
      : name_(std::move(name)),
        is_indexing_(name_ == "aten::index" || name_ == "aten::_index_put_impl_") {
    static const std::set<std::string> kWaiting{
        "aten::_local_scalar_dense", "aten::nonzero", "aten::_unique2",     "aten::bincount",
        "aten::unique_consecutive",  "aten::equal",   "aten::masked_select"};
    TORCH_CHECK(name_.starts_with("aten::"), name_, " has no CUDA kernel");
    if (kWaiting.contains(name_)) wait_in(name_);
    emulator::log_event(name_.c_str());
  }

  void lower(c10::IValue& argument, bool is_first) {
    TORCH_CHECK(!(is_indexing_ && is_first && argument.toTensor().is_cpu()),
                "indices should be on the CPU");
    if (argument.isDevice()) argument = kHost;
    const bool is_index = is_indexing_ && argument.isOptionalTensorList();
    map_tensors(argument, [&](const Tensor& tensor) {
      if (!tensor.defined()) return tensor;
      if (is_index && (tensor.is_cpu() || tensor.scalar_type() == at::kBool)) wait_in(name_);
      if (tensor.is_cuda()) return views_.emplace_back(tensor, host_view(tensor)).second;
      TORCH_CHECK(tensor.dim() == 0 || is_index,
                  "Expected all tensors to be on the same device, in ", name_);
      return tensor;
    });
  }

  // An `out` argument may have been resized into new memory.
  void copy_back() const {
    for (const auto& [card, host] : views_) {
      if (host.sizes() == card.sizes() && host.strides() == card.strides() &&
          host.storage().data() == card.storage().data())
        continue;
      const Tensor kept = host.clone();
      take_shape(card, host.sizes(), host.strides());
      host_view(card).copy_(kept);
    }
  }

  void raise(c10::IValue& result) const {
    map_tensors(result, [&](const Tensor& tensor) {
      for (const auto& [card, host] : views_) {
        if (host.is_same(tensor)) return card;
      }
      return copy_to_card(tensor);
    });
  }

 private:
  std::string name_;
  bool is_indexing_;
  std::vector<std::pair<Tensor, Tensor>> views_;
};

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  HostCall call(op.schema().name());
  const size_t first = stack->size() - op.schema().arguments().size();
  for (size_t i = first; i < stack->size(); ++i) call.lower((*stack)[i], i == first);
  const c10::impl::ExcludeDispatchKeyGuard plain(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  op.redispatchBoxed(kHostKeys, stack);
  call.copy_back();
  for (size_t i = first; i < stack->size(); ++i) call.raise((*stack)[i]);
}

Tensor empty(IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout>,
             std::optional<Device>, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, kCardKeys, c10::dtype_or_default(type),
                                   format);
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, std::optional<at::ScalarType> type,
                     std::optional<at::Layout>, std::optional<Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator, kCardKeys,
                                           c10::dtype_or_default(type));
}

Tensor& copy(Tensor& to, const Tensor& from, bool non_blocking) {
  if (to.is_cuda() != from.is_cuda() && !non_blocking && to.numel()) wait_in("copy_");
  emulator::log_event("aten::copy_");
  if (to.is_cuda() != from.is_cuda() && to.numel())
    emulator::log_copy(to.is_cuda(), from.is_cuda(), to.numel() * to.itemsize());
  const c10::impl::ExcludeDispatchKeyGuard plain(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  (to.is_cuda() ? host_view(to) : to).copy_(from.is_cuda() ? host_view(from) : from);
  return to;
}

const Tensor& resize(const Tensor& tensor, IntArrayRef sizes, std::optional<at::MemoryFormat>) {
  if (tensor.sizes() != sizes) take_shape(tensor, sizes, c10::contiguous_strides(sizes));
  return tensor;
}

}  // namespace

C10_REGISTER_GUARD_IMPL(CUDA, OneStream);

namespace at {
struct CUDAHooks : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex getCurrentDevice() const override { return 0; }
};
REGISTER_CUDA_HOOKS(CUDAHooks);
}  // namespace at

TORCH_LIBRARY_IMPL(aten, CUDA, m) {
  c10::SetAllocator(c10::kCUDA, &allocator);
  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("copy_", copy);
  m.impl("resize_", resize);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("view", at::native::view);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("unfold", at::native::unfold);
}

TORCH_LIBRARY_IMPL(_, CUDA, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_host>());
}
