// The engine's sparse steps, on the kernels that the aggregation ops use.
#pragma once

#include "ops/engine/program.h"

namespace relcore::engine {

// Rows times a matrix or a number.
struct Part {
  Features<const float> x;
  const float* factor;
  Matrix matrix;
};

// Its totals last as long as `kept`.
template <class Value>
Others<float, Value> totalled(Program& program, const Rows& members, const Value& value,
                              int64_t width, Tensors& kept) {
  float* totals = program.scratch_for<float>(2 * members.num_rows * width, kept);
  const Others<float, Value> others{members, value, {totals, width}};
  program.reduce(others, members.num_rows, width, members.num_slots);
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
      kernel.own[kernel.num_own] = {x, matrix.diagonal()};
      kernel.factors[kernel.num_own++] = factor;
      continue;
    }
    LinearTerm<float>& term = kernel.terms[kernel.num_terms++];
    term.rows = matrix.rows, term.weight = matrix.weight, term.row_scale = matrix.row_scale;
    term.source.value = {x, matrix.column_scale};
    if (matrix.is_factored)
      term.source = totalled(program, matrix.back, term.source.value, width, kept);
  }
  program.reduce(kernel, program.num_rows, width, slots);
}

inline ReluMessage message_of(const Program& program, const SharedRelu& step) {
  ReluMessage message{program.values[step.sender].rows(), {}, {Activation::kRelu}};
  if (step.shared != kNone) message.shared = program.values[step.shared].rows();
  return message;
}

// Does nothing where `out` is null.
template <class Term>
void sum_over(Program& program, const Rows& rows, const Term& term, int64_t width, float* out) {
  SumOver<float, Term> kernel{{}, rows, term};
  kernel.out = {out, width};
  if (out) program.reduce(kernel, program.num_rows, width, rows.num_slots);
}

inline void listed_relu(Program& program, const SharedRelu& step, int position, int64_t width,
                        const float* gradient, float* out) {
  const ListedRelu term{
      message_of(program, step), step.tuples, step.count, program.num_rows, {gradient, width}};
  sum_over(program, step.rows[position], term, width, out);
}

inline void shared_forward(Program& program, const SharedRelu& step, int64_t width, float* out) {
  if (!step.is_factored) return listed_relu(program, step, 0, width, nullptr, out);
  Tensors kept;
  const ReluArrival term{totalled(program, step.rows[1], message_of(program, step), width, kept)};
  sum_over(program, step.rows[0], term, width, out);
}

// Either result may be null.
inline void shared_backward(Program& program, const SharedRelu& step, int64_t width,
                            const float* gradient, float* of_sender, float* of_shared) {
  if (!step.is_factored) {
    listed_relu(program, step, 1, width, gradient, of_sender);
    return listed_relu(program, step, 2, width, gradient, of_shared);
  }
  Tensors kept;
  const Rows &groups = step.rows[0], &members = step.rows[1];
  const ScaledRow<float> arriving{{gradient, width}};
  ReluGradient term{message_of(program, step), totalled(program, members, arriving, width, kept),
                    false};
  sum_over(program, groups, term, width, of_sender);
  term.rows_are_groups = true;
  sum_over(program, members, term, width, of_shared);
}

}  // namespace relcore::engine
