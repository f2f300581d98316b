// The loop that SDRF, AFR and BORF share: support the least curved edge that offers a new pair.
#pragma once

#include "core/random.h"
#include "solvers/rewiring/scores.h"

namespace relcore {

struct Step {
  Pair added, treated = {};
  double curvature = 0;
};

// The edge whose true key is least, or -1.
template <class Scores>
Id most_urgent(Scores& scores) {
  for (;;) {
    const Id edge = scores.queue.least();
    scores.pacer.step(256);
    if (edge < 0 || !scores.refine(edge)) return edge;
  }
}

// propose(scores, edge, random) gives a free pair that supports the edge, or none.
template <class Scores, class Propose>
void rewire_greedily(Scores& scores, Propose& propose, int64_t budget, Random& random,
                     std::vector<Step>& steps) {
  for (Id edge; std::ssize(steps) < budget && !scores.graph.is_complete() &&
                (edge = most_urgent(scores)) >= 0;) {
    const Pair pair = propose(scores, edge, random);
    if (!pair) {
      scores.queue.set_asleep(edge, true);
      continue;
    }
    steps.push_back({pair, scores.graph.ends[edge], scores.queue.key(edge)});
    scores.add(pair);
    // Only a new neighbour gives an edge new candidates.
    for (const Id end : {pair.u, pair.v}) {
      for (const Id woken : scores.graph.edges_at(end)) scores.queue.set_asleep(woken, false);
    }
  }
}

}  // namespace relcore
