// A stage's tiles on a GPU: 64 rows by 64 columns for a block of threads.
//
// Outside the products, a thread holds a strip: sixteen rows of one column. So loads and stores are
// coalesced at any width, and each thread needs one column's affine.
#pragma once

#include "backends/cuda/loops.cuh"
#include "kernels/dense/totals.h"

namespace relcore::gpu {

constexpr int kTile = 64, kStrip = 16;
using One = Lanes<float, 1>;

#define RELCORE_DEVICE __device__ __forceinline__
#define RELCORE_EACH_IN_STRIP(i) _Pragma("unroll") for (int i = 0; i < kStrip; ++i)

RELCORE_DEVICE int strip_column() { return threadIdx.x % kTile; }
RELCORE_DEVICE int strip_start() { return threadIdx.x / kTile * kStrip; }

struct Strip {
  One at[kStrip];
};

struct alignas(16) Tile {
  float at[kTile][kTile + 4];  // the spare columns spread a transposed store over the banks

  RELCORE_DEVICE Packet<float, 4>& four(int row, int column) {
    return reinterpret_cast<Packet<float, 4>&>(at[row][column]);
  }
  RELCORE_DEVICE void put(const Strip& strip) {
    RELCORE_EACH_IN_STRIP(i) at[strip_start() + i][strip_column()] = strip.at[i].part[0];
  }
  RELCORE_DEVICE void put_transposed(const Strip& strip) {
#pragma unroll
    for (int i = 0; i < kStrip; i += 4) {
      const One* own = strip.at + i;
      four(strip_column(),
           strip_start() + i) = {{own[0].part[0], own[1].part[0], own[2].part[0], own[3].part[0]}};
    }
  }
};

struct TileMemory {
  Tile left, right;
  Id rows[kTile];
  dense::Sums sums[kBlockSize];
};

// Σ_k left[k]ᵀ right[k], four by four for each thread.
struct Product {
  Packet<float, 4> sums[4] = {};

  RELCORE_DEVICE static int row() { return threadIdx.x / 16 * 4; }
  RELCORE_DEVICE static int column() { return threadIdx.x % 16 * 4; }

  RELCORE_DEVICE void add(TileMemory& memory, int64_t depth) {
    __syncthreads();
    const int count = static_cast<int>(smaller<int64_t>(depth, kTile));
#pragma unroll 4
    for (int k = 0; k < count; ++k) {
      const auto a = memory.left.four(k, row()), b = memory.right.four(k, column());
      RELCORE_EACH_IN_STRIP(i) sums[i / 4].values[i % 4] += a.values[i / 4] * b.values[i % 4];
    }
    __syncthreads();
  }

  RELCORE_DEVICE Strip as_strip(TileMemory& memory) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) memory.left.four(row() + i, column()) = sums[i];
    __syncthreads();
    Strip strip;
    RELCORE_EACH_IN_STRIP(i)
    strip.at[i] = One::all(memory.left.at[strip_start() + i][strip_column()]);
    __syncthreads();
    return strip;
  }
};

// One block's work: every `parts`-th tile of one group's rows, for one block of columns.
//
// Rows and columns past the end read the last one and count as zeros, so that no load waits behind
// a branch.
struct Part {
  const dense::Map& map;
  TileMemory& memory;
  int64_t parts, group, block, part, size;
  int count = 0;  // of this tile's rows

  RELCORE_DEVICE Part(const dense::Map& map, TileMemory& memory, int parts, int unit)
      : map(map),
        memory(memory),
        parts(parts),
        group(unit / parts % static_cast<int>(map.num_groups())),
        block(unit / parts / static_cast<int>(map.num_groups())),
        part(unit % parts),
        size(map.group_size(group)) {}

  template <class F>
  RELCORE_DEVICE void for_tiles(const F f) {
    for (int64_t first = part * kTile; first < size; first += parts * kTile) {
      count = static_cast<int>(smaller<int64_t>(size - first, kTile));
      __syncthreads();
      if (threadIdx.x < kTile) {
        const int64_t place = first + smaller<int>(threadIdx.x, count - 1);
        memory.rows[threadIdx.x] = static_cast<Id>(
            map.groups.offsets ? map.groups.column(map.groups.begin(group) + place) : place);
      }
      __syncthreads();
      f();
    }
  }

  RELCORE_DEVICE int64_t row(int i) const { return memory.rows[strip_start() + i]; }
  RELCORE_DEVICE bool has(int i) const { return strip_start() + i < count; }

