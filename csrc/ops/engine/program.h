// Reads and checks a program: the steps of one layer, as relcore/engine recorded them.
//
// The code is a list of integers. It starts with the rows of every value, the output's width and
// the slot of `copies`, and goes on step by step, in the order in which the functions below read
// it. A slot of 0 or more is one of the tensors, -1 is nothing, and -2 - i is the result of step i.
#pragma once

#include <map>
#include <variant>

#include "kernels/aggregation/parts.h"

#ifdef __CUDACC__
#include "ops/engine/on_cuda.cuh"
#else
#include "ops/engine/on_cpu.h"
#endif

namespace relcore::engine {

constexpr int kNone = -1;
constexpr int kMaxSummands = PartSum::kMost;
enum StepKind { kSum, kStage, kShared };
enum SourceFlag { kNormed = 1, kReluFirst = 2, kAdded = 4 };

// diag(row_scale) · A · diag(column_scale), with the transpose of A. In a factored one, A is
// rows · back without its diagonal. Without rows, A is the identity and has at most one scale.
struct Matrix {
  Rows rows, back;
  bool is_factored = false;
  const float *weight = nullptr, *back_weight = nullptr, *row_scale = nullptr,
              *column_scale = nullptr;

  const float* diagonal() const { return row_scale ? row_scale : column_scale; }
  bool is_identity() const { return !rows.offsets && !diagonal(); }

  Matrix transposed() const {
    return {is_factored ? rows : back,
            is_factored ? back : rows,
            is_factored,
            back_weight,
            weight,
            column_scale,
            row_scale};
  }
};

// A value times a matrix or a number.
struct Summand {
  int value, factor;
  Matrix matrix;
};

struct Sum {
  std::vector<Summand> summands;
};

// Σ relu(sender[τ] + shared[δ]), over a factored relation or over listed tuples.
struct SharedRelu {
  int sender, shared;
  Rows rows[3];  // the groups and their members, or the tuples grouped by each position
  const Id* tuples = nullptr;  // [arity, count]
  int64_t count = 0;
  bool is_factored = false;
};

struct Norm {
  int weight, bias, statistics;  // the last is the first of: running mean, variance and count
  bool training;
  double momentum, eps;
};

struct Stage {
  struct Source {
    int value, factor;
    bool is_normed;
  };
  dense::Stage kernel;
  std::vector<Source> sources;
  int weight, bias;
  std::vector<Norm> norms;  // one for each group, or none
};

struct Value {
  float* data = nullptr;
  int64_t width = 0;
  float* affine = nullptr;  // the batch norm that its readers apply
  int64_t groups = 0;       // of that
  Stored stored = Stored::kPlain;

  Features<const float> rows() const { return {data, width, stored}; }
};

class Program : public Runner {
 public:
  using Step = std::variant<Sum, Stage, SharedRelu>;
  const MaybeTensors& tensors;
  int64_t num_rows, out_width, workspace_size = 0;
  std::vector<Step> steps;
  std::vector<Value> values;  // for each tensor, then for each step

  Program(const MaybeTensors& tensors, const Shape& code, const std::vector<double>& numbers)
      : Runner(anchor(tensors)),
        tensors(tensors),
        values(tensors.size()),
        code_(code),
        numbers_(numbers),
        floats_(tensors.size()) {
    num_rows = next(kMaxId), out_width = next(kMaxWidth);
    copies_ = floats(slot(), num_rows);
    while (place_ < code.size()) {
      const int64_t kind = next(kShared), width = next(kMaxWidth);
      Value own{nullptr, width};
      steps.push_back(kind == kSum      ? Step(sum(width))
                      : kind == kShared ? Step(shared(width))
                                        : Step(stage(own)));
      values.push_back(own);
      memory.require_room(4.0 * (workspace_size += room(own)), "Use smaller batches",
                          "A layer's states");
    }
    require(!steps.empty() && values.back().width == out_width && !values.back().groups,
            "a program must end in a step that gives its output");
    workspace_size -= room(values.back());
  }

