// The fused dense stage of solvers/dense/stage.h, in float32.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/call.h"
#include "solvers/dense/backward.h"
#include "solvers/dense/forward.h"

namespace relcore {

enum DenseFlag { kReluFirst = 1, kAdded = 2, kNeedsGradient = 4 };

class DenseCall : public Call<Cpu> {
 public:
  dense::Stage stage{};
  int64_t groups = 1;
  int parts = 1;
  std::vector<double> counts;  // of each group's rows, with their copies

  DenseCall(const Tensors& x, const MaybeTensors& affine, const MaybeTensors& reach,
            const MaybeTensors& epsilon, const Shape& flags, const MaybeTensor& weight,
            const MaybeTensor& bias_scale, bool relu, const MaybeTensor& group_offsets,
            const MaybeTensor& group_rows, const MaybeTensor& copies)
      : Call(anchor(x)) {
    require(affine.size() == x.size() && reach.size() == x.size() && epsilon.size() == x.size() &&
                flags.size() == x.size(),
            "the lists that describe the inputs must have the same length");
    require(!weight || weight->dim() >= 2, "weight must be a matrix, or one for each group");
    const int64_t n = stage.num_rows = x[0].size(0);
    require_entities(n);
    stage.width = weight ? weight->size(weight->dim() - 2) : x[0].size(1);
    stage.relu = relu;
    stage.bias_scale = input<float>(bias_scale, "bias_scale", {n});
    read_groups(group_offsets, group_rows);
    count_rows(copies);
    for (size_t k = 0; k < x.size(); ++k) {
      const bool is_added = flags[k] & kAdded;
      require(is_added || (weight && !epsilon[k]),
              "a mapped input needs a weight and takes no epsilon");
      const float* raw = input<float>(x[k], "x", {n, is_added ? stage.width : kAny});
      const int64_t width = x[k].size(1);
      stage.inputs.push_back(
          {raw, width, parameter(affine[k], "affine", dense::kAffineRows * width),
           input<float>(reach[k], "reach", {n}), parameter(epsilon[k], "epsilon", 1),
           (flags[k] & kReluFirst) != 0, is_added, stage.mapped_width});
      stage.mapped_width += is_added ? 0 : width;
    }
    if (weight && weight->size(weight->dim() - 1) != stage.mapped_width) {
      fail("this layer takes ", weight->size(weight->dim() - 1), " input channels, got ",
           stage.mapped_width);
    }
    stage.weight = parameter(weight, "weight", stage.width * stage.mapped_width);
    memory.admit(16.0 * (stage.width + 16) * (stage.mapped_width + 16 + dense::kTileRows) * groups,
                 "Use narrower layers", "Working space");
    parts = cpu::workers_for(n, 1 + (1 << 21) / ((stage.width + 16) * (stage.mapped_width + 16)));
  }

  // A tensor of any shape that holds `size` numbers for each group.
  const float* parameter(const MaybeTensor& tensor, const char* name, int64_t size) {
    if (!tensor) return nullptr;
    require(tensor->numel() == groups * size, name, " must hold ", groups * size, " numbers, got ",
            tensor->numel());
    return input<float>(*tensor, name, shape_of(*tensor));
  }

  // Runs make() over the tiles on every thread, and returns the shares in a fixed order.
  template <class Make>
  auto run(Make make) const {
    using Share = decltype(make());
    std::vector<std::unique_ptr<Share>> shares(parts);
    cpu::run_workers(parts, 0, [&](int part) {
      shares[part].reset(new Share(make()));
      stage.for_tiles(part, parts, *shares[part]);
    });
    return shares;
  }

  // One row has no variance, so such a group falls back on the running statistics.
  bool uses_batch_statistics(bool training, int64_t group) const {
    return training && counts[group] > 1;
  }

 private:
  static const Tensor& anchor(const Tensors& x) {
    require(!x.empty() && x[0].dim() == 2, "x must hold at least one matrix");
    return x[0];
  }

  void read_groups(const MaybeTensor& offsets, const MaybeTensor& members) {
    require(offsets.has_value() == members.has_value(),
            "group_offsets and group_rows come together");
    if (!offsets) return;
    stage.groups = rows(*offsets, *members, stage.num_rows);
    require(stage.groups.num_slots == stage.num_rows, "group_rows must list each of the ",
            stage.num_rows, " rows");
    groups = stage.groups.num_rows;
  }

  void count_rows(const MaybeTensor& copies) {
    stage.copies = input<float>(copies, "copies", {stage.num_rows});
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t size = stage.group_size(group), listed = copies ? size : 0;
      const Id* rows = stage.groups.offsets ? stage.groups[group].first : nullptr;
      double count = size - listed;
#pragma omp simd reduction(+ : count)
      for (int64_t i = 0; i < listed; ++i) count += stage.copies[rows ? rows[i] : i];
      counts.push_back(count);
    }
  }
};

