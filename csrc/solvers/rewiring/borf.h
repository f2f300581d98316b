// BORF (Nguyen et al. 2023): join the pair that the edge's optimal transport pays most for.
#pragma once

#include "solvers/rewiring/greedy.h"

namespace relcore {

struct ShortenTransport {
  Pair operator()(BoundedScores<Ollivier>& scores, Id edge, Random&) const {
    const auto [a, b] = scores.graph.ends[edge];
    // A leaf's only neighbour is joined to all of the other end's already.
    if (smaller(scores.graph.size(a), scores.graph.size(b)) == 1) return {};
    const Id other = scores.near_hub.focus(a, b);
    return other >= 0 ? costliest(scores.measure, scores.near_hub, other)
                      : costliest(scores.measure, scores.around, scores.focus(edge));
  }

 private:
  template <class View>
  static Pair costliest(Ollivier& measure, View& around, Id v) {
    const EditableGraph& graph = around.graph;
    const Id u = around.centre();
    measure(around, v);
    Pair best;
    double most = 0;
    const auto offer = [&](Id p, Id q, double cost) {
      const Pair pair = Pair::of(p, q);
      if ((!best || cost > most || (cost == most && pair < best)) && graph.is_free(p, q))
        best = pair, most = cost;
    };
    measure.plan(around, offer);
    if (best) return best;
    // On a path or a ring the plan uses only existing edges, so all free pairs tie at zero.
    for (const Id p : graph[u]) {
      const Id* free =
          std::find_if(graph[v].first, graph[v].last, [&](Id q) { return graph.is_free(p, q); });
      if (free != graph[v].end()) offer(p, *free, 0);
    }
    return best;
  }
};

}  // namespace relcore