  // Gives each step's result its place, and each stage its inputs.
  void place(float* workspace, float* out) {
    for (size_t v = tensors.size(); v + 1 < values.size(); workspace += room(values[v++])) {
      values[v].data = workspace;
      values[v].affine = workspace + padded(num_rows * values[v].width);
    }
    values.back().data = out;
    for (Step& step : steps) {
      Stage* stage = std::get_if<Stage>(&step);
      for (size_t k = 0; stage && k < stage->sources.size(); ++k) {
        const Value& value = values[stage->sources[k].value];
        stage->kernel.inputs[k].raw = value.rows();
        stage->kernel.inputs[k].affine = stage->sources[k].is_normed ? value.affine : nullptr;
      }
    }
  }

  // The data of a tensor of any shape that must hold `size` numbers.
  const float* floats(int slot, int64_t size) {
    if (slot == kNone || !tensors[slot]) return nullptr;
    const Tensor& tensor = *tensors[slot];
    Checked& known = floats_[slot];
    if (known.size == size) return known.data;
    require(tensor.numel() == size, "tensor ", slot, " must hold ", size, " numbers, got ",
            tensor.numel());
    return (known = {input<float>(tensor, "a program's tensor", shape_of(tensor)), size}).data;
  }

  // Memory for the steps to come, for as long as `kept` lasts.
  template <class T>
  T* scratch_for(int64_t size, Tensors& kept) {
    const Array<T> array = fresh<T>({larger<int64_t>(size, 1)});
    kept.push_back(array.tensor);
    return array.data;
  }

 private:
  static constexpr int64_t kMaxWidth = 1 << 24;
  struct Checked {
    const float* data = nullptr;
    int64_t size = -1;
  };

  static const Tensor& anchor(const MaybeTensors& tensors) {
    require(!tensors.empty() && tensors[0], "tensors must start with the input");
    return *tensors[0];
  }
  static int64_t padded(int64_t size) { return divide_up(size, 16) * 16; }
  int64_t room(const Value& value) const {
    return padded(num_rows * value.width) + padded(value.groups * dense::kAffineRows * value.width);
  }

  int64_t next(int64_t most, int64_t least = 0) {
    require(place_ < code_.size() && code_[place_] >= least && code_[place_] <= most,
            "the code is malformed at place ", place_);
    return code_[place_++];
  }
  double number() {
    require(number_place_ < numbers_.size(), "the program has too few numbers");
    return numbers_[number_place_++];
  }
  int slot(int64_t count = 1) {
    return static_cast<int>(next(std::max<int64_t>(std::ssize(tensors) - count, kNone), kNone));
  }
  int held(int64_t size) {
    const int found = slot();
    require(found == kNone || floats(found, size) || size == 0, "tensor ", found, " is missing");
    return found;
  }

  // With a width of kAny, it may have any.
  int value(int64_t width, bool may_be_none = false) {
    const int64_t code = next(std::ssize(tensors) - 1, -1 - std::ssize(steps));
    require(code != kNone || may_be_none, "a step lacks an input");
    if (code == kNone) return kNone;
    const int found = static_cast<int>(code < 0 ? std::ssize(tensors) - 2 - code : code);
    if (code >= 0 && !values[found].data) {
      require(tensors[found].has_value(), "tensor ", found, " is missing");
      const auto x = matrix_of<float>(*tensors[found], "an input", num_rows, kAny);
      values[found] = {const_cast<float*>(x.data), x.width, nullptr, 0, x.stored};
    }
    require(width == kAny || values[found].width == width, "a step of width ", width,
            " has an input of width ", values[found].width);
    return found;
  }

  // Two slots. Steps share their rows, which are checked once.
  Rows rows_at(int first, int64_t bound) {
    require(tensors[first] && tensors[first + 1], "tensor ", first, " is missing");
    const auto key = std::tuple(tensors[first]->data_ptr(), tensors[first + 1]->data_ptr(),
                                tensors[first]->numel(), tensors[first + 1]->numel(), bound);
    const auto known = checked_.find(key);
    if (known != checked_.end()) return known->second;
    return checked_[key] = rows(*tensors[first], *tensors[first + 1], bound);
  }

