// Curvatures kept up to date while a graph is edited.
//
// An edge ab changes only the edges at a and b and those on a short cycle with it. The Forman
// family follows those changes exactly. The costly curvatures drop to a cheap bound instead, and
// are measured again only if that bound ever comes first in the queue.
#pragma once

#include "solvers/curvature/balanced.h"
#include "solvers/curvature/edge_view.h"
#include "solvers/curvature/ollivier.h"
#include "solvers/rewiring/edge_queue.h"

namespace relcore {

// Keys are sign × curvature, so that a sign of -1 puts the highest curvature first.
class ScoredGraph {
 public:
  EditableGraph graph;
  EdgeQueue queue{graph.ends};
  Pacer pacer;
  const double sign;

  explicit ScoredGraph(double sign) : sign(sign) {}
  ScoredGraph(const ScoredGraph&) = delete;

 protected:
  void load_graph(const Graph& all, Id first, Id last) {
    graph.load(all, first, last);
    queue.reset();
    edge_to_b_.assign(last - first, -1);
  }

  // The edges of each triangle and 4-cycle that the absent edge `pair` would close.
  template <class Triangle, class Square>
  void for_cycles(Pair pair, bool with_squares, Triangle triangle, Square square) {
    const Id b = outranks(graph, pair.u, pair.v) ? pair.u : pair.v, a = pair.u + pair.v - b;
    for (int64_t i = 0; i < graph.size(b); ++i) edge_to_b_[graph[b][i]] = graph.edges_at(b)[i];
    for (int64_t i = 0; i < graph.size(a); ++i) {
      const Id x = graph[a][i], ax = graph.edges_at(a)[i];
      if (edge_to_b_[x] >= 0) triangle(ax, edge_to_b_[x]);
      if (!with_squares) continue;
      const Span<const Id> beyond = graph[x], edges = graph.edges_at(x);
      for (int64_t j = 0; j < beyond.size(); ++j) {
        if (edge_to_b_[beyond[j]] >= 0) square(ax, edges[j], edge_to_b_[beyond[j]]);
      }
      pacer.step(beyond.size());
    }
    for (const Id y : graph[b]) edge_to_b_[y] = -1;
  }

  template <class F>
  void for_incident(Pair pair, F f) {
    for (const Id end : {pair.u, pair.v}) std::ranges::for_each(graph.edges_at(end), f);
  }

 private:
  std::vector<Id> edge_to_b_;
};

// 4 - d_u - d_v + triangle_weight · triangles + square_weight · 4-cycles.
class CycleScores : public ScoredGraph {
 public:
  CycleScores(double sign, int triangle_weight, int square_weight)
      : ScoredGraph(sign), triangle_weight_(triangle_weight), square_weight_(square_weight) {}

  // `cycles` holds the weighted count on each edge of the whole data set.
  void load(const Graph& all, Id first, Id last, const uint32_t* cycles, const double*) {
    load_graph(all, first, last);
    cycles += all.first_edge[first];
    for (const Pair pair : graph.ends) queue.push(sign * (forman(pair) + *cycles++));
  }

  bool refine(Id) { return false; }

  void add(Pair pair) {
    const double cycles = spread(pair, sign);
    graph.add(pair);
    queue.push(sign * (forman(pair) + cycles));
  }

  void remove(Pair pair) {
    graph.remove(pair);
    spread(pair, -sign);
  }

 private:
  double forman(Pair pair) const { return 4.0 - graph.size(pair.u) - graph.size(pair.v); }

  double spread(Pair pair, double direction) {
    double cycles = 0;
    const auto gain = [&](double weight, auto... edges) {
      (queue.add(edges, direction * weight), ...);
      cycles += weight;
    };
    for_cycles(
        pair, square_weight_ != 0, [&](Id p, Id q) { gain(triangle_weight_, p, q); },
        [&](Id p, Id q, Id r) { gain(square_weight_, p, q, r); });
    for_incident(pair, [&](Id edge) { queue.add(edge, -direction); });
    return cycles;
  }

  int triangle_weight_, square_weight_;
};

template <class Measure>
class BoundedScores : public ScoredGraph {
 public:
  using ScoredGraph::ScoredGraph;
  Measure measure;
  Neighbourhood<EditableGraph> around{graph, 0};
  EdgeView<EditableGraph> near_hub{graph};

