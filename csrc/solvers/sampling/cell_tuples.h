// Draws some of the tuples that one cell receives in a complex that was never lifted.
#pragma once

#include "solvers/sampling/choice.h"
#include "solvers/sampling/unlifted.h"

namespace relcore {

enum class Heard : int64_t { kBoundary, kCoboundary, kLower, kUpper, kVertices, kCells };

// The cells at each position after the first, padded with -1, and each tuple's sign.
struct DrawnCells {
  std::vector<Id> at[2];
  std::vector<float> signs;
};

class CellTuples {
 public:
  CellTuples(const Rows& graph, const HubRows& hubs, int64_t width, bool has_rings, int64_t fanout)
      : complex_(graph, hubs, width, has_rings),
        width_(width),
        fanout_(fanout),
        cofaces_(width + 1) {}

  // Appends the tuples, and returns how many there are in all. For kCells that is an estimate
  // without bias, unless the fan-out is -1 or 0.
  double draw(Heard relation, CellView cell, Random random, DrawnCells& out) {
    random_ = &random, out_ = &out;
    switch (relation) {
      case Heard::kBoundary:
        return each_of(Unlifted::num_faces(cell), [&](int64_t i) {
          complex_.face(cell, i, sender_);
          write(sender_);
        });
      case Heard::kCoboundary:
        complex_.find_cofaces(cell, cofaces_[0]);
        return each_of(cofaces_[0].size(), [&](int64_t j) {
          Unlifted::coface(cell, cofaces_[0], j, sender_);
          write(sender_);
        });
      case Heard::kVertices:
        return each_of(Unlifted::num_faces(cell),
                       [&](int64_t i) { write({cell.first + i, cell.first + i + 1}, 1); });
      case Heard::kLower:
        return lower(cell);
      case Heard::kUpper:
        return upper(cell);
      default:
        return cell.size() == 1 ? containing(cell) : 0;
    }
  }

 private:
  void pick(int64_t count) {
    picks_.resize(taken_of(count, fanout_));
    choose(count, std::ssize(picks_), *random_, picks_.data());
  }

  template <class Visit>
  double each_of(int64_t count, Visit visit) {
    pick(count);
    for (const int64_t i : picks_) visit(i);
    return static_cast<double>(count);
  }

  template <class Size, class Visit>
  double each_in(int64_t groups, Size size, Visit visit) {
    int64_t count = 0;
    for (int64_t group = 0; group < groups; ++group) count += size(group);
    pick(count);
    locate(picks_.data(), picks_.data() + picks_.size(), size, visit);
    return static_cast<double>(count);
  }

  void append(CellView cell, std::vector<Id>& to) const {
    for (int64_t i = 0; i < width_; ++i) to.push_back(i < cell.size() ? cell[i] : -1);
  }
  void write(CellView sender, int sign) {
    append(sender, out_->at[0]);
    out_->signs.push_back(static_cast<float>(sign));
  }
  void write(const Cell& sender) { write(sender, sender.sign); }
  void write_with_shared() {
    write(sender_, 1);
    append(shared_, out_->at[1]);
  }
  bool is_sender(CellView cell) const { return std::ranges::equal(cell, CellView(sender_)); }

  // Here and in `upper`, the last of a group stands in for the receiver itself.
  double lower(CellView cell) {
    const int64_t faces = Unlifted::num_faces(cell);
    for (int64_t i = 0; i < faces; ++i) {
      complex_.face(cell, i, shared_);
      complex_.find_cofaces(shared_, cofaces_[i]);
    }
    const auto others = [&](int64_t i) { return larger<int64_t>(cofaces_[i].size() - 1, 0); };
    return each_in(faces, others, [&](int64_t i, int64_t j) {
      complex_.face(cell, i, shared_);
      Unlifted::coface(shared_, cofaces_[i], j, sender_);
      if (is_sender(cell)) Unlifted::coface(shared_, cofaces_[i], others(i), sender_);
      write_with_shared();
    });
  }

