// Runs a program's steps on a GPU, with the calls of on_cpu.h.
//
// On a small batch the steps only become jobs, and finish() launches them all at once. On a large
// input each is launched as it comes, so that its buffers can be reused.
#pragma once

#include "backends/cuda/waves.cuh"
#include "kernels/aggregation/parts.h"
#include "ops/call.h"
#include "ops/engine/tiles.cuh"

namespace relcore::engine {

template <class L, class Kernel>
struct RowsJob {
  Kernel kernel;
  int64_t rows, width, across;

  RELCORE_DEVICE void run(int unit, gpu::TileMemory& memory) const {
    gpu::reduce_block<L>(kernel, unit, rows, width, static_cast<int>(across), memory.left.at);
  }
};

template <class Total>
struct TotalJob {
  Total total;
  int64_t across;

  RELCORE_DEVICE void run(int unit, gpu::TileMemory& memory) const {
    const int lanes = static_cast<int>(across);
    const int64_t column = unit * across + threadIdx.x % lanes;
    const bool is_inside = column < total.shares.width;
    dense::Sums sums;
    if (is_inside) sums = total.shares.sum(column, threadIdx.x / lanes, gpu::kBlockSize / lanes);
    sums = gpu::merged(memory.sums, sums, lanes, [](auto a, auto b) { return a + b; });
    if (is_inside && threadIdx.x < lanes) total.finish(column, sums);
  }
};

struct WeightJob {
  dense::WeightTotal total;

  RELCORE_DEVICE void run(int unit, gpu::TileMemory&) const {
    const int64_t i = int64_t{unit} * gpu::kBlockSize + threadIdx.x, row = i / total.width;
    if (row < total.shares.rows) total.add_up<gpu::One>(row, i - row * total.width);
  }
};

struct InnerProductJob {
  const float* a;
  Features<const float> b;
  int64_t size;
  dense::Shares shares;

  RELCORE_DEVICE void run(int unit, gpu::TileMemory& memory) const {
    dense::Sums sums;
    const int64_t step = shares.parts * gpu::kBlockSize;
#pragma unroll 2
    for (int64_t i = int64_t{unit} * gpu::kBlockSize + threadIdx.x; i < size; i += step)
      sums.of[0] += a[i] * b.load<gpu::One>(0, i).part[0];
    sums = gpu::merged(memory.sums, sums, 1, [](auto x, auto y) { return x + y; });
    if (threadIdx.x == 0) shares.data[unit] = sums.of[0];
  }
};

using Four = Lanes<float, 4>;
template <class... Kernels>
using WavesWith = gpu::Waves<gpu::TileMemory, gpu::StageForward, gpu::PullBias, gpu::PullWeight,
                             gpu::PullInput, WeightJob, InnerProductJob,
                             TotalJob<dense::GradientTotal>, TotalJob<dense::NormTotal>,
                             TotalJob<dense::BatchTotal>, TotalJob<dense::NormGradientTotal>,
                             RowsJob<Four, Kernels>..., RowsJob<gpu::One, Kernels>...>;
using LayerWaves = WavesWith<PartSum, Others<float, ScaledRow<float>>, Others<float, ReluMessage>,
                             SumOver<float, ListedRelu>, SumOver<float, ReluArrival>,
                             SumOver<float, ReluGradient>>;

class Runner : public Call<Cuda> {
 public:
  explicit Runner(const Tensor& x)
      : Call(x, Checks::kWithoutWaiting), is_large_(x.dim() > 0 && x.size(0) > kMostRowsAtOnce) {}

  // A waiting job's buffers must not be handed out again.
  template <class T>
  Array<T> fresh(const Shape& shape) {
    const Array<T> array = empty<T>(shape);
    if (is_large_) return array;
    held_.push_back(array.tensor);
    return array;
  }

  template <class Kernel>
  void reduce(const Kernel& kernel, int64_t rows, int64_t width, int64_t slots) {
    if (is_large_) return reduce_rows(kernel, rows, width, slots);
    note(kernel);
    const bool is_wide = width % Four::kSize == 0;
    const int across = gpu::threads_across(is_wide ? width / Four::kSize : width);
    const int64_t units = width ? divide_up(rows, gpu::kBlockSize / across) : 0;
    is_wide ? add(RowsJob<Four, Kernel>{kernel, rows, width, across}, units)
            : add(RowsJob<gpu::One, Kernel>{kernel, rows, width, across}, units);
  }

  int64_t parts(const dense::Map& map) const {
    return std::clamp<int64_t>(tiles(map.num_rows), 1, 512);
  }
  int64_t factor_parts(const dense::Map& map) const { return units(map, parts(map), map.width); }
  dense::WeightShares weight_shares(const dense::Map& map, int64_t width) const {
    const int64_t blocks = larger<int64_t>(tiles(map.width) * tiles(width), 1);
    const int64_t wanted = smaller(divide_up(parts(map), 2), 256 / blocks);
    return {nullptr, larger<int64_t>(wanted, 1), map.num_groups() * map.width, width};
  }
  int64_t product_parts(int64_t size) const { return std::clamp<int64_t>(size / 2048, 1, 1024); }

