// Aggregation over linear and factored relations. Half types are summed in float32.
#pragma once

#include "kernels/aggregation/activation.h"
#include "kernels/aggregation/linear.h"
#include "kernels/aggregation/shared.h"
#include "ops/terms.h"

namespace relcore {

template <class B>
struct TrainingCall : Call<B> {
  const ScalarType type;
  const int64_t width;

  explicit TrainingCall(const Tensor& x)
      : Call<B>(x, Checks::kWithoutWaiting),
        type(x.scalar_type()),
        width(x.dim() == 2 ? x.size(1) : 0) {
    if (x.dim() != 2 || !is_floating(type)) fail("x must be a floating matrix, got ", describe(x));
  }

  template <class T>
  Features<const T> features(const MaybeTensor& x, const char* name, int64_t rows) {
    return x ? this->template matrix_of<T>(*x, name, rows, width) : Features<const T>{};
  }

  // Runs a reduction whose `out` is yet to be allocated, and returns that in the input's type.
  template <class Kernel>
  Tensor reduce(Kernel kernel, int64_t rows, int64_t slots) {
    using T = typename Kernel::Scalar;
    const Stored stored = this->template stored_as<T>(type);
    const Array<T> out(
        this->allocate({rows, width}, stored == Stored::kPlain ? kScalarType<T> : type));
    kernel.out = {out.data, width, stored};
    this->reduce_rows(kernel, rows, width, slots);
    return converted(out.tensor, type);
  }

  template <class T, class Value>
  Others<T, Value> totalled(const Rows& members, const Value& value) {
    T* totals = this->keep(this->template empty<T>({2 * members.num_rows, width}));
    const Others<T, Value> others{members, value, {totals, width}};
    this->reduce_rows(others, members.num_rows, width, members.num_slots);
    return others;
  }
};

// Calls Op::run<B, T>(call, activation, arguments...) with the right scalar and activation types.
template <class Op, class B, class... Arguments>
auto with_activation(TrainingCall<B>& call, int64_t code, const Arguments&... arguments) {
  require(code >= 0 && code < static_cast<int>(Activation::kCount), "unknown activation ", code);
  const Activation kind = static_cast<Activation>(code);
  const bool is_double = call.type == ScalarType::Double;
  if (kind <= Activation::kRelu) {
    const SimpleActivation simple{kind};
    return is_double ? Op::template run<B, double>(call, simple, arguments...)
                     : Op::template run<B, float>(call, simple, arguments...);
  }
  const CurvedActivation curved{kind};
  return is_double ? Op::template run<B, double>(call, curved, arguments...)
                   : Op::template run<B, float>(call, curved, arguments...);
}

constexpr int kMaxTerms = 8;

template <class T, int kCapacity, class B>
Tensor sum_terms(TrainingCall<B>& call, const Tensors& x, const TermLists& lists,
                 const MaybeTensors& epsilon) {
  LinearSum<T, kCapacity> kernel{};
  kernel.count = static_cast<int>(x.size());
  const int64_t num_rows = lists.num_rows();
  int64_t slots = 0;
  for (int k = 0; k < kernel.count; ++k) {
    LinearTerm<T>& term = kernel.terms[k];
    const auto source = call.template features<T>(x[k], "x", epsilon[k] ? num_rows : kAny);
    const int64_t num_columns = x[k].size(0);
    const auto [rows, members] = lists.matrix(call, k, num_columns);
    const ScaledRow<T> value{
        source, call.template input<T>(lists.column_scale[k], "column_scale", {num_columns})};
    term.rows = rows;
    term.weight = call.template input<T>(lists.weight[k], "weight", {rows.num_slots});
    term.row_scale = call.template input<T>(lists.row_scale[k], "row_scale", {num_rows});
    term.epsilon = call.template input<T>(epsilon[k], "epsilon", {1});
    term.source.value = value;
    if (members.offsets) term.source = call.template totalled<T>(members, value);
    slots += rows.num_slots;
  }
  return call.reduce(kernel, num_rows, slots);
}

template <class B>
Tensor linear_sum(Tensors x, Tensors offsets, Tensors columns, MaybeTensors member_offsets,
                  MaybeTensors member_columns, MaybeTensors weight, MaybeTensors row_scale,
                  MaybeTensors column_scale, MaybeTensors epsilon) {
  const TermLists lists{
      {offsets, columns, member_offsets, member_columns}, weight, row_scale, column_scale};
  require(lists.size() == x.size() && epsilon.size() == x.size() && x.size() <= kMaxTerms,
          "x and epsilon must have one entry for each of at most ", kMaxTerms, " terms");
  TrainingCall<B> call(x[0]);
  if (call.type == ScalarType::Double) return sum_terms<double, kMaxTerms>(call, x, lists, epsilon);
  return x.size() == 1 ? sum_terms<float, 1>(call, x, lists, epsilon)
                       : sum_terms<float, kMaxTerms>(call, x, lists, epsilon);
}

struct SharedArguments {
  Tensor sender;
  MaybeTensor shared;
  Tensor offsets, columns, member_offsets, member_columns;

