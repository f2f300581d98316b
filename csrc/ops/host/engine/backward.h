// A whole layer's backward pass in one call.
//
// What a value's readers send back is only noted. When its own step comes, one kernel adds it all
// up, transposed relations included.
#pragma once

#include "ops/host/engine/sums.h"
#include "solvers/dense/backward.h"

namespace relcore {
namespace engine {

class Backward {
 public:
  Backward(Program& program, const Shape& wanted)
      : program_(program),
        first_step_(static_cast<int>(program.tensors.size())),
        arriving_(program.values.size()),
        of_affine_(program.values.size()),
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
    arriving_.back().push_back({Array<float>(gradient), 1, {}});
    for (int v = static_cast<int>(arriving_.size()); v-- > first_step_;) {
      if (arriving_[v].empty()) continue;
      const Array<float> total = gathered(v);
      std::visit([&](const auto& step) { pull(step, v, total); }, program_.steps[v - first_step_]);
    }
  }

  Tensor of_tensor(int slot) {
    if (arriving_[slot].empty()) return parameter(slot), of_tensor_[slot]->tensor;
    if (of_tensor_[slot]) arriving_[slot].push_back({*of_tensor_[slot], 1, {}});
    return gathered(slot, false).tensor;
  }

 private:
  struct Arrival {
    Array<float> rows;
    float factor;
    Matrix matrix;
  };

  Array<float> fresh(int v) {
    return program_.empty<float>({program_.num_rows, program_.values[v].width});
  }

  Array<float> gathered(int v, bool may_share = true) {
    std::vector<Arrival> list = std::move(arriving_[v]);
    const Arrival& first = list[0];
    const bool is_whole = list.size() == 1 && first.factor == 1 && !first.matrix.rows.offsets;
    if (is_whole && (may_share || first.rows.data == exclusive_[v])) return first.rows;
    do {
      std::vector<Part> parts;
      const size_t left = list.size() - smaller<size_t>(list.size(), kMaxSummands);
      for (size_t k = left; k < list.size(); ++k)
        parts.push_back({list[k].rows.data, list[k].factor, list[k].matrix});
      const Array<float> sum = fresh(v);
      add_up(program_, {parts.data(), parts.data() + parts.size()}, program_.values[v].width,
             sum.data);
      list.erase(list.begin() + left, list.end());
      list.push_back({sum, 1, {}});
    } while (list.size() > 1);
    return list[0].rows;
  }

  // Rows for a kernel to fill, or null where nobody wants them.
  float* target(int v) {
    if (v == kNone || !is_wanted_[v]) return nullptr;
    arriving_[v].push_back({fresh(v), 1, {}});
    return exclusive_[v] = arriving_[v].back().rows.data;
  }

  // A tensor's gradient so far, or null.
  float* parameter(int slot) {
    if (slot == kNone || !is_wanted_[slot]) return nullptr;
    if (!of_tensor_[slot])
      of_tensor_[slot] = program_.filled<float>(shape_of(*program_.tensors[slot]), 0);
    return of_tensor_[slot]->data;
  }

  void pull(const Sum& step, int, const Array<float>& gradient) {
    for (const Summand& each : step.summands) {
      if (is_wanted_[each.value])
        arriving_[each.value].push_back(
            {gradient, program_.factor(each.factor), each.matrix.transposed()});
      if (float* of_factor = parameter(each.factor))
        *of_factor += inner_product(gradient.data, program_.values[each.value].data, gradient.size);
    }
  }

  void pull(const SharedRelu& step, int v, const Array<float>& gradient) {
    float* of_sender = target(step.sender);
    shared_backward(program_, step, program_.values[v].width, gradient.data, of_sender,
                    target(step.shared));
  }

  void pull(const Stage& step, int v, const Array<float>& gradient) {
    const dense::Stage& kernel = step.kernel;
    const Value& own = program_.values[v];
    const std::vector<float> statistics = through_norms(step, v);
    const dense::Upstream upstream{gradient.data, own.data,
                                   statistics.empty() ? nullptr : statistics.data()};
    std::vector<float*> targets;
    std::vector<Array<float>> unwanted;  // a factor's gradient comes with that of its rows
    for (const Stage::Source& source : step.sources) {
      targets.push_back(target(source.value));
      if (!targets.back() && parameter(source.factor))
        targets.back() = unwanted.emplace_back(fresh(source.value)).data;
    }
    const auto shares =
        program_.run_shares(kernel, [&] { return dense::Backward(kernel, upstream, targets); });
    const int64_t groups = kernel.num_groups(), channels = groups * own.width;
    for (const auto& share : shares) {
      if (float* of_bias = parameter(step.bias)) {
        for (int64_t j = 0; j < channels; ++j) of_bias[j] += share->bias[j];
      }
      for (size_t k = 0; k < step.sources.size(); ++k) add_share(step, k, share->inputs[k]);
    }
  }

