// The engine's sparse steps, on the kernels that the aggregation ops use.
#pragma once

#include "kernels/aggregation/activation.h"
#include "kernels/aggregation/linear.h"
#include "kernels/aggregation/shared.h"
#include "ops/host/engine/program.h"

namespace relcore::engine {

// Rows times a matrix or, where that has no rows, times a number.
struct Part {
  const float* x;
  float factor;
  Matrix matrix;
};

struct PartSum : Summing<float> {
  LinearTerm<float> terms[kMaxSummands];
  Features<const float> own[kMaxSummands];
  float factors[kMaxSummands];
  int num_terms = 0, num_own = 0;

  int64_t length(int64_t row) const {
    int64_t slots = 0;
    for (int k = 0; k < num_terms; ++k) slots += terms[k].rows.size(row);
    return slots;
  }

  template <class L>
  L partial(int64_t row, int first, int step, int64_t channel) const {
    L sum = L::all(0);
    for (int k = 0; k < num_terms; ++k) sum += terms[k].sum<L>(row, first, step, channel);
    for (int k = 0; k < num_own && first == 0; ++k)
      sum += own[k].load<L>(row, channel) * factors[k];
    return sum;
  }
};

// Its totals last as long as `kept`.
template <class Value>
Others<float, Value> totalled(Program& program, const Rows& members, const Value& value,
                              int64_t width, Tensors& kept) {
  const auto totals = program.empty<float>({2 * members.num_rows, width});
  kept.push_back(totals.tensor);
  const Others<float, Value> others{members, value, {totals.data, width}};
  program.reduce_rows(others, members.num_rows, width, members.num_slots);
  return others;
}

inline void add_up(Program& program, Span<const Part> parts, int64_t width, float* out) {
  PartSum kernel{};
  kernel.out = {out, width};
  Tensors kept;
  int64_t slots = 0;
  for (const auto& [x, factor, matrix] : parts) {
    slots += matrix.rows.offsets ? matrix.rows.num_slots : program.num_rows;
    if (!matrix.rows.offsets) {
      kernel.own[kernel.num_own] = {x, width}, kernel.factors[kernel.num_own++] = factor;
      continue;
    }
    const ScaledRow<float> value{{x, width}, matrix.column_scale};
    kernel.terms[kernel.num_terms++] = {matrix.rows,
                                        matrix.is_factored
                                            ? totalled(program, matrix.back, value, width, kept)
                                            : Others<float, ScaledRow<float>>{{}, value, {}},
                                        matrix.weight, matrix.row_scale};
  }
  program.reduce_rows(kernel, program.num_rows, width, slots);
}

using ReluMessage = SharedMessage<float, SimpleActivation>;

inline ReluMessage message_of(const Program& program, const SharedRelu& step, int64_t width) {
  return {{program.values[step.sender].data, width},
          {step.shared == kNone ? nullptr : program.values[step.shared].data, width},
          {Activation::kRelu}};
}

// One listed tuple's message or, with a gradient, what it sends back.
struct ListedRelu {
  ReluMessage message;
  const Id* tuples;
  int64_t count;
  Features<const float> gradient;

  template <class L>
  L at(int64_t, int64_t tuple, int64_t channel) const {
    const Id shared = message.shared.data ? tuples[2 * count + tuple] : 0;
    const L input = message.input<L>(tuples[count + tuple], shared, channel);
    return gradient.data ? gradient.load<L>(tuples[tuple], channel).where_positive(input)
                         : input.relu();
  }
};

inline void listed_relu(Program& program, const SharedRelu& step, int position, int64_t width,
                        const float* gradient, float* out) {
  const ListedRelu term{
      message_of(program, step, width), step.tuples, step.count, {gradient, width}};
  if (out)
    program.reduce_rows(SumOver<float, ListedRelu>{{{out, width}}, step.rows[position], term},
                        program.num_rows, width, step.count);
}

inline void shared_forward(Program& program, const SharedRelu& step, int64_t width, float* out) {
  if (!step.is_factored) return listed_relu(program, step, 0, width, nullptr, out);
  using Arrival = SharedArrival<float, SimpleActivation>;
  Tensors kept;
  const Rows& groups = step.rows[0];
  const Arrival arrival{
      totalled(program, step.rows[1], message_of(program, step, width), width, kept)};
  program.reduce_rows(SumOver<float, Arrival>{{{out, width}}, groups, arrival}, program.num_rows,
                      width, groups.num_slots);
}

// Either result may be null.
inline void shared_backward(Program& program, const SharedRelu& step, int64_t width,
                            const float* gradient, float* of_sender, float* of_shared) {
  if (!step.is_factored) {
    listed_relu(program, step, 1, width, gradient, of_sender);
    return listed_relu(program, step, 2, width, gradient, of_shared);
  }
  using Gradient = SharedGradient<float, SimpleActivation>;
  Tensors kept;
  const Rows &groups = step.rows[0], &members = step.rows[1];
  Gradient term{message_of(program, step, width),
                totalled(program, members, ScaledRow<float>{{gradient, width}}, width, kept),
                false};
  for (float* out : {of_sender, of_shared}) {
    const Rows& rows = term.rows_are_groups ? members : groups;
    if (out)
      program.reduce_rows(SumOver<float, Gradient>{{{out, width}}, rows, term}, program.num_rows,
                          width, rows.num_slots);
    term.rows_are_groups = true;
  }
}

}  // namespace relcore::engine
