// The arguments that describe a list of sparse matrices, each listed or factored.
#pragma once

#include "ops/call.h"

namespace relcore {

// Each as rows, and with members if it is factored.
struct RelationLists {
  Tensors offsets, columns;
  MaybeTensors member_offsets, member_columns;

  size_t size() const {
    const size_t count = offsets.size();
    require(
        columns.size() == count && member_offsets.size() == count && member_columns.size() == count,
        "the lists that describe the relations must have the same length");
    return count;
  }
};

struct TermLists : RelationLists {
  MaybeTensors weight, row_scale, column_scale;

  size_t size() const {
    const size_t count = RelationLists::size();
    require(count > 0 && weight.size() == count && row_scale.size() == count &&
                column_scale.size() == count,
            "the lists that describe the terms must have the same, positive length");
    return count;
  }

  int64_t num_rows() const { return size() ? offsets[0].numel() - 1 : 0; }

  // Term k's rows, and its members if it is factored.
  template <class B>
  std::pair<Rows, Rows> matrix(Call<B>& call, size_t k, int64_t num_columns) const {
    require(offsets[k].numel() == offsets[0].numel(),
            "all terms must have the same number of rows");
    require(member_offsets[k].has_value() == member_columns[k].has_value(),
            "member_offsets and member_columns come together");
    if (!member_offsets[k]) return {call.rows(offsets[k], columns[k], num_columns), Rows{}};
    require(!weight[k], "a factored term has no weights");
    require(offsets[k].numel() == num_columns + 1, "a factored term needs ", offsets[k].numel() - 1,
            " rows in x, got ", num_columns);
    const Rows members = call.rows(*member_offsets[k], *member_columns[k], num_columns);
    return {call.rows(offsets[k], columns[k], members.num_rows), members};
  }
};

}  // namespace relcore
