// Aggregation over listed tuples of any arity, with any reduction and activation.
#pragma once

#include "kernels/aggregation/tuples.h"
#include "ops/aggregation.h"

namespace relcore {

// x[j] is read at row positions[j] of index. Row 0 of index receives.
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
  int64_t num_entities() const { return x[0].size(0); }

  template <class T, class B, class Act>
  Messages<T, Act> messages(TrainingCall<B>& call, Act activation,
                            std::vector<TupleArgument<T>>& table) const {
    const int64_t n = num_entities();
    const Id* ids = call.template indices<Id>(index, "index", {kAny, kAny}, n);
    const int64_t tuples = index.size(1);
    for (size_t j = 0; j < x.size(); ++j) {
      require<std::out_of_range>(positions[j] >= 0 && positions[j] < index.size(0), "position ",
                                 positions[j], " is out of range for arity ", index.size(0));
      table.push_back({call.template features<T>(x[j], "x", n), ids + positions[j] * tuples});
    }
    return {call.upload(table),
            static_cast<int>(x.size()),
            n,
            ids,
            call.template input<T>(weight, "weight", {tuples}),
            activation};
  }

  template <class B>
  Rows grouping(Call<B>& call, const Tensor& offsets, const Tensor& order) const {
    require(offsets.numel() == num_entities() + 1, "x must have ", offsets.numel() - 1,
            " rows, as the relation has, got ", num_entities());
    return call.rows(offsets, order, index.size(1));
  }
};

struct TupleReduce {
  template <class B, class T, class Act>
  static Tensor run(TrainingCall<B>& call, Act activation, const TupleArguments& in,
                    const Tensor& offsets, const Tensor& order, Reduce reduce) {
    std::vector<TupleArgument<T>> table;
    const auto messages = in.messages<T>(call, activation, table);
    const Rows rows = in.grouping(call, offsets, order);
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
    const TupleGradient<T, Act> term{
        in.messages<T>(call, activation, table),
        call.template features<T>(gradient, "gradient", in.num_entities()),
        call.template features<T>(extreme, "extreme", in.num_entities())};
    require(offsets.has_value() == order.has_value(), "offsets and order come together");
    if (offsets) {
      const Rows rows = in.grouping(call, *offsets, *order);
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