  double upper(CellView cell) {
    const Cofaces& all = cofaces_[0];
    complex_.find_cofaces(cell, cofaces_[0]);
    const auto others = [&](int64_t j) { return Unlifted::coface_size(cell, all, j) - 1; };
    const auto visit = [&](int64_t j, int64_t i) {
      Unlifted::coface(cell, all, j, shared_);
      complex_.face(shared_, i, sender_);
      if (is_sender(cell)) complex_.face(shared_, others(j), sender_);
      write_with_shared();
    };
    if (!all.ring_ends.empty()) return each_in(all.size(), others, visit);
    const int64_t each = cell.size();
    return each_of(all.size() * each, [&](int64_t t) { visit(t / each, t % each); });
  }

  // To count a hub's cells would take an intersection for each of its edges. But each cell belongs
  // to the edge towards its least neighbour of the vertex, so draw edges, and then from their
  // cells.
  double containing(CellView vertex) {
    Cofaces& edges = cofaces_[0];
    complex_.find_cofaces(vertex, edges);
    chosen_edges_.resize(fanout_ ? taken_of(edges.size(), fanout_) : edges.size());
    choose(edges.size(), std::ssize(chosen_edges_), *random_, chosen_edges_.data());
    const int64_t chosen = std::ssize(chosen_edges_);
    if (width_ == 3 && !complex_.is_ring(3) && fanout_ > 0) {  // only the drawn triangles are made
      triangles_.resize(larger(chosen, std::ssize(triangles_)));
      for (int64_t i = 0; i < chosen; ++i) {
        Unlifted::coface(vertex, edges, chosen_edges_[i], shared_);
        complex_.find_cofaces(shared_, triangles_[i], edges.added(chosen_edges_[i]));
      }
      const auto cells_at = [&](int64_t i) { return 1 + triangles_[i].size(); };
      const double count = each_in(chosen, cells_at, [&](int64_t i, int64_t j) {
        Unlifted::coface(vertex, edges, chosen_edges_[i], shared_);
        if (j) Unlifted::coface(shared_, triangles_[i], j - 1, sender_);
        write(j ? sender_ : shared_, 1);
      });
      return chosen ? count * edges.size() / chosen : 0;
    }
    pool_.clear(), pooled_ = 0;
    for (const int64_t j : chosen_edges_) {
      Unlifted::coface(vertex, edges, j, shared_);
      gather(shared_, vertex[0], edges.added(j));
    }
    const auto write_pooled = [&](int64_t i) {
      write({&pool_[i * width_], &pool_[i * width_] + width_}, 1);
    };
    return chosen ? each_of(pooled_, write_pooled) * edges.size() / chosen : 0;
  }

  // This cell, and those above it in which no neighbour of `vertex` comes before `last`.
  void gather(CellView cell, Id vertex, Id last) {
    ++pooled_;
    if (fanout_) append(cell, pool_);
    Cofaces& above = cofaces_[cell.size()];
    complex_.find_cofaces(cell, above, last);
    if (!fanout_ && above.ring_ends.empty() && cell.size() + 1 == width_) {
      pooled_ += above.size();
      return;
    }
    Cell next;
    for (int64_t j = 0; j < above.size(); ++j) {
      Unlifted::coface(cell, above, j, next);
      if (above.ring_ends.empty()) {
        gather(next, vertex, above.added(j));
        continue;
      }
      const int64_t n = next.size;
      const int64_t at = std::find(next.vertices, next.vertices + n, vertex) - next.vertices;
      if (smaller(next.vertices[(at + 1) % n], next.vertices[(at + n - 1) % n]) == last)
        gather(next, vertex, last);
    }
  }

  Unlifted complex_;
  const int64_t width_, fanout_;
  std::vector<Cofaces> cofaces_, triangles_;
  std::vector<int64_t> picks_, chosen_edges_;
  std::vector<Id> pool_;
  int64_t pooled_ = 0;
  Cell sender_, shared_;
  Random* random_ = nullptr;
  DrawnCells* out_ = nullptr;
};

}  // namespace relcore
