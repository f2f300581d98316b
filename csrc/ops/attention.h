// Attention over a listed or a factored relation. Half types are computed in float32.
#pragma once

#include "kernels/attention/attention.h"
#include "ops/call.h"

namespace relcore {

struct AttentionArguments {
  Tensor query, key, value, offsets, columns;
  MaybeTensor member_offsets, member_columns;
  bool is_dot;

  template <class T, class B>
  Attention<T> kernel(Call<B>& call) const {
    require(query.dim() == 3 && value.dim() == 3, "query and value must have three dimensions");
    const int64_t n = query.size(0), m = value.size(0), heads = value.size(1);
    const int64_t width = is_dot ? query.size(2) : 1;
    require(offsets.numel() == n + 1, "query must have a row for each receiver");
    require(!member_offsets || n == m, "a factored relation has as many senders as receivers");
    const Neighbours senders{call.rows(offsets, columns, m),
                             call.members(member_offsets, member_columns, m)};
    return {senders,
            senders,
            {call.template input<T>(query, "query", {n, heads, width}), heads, width},
            {call.template input<T>(key, "key", {m, heads, width}), heads, width},
            {call.template input<T>(value, "value", {m, heads, kAny}), heads, value.size(2)},
            is_dot,
            static_cast<T>(1 / std::sqrt(static_cast<double>(larger<int64_t>(width, 1))))};
  }
};

// pass.run<kWidth>(row, first head, last head). A CPU takes a row's heads together, so that they
// share one walk over its neighbours.
template <class T, class B, class Pass>
void for_heads(Call<B>& call, int64_t rows, const Attention<T>& kernel, Pass pass) {
  const int64_t heads = kernel.value.heads;
  if constexpr (B::kIsHost) {
    const auto run = [&]<int kWidth>() {
      call.for_each(
          rows,
          [=](int64_t row) __attribute__((flatten)) { pass.template run<kWidth>(row, 0, heads); },
          128);
    };
    const int64_t width =
        !kernel.is_dot || kernel.key.width == kernel.value.width ? kernel.value.width : 0;
    if constexpr (std::is_same_v<T, float>) {
      if (width == 16) return run.template operator()<16>();
      if (width == 8) return run.template operator()<8>();
    }
    run.template operator()<0>();
  } else {
    call.for_each(rows * heads, [=] RELCORE_HD(int64_t i) {
      pass.template run<0>(i / heads, i % heads, i % heads + 1);
    });
  }
}

template <class T>
struct ForwardPass {
  Attention<T> kernel;
  Heads<T> out, totals;

  template <int kWidth>
  RELCORE_INLINE void run(int64_t row, int64_t first, int64_t last) const {
    kernel.template forward<kWidth>(row, first, last, out, totals);
  }
};

// The pass by receivers also fills in `expected`, which the pass by senders reads.
template <class T, bool kBySender>
struct BackwardPass {
  AttentionGradient<T> kernel;
  Heads<const T> out;
  Heads<T> expected, of_own, of_value;

  template <int kWidth>
  RELCORE_INLINE void run(int64_t row, int64_t first, int64_t last) const {
    for (int64_t head = first; !kBySender && head < last; ++head)
      *expected(row, head) =
          HeadMath<T, kWidth>::dot(kernel.gradient(row, head), out(row, head), out.width);
    kernel.template pull<kBySender, kWidth>(row, first, last, of_own, of_value);
  }
};

template <class T, class B>
std::tuple<Tensor, Tensor> attend(Call<B>& call, const AttentionArguments& in) {
  const Attention<T> kernel = in.kernel<T>(call);
  const int64_t n = in.query.size(0), heads = kernel.value.heads, width = kernel.value.width;
  const auto out = call.template empty<T>({n, heads, width});
  const auto totals = call.template empty<T>({n, heads, 2});
  for_heads(call, n, kernel,
            ForwardPass<T>{kernel, {out.data, heads, width}, {totals.data, heads, 2}});
  return {out.tensor, totals.tensor};
}

template <class T, class B>
Tensors attend_backward(Call<B>& call, const AttentionArguments& in, const Tensor& gradient,
                        const Tensor& out, const Tensor& totals, const Tensor& back_offsets,
                        const Tensor& back_columns) {
  Attention<T> forward = in.kernel<T>(call);
  const int64_t n = in.query.size(0), m = in.value.size(0), heads = forward.value.heads;
  const int64_t width = forward.value.width, key_width = forward.key.width;
  require(back_offsets.numel() == m + 1, "back_offsets must have a row for each sender");
  if (!in.member_offsets) forward.receivers.rows = call.rows(back_offsets, back_columns, n);
  const T* outputs = call.template input<T>(out, "out", {n, heads, width});
  const Heads<T> expected{call.keep(call.template empty<T>({n, heads})), heads, 1};
  const AttentionGradient<T> kernel{
      forward,
      {call.template input<T>(gradient, "gradient", {n, heads, width}), heads, width},
      {call.template input<T>(totals, "totals", {n, heads, 2}), heads, 2},
      {expected.data, heads, 1}};
  const auto query = call.template empty<T>({n, heads, key_width});
  const auto key = call.template empty<T>({m, heads, key_width});
  const auto value = call.template empty<T>({m, heads, width});
  const Heads<T> of_query{query.data, heads, key_width}, of_key{key.data, heads, key_width},
      of_value{value.data, heads, width};
  const Heads<const T> own{outputs, heads, width};
  for_heads(call, n, forward, BackwardPass<T, false>{kernel, own, expected, of_query, of_value});
  for_heads(call, m, forward, BackwardPass<T, true>{kernel, own, expected, of_key, of_value});
  return {query.tensor, key.tensor, value.tensor};
}

// The output, and what the backward pass needs of each softmax. Both are float32 or float64.
template <class B>
std::tuple<Tensor, Tensor> attention(Tensor query, Tensor key, Tensor value, Tensor offsets,
                                     Tensor columns, MaybeTensor member_offsets,
                                     MaybeTensor member_columns, bool is_dot) {
  Call<B> call(value, Checks::kWithoutWaiting);
  const AttentionArguments in{query,          key,   value, offsets, columns, member_offsets,
                              member_columns, is_dot};
  return value.scalar_type() == ScalarType::Double ? attend<double>(call, in)
                                                   : attend<float>(call, in);
}

template <class B>
Tensors attention_backward(Tensor gradient, Tensor out, Tensor totals, Tensor back_offsets,
                           Tensor back_columns, Tensor query, Tensor key, Tensor value,
                           Tensor offsets, Tensor columns, MaybeTensor member_offsets,
                           MaybeTensor member_columns, bool is_dot) {
  Call<B> call(value, Checks::kWithoutWaiting);
  const AttentionArguments in{query,          key,   value, offsets, columns, member_offsets,
                              member_columns, is_dot};
  return value.scalar_type() == ScalarType::Double
             ? attend_backward<double>(call, in, gradient, out, totals, back_offsets, back_columns)
             : attend_backward<float>(call, in, gradient, out, totals, back_offsets, back_columns);
}

}  // namespace relcore
