// Runs a program's steps on a CPU: each at once, with every thread on a fixed part of the rows.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/call.h"
#include "solvers/dense/backward.h"
#include "solvers/dense/forward.h"

namespace relcore::engine {

class Runner : public Call<Cpu> {
 public:
  explicit Runner(const Tensor& x) : Call(x) {}

  template <class T>
  Array<T> fresh(const Shape& shape) {
    return empty<T>(shape);
  }

  template <class Kernel>
  void reduce(const Kernel& kernel, int64_t rows, int64_t width, int64_t slots) {
    reduce_rows(kernel, rows, width, slots);
  }

  // How a stage's sums are split.
  int64_t parts(const dense::Map& map) const {
    return cpu::workers_for(map.num_rows,
                            1 + (1 << 20) / ((map.width + 16) * (map.mapped_width + 16)));
  }
  int64_t factor_parts(const dense::Map& map) const { return parts(map); }
  dense::WeightShares weight_shares(const dense::Map& map, int64_t width) const {
    return {nullptr, parts(map), map.num_groups() * map.width, dense::padded(width)};
  }
  int64_t product_parts(int64_t size) const { return cpu::workers_for(size, 1 << 15); }

  void forward(const dense::Stage& stage, float* out, const dense::Shares& moments) const {
    in_parts(stage, [&](int part) { return dense::Forward(stage, out, moments, part); });
  }

  void backward(const dense::Stage& stage, const dense::Upstream& upstream,
                const std::vector<dense::InputGradient>& inputs, const dense::Shares& bias) const {
    in_parts(stage, [&](int part) { return dense::Backward(stage, upstream, inputs, bias, part); });
  }

  void inner_product(const float* a, Features<const float> b, int64_t rows,
                     const dense::Shares& shares) const {
    const auto add = [&](int part, int64_t first, int64_t last) {
      double total = 0;
      for (; first < last; first += 1024) {
        float sum = 0;
        const int64_t end = smaller(last, first + 1024);
#pragma omp simd reduction(+ : sum)
        for (int64_t i = first; i < end; ++i) sum += a[i] * b.data[i];
        total += sum;
      }
      shares.data[part] = total;
    };
    cpu::for_parts(static_cast<int>(shares.parts), rows * b.width, add);
  }

  template <class Total>
  void total(const Total& job) const {
    for (int64_t j = 0; j < job.shares.width; ++j) job.finish(j, job.shares.sum(j, 0, 1));
  }

  void total(const dense::WeightTotal job) const {
    for (int64_t row = 0; row < job.shares.rows; ++row)
      dense::for_columns(job.width, [&]<class L>(L, int64_t j) { job.add_up<L>(row, j); });
  }

  void finish() const {}

 private:
  template <class Make>
  void in_parts(const dense::Stage& stage, Make make) const {
    const int count = static_cast<int>(parts(stage));
    cpu::run_workers(count, 0, [&](int part) {
      auto share = make(part);
      dense::for_tiles(stage, part, count, share);
    });
  }
};

}  // namespace relcore::engine
