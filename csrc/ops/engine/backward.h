// A whole layer's backward pass in one call.
//
// What a value's readers send back is only noted. When its own step comes, one kernel adds it all
// up, transposed relations included.
#pragma once

#include "ops/engine/sums.h"

namespace relcore {
namespace engine {

class Backward {
 public:
  Backward(Program& program, const Shape& wanted)
      : program_(program),
        first_step_(static_cast<int>(program.tensors.size())),
        arriving_(program.values.size()),
        through_statistics_(program.values.size()),
        is_wanted_(program.values.size(), true),
        of_tensor_(first_step_) {
    std::fill_n(is_wanted_.begin(), first_step_, false);
    for (const int64_t slot : wanted) {
      require(slot >= 0 && slot < first_step_ && program.tensors[slot] && !is_wanted_[slot],
              "wanted must name distinct tensors");
      is_wanted_[slot] = true;
    }
  }

  void run(const Tensor& gradient) {
    arriving_.back().push_back({Array<float>(gradient), nullptr, {}});
    for (int v = static_cast<int>(arriving_.size()); v-- > first_step_;) {
      if (arriving_[v].empty()) continue;
      const Array<float> total = gathered(v);
      std::visit([&](const auto& step) { pull(step, v, total); }, program_.steps[v - first_step_]);
    }
  }

  Tensor of_tensor(int slot) {
    if (arriving_[slot].empty()) {
      return of_tensor_[slot] ? of_tensor_[slot]->tensor
                              : program_.filled<float>(shape_of(*program_.tensors[slot]), 0).tensor;
    }
    if (of_tensor_[slot]) arriving_[slot].push_back({*of_tensor_[slot], nullptr, {}});
    return gathered(slot, false).tensor;
  }

 private:
  struct Arrival {
    Array<float> rows;
    const float* factor;
    Matrix matrix;
  };

  Array<float> fresh(int v) {
    return program_.fresh<float>({program_.num_rows, program_.values[v].width});
  }

  Array<float> gathered(int v, bool may_share = true) {
    std::vector<Arrival> list = std::move(arriving_[v]);
    const Arrival& first = list[0];
    const bool is_whole = list.size() == 1 && !first.factor && first.matrix.is_identity();
    if (is_whole && (may_share || first.rows.data == exclusive_[v])) return first.rows;
    do {
      std::vector<Part> parts;
      const size_t left = list.size() - smaller<size_t>(list.size(), kMaxSummands);
      for (size_t k = left; k < list.size(); ++k)
        parts.push_back(
            {{list[k].rows.data, program_.values[v].width}, list[k].factor, list[k].matrix});
      const Array<float> sum = fresh(v);
      add_up(program_, {parts.data(), parts.data() + parts.size()}, program_.values[v].width,
             sum.data);
      list.erase(list.begin() + left, list.end());
      list.push_back({sum, nullptr, {}});
    } while (list.size() > 1);
    return list[0].rows;
  }

  // Rows for a kernel to fill, or null where nobody wants them.
  float* target(int v) {
    if (v == kNone || !is_wanted_[v]) return nullptr;
    arriving_[v].push_back({fresh(v), nullptr, {}});
    return exclusive_[v] = arriving_[v].back().rows.data;
  }

  bool wants(int slot) const { return slot != kNone && is_wanted_[slot]; }

  // The caller must write all of it.
  dense::Target parameter(int slot) {
    if (!wants(slot)) return {};
    const bool adds = of_tensor_[slot].has_value();
    if (!adds) of_tensor_[slot] = program_.fresh<float>(shape_of(*program_.tensors[slot]));
    return {of_tensor_[slot]->data, adds};
  }

  dense::Shares allocated(dense::Shares shares, Tensors& kept) {
    shares.data = program_.scratch_for<double>(shares.size(), kept);
    return shares;
  }

  void pull(const Sum& step, int, const Array<float>& gradient) {
    for (const Summand& each : step.summands) {
      if (is_wanted_[each.value])
        arriving_[each.value].push_back(
            {gradient, program_.floats(each.factor, 1), each.matrix.transposed()});
      if (!wants(each.factor)) continue;
      Tensors kept;
      const dense::Shares shares =
          allocated({nullptr, program_.product_parts(gradient.size)}, kept);
      program_.inner_product(gradient.data, program_.values[each.value].rows(), program_.num_rows,
                             shares);
      program_.total(dense::GradientTotal{shares, parameter(each.factor)});
    }
  }