// `norm` is empty, or holds the batch norm's weight, bias, running mean and running variance.
// The batch statistics count each row as often as `copies` says.
inline std::tuple<Tensor, Tensor> dense_stage(Tensors x, MaybeTensors affine, MaybeTensors reach,
                                              MaybeTensors epsilon, Shape flags, MaybeTensor weight,
                                              MaybeTensor bias, MaybeTensor bias_scale, bool relu,
                                              MaybeTensor group_offsets, MaybeTensor group_rows,
                                              Tensors norm, bool training, double momentum,
                                              double eps, MaybeTensor copies) {
  DenseCall call(x, affine, reach, epsilon, flags, weight, bias_scale, relu, group_offsets,
                 group_rows, copies);
  dense::Stage& stage = call.stage;
  const int64_t width = stage.width;
  stage.bias = call.parameter(bias, "bias", width);
  require(norm.empty() || norm.size() == 4, "norm must hold no tensors or four");
  float* numbers[4] = {};
  for (size_t i = 0; i < norm.size(); ++i) {
    require(norm[i].scalar_type() == ScalarType::Float && norm[i].is_contiguous(),
            "norm must hold contiguous float32 tensors");
    numbers[i] = const_cast<float*>(call.parameter(norm[i], "norm", width));
  }
  const auto [gamma, beta, running_mean, running_variance] = numbers;
  const auto raw = call.empty<float>({stage.num_rows, width});
  const auto shares =
      call.run([&] { return dense::Forward(stage, raw.data, training && !norm.empty()); });

  const auto out = call.empty<float>({norm.empty() ? 0 : call.groups, dense::kAffineRows, width});
  for (int64_t group = 0; group < call.groups && !norm.empty(); ++group) {
    const double n = call.counts[group];
    for (int64_t j = 0, channel = group * width; j < width; ++j, ++channel) {
      double mean = running_mean[channel], variance = running_variance[channel];
      if (call.uses_batch_statistics(training, group)) {
        double sum = 0, square = 0;
        for (const auto& share : shares)
          sum += share->sums[channel], square += share->squares[channel];
        mean = sum / n, variance = larger(square / n - mean * mean, 0.0);
        running_mean[channel] += momentum * (mean - running_mean[channel]);
        running_variance[channel] +=
            momentum * (variance * n / (n - 1) - running_variance[channel]);
      }
      float* column = &out[group * dense::kAffineRows * width + j];
      const double inverse = 1 / std::sqrt(variance + eps);
      column[dense::kCentre * width] = mean;
      column[dense::kScale * width] = gamma[channel] * inverse;
      column[dense::kShift * width] = beta[channel];
      column[dense::kInverseDeviation * width] = inverse;
    }
  }
  return {raw.tensor, out.tensor};
}

// Gathers the gradients that the shares summed, in the order that dense_stage_backward returns.
class DenseGradients {
 public:
  DenseGradients(DenseCall& call, const std::vector<std::unique_ptr<dense::Backward>>& shares)
      : call_(call), stage_(call.stage), shares_(shares) {}

  Tensor affine(size_t k) const {
    const dense::Input& input = stage_.inputs[k];
    const int64_t width = input.width;
    const auto out = call_.empty<float>({call_.groups, dense::kAffineRows, width});
    for (int64_t group = 0; group < call_.groups; ++group) {
      for (int64_t j = 0; j < width; ++j) {
        const int64_t at = group * dense::kAffineRows * width + j;
        const double sum = column(k, 3 * group * width + j);
        out[at + dense::kCentre * width] = -sum * input.affine[at + dense::kScale * width];
        out[at + dense::kScale * width] = column(k, (3 * group + 1) * width + j);
        out[at + dense::kShift * width] = sum;
        out[at + dense::kInverseDeviation * width] = 0;
      }
    }
    return out.tensor;
  }

  Tensor epsilon(size_t k) const {
    const auto out = call_.empty<float>({call_.groups});
    for (int64_t group = 0; group < call_.groups; ++group) {
      double sum = 0;
      for (int64_t j = 0; j < stage_.width; ++j)
        sum += column(k, (3 * group + 2) * stage_.width + j);
      out[group] = sum;
    }
    return out.tensor;
  }

