// One thread's share of a stage's forward pass.
#pragma once

#include "solvers/dense/tiles.h"

namespace relcore::dense {

class Forward {
 public:
  Prefetcher ahead;

  Forward(const Stage& stage, float* out, const Shares& moments, int part)
      : stage_(stage),
        out_(out),
        moments_(moments),
        part_(part),
        stride_(padded(stage.width)),
        weight_(Buffer::zeros(stage.mapped_width * stride_)),
        tile_(kTileRows * stride_),
        copies_(kTileRows * widest_input(stage)) {
    clear(moments, part);
    for (const Input& input : stage.inputs) ahead.add(input.raw.data, input.raw.width);
    ahead.add(out, stage.width);
  }

  void run(int64_t group, Span<const Id> rows) {
    if (group != std::exchange(group_, group)) transpose_weight();
    bool is_started = false;
    for (const Input& input : stage_.inputs) {
      const bool overwrites = !is_started && !input.is_added && !input.live_rows;
      if (!is_started && !overwrites) std::fill_n(tile_.get(), rows.size() * stride_, 0.0f);
      is_started = true;
      Reached reached(input, rows, tile_.get(), stride_);
      if (input.is_added) {
        add(input, reached);
        continue;
      }
      if (!input.is_plain()) reached.copy_into(copies_.get(), input, group);
      rows_times(reached.values, reached.partners, reached.count,
                 weight_.get() + input.first_column * stride_, input.raw.width, stride_,
                 !overwrites, ahead);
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
    for_columns(input.raw.width, [&]<class L>(L, int64_t column) {
      const Reader<L> reader(input, group_, column);
      for (int64_t i = 0; i < reached.count; ++i) {
        float* place = reached.partners[i] + column;
        (L::load(place) + reader.value(reader.stored(reached.rows[i])) * reader.factor)
            .store(place);
      }
    });
  }

  void finish(Span<const Id> rows) {
    for_columns(stage_.width, [&]<class L>(L, int64_t column) {
      const Map map = stage_;
      const L bias = map.bias_at<L>(group_, column);
      const float* tile = tile_.get() + column;
      float* out = out_ + column;
      L total = L::all(0);
      double n = 0;
      for (int64_t i = 0; i < rows.size(); ++i) {
        const L y = map.finished(L::load(tile + i * stride_), bias, rows[i]);
        y.store(out + rows[i] * map.width);
        total += y * map.copies_of(rows[i]), n += map.copies_of(rows[i]);
      }
      if (!moments_.data) return;
      measure(
          static_cast<int>(rows.size()), [&](int i) { return L::load(out + rows[i] * map.width); },
          [&](int i) { return map.copies_of(rows[i]); }, total, n,
          moments_.at(part_, group_) + column, map.width);
    });
  }

  const Stage& stage_;
  float* out_;
  const Shares& moments_;
  int part_;
  int64_t stride_, group_ = -1;
  Buffer weight_, tile_, copies_;
};

}  // namespace relcore::dense
