// Reductions of a matrix's rows by an index, each in a fixed order.
#pragma once

#include "kernels/aggregation/scatter.h"
#include "ops/aggregation.h"

namespace relcore {

// The rows of each key, in order.
template <class B>
Rows rows_by_key(Call<B>& call, const Tensor& index, int64_t count, int64_t size) {
  require_size(size, "the result's size"), require_entities(static_cast<double>(count));
  const int64_t* given = call.template indices<int64_t>(index, "index", {count}, size);
  Id* keys = call.template temporary<Id>(2 * count);
  Id* order = keys + count;
  call.for_each(
      count,
      [=] RELCORE_HD(int64_t i) {
        guard_on_device(given[i] >= 0 && given[i] < size);
        keys[i] = static_cast<Id>(given[i]);
      },
      call.kTrivial);
  Offset* offsets = call.template temporary<Offset>(size + 1);
  call.group(keys, count, size, offsets,
             [=] RELCORE_HD(int64_t i, Offset place) { order[place] = static_cast<Id>(i); });
  return {offsets, order, size, count, count};
}

template <class T, class B>
Tensor scatter_as(TrainingCall<B>& call, const Tensor& src, const Rows& rows, ScatterKind kind) {
  const Scatter<T> kernel{rows, call.template features<T>(src, "src", kAny), kind, {}};
  return call.reduce(kernel, rows.num_rows, rows.num_slots);
}

// The reduction, and how many rows each place has.
template <class B>
std::tuple<Tensor, Tensor> scatter_rows(Tensor src, Tensor index, int64_t size, int64_t reduce) {
  require(reduce >= 0 && reduce <= static_cast<int>(ScatterKind::kMean), "unknown reduction ",
          reduce);
  TrainingCall<B> call(src);
  const Rows rows = rows_by_key(call, index, src.size(0), size);
  const auto counts = call.template empty<int64_t>({size});
  int64_t* out = counts.data;
  call.for_each(size, [=] RELCORE_HD(int64_t key) { out[key] = rows.size(key); }, call.kTrivial);
  const auto kind = static_cast<ScatterKind>(reduce);
  return {call.type == ScalarType::Double ? scatter_as<double>(call, src, rows, kind)
                                          : scatter_as<float>(call, src, rows, kind),
          counts.tensor};
}

// f(T{}) with the type in which this call sums.
template <class B, class F>
Tensor in_sum_type(const TrainingCall<B>& call, F f) {
  return call.type == ScalarType::Double ? f(double{}) : f(float{});
}

template <class T, class B, class Term>
Tensor spread(TrainingCall<B>& call, const Rows& rows, const Term& term) {
  const auto out = call.template empty<T>({rows.num_slots, call.width});
  call.reduce_rows(Spread<T, Term>{rows, term, {out.data, call.width}}, rows.num_rows, call.width,
                   3 * rows.num_slots);
  return converted(out.tensor, call.type);
}

// The gradient of a minimum or a maximum, which the rows that tie share.
template <class B>
Tensor scatter_rows_backward(Tensor gradient, Tensor src, Tensor out, Tensor index) {
  TrainingCall<B> call(src);
  require(out.dim() == 2, "out must be a matrix");
  const Rows rows = rows_by_key(call, index, src.size(0), out.size(0));
  return in_sum_type(call, [&]<class T>(T) {
    return spread<T>(
        call, rows,
        ExtremeGradient<T>{call.template features<T>(src, "src", kAny),
                           call.template features<T>(out, "out", rows.num_rows),
                           call.template features<T>(gradient, "gradient", rows.num_rows)});
  });
}

// The gradient of a sum or, with the counts, of a mean.
template <class B>
Tensor gather_rows(Tensor x, Tensor index, MaybeTensor counts) {
  TrainingCall<B> call(x);
  const int64_t size = x.size(0);
  const int64_t* keys = call.template indices<int64_t>(index, "index", {kAny}, size);
  return in_sum_type(call, [&]<class T>(T) {
    const Gather<T> kernel{{},
                           call.template features<T>(x, "x", size),
                           keys,
                           call.template input<int64_t>(counts, "counts", {size}),
                           size};
    return call.reduce(kernel, index.numel(), 0);
  });
}

template <class B>
Tensor softmax_rows(Tensor src, Tensor index, int64_t size) {
  TrainingCall<B> call(src);
  const Rows rows = rows_by_key(call, index, src.size(0), size);
  return in_sum_type(call, [&]<class T>(T) {
    const Tensor highest = scatter_as<T>(call, src, rows, ScatterKind::kMax);
    return spread<T>(call, rows,
                     Softmax<T>{call.template features<T>(src, "src", kAny),
                                call.template features<T>(highest, "highest", size)});
  });
}

template <class B>
Tensor softmax_rows_backward(Tensor gradient, Tensor out, Tensor index, int64_t size) {
  TrainingCall<B> call(out);
  const Rows rows = rows_by_key(call, index, out.size(0), size);
  return in_sum_type(call, [&]<class T>(T) {
    return spread<T>(
        call, rows,
        SoftmaxGradient<T>{call.template features<T>(out, "out", kAny),
                           call.template features<T>(gradient, "gradient", rows.num_slots)});
  });
}

}  // namespace relcore
