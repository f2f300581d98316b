// Cuts a batch of graphs out of all of a structure's arrays in one launch.
//
// A space is a kind of item (graphs, entities, one relation's tuples). extents[space, g] is where
// graph g's items start. The table lives on the host, so sizes are known without asking a device.
#pragma once

#include "kernels/structure/slicing.h"
#include "ops/call.h"

namespace relcore {

// The chosen graphs' places in each space, before and after the cut.
class Cut {
 public:
  Cut(const Tensor& extents, const Tensor& selection)
      : before_(host_table(extents, "extents", 2)),
        chosen_(host_table(selection, "selection", 1)),
        spaces_(extents.size(0)),
        graphs_(extents.size(1) - 1),
        after_(allocate_tensor({spaces_, chosen_.size + 1}, ScalarType::Long,
                               aoti_torch_device_type_cpu(), -1)) {
    require(graphs_ >= 0, "extents must have at least one column");
    for (int64_t i = 0; i < size(); ++i) {
      require<std::out_of_range>(chosen_[i] >= 0 && chosen_[i] < graphs_, "graph ", chosen_[i],
                                 " is out of range for ", graphs_, " graphs");
    }
    for (int64_t space = 0; space < spaces_; ++space) {
      Offset* starts = after_.data + space * (size() + 1);
      starts[0] = 0;
      for (int64_t i = 0; i < size(); ++i) {
        const Offset* range = before_.data + space * (graphs_ + 1) + chosen_[i];
        require(0 <= range[0] && range[0] <= range[1] && range[1] <= total_before(space) &&
                    !__builtin_add_overflow(starts[i], range[1] - range[0], starts + i + 1),
                "extents must rise along each row");
      }
    }
  }

  int64_t size() const { return chosen_.size; }
  bool has(int64_t space) const { return space >= 0 && space < spaces_; }
  Offset total_before(int64_t space) const { return before_[space * (graphs_ + 1) + graphs_]; }
  Offset before(int64_t space, int64_t i) const {
    return before_[space * (graphs_ + 1) + chosen_[i]];
  }
  Offset after(int64_t space, int64_t i) const { return after_[space * (size() + 1) + i]; }
  const Tensor& extents() const { return after_.tensor; }

 private:
  static Array<Offset> host_table(const Tensor& table, const char* name, int64_t dimensions) {
    if (!table.is_cpu() || table.scalar_type() != ScalarType::Long || table.dim() != dimensions) {
      fail(name, " must be a CPU int64 tensor of ", dimensions, " dimensions, got ",
           describe(table));
    }
    return Array<Offset>(converted(table, ScalarType::Long));
  }

  Array<Offset> before_, chosen_;
  int64_t spaces_, graphs_;
  Array<Offset> after_;
};

// Array a has a row for each item of spans[a], plus one more if it holds offsets. Its values
// count items of targets[a], or are plain data where that is -1. The new extents come last.
template <class B>
Tensors slice_graphs(Tensors arrays, Shape spans, Shape targets, Tensor extents, Tensor selection) {
  require(!arrays.empty() && spans.size() == arrays.size() && targets.size() == arrays.size(),
          "arrays, spans and targets must have the same, positive length");
  Call<B> call(arrays[0]);
  const Cut cut(extents, selection);
  Tensors sliced;
  std::vector<Piece> pieces;
  int64_t bytes = 0;
  for (size_t a = 0; a < arrays.size(); ++a) {
    const int64_t span = spans[a], target = targets[a];
    const bool shifts = target != -1;
    const ScalarType type = arrays[a].scalar_type();
    require(cut.has(span) && (!shifts || cut.has(target)),
            "spans and targets must name rows of extents");
    require(call.holds(arrays[a]) && arrays[a].dim() > 0, "arrays must have rows, on one device");
    require(!shifts || type == ScalarType::Long || type == ScalarType::Int,
            "an array with a target must be int32 or int64");
    if (shifts && type == ScalarType::Int) require_entities(1.0 * cut.after(target, cut.size()));
    arrays[a] = converted(arrays[a], type);
    Shape shape = shape_of(arrays[a]);
    const int64_t closing = shape[0] - cut.total_before(span);
    require(
        closing == 0 || (closing == 1 && shifts && type == ScalarType::Long && shape.size() == 1),
        "array ", a, " has ", shape[0], " rows, but its space has ", cut.total_before(span));
    const int64_t row_bytes = strides_of(shape)[0] * bytes_of(type);
    shape[0] = cut.after(span, cut.size()) + closing;
    sliced.push_back(call.allocate(shape, type));
    bytes += shape[0] * row_bytes;

    const int64_t unit = bytes_of(type) % 8 == 0 ? 8 : bytes_of(type) == 4 ? 4 : 1;
    const char* from = static_cast<const char*>(arrays[a].data_ptr());
    char* to = static_cast<char*>(sliced.back().data_ptr());
    for (int64_t i = 0; i < cut.size(); ++i) {
      const int64_t rows = cut.after(span, i + 1) - cut.after(span, i);
      const int64_t taken = rows + (i + 1 == cut.size() ? closing : 0);
      pieces.push_back({from + cut.before(span, i) * row_bytes, to + cut.after(span, i) * row_bytes,
                        taken * row_bytes / unit,
                        shifts ? cut.after(target, i) - cut.before(target, i) : 0, unit});
    }
    if (cut.size() == 0) torch::stable::zero_(sliced.back());
  }
  const Piece* piece = call.upload(pieces);
  const int64_t count = pieces.size();
  call.for_each_team(
      count, 0, [=] RELCORE_HD(int64_t i, typename B::Team& team) { piece[i].copy(team); },
      1 + count / (1 + bytes / (128 << 10)));
  sliced.push_back(cut.extents());
  return sliced;
}

}  // namespace relcore
