// One graph of a data set, renumbered from 0, that edges can be added to and taken from.
#pragma once

#include <algorithm>
#include <compare>
#include <vector>

#include "core/rows.h"

namespace relcore {

struct Pair {
  Id u = -1, v = -1;

  static Pair of(Id a, Id b) { return {smaller(a, b), larger(a, b)}; }
  explicit operator bool() const { return u >= 0; }
  auto operator<=>(const Pair&) const = default;
};

class EditableGraph {
 public:
  std::vector<Pair> ends;  // by edge number; loaded edges keep their order and new ones follow

  void load(const Graph& graph, Id first, Id last) {
    const Offset base = graph.begin(first);
    rows_.resize(last - first);
    neighbours_.resize(graph.offsets[last] - base);
    edges_.resize(neighbours_.size());
    ends.clear();
    for (Id u = first; u < last; ++u)
      rows_[u - first] = {graph.begin(u) - base, 0, static_cast<Id>(graph.size(u))};
    for (Id u = 0; u < last - first; ++u) {
      for (const Id v : graph.above(first + u)) {
        append(u, v - first), append(v - first, u);
        ends.push_back({u, v - first});
      }
    }
    num_edges_ = std::ssize(ends);
  }

  Id num_vertices() const { return static_cast<Id>(rows_.size()); }
  bool is_complete() const {
    return 2 * num_edges_ == int64_t{num_vertices()} * (num_vertices() - 1);
  }
  int64_t size(Id u) const { return rows_[u].size; }

  // Both last until the next edit.
  Span<const Id> operator[](Id u) const { return slice(neighbours_, u); }
  Span<const Id> edges_at(Id u) const { return slice(edges_, u); }

  // The edge's number, or -1.
  Id edge(Id u, Id v) const {
    const int64_t i = place(u, v);
    return i < size(u) && (*this)[u][i] == v ? edges_at(u)[i] : -1;
  }
  bool is_free(Id u, Id v) const { return u != v && edge(u, v) < 0; }

  Id add(Pair pair) {
    insert(pair.u, pair.v), insert(pair.v, pair.u);
    ends.push_back(pair);
    ++num_edges_;
    return static_cast<Id>(ends.size() - 1);
  }

  void remove(Pair pair) {
    erase(pair.u, pair.v), erase(pair.v, pair.u);
    --num_edges_;
  }

 private:
  struct Row {
    Offset start;
    Id size, capacity;
  };

  Span<const Id> slice(const std::vector<Id>& all, Id u) const {
    return {all.data() + rows_[u].start, all.data() + rows_[u].start + rows_[u].size};
  }

  int64_t place(Id u, Id v) const {
    const Span<const Id> row = (*this)[u];
    return first_at_least(row.first, row.last, v) - row.first;
  }

  void append(Id u, Id v) {
    const Offset slot = rows_[u].start + rows_[u].size++;
    neighbours_[slot] = v, edges_[slot] = static_cast<Id>(ends.size());
  }

  void insert(Id u, Id v) {
    Row& row = rows_[u];
    const int64_t at = place(u, v);
    if (row.size == row.capacity) {
      const Offset start = std::ssize(edges_);
      row.capacity += row.capacity / 4 + 4;
      for (std::vector<Id>* all : {&neighbours_, &edges_}) {
        all->resize(start + row.capacity);
        std::copy_n(all->begin() + row.start, row.size, all->begin() + start);
      }
      row.start = start;
    }
    append(u, v);
    for (std::vector<Id>* all : {&neighbours_, &edges_}) {
      const auto first = all->begin() + row.start;
      std::rotate(first + at, first + row.size - 1, first + row.size);
    }
  }

  void erase(Id u, Id v) {
    const int64_t at = place(u, v);
    for (std::vector<Id>* all : {&neighbours_, &edges_}) {
      const auto first = all->begin() + rows_[u].start;
      std::copy(first + at + 1, first + rows_[u].size, first + at);
    }
    --rows_[u].size;
  }

  std::vector<Row> rows_;
  std::vector<Id> neighbours_, edges_;
  int64_t num_edges_ = 0;
};

}  // namespace relcore
