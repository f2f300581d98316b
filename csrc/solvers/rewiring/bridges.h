// The edges that lie on no cycle, by Tarjan's depth-first search.
#pragma once

#include "solvers/rewiring/editable_graph.h"

namespace relcore {

template <class F>
void for_bridges(const EditableGraph& graph, F f) {
  struct Frame {
    Id vertex, way_in, next;
  };
  // When each vertex was entered, from 1, and the earliest that its subtree has an edge to.
  std::vector<Id> entered(graph.num_vertices()), earliest(graph.num_vertices());
  std::vector<Frame> path;
  Id clock = 0;
  const auto enter = [&](Id v, Id edge) {
    entered[v] = earliest[v] = ++clock;
    path.push_back({v, edge, 0});
  };
  for (Id root = 0; root < graph.num_vertices(); ++root) {
    if (!entered[root]) enter(root, -1);
    while (!path.empty()) {
      const auto [u, way_in, next] = path.back();
      if (next < graph.size(u)) {
        ++path.back().next;
        const Id v = graph[u][next], edge = graph.edges_at(u)[next];
        if (!entered[v]) {
          enter(v, edge);
        } else if (edge != way_in) {
          earliest[u] = smaller(earliest[u], entered[v]);
        }
        continue;
      }
      path.pop_back();
      if (path.empty()) break;
      if (earliest[u] == entered[u]) f(way_in);
      earliest[path.back().vertex] = smaller(earliest[path.back().vertex], earliest[u]);
    }
  }
}

}  // namespace relcore
