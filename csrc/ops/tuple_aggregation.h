// Aggregation over listed tuples of any arity, with any reduction and activation.
#pragma once

#include "kernels/aggregation/tuples.h"
#include "ops/aggregation.h"

namespace relcore {

// x[j] is read at row positions[j] of index. Row 0 of index receives. Each position may have
// its own number of entities.
struct TupleArguments {
  Tensors x;
  Shape positions;
  Tensor index;
  MaybeTensor weight;

  const Tensor& anchor() const {
    require(!x.empty() && positions.size() == x.size(),
            "x and positions must have the same, positive length");
    return x[0];
  }

  template <class B>
  Position position(Call<B>& call, const Id* ids, int64_t j, int64_t bound) const {
    require<std::out_of_range>(j >= 0 && j < index.size(0), "position ", j,
                               " is out of range for arity ", index.size(0));
    return {call.in_range(ids + j * index.size(1), index.size(1), "index", bound), bound};
  }

  template <class B>
  const Id* entities(Call<B>& call) const {
    return call.template input<Id>(index, "index", {kAny, kAny});
  }

  template <class T, class B, class Act>
  Messages<T, Act> messages(TrainingCall<B>& call, Act activation,
                            std::vector<TupleArgument<T>>& table) const {
    const Id* ids = entities(call);
    for (size_t j = 0; j < x.size(); ++j) {
      const auto rows = call.template features<T>(x[j], "x", kAny);
      table.push_back({rows, position(call, ids, positions[j], x[j].size(0))});
    }
    return {call.upload(table), static_cast<int>(x.size()),
            call.template input<T>(weight, "weight", {index.size(1)}), activation};
  }
};

struct TupleReduce {
  template <class B, class T, class Act>
  static Tensor run(TrainingCall<B>& call, Act activation, const TupleArguments& in,
                    const Tensor& offsets, const Tensor& order, Reduce reduce) {
    std::vector<TupleArgument<T>> table;
    const auto messages = in.messages<T>(call, activation, table);
    const Rows rows = call.rows(offsets, order, in.index.size(1));
    return call.reduce(TupleReduction<T, Act>{rows, messages, reduce, {}}, rows.num_rows,
                       rows.num_slots);
  }
};

// With a grouping, the gradient of that position's x. Without one, the gradient of the weights.
struct TupleBackward {
  template <class B, class T, class Act>
  static Tensor run(TrainingCall<B>& call, Act activation, const TupleArguments& in,
                    const MaybeTensor& gradient, const MaybeTensor& extreme,
                    const MaybeTensor& offsets, const MaybeTensor& order) {
    std::vector<TupleArgument<T>> table;
    const MaybeTensor& received = gradient ? gradient : extreme;
    const int64_t n = received && received->dim() ? received->size(0) : kMaxId;
    const TupleGradient<T, Act> term{in.messages<T>(call, activation, table),
                                     in.position(call, in.entities(call), 0, n),
                                     call.template features<T>(gradient, "gradient", n),
                                     call.template features<T>(extreme, "extreme", n)};
    require(offsets.has_value() == order.has_value(), "offsets and order come together");
    if (offsets) {
      const Rows rows = call.rows(*offsets, *order, in.index.size(1));
      return call.reduce(SumOver<T, TupleGradient<T, Act>>{{}, rows, term}, rows.num_rows,
                         rows.num_slots);
    }
    const auto out = call.template empty<T>({in.index.size(1)});
    T* data = out.data;
    call.for_each(
        out.size, [=] RELCORE_HD(int64_t tuple) { data[tuple] = term.of_weight(tuple); }, 1024);
    return converted(out.tensor, call.type);
  }
};

template <class B>
Tensor tuple_reduce(Tensors x, Shape positions, Tensor index, MaybeTensor weight, Tensor offsets,
                    Tensor order, int64_t reduce, int64_t activation) {
  require(reduce >= 0 && reduce < static_cast<int>(Reduce::kCount), "unknown reduction ", reduce);
  const TupleArguments in{x, positions, index, weight};
  TrainingCall<B> call(in.anchor());
  return with_activation<TupleReduce>(call, activation, in, offsets, order,
                                      static_cast<Reduce>(reduce));
}

template <class B>
Tensor tuple_reduce_backward(MaybeTensor gradient, MaybeTensor extreme, Tensors x, Shape positions,
                             Tensor index, MaybeTensor weight, MaybeTensor offsets,
                             MaybeTensor order, int64_t activation) {
  const TupleArguments in{x, positions, index, weight};
  TrainingCall<B> call(in.anchor());
  return with_activation<TupleBackward>(call, activation, in, gradient, extreme, offsets, order);
}

}  // namespace relcore