  void forward(const dense::Stage& stage, float* out, const dense::Shares& moments) {
    constexpr int kMost = gpu::StageForward::kMostInputs;
    gpu::StageForward job{};
    job.parts = static_cast<int>(parts(stage));
    std::optional<Array<float>> earlier;  // the sum of the inputs that earlier jobs took
    for (size_t k = 0; k < stage.inputs.size();) {
      job.num_inputs = 0;
      if (earlier)
        job.inputs[job.num_inputs++] = {{earlier->data, stage.width}, {}, {}, {}, false, true, 0};
      while (job.num_inputs < kMost && k < stage.inputs.size())
        job.inputs[job.num_inputs++] = stage.inputs[k++];
      for (int i = 0; i < job.num_inputs; ++i) note(stage, job.inputs[i]);
      const auto before = std::move(earlier);
      job.map = stage;
      if (k < stage.inputs.size()) {
        earlier = fresh<float>({stage.num_rows, stage.width});
        job.out = earlier->data, job.map.bias = nullptr, job.map.relu = false;
      } else {
        job.out = out, job.moments = moments;
      }
      accesses_.writes = {job.out, job.moments.data};
      add(job, units(stage, job.parts, stage.width));
    }
  }

  void backward(const dense::Stage& stage, const dense::Upstream& upstream,
                const std::vector<dense::InputGradient>& gradients, const dense::Shares& bias) {
    const auto begin = [&](int64_t count, std::initializer_list<const void*> writes) {
      accesses_.reads = {upstream.gradient};
      accesses_.writes = writes;
      note_groups(stage, upstream.through_statistics, 3 * stage.width);
      return gpu::StageBackward{stage, upstream, static_cast<int>(count)};
    };
    for (size_t k = 0; k < gradients.size(); ++k) {
      const dense::Input& input = stage.inputs[k];
      const dense::InputGradient& out = gradients[k];
      if (out.rows || out.norm.data || out.factor.data) {
        add(gpu::PullInput{begin(parts(stage), {out.rows, out.norm.data, out.factor.data}), input,
                           out},
            units(stage, parts(stage), input.raw.width));
      }
      if (out.weight.data) {
        add(gpu::PullWeight{begin(out.weight.parts, {out.weight.data}), input, out.weight},
            units(stage, out.weight.parts, input.raw.width) * tiles(stage.width));
      }
    }
    if (bias.data)
      add(gpu::PullBias{begin(bias.parts, {bias.data}), bias},
          units(stage, bias.parts, stage.width));
  }

  void inner_product(const float* a, Features<const float> b, int64_t rows,
                     const dense::Shares& shares) {
    accesses_ = {{a}, {shares.data}};
    add(InnerProductJob{a, b, rows * b.width, shares}, shares.parts);
  }

  template <class Total>
  void total(const Total& job) {
    note(job);
    accesses_.reads.push_back(job.shares.data);
    const int across = gpu::threads_across(job.shares.width);
    add(TotalJob<Total>{job, across}, divide_up(job.shares.width, across));
  }

  void total(const dense::WeightTotal& job) {
    accesses_ = {{job.shares.data}, {job.target.data}};
    add(WeightJob{job}, divide_up(job.shares.rows * job.width, gpu::kBlockSize));
  }

  void finish() { waves_.flush(); }

 private:
  static constexpr int64_t kMostRowsAtOnce = 1 << 15;

  static int64_t tiles(int64_t size) { return divide_up(size, gpu::kTile); }
  static int64_t units(const dense::Map& map, int64_t parts, int64_t width) {
    return map.num_groups() * parts * tiles(width);
  }

  template <class Job>
  void add(const Job& job, int64_t count) {
    waves_.add(job, count, accesses_);
    accesses_.reads.clear(), accesses_.writes.clear();
    if (is_large_) waves_.flush();
  }

  // What each job reads and writes, of the buffers that any job writes.

  void reads(const Features<const float>& x) { accesses_.reads.push_back(x.data); }
  void reads(const ScaledRow<float>& value) { reads(value.x); }
  void reads(const ReluMessage& message) { reads(message.sender), reads(message.shared); }
  void reads(const ListedRelu& term) { reads(term.message), reads(term.gradient); }
  void reads(const ReluArrival& term) { reads(term.messages); }
  void reads(const ReluGradient& term) { reads(term.message), reads(term.gradients); }
  template <class Value>
  void reads(const Others<float, Value>& others) {
    reads(others.value), accesses_.reads.push_back(others.totals.data);
  }

  template <class Value>
  void note(const Others<float, Value>& others) {
    reads(others.value), accesses_.writes = {others.totals.data};
  }
  template <class Term>
  void note(const SumOver<float, Term>& sum) {
    reads(sum.term), accesses_.writes = {sum.out.data};
  }
  void note(const PartSum& sum) {
    for (int k = 0; k < sum.num_terms; ++k) reads(sum.terms[k].source);
    for (int k = 0; k < sum.num_own; ++k) reads(sum.own[k]);
    accesses_.writes = {sum.out.data};
  }
  void note(const dense::Map& map, const dense::Input& input) {
    reads(input.raw), note_groups(map, input.affine, dense::kAffineRows * input.raw.width);
  }
  void note_groups(const dense::Map& map, const float* first, int64_t stride) {
    for (int64_t group = 0; first && group < map.num_groups(); ++group)
      accesses_.reads.push_back(first + group * stride);
  }
  void note(const dense::GradientTotal& job) { accesses_.writes = {job.target.data}; }
  void note(const dense::NormTotal& job) {
    accesses_ = {{job.batches}, {job.affine, job.running_mean, job.running_variance}};
  }
  void note(const dense::BatchTotal& job) { accesses_ = {{job.affine}, {job.batches}}; }
  void note(const dense::NormGradientTotal& job) {
    accesses_.writes = {job.of_gamma.data, job.of_beta.data, job.statistics.data};
  }

  const bool is_large_;
  LayerWaves waves_{*this};
  gpu::Accesses accesses_;
  Tensors held_;
};

}  // namespace relcore::engine
