// One thread's share of a stage's backward pass.
#pragma once

#include "solvers/dense/tiles.h"

namespace relcore::dense {

class Backward {
 public:
  Prefetcher ahead;

  Backward(const Stage& stage, Upstream upstream, const std::vector<InputGradient>& gradients,
           const Shares& bias, int part)
      : stage_(stage),
        upstream_(upstream),
        gradients_(gradients),
        bias_(bias),
        part_(part),
        stride_(padded(stage.width)),
        tile_(kTileRows * stride_),
        copies_(Buffer::zeros(kTileRows * widest_input(stage))),
        pulled_(kTileRows * widest_input(stage)) {
    clear(bias, part);
    ahead.add(upstream.gradient, stage.width);
    if (stage.relu || upstream.through_statistics) ahead.add(upstream.raw, stage.width);
    for (const Input& input : stage.inputs) {
      const InputGradient& own = gradients[weights_.size()];
      ahead.add(input.raw.data, input.raw.width), ahead.add(own.rows, input.raw.width);
      clear(own.norm, part), clear(own.factor, part);
      if (own.weight.data) std::fill(own.weight.at(part, 0), own.weight.at(part + 1, 0), 0.0f);
      weights_.emplace_back(input.is_added ? 0 : stage.width * padded(input.raw.width));
    }
  }

  void run(int64_t group, Span<const Id> rows) {
    if (group != std::exchange(group_, group)) split_weight();
    start(rows);
    for (size_t k = 0; k < gradients_.size(); ++k) {
      const Input& input = stage_.inputs[k];
      Reached reached(input, rows, tile_.get(), stride_);
      if (const WeightShares& weight = gradients_[k].weight; weight.data) {
        const int64_t columns = padded(input.raw.width);
        if (!input.is_plain() || columns != input.raw.width)
          reached.copy_into(copies_.get(), input, group);
        add_outer_products(reached.partners, reached.values, reached.count,
                           weight.at(part_, group * stage_.width), stage_.width, columns, ahead);
      }
      if (gradients_[k].rows || gradients_[k].factor.data) pull(k, reached, rows);
    }
  }

 private:
  void split_weight() {
    for (size_t k = 0; k < gradients_.size(); ++k) {
      const Input& input = stage_.inputs[k];
      if (input.is_added || !gradients_[k].rows) continue;
      for (int64_t j = 0; j < stage_.width; ++j) {
        const float* row = stage_.weight + (group_ * stage_.width + j) * stage_.mapped_width;
        float* to = weights_[k].get() + j * padded(input.raw.width);
        std::fill(std::copy_n(row + input.first_column, input.raw.width, to),
                  to + padded(input.raw.width), 0.0f);
      }
    }
  }

  // Puts the gradient of the sum before the relu into the tile.
  void start(Span<const Id> rows) {
    for_columns(stage_.width, [&]<class L>(L, int64_t column) {
      const Map map = stage_;
      const Upstream up = upstream_;
      const Arriving<L> arriving(map, up, group_, column);
      L sum = L::all(0);
      for (int64_t i = 0; i < rows.size(); ++i) {
        const int64_t place = rows[i] * map.width + column;
        L gradient = L::load(up.gradient + place);
        if (arriving.reads_raw)
          gradient = arriving.through(gradient, L::load(up.raw + place), map.copies_of(rows[i]));
        gradient.store(tile_.get() + i * stride_ + column);
        sum += map.times_bias_scale(gradient, rows[i]);
      }
      if (bias_.data) accumulate(bias_.at(part_, group_) + column, sum);
    });
  }

  void pull(size_t k, const Reached& reached, Span<const Id> rows) {
    const Input& input = stage_.inputs[k];
    const int64_t width = input.raw.width, columns = padded(width);
    float* gradient = gradients_[k].rows;
    if (gradient && reached.count < rows.size()) {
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
    const int64_t width = input.raw.width;
    const InputGradient& own = gradients_[k];
    for_columns(width, [&]<class L>(L, int64_t column) {
      const Reader<L> reader(input, group_, column);
      float* out = own.rows;
      Pulled<L> sums;
      for (int64_t i = 0; i < reached.count; ++i) {
        const Id row = reached.rows[i];
        const L gradient = reader.pull(L::load(of_value[i] + column), reader.stored(row), sums);
        if (out) gradient.store(out + row * width + column);
      }
      if (own.factor.data) own.factor.data[part_] += sums.with_value.sum();
      if (!own.norm.data) return;
      double* of_norm = own.norm.at(part_, group_) + column;
      accumulate(of_norm, sums.sum), accumulate(of_norm + width, sums.moment);
    });
  }

  const Stage& stage_;
  Upstream upstream_;
  const std::vector<InputGradient>& gradients_;
  const Shares& bias_;
  int part_;
  int64_t stride_, group_ = -1;
  Buffer tile_, copies_, pulled_;
  std::vector<Buffer> weights_;
};

}  // namespace relcore::dense
