// The clique or ring complex of a graph, one cell's faces and cofaces at a time.
//
// A cell is its vertices: a clique's rising, and a ring's from its least towards the lesser of that
// one's two neighbours. The graph may be too large to check for each call, so rows are checked as
// they are read.
#pragma once

#include <algorithm>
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

// The cofaces of one cell: for a ring's edge the rings, and otherwise the vertex that each adds.
struct Cofaces {
  CellView added;
  std::vector<Id> found;
  std::vector<int64_t> ring_ends;

  int64_t size() const { return added.size() + std::ssize(ring_ends); }
};

class Unlifted {
 public:
  Unlifted(const Rows& graph, int64_t max_size, bool has_rings)
      : graph_(graph), max_size_(max_size), has_rings_(has_rings) {}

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
    out.added = {}, out.found.clear(), out.ring_ends.clear();
    if (cell.size() == max_size_ || is_ring(cell.size())) return;
    if (is_ring(cell.size() + 1)) return find_rings(cell[0], cell[1], out);
    const auto row = [&](Id v) {
      const CellView all = checked_row(graph_, v);
      return after < 0 ? all : CellView{std::upper_bound(all.first, all.last, after), all.last};
    };
    out.added = row(cell[0]);
    for (int64_t i = 1; i < cell.size(); ++i) {
      const int64_t count = common(out.added, row(cell[i]));
      out.found.assign(common_.data(), common_.data() + count);
      out.added = {out.found.data(), out.found.data() + count};
    }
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
    const Id added = all.added[j];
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
  void prepare_marks() {
    if (!marks_) marks_.reset(static_cast<uint8_t*>(std::calloc(graph_.num_rows + 1, 1)));
    require<SizeLimit>(marks_ != nullptr, "there is no memory left to mark the vertices");
  }

  // Into common_. Marks beat a merge, whose steps wait for each other, while they stay in cache.
  int64_t common(CellView a, CellView b) {
    if (a.size() > b.size()) std::swap(a, b);
    pacer_.step(a.size());
    if (std::ssize(common_) <= b.size()) common_.resize(b.size() + 1);
    Id* out = common_.data();
    int64_t count = 0;
    if (a.size() < 8 || a.size() * 32 < b.size() || graph_.num_rows > (1 << 20)) {
      intersect(a, b, [&](const Id* v, const Id*) { out[count++] = *v; });
      return count;
    }
    prepare_marks();
    uint8_t* marks = marks_.get();
    const uint32_t last = static_cast<uint32_t>(graph_.num_rows);
    for (const Id v : a) marks[smaller<uint32_t>(v, last)] = 1;
    for (const Id v : b) out[count] = v, count += marks[smaller<uint32_t>(v, last)];
    for (const Id v : a) marks[smaller<uint32_t>(v, last)] = 0;
    return count;
  }

  // Grows induced paths from u through v. A vertex's mark is its distance from u.
  void find_rings(Id u, Id v, Cofaces& out) {
    prepare_marks();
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
  }

  struct Free {
    void operator()(uint8_t* block) const { std::free(block); }
  };

  const Rows graph_;
  const int64_t max_size_;
  const bool has_rings_;
  std::unique_ptr<uint8_t[], Free> marks_;
  std::vector<Id> common_, near_, path_;
  int64_t steps_ = 0;
  Pacer pacer_;
};

}  // namespace relcore
