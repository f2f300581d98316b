// The clique or ring complex of a graph, one cell's faces and cofaces at a time.
//
// A cell is its vertices: a clique's rising, and a ring's from its least towards the lesser of that
// one's two neighbours. The graph may be too large to check for each call, so rows are checked as
// they are read.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <vector>

#include "core/errors.h"
#include "core/interrupt.h"
#include "kernels/lifting/triangles.h"

namespace relcore {

constexpr int kMostVertices = 64;  // of one cell
using CellView = Span<const Id>;

inline CellView checked_row(const Rows& rows, int64_t row) {
  require<std::out_of_range>(row >= 0 && row < rows.num_rows, "there is no row ", row);
  const Offset first = rows.offsets[row], last = rows.offsets[row + 1];
  require(0 <= first && first <= last && last <= rows.num_slots, "offsets must rise from 0 to ",
          rows.num_slots);
  return {rows.columns + first, rows.columns + last};
}

struct Cell {
  Id vertices[kMostVertices];
  int size = 0;
  int sign = 0;  // of the incidence through which it was found

  operator CellView() const { return {vertices, vertices + size}; }
};

// A bit for each neighbour, for the vertices that have so many that their rows are slower to read.
struct HubRows {
  const Id* row_of = nullptr;  // each vertex's, or -1
  const uint64_t* bits = nullptr;
  int64_t num_rows = 0, words = 0;

  const uint64_t* of(Id v) const {
    return static_cast<uint32_t>(row_of[v]) < num_rows ? bits + row_of[v] * words : nullptr;
  }
};

// The cofaces of one cell: for a ring's edge the rings, and otherwise the vertex that each adds.
// Those of two hubs stay bits, since only a few will be drawn.
struct Cofaces {
  int64_t count = 0;
  CellView listed;
  std::vector<Id> found;
  std::vector<int64_t> ring_ends;
  std::vector<uint64_t> bits;
  std::vector<Id> bits_before;  // each word
  bool are_bits = false;

  int64_t size() const { return count; }

  Id added(int64_t j) const {
    if (!are_bits) return listed[j];
    const Id* first = bits_before.data();
    const int64_t word = first_at_least(first, first + bits.size(), j + 1) - first - 1;
    uint64_t rest = bits[word];
    for (j -= first[word]; j > 0; --j) rest &= rest - 1;
    return static_cast<Id>(word * 64 + std::countr_zero(rest));
  }
};

class Unlifted {
 public:
  Unlifted(const Rows& graph, const HubRows& hubs, int64_t max_size, bool has_rings)
      : graph_(graph), hubs_(hubs), max_size_(max_size), has_rings_(has_rings) {}

  bool is_ring(int64_t size) const { return has_rings_ && size > 2; }
  static int64_t num_faces(CellView cell) { return cell.size() > 1 ? cell.size() : 0; }

  void face(CellView cell, int64_t i, Cell& out) const {
    if (is_ring(cell.size())) {
      const Id a = cell[i], b = cell[(i + 1) % cell.size()];
      out.vertices[0] = smaller(a, b), out.vertices[1] = larger(a, b);
      out.size = 2, out.sign = a < b ? 1 : -1;
      return;
    }
    out.size = static_cast<int>(cell.size()) - 1, out.sign = i % 2 ? -1 : 1;
    for (int j = 0; j < out.size; ++j) out.vertices[j] = cell[j + (j >= i)];
  }

  // With `after`, only the cliques that add a later vertex.
  void find_cofaces(CellView cell, Cofaces& out, Id after = -1) {
    out.count = 0, out.are_bits = false, out.found.clear(), out.ring_ends.clear();
    if (cell.size() == max_size_ || is_ring(cell.size())) return;
    if (is_ring(cell.size() + 1)) return find_rings(cell[0], cell[1], out);
    Id least = cell[0];
    for (const Id v : cell) {
      if (checked_row(graph_, v).size() < checked_row(graph_, least).size()) least = v;
    }
    const auto is_hub = [&](Id v) { return hubs_.of(v) != nullptr; };
    if (cell.size() > 1 && std::ranges::all_of(cell, is_hub)) return common_bits(cell, after, out);
    CellView common = checked_row(graph_, least);
    if (after >= 0) common.first = std::upper_bound(common.first, common.last, after);
    if (cell.size() > 1) out.found.resize(common.size());
    for (const Id v : cell) {
      if (v != least) common = keep_neighbours(common, v, out.found.data());
    }
    out.listed = common, out.count = common.size();
  }

  static int64_t coface_size(CellView cell, const Cofaces& all, int64_t j) {
    if (all.ring_ends.empty()) return cell.size() + 1;
    return all.ring_ends[j] - (j ? all.ring_ends[j - 1] : 0);
  }

  static void coface(CellView cell, const Cofaces& all, int64_t j, Cell& out) {
    out.size = static_cast<int>(coface_size(cell, all, j));
    if (!all.ring_ends.empty()) {
      std::copy_n(all.found.data() + all.ring_ends[j] - out.size, out.size, out.vertices);
      const int64_t at = std::find(out.vertices, out.vertices + out.size, cell[0]) - out.vertices;
      out.sign = out.vertices[(at + 1) % out.size] == cell[1] ? 1 : -1;
      return;
    }
    const Id added = all.added(j);
    int place = 0;
    for (const Id v : cell) place += v < added;
    for (int i = 0; i < cell.size(); ++i) out.vertices[i + (i >= place)] = cell[i];
    out.vertices[place] = added, out.sign = place % 2 ? -1 : 1;
  }

