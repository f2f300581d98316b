// One thread's share of a stage's backward pass.
#pragma once

#include "solvers/dense/stage.h"

namespace relcore::dense {

// The gradient of raw is `gradient` plus, through the batch statistics, a + b · (raw - centre)
// for each of the row's copies.
struct Upstream {
  const float* gradient;
  const float* raw;
  const float* through_statistics;  // centre, a and b as [groups, 3, width], or none
};

class Backward {
 public:
  struct InputSums {
    Buffer weight;                // [groups, width, padded input width]
    std::vector<double> columns;  // [groups, 3, input width]: Σ g, Σ g · centred, and the factor's
  };
  std::vector<InputSums> inputs;
  std::vector<double> bias;
  Prefetcher ahead;

  // input_gradients[k] is null where input k needs none.
  Backward(const Stage& stage, Upstream upstream, const std::vector<float*>& input_gradients)
      : bias(stage.num_groups() * stage.width),
        stage_(stage),
        upstream_(upstream),
        input_gradients_(input_gradients),
        stride_(padded(stage.width)),
        tile_(kTileRows * stride_),
        copies_(Buffer::zeros(kTileRows * stage.widest_input())),
        pulled_(kTileRows * stage.widest_input()) {
    ahead.add(upstream.gradient, stage.width);
    if (stage.relu || upstream.through_statistics) ahead.add(upstream.raw, stage.width);
    for (const Input& input : stage.inputs) {
      ahead.add(input.raw, input.width), ahead.add(input_gradients[inputs.size()], input.width);
      const int64_t size = input.is_added ? 0 : stage.width * padded(input.width);
      inputs.push_back({Buffer::zeros(stage.num_groups() * size),
                        std::vector<double>(stage.num_groups() * 3 * input.width)});
      weights_.emplace_back(size);
    }
  }

  void run(int64_t group, Span<const Id> rows) {
    if (group != std::exchange(group_, group)) split_weight();
    start(rows);
    for (size_t k = 0; k < inputs.size(); ++k) {
      const Input& input = stage_.inputs[k];
      Reached reached(input, rows, tile_.get(), stride_);
      if (!input.is_added) {
        const int64_t columns = padded(input.width);
        if (!input.is_plain() || columns != input.width)
          reached.copy_into(copies_.get(), input, group);
        add_outer_products(reached.partners, reached.values, reached.count,
                           inputs[k].weight.get() + group * stage_.width * columns, stage_.width,
                           columns, ahead);
      }
      if (input_gradients_[k]) pull(k, reached, rows);
    }
  }

 private:
  void split_weight() {
    for (size_t k = 0; k < inputs.size(); ++k) {
      const Input& input = stage_.inputs[k];
      if (input.is_added || !input_gradients_[k]) continue;
      for (int64_t j = 0; j < stage_.width; ++j) {
        const float* row = stage_.weight + (group_ * stage_.width + j) * stage_.mapped_width;
        float* to = weights_[k].get() + j * padded(input.width);
        std::fill(std::copy_n(row + input.first_column, input.width, to), to + padded(input.width),
                  0.0f);
      }
    }
  }

  // Puts the gradient of the sum before the relu into the tile.
  void start(Span<const Id> rows) {
    const int64_t width = stage_.width;
    for_columns(width, [&]<class L>(L, int64_t column) {
      const Upstream up = upstream_;
      const auto statistic = [&](int row) {
        return up.through_statistics
                   ? L::load(up.through_statistics + (3 * group_ + row) * width + column)
                   : L::all(0);
      };
      const L centre = statistic(0), a = statistic(1), b = statistic(2);
      const bool relu = stage_.relu, reads_raw = relu || up.through_statistics;
      L sum = L::all(0);
      for (int64_t i = 0; i < rows.size(); ++i) {
        L gradient = L::load(up.gradient + rows[i] * width + column);
        if (reads_raw) {
          const L raw = L::load(up.raw + rows[i] * width + column);
          gradient += (a + b * (raw - centre)) * stage_.copies_of(rows[i]);
          if (relu) gradient = gradient.where_positive(raw);
        }
        gradient.store(tile_.get() + i * stride_ + column);
        sum += stage_.bias_scale ? gradient * stage_.bias_scale[rows[i]] : gradient;
      }
      accumulate(&bias[group_ * width + column], sum);
    });
  }

  void pull(size_t k, const Reached& reached, Span<const Id> rows) {
    const Input& input = stage_.inputs[k];
    const int64_t width = input.width, columns = padded(width);
    float* gradient = input_gradients_[k];
    if (reached.count < rows.size()) {
      for_columns(width, [&]<class L>(L, int64_t column) {
        for (const Id row : rows) L::all(0).store(gradient + row * width + column);
      });
    }
    if (input.is_added) return through_reader(k, reached, reached.partners);
    const bool is_direct = input.is_plain() && columns == width;
    float* pulled[kTileRows];
    for (int64_t i = 0; i < reached.count; ++i) {
      pulled[i] = is_direct ? gradient + reached.rows[i] * width : pulled_.get() + i * columns;
    }
    rows_times(reached.partners, pulled, reached.count, weights_[k].get(), stage_.width, columns,
               false, ahead);
    if (!is_direct) through_reader(k, reached, pulled);
  }

  // From the gradient of an input's value to those of its raw rows, its affine and its factor.
  void through_reader(size_t k, const Reached& reached, const float* const* of_value) {
    const Input& input = stage_.inputs[k];
    const int64_t width = input.width;
    for_columns(width, [&, factor = input.factor]<class L>(L, int64_t column) {
      const Reader<L> reader(input, group_, column);
      float* out = input_gradients_[k] + column;
      L sum = L::all(0), moment = sum, with_value = sum;
      for (int64_t i = 0; i < reached.count; ++i) {
        const L centred = reader.centred(reached.rows[i]);
        const L value = centred * reader.scale + reader.shift;
        L g = L::load(of_value[i] + column);
        if (reader.relu) g = g.where_positive(value);
        with_value += g * value;
        g = g * factor;
        sum += g, moment += g * centred;
        (g * reader.scale).store(out + reached.rows[i] * width);
      }
      double* sums = &inputs[k].columns[3 * group_ * width + column];
      accumulate(sums, sum), accumulate(sums + width, moment),
          accumulate(sums + 2 * width, with_value);
    });
  }

  const Stage& stage_;
  Upstream upstream_;
  const std::vector<float*>& input_gradients_;
  int64_t stride_, group_ = -1;
  Buffer tile_, copies_, pulled_;
  std::vector<Buffer> weights_;
};

}  // namespace relcore::dense