  Matrix matrix() {
    const int first = slot(8);
    const bool is_factored = next(1);
    if (first == kNone) return {};
    if (!tensors[first]) {
      Matrix diagonal;
      diagonal.row_scale = floats(first + 6, num_rows);
      return diagonal;
    }
    const Rows rows = rows_at(first, num_rows), back = rows_at(first + 2, num_rows);
    require(rows.num_rows == num_rows && back.num_rows == num_rows, "a relation must have ",
            num_rows, " rows");
    return {rows,
            back,
            is_factored,
            floats(first + 4, rows.num_slots),
            floats(first + 5, back.num_slots),
            floats(first + 6, num_rows),
            floats(first + 7, num_rows)};
  }

  Sum sum(int64_t width) {
    Sum step;
    for (int64_t count = next(kMaxSummands); count > 0; --count) {
      step.summands.push_back({value(width), held(1), matrix()});
      require(step.summands.back().factor == kNone || step.summands.back().matrix.is_identity(),
              "a summand has a factor or a matrix, not both");
    }
    return step;
  }

  SharedRelu shared(int64_t width) {
    SharedRelu step{value(width), value(width, true), {}};
    const int first = static_cast<int>(next(std::ssize(tensors) - 8));
    step.is_factored = next(1);
    if (!step.is_factored) {
      require(tensors[first + 6].has_value(), "a step lacks its tuples");
      const Tensor& index = *tensors[first + 6];
      step.tuples = indices<Id>(index, "tuples", {kAny, kAny}, num_rows),
      step.count = index.size(1);
      require(index.size(0) >= (step.shared == kNone ? 2 : 3), "the tuples are too short");
    }
    for (int j = 0; j < (step.is_factored ? 2 : 3); ++j) {
      step.rows[j] = rows_at(first + 2 * j, step.is_factored ? num_rows : step.count);
      require(step.rows[j].num_rows == num_rows, "a relation must have ", num_rows, " rows");
    }
    return step;
  }

  Stage stage(Value& own) {
    Stage step{};
    dense::Stage& kernel = step.kernel;
    kernel.num_rows = num_rows, kernel.width = own.width, kernel.copies = copies_;
    if (const int first = slot(2); first != kNone) {
      kernel.groups = rows_at(first, num_rows);
      require(kernel.groups.num_slots == num_rows, "the groups must list each of the ", num_rows,
              " rows");
    }
    const int64_t groups = kernel.num_groups();
    for (int64_t count = next(1 << 16, 1); count > 0; --count) {
      const int64_t flags = next(7);
      const bool is_added = flags & kAdded, is_normed = flags & kNormed;
      const Stage::Source source{value(is_added ? own.width : kAny), held(1), is_normed};
      const Value& given = values[source.value];
      require(!is_normed || (given.groups == groups && groups > 0),
              "a norm has other groups than its reader");
      require(is_added || source.factor == kNone, "a mapped input takes no factor");
      step.sources.push_back(source);
      kernel.inputs.push_back({given.rows(), nullptr, floats(slot(), num_rows),
                               floats(source.factor, 1), (flags & kReluFirst) != 0, is_added,
                               kernel.mapped_width});
      kernel.mapped_width += is_added ? 0 : given.width;
    }
    memory.require_room(16.0 * (own.width + 16) * (kernel.mapped_width + 128) * groups,
                        "Use narrower layers", "Working space");
    const int64_t weights = groups * own.width * kernel.mapped_width;
    kernel.weight = floats(step.weight = held(weights), weights);
    require(kernel.weight || weights == 0, "a mapped input needs a weight");
    kernel.bias = floats(step.bias = held(groups * own.width), groups * own.width);
    kernel.bias_scale = floats(slot(), num_rows);
    kernel.relu = next(1);
    own.groups = next(1) ? groups : 0;
    for (int64_t group = 0; group < own.groups; ++group) {
      step.norms.push_back({held(own.width), held(own.width), static_cast<int>(next(1 << 24)),
                            next(1) != 0, number(), number()});
      require(step.norms.back().weight != kNone && step.norms.back().bias != kNone,
              "a norm lacks its parameters");
    }
    return step;
  }

  const Shape& code_;
  const std::vector<double>& numbers_;
  std::vector<Checked> floats_;
  size_t place_ = 0, number_place_ = 0;
  const float* copies_ = nullptr;
  std::map<std::tuple<void*, void*, int64_t, int64_t, int64_t>, Rows> checked_;
};

}  // namespace relcore::engine