  void add_share(const Stage& step, size_t k, const dense::Backward::InputSums& sums) {
    const dense::Input& input = step.kernel.inputs[k];
    const int64_t groups = step.kernel.num_groups(), width = input.width;
    float* of_weight = input.is_added ? nullptr : parameter(step.weight);
    for (int64_t row = 0; of_weight && row < groups * step.kernel.width; ++row) {
      float* __restrict to = of_weight + row * step.kernel.mapped_width + input.first_column;
      const float* from = sums.weight.get() + row * dense::padded(width);
      for (int64_t j = 0; j < width; ++j) to[j] += from[j];
    }
    if (float* of_factor = parameter(step.sources[k].factor)) {
      double sum = 0;
      for (int64_t group = 0; group < groups; ++group) {
        for (int64_t j = 0; j < width; ++j) sum += sums.columns[(3 * group + 2) * width + j];
      }
      *of_factor += sum;
    }
    if (!step.sources[k].is_normed) return;
    std::vector<double>& of_affine = of_affine_[step.sources[k].value];
    of_affine.resize(sums.columns.size());
    for (size_t i = 0; i < of_affine.size(); ++i) of_affine[i] += sums.columns[i];
  }

  // Adds the gradients of the norms' parameters, and returns Upstream's through_statistics.
  std::vector<float> through_norms(const Stage& step, int v) {
    const std::vector<double>& pulled = of_affine_[v];
    const int64_t width = program_.values[v].width;
    std::vector<float> statistics(pulled.size());
    for (size_t group = 0; group < step.norms.size() && !pulled.empty(); ++group) {
      const float* affine = program_.values[v].affine + group * dense::kAffineRows * width;
      float *of_gamma = parameter(step.norms[group].weight),
            *of_beta = parameter(step.norms[group].bias);
      const double share = step.measures(group) ? 1 / step.counts[group] : 0;
      for (int64_t j = 0, at = 3 * group * width; j < width; ++j, ++at) {
        const double inverse = affine[dense::kInverseDeviation * width + j],
                     scale = affine[dense::kScale * width + j];
        const double sum = pulled[at], moment = pulled[at + width];
        if (of_gamma) of_gamma[j] += moment * inverse;
        if (of_beta) of_beta[j] += sum;
        statistics[at] = affine[dense::kCentre * width + j];
        statistics[at + width] = -share * sum * scale;
        statistics[at + 2 * width] = -share * moment * scale * inverse * inverse;
      }
    }
    return statistics;
  }

  static double inner_product(const float* a, const float* b, int64_t size) {
    std::vector<double> sums(cpu::workers_for(size, 1 << 15));
    cpu::for_parts(static_cast<int>(sums.size()), size, [&](int part, int64_t first, int64_t last) {
      double total = 0;
      for (; first < last; first += 1024) {
        float sum = 0;
        const int64_t end = smaller(last, first + 1024);
#pragma omp simd reduction(+ : sum)
        for (int64_t i = first; i < end; ++i) sum += a[i] * b[i];
        total += sum;
      }
      sums[part] = total;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  Program& program_;
  const int first_step_;
  std::vector<std::vector<Arrival>> arriving_;
  std::vector<std::vector<double>> of_affine_;  // [groups, 3, width], as InputSums has them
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
  const Tensor arriving = converted(gradient, ScalarType::Float);
  program.input<float>(arriving, "gradient", shape);
  program.place(
      const_cast<float*>(program.input<float>(workspace, "workspace", {program.workspace_size})),
      const_cast<float*>(program.input<float>(out, "out", shape)));
  engine::Backward backward(program, wanted);
  backward.run(arriving);
  Tensors gradients;
  for (const int64_t slot : wanted) gradients.push_back(backward.of_tensor(static_cast<int>(slot)));
  return gradients;
}

}  // namespace relcore
