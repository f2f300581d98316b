// A whole layer's forward pass in one call.
#pragma once

#include "ops/host/engine/sums.h"
#include "solvers/dense/forward.h"

namespace relcore {
namespace engine {

template <class T>
T* statistic(const Tensors& statistics, int64_t place, int64_t size) {
  require(place < std::ssize(statistics), "statistics holds too few tensors");
  const Tensor& tensor = statistics[place];
  require(tensor.is_cpu() && tensor.scalar_type() == kScalarType<T> && tensor.is_contiguous() &&
              tensor.numel() == size,
          "statistics must hold each norm's mean and variance in float32, and its int64 count");
  return static_cast<T*>(tensor.data_ptr());
}

inline void stage_forward(Program& program, const Stage& step, const Value& own,
                          const Tensors& statistics) {
  const int64_t width = own.width;
  bool measures = false;
  for (int64_t group = 0; group < own.groups; ++group) measures |= step.measures(group);
  const auto shares = program.run_shares(
      step.kernel, [&] { return dense::Forward(step.kernel, own.data, measures); });
  for (int64_t group = 0; group < own.groups; ++group) {
    const Norm& norm = step.norms[group];
    const float *gamma = program.floats(norm.weight, width),
                *beta = program.floats(norm.bias, width);
    float* running_mean = statistic<float>(statistics, norm.statistics, width);
    float* running_variance = statistic<float>(statistics, norm.statistics + 1, width);
    int64_t& batches = *statistic<int64_t>(statistics, norm.statistics + 2, 1);
    if (step.measures(group) && batches < INT64_MAX) ++batches;
    const double n = step.counts[group],
                 momentum = norm.momentum < 0 ? 1.0 / larger<int64_t>(batches, 1) : norm.momentum;
    for (int64_t j = 0; j < width; ++j) {
      double mean = running_mean[j], variance = running_variance[j];
      if (step.measures(group)) {
        double sum = 0, square = 0;
        for (const auto& share : shares)
          sum += share->sums[group * width + j], square += share->squares[group * width + j];
        mean = sum / n, variance = larger(square / n - mean * mean, 0.0);
        running_mean[j] += momentum * (mean - running_mean[j]);
        running_variance[j] += momentum * (variance * n / (n - 1) - running_variance[j]);
      }
      float* column = own.affine + group * dense::kAffineRows * width + j;
      const double inverse = 1 / std::sqrt(variance + norm.eps);
      column[dense::kCentre * width] = mean;
      column[dense::kScale * width] = gamma[j] * inverse;
      column[dense::kShift * width] = beta[j];
      column[dense::kInverseDeviation * width] = inverse;
    }
  }
}

}  // namespace engine

// The output, and the workspace with all other steps' results. It updates the norms' statistics.
inline std::tuple<Tensor, Tensor> run_program(MaybeTensors tensors, Shape code,
                                              std::vector<double> numbers, Tensors statistics) {
  using namespace engine;
  Program program(tensors, code, numbers);
  const auto out = program.empty<float>({program.num_rows, program.out_width});
  const auto workspace = program.empty<float>({program.workspace_size});
  program.place(workspace.data, out.data);
  const Value* own = &program.values[tensors.size()];
  for (const Program::Step& step : program.steps) {
    if (const Sum* sum = std::get_if<Sum>(&step)) {
      std::vector<Part> parts;
      for (const Summand& each : sum->summands)
        parts.push_back(
            {program.values[each.value].data, program.factor(each.factor), each.matrix});
      add_up(program, {parts.data(), parts.data() + parts.size()}, own->width, own->data);
    } else if (const Stage* stage = std::get_if<Stage>(&step)) {
      stage_forward(program, *stage, *own, statistics);
    } else {
      shared_forward(program, std::get<SharedRelu>(step), own->width, own->data);
    }
    ++own;
  }
  return {out.tensor, workspace.tensor};
}

}  // namespace relcore