  // Without `exact` values, every edge starts at its bound.
  void load(const Graph& all, Id first, Id last, const uint32_t* triangles, const double* exact) {
    load_graph(all, first, last);
    around.reset(last - first);
    const Offset base = all.first_edge[first];
    triangles_.assign(triangles + base, triangles + all.first_edge[last]);
    is_bound_.assign(triangles_.size(), !exact);
    for (Id edge = 0; edge < std::ssize(triangles_); ++edge)
      queue.push(exact ? sign * exact[base + edge] : bound(edge));
  }

  // Measures the edge if its key may be too low, and says whether the key moved.
  bool refine(Id edge) {
    if (!is_bound_[edge] && !kChangesFarAway) return false;
    const double before = queue.key(edge);
    const Pair pair = graph.ends[edge];
    if (settle_near_hub(edge)) return queue.key(edge) != before;
    const bool is_shared = around.centre() == pair.u || around.centre() == pair.v;
    const Id other = is_shared ? pair.u + pair.v - around.centre() : focus(edge);
    settle(edge, around, other);
    // Looking around the centre cost about as much as measuring all of its edges.
    const Id centre = around.centre();
    for (int64_t i = 0; !is_shared && i < graph.size(centre); ++i) {
      const Id v = graph[centre][i], sibling = graph.edges_at(centre)[i];
      if (!is_bound_[sibling] || queue.key(sibling) >= queue.key(edge)) continue;
      if (!settle_near_hub(sibling)) settle(sibling, around, v);
    }
    return queue.key(edge) != before;
  }

  // Centres the neighbourhood on one end of the edge, and returns the other.
  Id focus(Id edge) {
    auto [centre, other] = graph.ends[edge];
    if (outranks(graph, other, centre)) std::swap(centre, other);
    if (around.centre() != centre && !around.is_affordable(centre)) std::swap(centre, other);
    if (around.centre() != centre) around.focus(centre);
    return other;
  }

  void add(Pair pair) {
    const uint32_t closed = spread(pair, 1);
    graph.add(pair);
    triangles_.push_back(closed), is_bound_.push_back(true), queue.push(0);
    for_incident(pair, [&](Id edge) { loosen(edge); });
  }

  void remove(Pair pair) {
    graph.remove(pair);
    spread(pair, -1);
    for_incident(pair, [&](Id edge) { loosen(edge); });
  }

 private:
  // A new edge shortens distances, so away from its ends Ollivier curvature can only rise: every
  // old key there stays a bound. Balanced curvature changes on 4-cycles alone, in either direction.
  static constexpr bool kChangesFarAway = std::is_same_v<Measure, Ollivier>;

  uint32_t spread(Pair pair, int direction) {
    around.reset(graph.num_vertices());
    uint32_t closed = 0;
    for_cycles(
        pair, !kChangesFarAway,
        [&](Id p, Id q) { triangles_[p] += direction, triangles_[q] += direction, ++closed; },
        [&](Id, Id opposite, Id) {
          if (!is_bound_[opposite]) loosen(opposite);
        });
    return closed;
  }

  double bound(Id edge) const {
    const auto [u, v] = graph.ends[edge];
    const BalancedCounts counts{graph.size(u), graph.size(v), triangles_[edge]};
    if (kChangesFarAway)
      return Ollivier::lowest(counts.degree_u, counts.degree_v, counts.triangles);
    return sign > 0 ? counts.lowest() : -counts.highest();
  }

  void loosen(Id edge) { is_bound_[edge] = true, queue.set(edge, bound(edge)); }
  bool settle_near_hub(Id edge) {
    const Id other = near_hub.focus(graph.ends[edge].u, graph.ends[edge].v);
    if (other >= 0) settle(edge, near_hub, other);
    return other >= 0;
  }
  template <class View>
  void settle(Id edge, View& view, Id other) {
    is_bound_[edge] = false, queue.set(edge, sign * measure(view, other));
  }

  std::vector<uint32_t> triangles_;
  std::vector<uint8_t> is_bound_;
};

}  // namespace relcore