 private:
  static constexpr int64_t kMostSteps = 1 << 24;  // of the search for one edge's rings
  static constexpr int kRadius = 2;               // up to which distances prune that search

  // A byte for each vertex, 0 between uses. Only the pages that are touched take memory.
  uint8_t& mark(Id v) { return marks_[smaller<uint32_t>(v, graph_.num_rows)]; }

  // `out` may be where the candidates are.
  CellView keep_neighbours(CellView candidates, Id v, Id* out) {
    pacer_.step(candidates.size());
    Id* last = out;
    if (const uint64_t* bits = hubs_.of(v)) {
      for (const Id w : candidates) {
        *last = w;
        last +=
            bits[smaller<int64_t>(static_cast<uint32_t>(w) / 64, hubs_.words - 1)] >> (w & 63) & 1;
      }
    } else {
      const Id* end = out + candidates.size();  // which only a row with repeats could pass
      intersect(candidates, checked_row(graph_, v), [&](const Id* w, const Id*) {
        if (last < end) *last++ = *w;
      });
    }
    return {out, last};
  }

  void common_bits(CellView cell, Id after, Cofaces& out) {
    const int64_t words = hubs_.words,
                  start = smaller<int64_t>(larger(after, -1) + int64_t{1}, words * 64 - 1);
    pacer_.step(words);
    out.are_bits = true, out.bits.resize(words), out.bits_before.resize(words);
    uint64_t* bits = out.bits.data();
    const uint64_t* so_far = hubs_.of(cell[0]);
    for (int64_t i = 1; i < cell.size(); ++i, so_far = bits) {
      const uint64_t* own = hubs_.of(cell[i]);
      for (int64_t word = 0; word < words; ++word) bits[word] = so_far[word] & own[word];
    }
    std::fill_n(bits, start / 64, 0);
    bits[start / 64] &= ~uint64_t{0} << start % 64;
    Id count = 0, *before = out.bits_before.data();
    for (int64_t word = 0; word < words; ++word)
      before[word] = count, count += std::popcount(bits[word]);
    out.count = count;
  }

  // Grows induced paths from u through v. A vertex's mark is its distance from u.
  void find_rings(Id u, Id v, Cofaces& out) {
    if (!marks_) marks_.reset(static_cast<uint8_t*>(std::calloc(graph_.num_rows + 1, 1)));
    require<SizeLimit>(marks_ != nullptr, "there is no memory left to mark the vertices");
    near_.assign(1, u);
    mark(u) = kRadius + 1;
    const int radius = max_size_ > 4 ? kRadius : 1;
    for (size_t i = 0; i < near_.size() && (!i || mark(near_[i]) < radius); ++i) {
      const int distance = i ? mark(near_[i]) + 1 : 1;
      for (const Id w : checked_row(graph_, near_[i])) {
        if (!mark(w)) mark(w) = static_cast<uint8_t>(distance), near_.push_back(w);
      }
    }
    path_.assign({u, v});
    steps_ = 0;
    extend(radius, out);
    for (const Id w : near_) mark(w) = 0;
  }

  void extend(int radius, Cofaces& out) {
    const CellView next = checked_row(graph_, path_.back());
    pacer_.step(next.size());
    require<SizeLimit>((steps_ += next.size()) < kMostSteps, "too many paths start at the edge ",
                       path_[0], "-", path_[1],
                       " to find its rings for each batch. Lower max_size, or use the clique lift");
    for (const Id w : next) {
      const int distance = mark(w) ? mark(w) : radius + 1;
      if (std::ssize(path_) + distance > max_size_ || has_chord(w)) continue;
      path_.push_back(w);
      distance == 1 ? write_ring(out) : extend(radius, out);
      path_.pop_back();
    }
  }

  bool has_chord(Id w) const {
    if (std::find(path_.begin(), path_.end(), w) != path_.end()) return true;
    const CellView row = checked_row(graph_, w);
    return std::any_of(path_.begin() + 1, path_.end() - 1,
                       [&](Id v) { return std::binary_search(row.first, row.last, v); });
  }

  void write_ring(Cofaces& out) const {
    const size_t n = path_.size(), at = std::ranges::min_element(path_) - path_.begin();
    const size_t step = path_[(at + 1) % n] < path_[(at + n - 1) % n] ? 1 : n - 1;
    for (size_t i = 0; i < n; ++i) out.found.push_back(path_[(at + i * step) % n]);
    out.ring_ends.push_back(std::ssize(out.found));
    ++out.count;
  }

  struct Free {
    void operator()(uint8_t* block) const { std::free(block); }
  };

  const Rows graph_;
  const HubRows hubs_;
  const int64_t max_size_;
  const bool has_rings_;
  std::unique_ptr<uint8_t[], Free> marks_;
  std::vector<Id> near_, path_;
  int64_t steps_ = 0;
  Pacer pacer_;
};

}  // namespace relcore
