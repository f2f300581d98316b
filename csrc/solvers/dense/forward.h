// One thread's share of a stage's forward pass.
#pragma once

#include "solvers/dense/stage.h"

namespace relcore::dense {

class Forward {
 public:
  std::vector<double> sums, squares;  // [groups, width], of this share's output
  Prefetcher ahead;

  Forward(const Stage& stage, float* out, bool measures)
      : sums(stage.num_groups() * stage.width),
        squares(sums.size()),
        stage_(stage),
        out_(out),
        measures_(measures),
        stride_(padded(stage.width)),
        weight_(Buffer::zeros(stage.mapped_width * stride_)),
        tile_(kTileRows * stride_),
        copies_(kTileRows * stage.widest_input()) {
    for (const Input& input : stage.inputs) ahead.add(input.raw, input.width);
    ahead.add(out, stage.width);
  }

  void run(int64_t group, Span<const Id> rows) {
    if (group != std::exchange(group_, group)) transpose_weight();
    bool is_started = false;
    for (const Input& input : stage_.inputs) {
      const bool overwrites = !is_started && !input.is_added && !input.reach;
      if (!is_started && !overwrites) std::fill_n(tile_.get(), rows.size() * stride_, 0.0f);
      is_started = true;
      Reached reached(input, rows, tile_.get(), stride_);
      if (input.is_added) {
        add(input, reached);
        continue;
      }
      if (!input.is_plain()) reached.copy_into(copies_.get(), input, group);
      rows_times(reached.values, reached.partners, reached.count,
                 weight_.get() + input.first_column * stride_, input.width, stride_, !overwrites,
                 ahead);
    }
    finish(rows);
  }

 private:
  void transpose_weight() {
    const int64_t depth = stage_.mapped_width, width = stage_.width;
    const float* weight = stage_.weight + group_ * width * depth;
    float* to = weight_.get();
    // Short runs on both sides, since a stride of a power of two maps to few cache sets.
    for (int64_t first = 0; first < width; first += 8) {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = first; j < smaller(first + 8, width); ++j)
          to[k * stride_ + j] = weight[j * depth + k];
      }
    }
  }

  void add(const Input& input, const Reached& reached) const {
    for_columns(input.width, [&, factor = input.factor]<class L>(L, int64_t column) {
      const Reader<L> reader(input, group_, column);
      for (int64_t i = 0; i < reached.count; ++i) {
        float* place = reached.partners[i] + column;
        (L::load(place) + reader.value(reached.rows[i]) * factor).store(place);
      }
    });
  }

  void finish(Span<const Id> rows) {
    const int64_t width = stage_.width;
    for_columns(width, [&]<class L>(L, int64_t column) {
      const int64_t channel = group_ * width + column;
      const L bias = stage_.bias ? L::load(stage_.bias + channel) : L::all(0);
      const float* bias_scale = stage_.bias_scale;
      const auto value = [=, tile = tile_.get() + column, stride = stride_,
                          relu = stage_.relu](int64_t i) {
        const L z = L::load(tile + i * stride) + (bias_scale ? bias * bias_scale[rows[i]] : bias);
        return relu ? z.relu() : z;
      };
      L total = L::all(0);
      double n = 0;
      for (int64_t i = 0; i < rows.size(); ++i) {
        const L y = value(i);
        y.store(out_ + rows[i] * width + column);
        total += y * stage_.copies_of(rows[i]), n += stage_.copies_of(rows[i]);
      }
      if (!measures_) return;
      // Sums about the tile's own mean keep their digits, also when one row dwarfs the others.
      const L pivot = total * static_cast<float>(n > 0 ? 1 / n : 0);
      L sum = L::all(0), square = sum;
      for (int64_t i = 0; i < rows.size(); ++i) {
        const L offset = L::load(out_ + rows[i] * width + column) - pivot;
        const L counted = offset * stage_.copies_of(rows[i]);
        sum += counted, square += counted * offset;
      }
      float pivots[L::kSize], firsts[L::kSize], seconds[L::kSize];
      pivot.store(pivots), sum.store(firsts), square.store(seconds);
      for (int j = 0; j < L::kSize; ++j) {
        const double p = pivots[j];
        sums[channel + j] += firsts[j] + n * p;
        squares[channel + j] += seconds[j] + p * (2.0 * firsts[j] + n * p);
      }
    });
  }

  const Stage& stage_;
  float* out_;
  bool measures_;
  int64_t stride_, group_ = -1;
  Buffer weight_, tile_, copies_;
};

}  // namespace relcore::dense
