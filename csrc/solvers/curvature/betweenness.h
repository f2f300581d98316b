// Edge betweenness by Brandes' method: one search from each source, and one sweep back.
#pragma once

#include <cmath>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore {

class Betweenness {
 public:
  // For the graph on the vertices [first, last).
  Betweenness(const Rows& graph, Id first, Id last)
      : graph_(graph), first_(first), distance_(last - first, -1), notes_(last - first) {}

  // Adds to each slot's total the share of the shortest paths from `source` that run along it.
  // `totals` starts at the graph's first slot.
  void add_source(Id source, double* totals) {
    count_paths(source);
    const Offset base = graph_.begin(first_);
    for (size_t i = order_.size(); i-- > 0;) {
      const Id u = order_[i];
      const Note& near = notes_[u];
      double beyond = 0;
      for (Offset slot = graph_.begin(first_ + u); slot < graph_.end(first_ + u); ++slot) {
        const Id v = graph_.columns[slot] - first_;
        if (distance_[v] != distance_[u] + 1) continue;
        const double share = near.paths_in(notes_[v].scale) * notes_[v].load_of_path;
        totals[slot - base] += share, beyond += share;
      }
      notes_[u].load_of_path = (1 + beyond) / near.paths;
    }
    for (const Id u : order_) distance_[u] = -1;
  }

 private:
  // Counts of paths outgrow a double on long meshes, so they carry an exponent of their own.
  static constexpr int kStep = 512;
  struct Note {
    double paths, load_of_path;
    int scale;

    double paths_in(int other) const {
      return scale == other ? paths : std::ldexp(paths, scale - other);
    }
  };

  void count_paths(Id source) {
    order_.assign(1, source - first_);
    distance_[source - first_] = 0, notes_[source - first_] = {1, 0, 0};
    for (size_t i = 0; i < order_.size(); ++i) {
      const Id u = order_[i];
      Note& near = notes_[u];
      if (near.paths > 0x1p512) near = {near.paths_in(near.scale + kStep), 0, near.scale + kStep};
      for (const Id neighbour : graph_[first_ + u]) {
        const Id v = neighbour - first_;
        if (distance_[v] < 0) {
          distance_[v] = distance_[u] + 1, notes_[v] = near;
          order_.push_back(v);
        } else if (distance_[v] == distance_[u] + 1) {
          const int scale = larger(near.scale, notes_[v].scale);
          notes_[v] = {notes_[v].paths_in(scale) + near.paths_in(scale), 0, scale};
        }
      }
      pacer_.step(1 + graph_.size(first_ + u));
    }
  }

  const Rows graph_;
  const Id first_;
  std::vector<Id> distance_, order_;
  std::vector<Note> notes_;
  Pacer pacer_;
};

}  // namespace relcore