  Tensor weight(const Shape& shape) const {
    const auto out = call_.empty<float>(shape);
    std::fill_n(out.data, out.size, 0.0f);
    for (size_t k = 0; k < stage_.inputs.size(); ++k) {
      const dense::Input& input = stage_.inputs[k];
      for (int64_t row = 0; row < call_.groups * stage_.width && !input.is_added; ++row) {
        float* __restrict to = &out[row * stage_.mapped_width + input.first_column];
        for (const auto& share : shares_) {
          const float* from = share->inputs[k].weight.get() + row * dense::padded(input.width);
          for (int64_t j = 0; j < input.width; ++j) to[j] += from[j];
        }
      }
    }
    return out.tensor;
  }

  Tensor bias(const Shape& shape) const {
    const auto out = call_.empty<float>(shape);
    for (int64_t j = 0; j < out.size; ++j) {
      double sum = 0;
      for (const auto& share : shares_) sum += share->bias[j];
      out[j] = sum;
    }
    return out.tensor;
  }

 private:
  double column(size_t k, int64_t at) const {
    double sum = 0;
    for (const auto& share : shares_) sum += share->inputs[k].columns[at];
    return sum;
  }

  DenseCall& call_;
  const dense::Stage& stage_;
  const std::vector<std::unique_ptr<dense::Backward>>& shares_;
};

// `norm` is empty, or holds the stage's own affine and its gradient. Returns the gradients of:
// the weight if given; the bias; the norm's weight and bias if given; then, for each input flagged
// kNeedsGradient, its x, its affine if given and its epsilon if given.
inline Tensors dense_stage_backward(Tensor gradient, Tensor raw, Tensors x, MaybeTensors affine,
                                    MaybeTensors reach, MaybeTensors epsilon, Shape flags,
                                    MaybeTensor weight, MaybeTensor bias_scale, bool relu,
                                    MaybeTensor group_offsets, MaybeTensor group_rows, Tensors norm,
                                    bool training, MaybeTensor copies) {
  DenseCall call(x, affine, reach, epsilon, flags, weight, bias_scale, relu, group_offsets,
                 group_rows, copies);
  const dense::Stage& stage = call.stage;
  const int64_t n = stage.num_rows, width = stage.width;
  const Shape per_channel = group_offsets ? Shape{call.groups, width} : Shape{width};
  dense::Upstream upstream{call.input<float>(gradient, "gradient", {n, width}),
                           call.input<float>(raw, "raw", {n, width}), nullptr};
  Tensors of_norm;
  std::vector<float> statistics(3 * call.groups * width);
  if (!norm.empty()) {
    require(norm.size() == 2, "norm must hold no tensors or two");
    const float* own = call.parameter(norm[0], "norm", dense::kAffineRows * width);
    const float* pulled = call.parameter(norm[1], "norm", dense::kAffineRows * width);
    const auto gamma = call.empty<float>(per_channel), beta = call.empty<float>(per_channel);
    for (int64_t group = 0; group < call.groups; ++group) {
      const double share = call.uses_batch_statistics(training, group) ? 1 / call.counts[group] : 0;
      for (int64_t j = 0; j < width; ++j) {
        const auto at = [&](int row) { return (group * dense::kAffineRows + row) * width + j; };
        const double inverse = own[at(dense::kInverseDeviation)],
                     of_scale = pulled[at(dense::kScale)];
        gamma[group * width + j] = of_scale * inverse;
        beta[group * width + j] = pulled[at(dense::kShift)];
        statistics[3 * group * width + j] = own[at(dense::kCentre)];
        statistics[(3 * group + 1) * width + j] = share * pulled[at(dense::kCentre)];
        statistics[(3 * group + 2) * width + j] =
            -share * of_scale * own[at(dense::kScale)] * inverse * inverse;
      }
    }
    upstream.through_statistics = statistics.data();
    of_norm = {gamma.tensor, beta.tensor};
  }

  MaybeTensors of_x(x.size());
  std::vector<float*> targets(x.size());
  for (size_t k = 0; k < x.size(); ++k) {
    if (!(flags[k] & kNeedsGradient)) continue;
    const auto target = call.empty<float>({n, stage.inputs[k].width});
    of_x[k] = target.tensor, targets[k] = target.data;
  }
  const auto shares = call.run([&] { return dense::Backward(stage, upstream, targets); });

  const DenseGradients gradients(call, shares);
  Tensors out;
  if (weight) out.push_back(gradients.weight(shape_of(*weight)));
  out.push_back(gradients.bias(per_channel));
  out.insert(out.end(), of_norm.begin(), of_norm.end());
  for (size_t k = 0; k < x.size(); ++k) {
    if (!of_x[k]) continue;
    out.push_back(*of_x[k]);
    if (affine[k]) out.push_back(gradients.affine(k));
    if (epsilon[k]) out.push_back(gradients.epsilon(k));
  }
  return out;
}

}  // namespace relcore
