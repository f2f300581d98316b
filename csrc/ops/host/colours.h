// Colour refinement, and the relations among the colours that it finds.
#pragma once

#include "backends/cpu/backend.h"
#include "ops/structure.h"
#include "ops/terms.h"
#include "solvers/structure/colours.h"

namespace relcore {

inline SharedCells relation_at(Call<Cpu>& call, const RelationLists& lists, size_t k, int64_t n,
                               int64_t num_columns) {
  require(lists.offsets[k].numel() == n + 1, "each relation must have ", n, " rows");
  return {call.rows(lists.offsets[k], lists.columns[k], num_columns),
          call.members(lists.member_offsets[k], lists.member_columns[k], n)};
}

// Rows share a colour if their keys have the same bytes and they hear the same multisets. Over
// relation k, a row hears heard[k] at its columns; with members, it hears the pairs (τ, δ).
inline std::tuple<Tensor, Tensor> refine_colours(Tensors keys, Tensors heard, Tensors offsets,
                                                 Tensors columns, MaybeTensors member_offsets,
                                                 MaybeTensors member_columns) {
  require(!keys.empty() && keys[0].dim() > 0, "keys must hold a tensor with a row for each entity");
  const RelationLists lists{offsets, columns, member_offsets, member_columns};
  require(heard.size() == lists.size(), "heard must have one entry for each relation");
  Call<Cpu> call(keys[0]);
  const int64_t n = keys[0].size(0);
  require_entities(n);
  uint64_t* hashes = call.keep(call.filled<uint64_t>({n}, 0));
  for (const Tensor& key : keys) {
    require(call.holds(key) && key.dim() > 0 && key.size(0) == n, "each key must have ", n,
            " rows, on the same device");
    const Array<char> rows(converted(key, key.scalar_type()));
    const int64_t width = n ? rows.size / n * bytes_of(key.scalar_type()) : 0;
    call.for_each(
        n,
        [=, bytes = rows.data](int64_t i) {
          hashes[i] = hash_pair(hashes[i], hash_bytes(bytes + i * width, width));
        },
        1 + (1 << 18) / (width + 16));
  }
  Listener listener;
  for (size_t k = 0; k < heard.size(); ++k) {
    const Id* colours = call.input<Id>(heard[k], "heard", {member_offsets[k] ? n : kAny});
    const auto [rows, members] = relation_at(call, lists, k, n, heard[k].numel());
    members.offsets ? listener.hear(hashes, rows, members, colours)
                    : listener.hear(hashes, rows, colours);
  }
  const auto colours = call.empty<Id>({n});
  const std::vector<Id> found = number_hashes(hashes, n, colours.data);
  const auto firsts = call.empty<Id>({std::ssize(found)});
  std::copy(found.begin(), found.end(), firsts.data);
  return {colours.tensor, firsts.tensor};
}

// One relation's tuples at the entities `firsts`, with colours in place of entities.
class ColourTuples {
 public:
  ColourTuples(Call<Cpu>& call, SharedCells cells, Span<const Id> firsts)
      : cells_(cells), firsts_(firsts), starts_(call.empty<Offset>({firsts.size() + 1})) {
    const Rows& rows = cells.groups;
    for (int64_t i = 0; i < firsts.size(); ++i) {
      Offset size = is_factored() ? 0 : rows.size(firsts[i]);
      for (Offset slot = rows.begin(firsts[i]); is_factored() && slot < rows.end(firsts[i]); ++slot)
        size += cells.count(slot);
      starts_[i] = size;
    }
    call.scan(starts_.data, firsts.size());
  }

  int64_t size() const { return starts_[firsts_.size()]; }

  Tensors list(Call<Cpu>& call, const Id* colour) const {
    const int64_t count = firsts_.size();
    std::vector<Array<Id>> positions;
    for (int j = 0; j <= is_factored(); ++j) positions.push_back(call.empty<Id>({size()}));
    Id *senders = positions.front().data, *shared = positions.back().data;
    const auto sizes = call.empty<float>({count});
    for (int64_t i = 0; i < count; ++i) sizes[i] = starts_[i + 1] - starts_[i];
    for (const Id first : firsts_) {
      for (Offset slot = cells_.groups.begin(first); slot < cells_.groups.end(first); ++slot) {
        if (!is_factored()) {
          *senders++ = colour[cells_.groups.columns[slot]];
          continue;
        }
        cells_.list(first, slot, [&](int64_t, Id sender, int64_t cell) {
          *senders++ = colour[sender], *shared++ = colour[cell];
        });
      }
    }
    Tensors out{starts_.tensor, sizes.tensor};
    for (const Array<Id>& columns : positions) {
      const auto [back_offsets, back_columns] =
          transposed(call, Rows{starts_.data, columns.data, count, count, size()});
      out.insert(out.end(), {columns.tensor, back_offsets, back_columns});
    }
    return out;
  }

 private:
  bool is_factored() const { return cells_.members.offsets != nullptr; }

  SharedCells cells_;
  Span<const Id> firsts_;
  Array<Offset> starts_;
};

// What the entities `firsts` receive, with colours in place of entities. For each relation: the
// rows' offsets, their sizes as floats, then the columns and the transpose of the senders and, if
// it is factored, of the shared cells. Nothing if there would be more than `most` tuples.
inline Tensors colour_tuples(Tensor colours, Tensor firsts, Tensors offsets, Tensors columns,
                             MaybeTensors member_offsets, MaybeTensors member_columns,
                             int64_t most) {
  Call<Cpu> call(colours);
  const RelationLists lists{offsets, columns, member_offsets, member_columns};
  const int64_t n = colours.numel(), count = firsts.numel(), relations = lists.size();
  const Id* colour = call.indices<Id>(colours, "colours", {n}, count);
  const Id* first = call.indices<Id>(firsts, "firsts", {count}, n);
  std::vector<ColourTuples> tuples;
  int64_t total = 0;
  for (int64_t k = 0; k < relations; ++k)
    total += tuples
                 .emplace_back(call, relation_at(call, lists, k, n, n),
                               Span<const Id>{first, first + count})
                 .size();
  if (total > most) return {};
  call.memory.require_room(16.0 * total, "Lower `most`", "Listing ", total, " tuples");
  std::vector<Tensors> listed(relations);
  call.for_each(
      relations, [&](int64_t k) { listed[k] = tuples[k].list(call, colour); },
      total > 4096 ? 1 : relations + 1);
  Tensors out;
  for (const Tensors& own : listed) out.insert(out.end(), own.begin(), own.end());
  return out;
}

}  // namespace relcore