  RELCORE_DEVICE Strip load(const Features<const float> x, int64_t column) const {
    Strip strip;
    if (x.stored == Stored::kPlain) {
      RELCORE_EACH_IN_STRIP(i) strip.at[i] = One::load(x.data + row(i) * x.width + column);
    } else {
      RELCORE_EACH_IN_STRIP(i) strip.at[i] = x.load<One>(row(i), column);
    }
    return strip;
  }

  RELCORE_DEVICE void store(const Features<float> x, int64_t column, const Strip& strip) const {
    RELCORE_EACH_IN_STRIP(i)
    if (has(i) && column < x.width) strip.at[i].store(x.data + row(i) * x.width + column);
  }

  RELCORE_DEVICE void clear_outside(Strip& strip, bool has_column, const float* live_rows) const {
    RELCORE_EACH_IN_STRIP(i) if (!has_column || !has(i)) strip.at[i] = One::all(0);
    if (live_rows) RELCORE_EACH_IN_STRIP(i) if (live_rows[row(i)] == 0) strip.at[i] = One::all(0);
  }

  RELCORE_DEVICE Strip copies() const {
    Strip strip;
    RELCORE_EACH_IN_STRIP(i) strip.at[i] = One::all(1);
    if (map.copies) strip = load({map.copies, 1}, 0);
    clear_outside(strip, true, nullptr);
    return strip;
  }

  RELCORE_DEVICE Strip values(const dense::Input& input, int64_t column) const {
    const dense::Reader<One> reader(input, group, smaller(column, input.raw.width - 1));
    Strip strip = load(reader.raw, reader.column);
    RELCORE_EACH_IN_STRIP(i) strip.at[i] = reader.value(strip.at[i]) * reader.factor;
    clear_outside(strip, column < input.raw.width, input.live_rows);
    return strip;
  }

  RELCORE_DEVICE Strip arriving(const dense::Upstream& up, int64_t column) const {
    const int64_t inside = smaller(column, map.width - 1);
    const dense::Arriving<One> arriving(map, up, group, inside);
    Strip strip = load({up.gradient, map.width}, inside);
    if (arriving.reads_raw) {
      const Strip raw = load({up.raw, map.width}, inside), counted = copies();
      RELCORE_EACH_IN_STRIP(i)
      strip.at[i] = arriving.through(strip.at[i], raw.at[i], counted.at[i].part[0]);
    }
    clear_outside(strip, column < map.width, nullptr);
    return strip;
  }

  // A tile of the weight, from its row `first` and for this column of the input.
  RELCORE_DEVICE Strip weights(const dense::Input& input, int64_t first, int64_t column) const {
    const float* own = map.weight + group * map.width * map.mapped_width + input.first_column +
                       smaller(column, input.raw.width - 1);
    Strip strip;
    RELCORE_EACH_IN_STRIP(i)
    strip.at[i] =
        One::load(own + smaller(first + strip_start() + i, map.width - 1) * map.mapped_width);
    return strip;
  }

  // Adds the strips' sums of each column, and leaves them as this part's share.
  RELCORE_DEVICE void leave(const dense::Shares& shares, int64_t column, dense::Sums own) const {
    own = merged(memory.sums, own, kTile, [](auto a, auto b) { return a + b; });
    if (threadIdx.x >= kTile || column >= shares.width) return;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      if (k < shares.rows) shares.at(part, group)[k * shares.width + column] = own.of[k];
    }
  }
};

// Each job below is run once for every group, part and block of columns.

struct StageForward {
  static constexpr int kMostInputs = 8;
  dense::Map map;
  dense::Input inputs[kMostInputs];
  int num_inputs, parts;
  float* out;
  dense::Shares moments;

