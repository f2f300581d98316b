// The faces of a cell on any set of vertices: the maximal cells of lower dimension inside it.
//
// A cell that turns out to be a polygon or a simplex gets its faces in the order from which
// orientation.h reads their signs.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include "core/errors.h"
#include "core/interrupt.h"
#include "kernels/lifting/triangles.h"
#include "solvers/lifting/cell_index.h"

namespace relcore {

class FaceFinder {
 public:
  // The faces of each kind, and the cell's vertices: as given, or put in cyclic order.
  std::vector<Id> vertices, cells;
  std::vector<Offset> edges;
  Span<const Id> members;

  // With `are_polygons`, a 2-cell's faces are its sides, whatever chords it has.
  FaceFinder(const Graph& graph, const Rows& given, const CellIndex& index, bool are_polygons)
      : graph_(graph), given_(given), index_(index), are_polygons_(are_polygons) {}

  int64_t size() const { return std::ssize(vertices) + std::ssize(edges) + std::ssize(cells); }

  // For a cell of dimension 2 or more.
  void find(Id cell) {
    vertices.clear(), edges.clear(), cells.clear();
    members = given_[cell];
    pacer_.step(members.size());
    const int dim = index_.dim[cell];
    if (dim == 2 && (are_polygons_ || members.size() == 3) && find_sides()) return;
    require(dim > 2 || !are_polygons_, "a polygon needs three sides or more, each an edge");
    set_.assign(members.first, members.last);
    std::sort(set_.begin(), set_.end());
    if (dim > 2 && members.size() == dim + 1 && find_facets(dim)) return;
    find_edges_inside();
    if (dim == 2 && inside_.size() == set_.size() &&
        (find_sides() || (find_cycle() && find_sides())))
      return;
    find_maximal(dim);
  }

 private:
  struct Edge {
    Id u, v;  // places in set_
    Offset number;
  };

  static Span<const Id> all(const std::vector<Id>& ids) {
    return {ids.data(), ids.data() + ids.size()};
  }

  bool find_sides() {
    const int64_t count = members.size();
    for (int64_t i = 0; count >= 3 && i < count; ++i) {
      const Id a = members[i], b = members[i + 1 < count ? i + 1 : 0];
      const Id u = smaller(a, b), v = larger(a, b);
      const Offset slot = graph_.find(u, v);
      if (slot == graph_.end(u) || graph_.columns[slot] != v) return edges.clear(), false;
      edges.push_back(graph_.edge_at(u, slot));
    }
    return count >= 3;
  }

  bool find_facets(int dim) {
    if (index_.dim[index_.find(all(set_))] != dim) return false;
    for (const Id omitted : members) {
      spelling_.resize(set_.size() - 1);
      std::remove_copy(set_.begin(), set_.end(), spelling_.begin(), omitted);
      const Id facet = index_.find(all(spelling_));
      if (facet < 0 || index_.dim[facet] != dim - 1) return cells.clear(), false;
      cells.push_back(facet);
    }
    return true;
  }

  void find_edges_inside() {
    inside_.clear();
    const Span<const Id> set = all(set_);
    for (const Id* u = set.first; u < set.last; ++u) {
      const Span<const Id> later = graph_.above(*u);
      intersect({u + 1, set.last}, later, [&](const Id* v, const Id* at) {
        inside_.push_back({static_cast<Id>(u - set.first), static_cast<Id>(v - set.first),
                           graph_.first_edge[*u] + (at - later.first)});
      });
    }
  }

  // Whether the edges inside are one cycle through all members, which then follow it.
  bool find_cycle() {
    beside_.assign(set_.size(), {-1, -1});
    for (const Edge& edge : inside_) {
      if (beside_[edge.u][1] >= 0 || beside_[edge.v][1] >= 0) return false;
      beside_[edge.u][beside_[edge.u][0] >= 0] = edge.v;
      beside_[edge.v][beside_[edge.v][0] >= 0] = edge.u;
    }
    // As many edges as vertices, and no degree over 2: every degree is 2.
    spelling_.assign(1, set_[0]);
    for (Id before = 0, at = beside_[0][0]; at != 0;) {
      spelling_.push_back(set_[at]);
      before = std::exchange(at, beside_[at][beside_[at][0] == before]);
    }
    if (spelling_.size() < set_.size()) return false;
    members = all(spelling_);
    return true;
  }

  // From the largest candidate down, each is kept unless one that was kept holds it.
  void find_maximal(int dim) {
    holders_.resize(larger(holders_.size(), set_.size()));
    for (size_t i = 0; i < set_.size(); ++i) holders_[i].clear();
    is_on_edge_.assign(set_.size(), false);
    for (const Edge& edge : inside_) is_on_edge_[edge.u] = is_on_edge_[edge.v] = true;
    const Rows& keys = index_.keys;
    const auto place = [&](Id v) { return std::ranges::lower_bound(set_, v) - set_.begin(); };
    const auto is_held = [&](Span<const Id> key) {
      const std::vector<Id>* fewest = &holders_[place(key[0])];
      for (const Id v : key) {
        if (holders_[place(v)].size() < fewest->size()) fewest = &holders_[place(v)];
      }
      pacer_.step(key.size() + std::ssize(*fewest));
      return std::ranges::any_of(*fewest, [&](Id holder) {
        return std::ranges::all_of(key, [&](Id v) {
          return std::binary_search(keys[holder].first, keys[holder].last, v);
        });
      });
    };
    candidates_.clear();
    if (dim > 2) {
      index_.for_subsets(all(set_), [&](Id cell) {
        if (index_.dim[cell] < dim) candidates_.push_back(cell);
      });
    }
    std::ranges::sort(candidates_, {}, [&](Id cell) {
      return std::tuple(-keys.size(cell), -index_.dim[cell], cell);
    });
    for (const Id cell : candidates_) {
      const Span<const Id> key = keys[cell];
      if (is_held(key) || (key.size() == 1 && is_on_edge_[place(key[0])])) continue;
      cells.push_back(cell);
      for (const Id v : key) holders_[place(v)].push_back(cell);
    }
    std::ranges::sort(cells);
    for (const Edge& edge : inside_) {
      const Id ends[2] = {set_[edge.u], set_[edge.v]};
      if (cells.empty() || !is_held({ends, ends + 2})) edges.push_back(edge.number);
    }
    for (size_t i = 0; i < set_.size(); ++i) {
      if (holders_[i].empty() && !is_on_edge_[i]) vertices.push_back(set_[i]);
    }
  }

  const Graph graph_;
  const Rows given_;
  const CellIndex index_;
  const bool are_polygons_;
  std::vector<Id> set_, spelling_, candidates_;
  std::vector<Edge> inside_;
  std::vector<char> is_on_edge_;
  std::vector<std::array<Id, 2>> beside_;
  std::vector<std::vector<Id>> holders_;  // for each member, the faces found so far that hold it
  Pacer pacer_;
};

}  // namespace relcore