  void pull(const SharedRelu& step, int v, const Array<float>& gradient) {
    float* of_sender = target(step.sender);
    shared_backward(program_, step, program_.values[v].width, gradient.data, of_sender,
                    target(step.shared));
  }

  void pull(const Stage& step, int v, const Array<float>& gradient) {
    const dense::Stage& kernel = step.kernel;
    const int64_t groups = kernel.num_groups(), parts = program_.parts(kernel);
    Tensors kept;
    std::vector<dense::InputGradient> inputs(step.sources.size());
    for (size_t k = 0; k < inputs.size(); ++k) {
      const Stage::Source& source = step.sources[k];
      const int64_t width = kernel.inputs[k].raw.width;
      inputs[k].rows = target(source.value);
      if (source.is_normed) inputs[k].norm = allocated({nullptr, parts, groups, 2, width}, kept);
      if (wants(source.factor))
        inputs[k].factor = allocated({nullptr, program_.factor_parts(kernel)}, kept);
      if (wants(step.weight) && !kernel.inputs[k].is_added) {
        inputs[k].weight = program_.weight_shares(kernel, width);
        inputs[k].weight.data = program_.scratch_for<float>(inputs[k].weight.size(), kept);
      }
    }
    dense::Shares bias{nullptr, parts, groups, 1, kernel.width};
    if (wants(step.bias)) bias = allocated(bias, kept);
    const auto& statistics = through_statistics_[v];
    program_.backward(
        kernel, {gradient.data, program_.values[v].data, statistics ? statistics->data : nullptr},
        inputs, bias);

    const dense::Target of_weight = parameter(step.weight);
    for (size_t k = 0; k < inputs.size(); ++k) {
      const dense::Input& input = kernel.inputs[k];
      if (inputs[k].norm.data) through_norms(step.sources[k].value, inputs[k].norm);
      if (inputs[k].factor.data)
        program_.total(dense::GradientTotal{inputs[k].factor, parameter(step.sources[k].factor)});
      if (inputs[k].weight.data) {
        program_.total(dense::WeightTotal{inputs[k].weight, of_weight, kernel.mapped_width,
                                          input.first_column, input.raw.width});
      }
    }
    if (bias.data) {
      const dense::Shares all_groups{bias.data, parts, 1, 1, groups * kernel.width};
      program_.total(dense::GradientTotal{all_groups, parameter(step.bias)});
    }
  }

  void through_norms(int v, const dense::Shares& shares) {
    const Value& own = program_.values[v];
    const bool adds = through_statistics_[v].has_value();
    if (!adds) through_statistics_[v] = program_.fresh<float>({own.groups, 3, own.width});
    for (int64_t group = 0; group < own.groups; ++group) {
      const Norm& norm = std::get<Stage>(program_.steps[v - first_step_]).norms[group];
      program_.total(
          dense::NormGradientTotal{shares.of_group(group),
                                   own.affine + group * dense::kAffineRows * own.width,
                                   parameter(norm.weight),
                                   parameter(norm.bias),
                                   {through_statistics_[v]->data + 3 * group * own.width, adds}});
    }
  }

  Program& program_;
  const int first_step_;
  std::vector<std::vector<Arrival>> arriving_;
  std::vector<std::optional<Array<float>>> through_statistics_;  // as Upstream has them
  std::vector<bool> is_wanted_;
  std::vector<std::optional<Array<float>>> of_tensor_;
  std::map<int, float*> exclusive_;  // for a value, the last rows that were made for it alone
};

}  // namespace engine

// The gradients of the tensors in `wanted`. `out` is read only if the last step has a relu.
inline Tensors run_program_backward(Tensor gradient, Tensor out, Tensor workspace,
                                    MaybeTensors tensors, Shape code, std::vector<double> numbers,
                                    Shape wanted) {
  engine::Program program(tensors, code, numbers);
  const Shape shape{program.num_rows, program.out_width};
  const Tensor arriving = program.aligned(converted(gradient, ScalarType::Float));
  program.input<float>(arriving, "gradient", shape);
  program.place(
      const_cast<float*>(program.input<float>(workspace, "workspace", {program.workspace_size})),
      const_cast<float*>(program.input<float>(out, "out", shape)));
  engine::Backward backward(program, wanted);
  backward.run(arriving);
  Tensors gradients;
  for (const int64_t slot : wanted) gradients.push_back(backward.of_tensor(static_cast<int>(slot)));
  program.finish();
  return gradients;
}

}  // namespace relcore