  RELCORE_DEVICE void run(int unit, TileMemory& memory) const {
    Part own(map, memory, parts, unit);
    const int64_t first = own.block * kTile, column = first + strip_column();
    const One bias = map.bias_at<One>(own.group, smaller(column, map.width - 1));
    dense::Sums sums;
    own.for_tiles([&] {
      Product product;
      for (int k = 0; k < num_inputs; ++k) {
        const dense::Input& input = inputs[k];
        for (int64_t from = 0; !input.is_added && from < input.raw.width; from += kTile) {
          const Strip weights = own.weights(input, first, from + strip_column());
          memory.left.put_transposed(own.values(input, from + strip_column()));
          memory.right.put_transposed(weights);
          product.add(memory, input.raw.width - from);
        }
      }
      Strip z = product.as_strip(memory);
      for (int k = 0; k < num_inputs; ++k) {
        if (!inputs[k].is_added) continue;
        const Strip added = own.values(inputs[k], column);
        RELCORE_EACH_IN_STRIP(i) z.at[i] += added.at[i];
      }
      RELCORE_EACH_IN_STRIP(i) z.at[i] = map.finished(z.at[i], bias, own.row(i));
      own.store({out, map.width}, column, z);
      if (!moments.data) return;
      const Strip copies = own.copies();
      One total = One::all(0), n = total;
      RELCORE_EACH_IN_STRIP(i) total += z.at[i] * copies.at[i], n += copies.at[i];
      dense::measure(
          kStrip, [&](int i) { return z.at[i]; }, [&](int i) { return copies.at[i]; }, total,
          n.part[0], sums.of, 1);
    });
    if (moments.data) own.leave(moments, column, sums);
  }
};

struct StageBackward {
  dense::Map map;
  dense::Upstream upstream;
  int parts;
};

struct PullBias : StageBackward {
  dense::Shares shares;

  RELCORE_DEVICE void run(int unit, TileMemory& memory) const {
    Part own(map, memory, parts, unit);
    const int64_t column = own.block * kTile + strip_column();
    dense::Sums sums;
    own.for_tiles([&] {
      const Strip gradient = own.arriving(upstream, column);
      One sum = One::all(0);
      RELCORE_EACH_IN_STRIP(i) sum += map.times_bias_scale(gradient.at[i], own.row(i));
      sums.of[0] += sum.part[0];
    });
    own.leave(shares, column, sums);
  }
};

struct PullWeight : StageBackward {
  dense::Input input;
  dense::WeightShares shares;

  RELCORE_DEVICE void run(int unit, TileMemory& memory) const {
    Part own(map, memory, parts, unit);
    const int across = static_cast<int>(divide_up(input.raw.width, kTile)),
              block = static_cast<int>(own.block);
    const int64_t first = block / across * kTile, column = block % across * kTile + strip_column();
    Product product;
    own.for_tiles([&] {
      const Strip values = own.values(input, column);
      memory.left.put(own.arriving(upstream, first + strip_column()));
      memory.right.put(values);
      product.add(memory, own.count);
    });
    const Strip sums = product.as_strip(memory);
    RELCORE_EACH_IN_STRIP(i) {
      const int64_t row = first + strip_start() + i;
      if (row < map.width && column < input.raw.width)
        sums.at[i].store(shares.at(own.part, own.group * map.width + row) + column);
    }
  }
};

struct PullInput : StageBackward {
  dense::Input input;
  dense::InputGradient out;

  RELCORE_DEVICE void run(int unit, TileMemory& memory) const {
    Part own(map, memory, parts, unit);
    const int64_t width = input.raw.width, column = own.block * kTile + strip_column();
    dense::Sums sums;
    own.for_tiles([&] {
      Strip gradient = input.is_added ? own.arriving(upstream, column) : mapped_back(own, column);
      own.clear_outside(gradient, column < width, input.live_rows);
      if (input.affine || input.relu || input.factor) {
        const dense::Reader<One> reader(input, own.group, smaller(column, width - 1));
        const Strip stored = own.load(reader.raw, reader.column);
        dense::Pulled<One> pulled;
        RELCORE_EACH_IN_STRIP(i) gradient.at[i] = reader.pull(gradient.at[i], stored.at[i], pulled);
        sums = sums +
               dense::Sums{{pulled.sum.part[0], pulled.moment.part[0], pulled.with_value.part[0]}};
      }
      if (out.rows) own.store({out.rows, width}, column, gradient);
    });
    if (out.norm.data) own.leave(out.norm, column, sums);
    if (!out.factor.data) return;
    sums = merged(memory.sums, sums, 1, [](auto a, auto b) { return a + b; });
    if (threadIdx.x == 0) out.factor.data[unit] = sums.of[2];
  }

  RELCORE_DEVICE Strip mapped_back(const Part& own, int64_t column) const {
    Product product;
    for (int64_t from = 0; from < map.width; from += kTile) {
      const Strip weights = own.weights(input, from, column);
      own.memory.left.put_transposed(own.arriving(upstream, from + strip_column()));
      own.memory.right.put(weights);
      product.add(own.memory, map.width - from);
    }
    return product.as_strip(own.memory);
  }
};

}  // namespace relcore::gpu
