// One call of an op: its backend, its checked arguments and its allocations.
//
// Ops are public, so nothing here trusts a tensor: each is checked for device, type, shape and
// range before a kernel sees it, and is kept alive until the op returns.
#pragma once

#include "backends/tensor.h"
#include "core/features.h"
#include "core/random.h"
#include "core/rows.h"

namespace relcore {

constexpr int64_t kAny = -1;  // in an expected shape

// Training ops leave range checks on a device to the kernels, so that the host never waits.
enum class Checks { kUpFront, kWithoutWaiting };

template <class Backend>
class Call : public Backend {
 public:
  explicit Call(const Tensor& anchor, Checks checks = Checks::kUpFront)
      : Backend(anchor), checks_ranges_(Backend::kIsHost || checks == Checks::kUpFront) {}

  template <class T>
  Array<T> empty(const Shape& shape) {
    return Array<T>(this->allocate(shape, kScalarType<T>));
  }

  template <class T>
  Array<T> filled(const Shape& shape, T value) {
    Array<T> array = empty<T>(shape);
    T* data = array.data;
    this->for_each(array.size, [=] RELCORE_HD(int64_t i) { data[i] = value; }, kTrivial);
    return array;
  }

  // Memory that lasts as long as the call.
  template <class T>
  T* temporary(int64_t size) {
    return keep(empty<T>({size}));
  }

  template <class T>
  T* keep(const Array<T>& array) {
    kept_.push_back(array.tensor);
    return array.data;
  }

  // Floating tensors are converted to T; integer tensors must have that type already.
  template <class T>
  const T* input(const Tensor& tensor, const char* name, const Shape& shape) {
    return checked<T>(tensor, name, shape, kScalarType<T>);
  }

  template <class T>
  const T* input(const MaybeTensor& tensor, const char* name, const Shape& shape) {
    return tensor ? input<T>(*tensor, name, shape) : nullptr;
  }

  // A GPU reads the 16-bit types as they are; anything else is converted to T.
  template <class T>
  Features<const T> matrix_of(const Tensor& x, const char* name, int64_t rows, int64_t width) {
    const Stored stored = stored_as<T>(x.scalar_type());
    const ScalarType type = stored == Stored::kPlain ? kScalarType<T> : x.scalar_type();
    const T* data = checked<T>(x, name, {rows, width}, type);
    return {data, x.size(1), stored};
  }

  template <class T>
  static Stored stored_as(ScalarType type) {
    if (Backend::kIsHost || !std::is_same_v<T, float>) return Stored::kPlain;
    return type == ScalarType::Half       ? Stored::kHalf
           : type == ScalarType::BFloat16 ? Stored::kBFloat
                                          : Stored::kPlain;
  }

  template <class T>
  const T* indices(const Tensor& tensor, const char* name, const Shape& shape, int64_t bound) {
    return in_range(input<T>(tensor, name, shape), tensor.numel(), name, bound);
  }

  template <class T>
  const T* in_range(const T* data, int64_t count, const char* name, int64_t bound) {
    if (!checks_ranges_) return data;
    const T last = static_cast<T>(smaller<int64_t>(bound - 1, std::numeric_limits<T>::max()));
    const bool outside =
        this->any(count, [=] RELCORE_HD(int64_t i) { return (data[i] < 0) | (data[i] > last); });
    require<std::out_of_range>(!outside, name, " must lie in [0, ", bound, ")");
    return data;
  }

  const double* weights(const MaybeTensor& tensor, const char* name, int64_t size,
                        bool are_signed = false) {
    const double* data = input<double>(tensor, name, {size});
    const auto bad = [=] RELCORE_HD(int64_t i) {
      return !((are_signed ? data[i] > -INFINITY : data[i] >= 0) && data[i] < INFINITY);
    };
    require(!tensor || !this->any(size, bad), name, " must be finite",
            are_signed ? "" : " and not negative");
    return data;
  }

  // Bounds of consecutive segments, rising from 0 to total.
  Span<const Offset> bounds(const Tensor& tensor, const char* name, int64_t total) {
    const Offset* data = input<Offset>(tensor, name, {kAny});
    const int64_t count = tensor.numel() - 1;
    require(count >= 0, name, " must hold at least one number");
    require<SizeLimit>(count <= kMaxId, name, " has more than ", kMaxId, " segments");
    if (checks_ranges_) {
      const bool falls =
          this->any(count, [=] RELCORE_HD(int64_t i) { return data[i] > data[i + 1]; });
      require(!falls && this->read(data) == 0 && this->read(data + count) == total, name,
              " must rise from 0 to ", total);
    }
    return {data, data + count + 1};
  }

  // With num_columns = kAny, the matrix is square.
  Rows rows(const Tensor& offsets, const Tensor& columns, int64_t num_columns = kAny) {
    const Span<const Offset> starts = bounds(offsets, "offsets", columns.numel());
    const int64_t count = starts.size() - 1;
    if (num_columns == kAny) num_columns = count;
    const Id* ids = indices<Id>(columns, "columns", {kAny}, num_columns);
    return {starts.first, ids, count, num_columns, columns.numel()};
  }

