// A whole layer's forward pass in one call.
#pragma once

#include "ops/engine/sums.h"

namespace relcore {
namespace engine {

template <class T>
T* statistic(const Program& program, const Tensors& statistics, int64_t place, int64_t size) {
  require(place < std::ssize(statistics), "statistics holds too few tensors");
  const Tensor& tensor = statistics[place];
  require(program.holds(tensor) && tensor.scalar_type() == kScalarType<T> &&
              tensor.is_contiguous() && tensor.numel() == size,
          "statistics must hold each norm's mean and variance in float32, and its int64 count, on "
          "the input's device");
  return static_cast<T*>(tensor.data_ptr());
}

inline void stage_forward(Program& program, const Stage& step, const Value& own,
                          const Tensors& statistics) {
  const int64_t width = own.width;
  Tensors kept;
  dense::Shares moments{nullptr, program.parts(step.kernel), own.groups, 3, width};
  if (std::any_of(step.norms.begin(), step.norms.end(), [](const Norm& n) { return n.training; }))
    moments.data = program.scratch_for<double>(moments.size(), kept);
  program.forward(step.kernel, own.data, moments);
  for (int64_t group = 0; group < own.groups && width > 0; ++group) {
    const Norm& norm = step.norms[group];
    float* affine = own.affine + group * dense::kAffineRows * width;
    int64_t* batches = statistic<int64_t>(program, statistics, norm.statistics + 2, 1);
    dense::Shares measured = moments.of_group(group);
    if (!norm.training) measured.parts = 0;
    program.total(dense::NormTotal{
        measured, program.floats(norm.weight, width), program.floats(norm.bias, width),
        statistic<float>(program, statistics, norm.statistics, width),
        statistic<float>(program, statistics, norm.statistics + 1, width), affine, batches,
        norm.momentum, norm.eps});
    if (norm.training) program.total(dense::BatchTotal{{}, affine, width, batches});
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
            {program.values[each.value].rows(), program.floats(each.factor, 1), each.matrix});
      add_up(program, {parts.data(), parts.data() + parts.size()}, own->width, own->data);
    } else if (const Stage* stage = std::get_if<Stage>(&step)) {
      stage_forward(program, *stage, *own, statistics);
    } else {
      shared_forward(program, std::get<SharedRelu>(step), own->width, own->data);
    }
    ++own;
  }
  program.finish();
  return {out.tensor, workspace.tensor};
}

}  // namespace relcore