  template <class B>
  std::pair<Rows, Rows> incidence(Call<B>& call) const {
    const int64_t n = sender.size(0);
    require(offsets.numel() == n + 1 && member_offsets.numel() == n + 1, "x must have ",
            offsets.numel() - 1, " rows, as the relation has, got ", n);
    return {call.rows(offsets, columns), call.rows(member_offsets, member_columns)};
  }

  template <class T, class B, class Act>
  SharedMessage<T, Act> message(TrainingCall<B>& call, Act activation) const {
    return {call.template features<T>(sender, "sender", kAny),
            call.template features<T>(shared, "shared", sender.size(0)), activation};
  }
};

struct SharedSum {
  template <class B, class T, class Act>
  static Tensor run(TrainingCall<B>& call, Act activation, const SharedArguments& in) {
    const auto [groups, members] = in.incidence(call);
    const SharedArrival<T, Act> arrival{
        call.template totalled<T>(members, in.message<T>(call, activation))};
    return call.reduce(SumOver<T, SharedArrival<T, Act>>{{}, groups, arrival}, groups.num_rows,
                       groups.num_slots);
  }
};

struct SharedSumBackward {
  template <class B, class T, class Act>
  static std::tuple<Tensor, Tensor> run(TrainingCall<B>& call, Act activation,
                                        const SharedArguments& in, const Tensor& gradient) {
    const auto [groups, members] = in.incidence(call);
    const int64_t n = groups.num_rows;
    const ScaledRow<T> arriving{call.template features<T>(gradient, "gradient", n)};
    SharedGradient<T, Act> term{in.message<T>(call, activation),
                                call.template totalled<T>(members, arriving), false};
    using Kernel = SumOver<T, SharedGradient<T, Act>>;
    const Tensor for_sender = call.reduce(Kernel{{}, groups, term}, n, groups.num_slots);
    term.rows_are_groups = true;
    return {for_sender,
            call.reduce(Kernel{{}, members, term}, in.shared ? n : 0, members.num_slots)};
  }
};

template <class B>
Tensor shared_sum(Tensor sender, MaybeTensor shared, Tensor offsets, Tensor columns,
                  Tensor member_offsets, Tensor member_columns, int64_t activation) {
  TrainingCall<B> call(sender);
  return with_activation<SharedSum>(
      call, activation,
      SharedArguments{sender, shared, offsets, columns, member_offsets, member_columns});
}

template <class B>
std::tuple<Tensor, Tensor> shared_sum_backward(Tensor gradient, Tensor sender, MaybeTensor shared,
                                               Tensor offsets, Tensor columns,
                                               Tensor member_offsets, Tensor member_columns,
                                               int64_t activation) {
  TrainingCall<B> call(sender);
  return with_activation<SharedSumBackward>(
      call, activation,
      SharedArguments{sender, shared, offsets, columns, member_offsets, member_columns}, gradient);
}

}  // namespace relcore