  // The second half of a factored relation on n entities, or no rows.
  Rows members(const MaybeTensor& offsets, const MaybeTensor& columns, int64_t n) {
    require(offsets.has_value() == columns.has_value(),
            "member_offsets and member_columns come together");
    require(!offsets || offsets->numel() == n + 1, "member_offsets must hold ", n + 1, " numbers");
    return offsets ? rows(*offsets, *columns) : Rows{};
  }

  Rows sorted_rows(const Tensor& offsets, const Tensor& columns) {
    const Rows checked = rows(offsets, columns);
    // Columns may fall only where a row starts, so those falls must be all that there are.
    const Id* ids = checked.columns;
    const uint64_t falls = this->sum(checked.num_slots - 1, [=] RELCORE_HD(int64_t i) -> uint64_t {
      return ids[i] >= ids[i + 1];
    });
    const uint64_t allowed = this->sum(
        checked.num_slots > 1 ? checked.num_rows : 0, [=] RELCORE_HD(int64_t row) -> uint64_t {
          const Offset start = checked.offsets[row],
                       slot = larger<Offset>(smaller(start, checked.num_slots - 1), 1);
          return (start == slot) & (start < checked.offsets[row + 1]) &
                 (ids[slot - 1] >= ids[slot]);
        });
    require(falls == allowed, "columns must rise strictly within each row");
    return checked;
  }

  // A simple undirected graph.
  Graph graph(const Tensor& offsets, const Tensor& neighbours) {
    Graph checked{sorted_rows(offsets, neighbours)};
    const Rows adjacency = checked;
    const auto unpaired = [=] RELCORE_HD(int64_t u, Offset slot) {
      return direction_hash(static_cast<Id>(u), adjacency.columns[slot]);
    };
    require(
        this->sum_in_segments(checked.offsets, checked.num_rows, checked.num_slots, unpaired) == 0,
        "neighbours must be symmetric and free of loops");
    Offset* first_edge = temporary<Offset>(checked.num_rows + 1);
    this->for_each(checked.num_rows, [=] RELCORE_HD(int64_t u) {
      first_edge[u] = adjacency.end(u) - adjacency.find(u, u);
    });
    checked.num_edges = total(first_edge, checked.num_rows);
    checked.first_edge = first_edge;
    return checked;
  }

  // Bounds of the packed graphs' vertices. No entry of the rows may join two graphs.
  Span<const Offset> blocks(const Tensor& ptr, const Rows matrix) {
    const Span<const Offset> starts = bounds(ptr, "ptr", matrix.num_rows);
    const int64_t graphs = starts.size() - 1;
    if (graphs < 2) return starts;
    Offset* slots = temporary<Offset>(graphs + 1);
    this->for_each(
        graphs + 1, [=] RELCORE_HD(int64_t g) { slots[g] = matrix.offsets[starts[g]]; }, kTrivial);
    const auto leaves = [=] RELCORE_HD(int64_t g, Offset slot) -> uint64_t {
      return (matrix.columns[slot] < starts[g]) | (matrix.columns[slot] >= starts[g + 1]);
    };
    require(this->sum_in_segments(slots, graphs, matrix.num_slots, leaves) == 0,
            "an edge joins two of the graphs that ptr sets apart");
    return starts;
  }

  // Turns `count` sizes into count + 1 offsets, in place, and returns the last.
  int64_t total(Offset* sizes, int64_t count) {
    this->scan(sizes, count);
    return this->read(sizes + count);
  }

  // Sums to zero over a set of arcs that holds each in both directions and has no loop.
  RELCORE_INLINE static uint64_t direction_hash(Id u, Id v) {
    const uint64_t pair = static_cast<uint64_t>(smaller(u, v)) << 32 | larger(u, v);
    const uint64_t hash = scramble(pair + 1);
    return u <= v ? hash : 0 - hash;
  }

  static constexpr int64_t kTrivial = 1 << 16;  // items to a task, where an item is one store

 private:
  template <class T>
  const T* checked(const Tensor& tensor, const char* name, const Shape& shape, ScalarType kept_as) {
    require(this->holds(tensor), name, " must be on the same device as the other tensors");
    const ScalarType type = tensor.scalar_type();
    bool fits = std::is_floating_point_v<T> ? is_floating(type) : type == kScalarType<T>;
    const auto sizes = tensor.sizes();
    fits = fits && sizes.size() == shape.size();
    for (size_t i = 0; fits && i < shape.size(); ++i)
      fits = shape[i] == kAny || shape[i] == sizes[i];
    if (!fits) {
      fail(name, " must be ", torch::headeronly::toString(kScalarType<T>), describe(shape),
           ", got ", describe(tensor));
    }
    return keep(Array<T>(this->aligned(converted(tensor, kept_as))));
  }

  bool checks_ranges_;
  Tensors kept_;
};

inline void require_entities(double count) {
  require<SizeLimit>(count <= kMaxId, "one structure holds at most ", kMaxId, " entities, not ",
                     count, ". Split the data set.");
}

inline void require_size(int64_t size, const char* name) {
  require(size >= 0, name, " must not be negative, got ", size);
  require_entities(static_cast<double>(size));
}

}  // namespace relcore
