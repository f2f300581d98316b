// FoSR (Karhadkar et al. 2023) on a weighted graph, in O(edges) for each added pair.
//
// x tracks the second eigenvector of D^-½ A D^-½: converged at the start, then one power step
// after each pair. The pair to add minimises y_u · y_v, with y = x / √(1 + d).
#pragma once

#include "solvers/rewiring/grown_graph.h"
#include "solvers/rewiring/lanczos.h"

namespace relcore {

// D^-½ A D^-½ of a connected graph. for_each(count, f, grain) may spread a large one over threads.
template <class Loops>
class NormalisedAdjacency {
 public:
  Vector degree;

  NormalisedAdjacency(const GrownGraph& graph, const double* weights, const Loops& loops)
      : degree(graph.size),
        graph_(graph),
        weights_(weights),
        loops_(loops),
        root_(graph.size),
        inverse_root_(graph.size),
        scaled_(graph.size) {
    for (Id u = 0; u < graph.size; ++u) {
      double sum = 0;
      for (Offset slot = graph.all.begin(graph.first + u); slot < graph.all.end(graph.first + u);
           ++slot)
        sum += weights[slot];
      raise_degree(u, sum);
    }
    for (const Step& step : graph.steps) note(step.added);
  }

  void note(Pair added) { raise_degree(added.u, 1), raise_degree(added.v, 1); }

  void apply(const Vector& in, Vector& out) {
    for (Id u = 0; u < graph_.size; ++u) scaled_[u] = in[u] * inverse_root_[u];
    const auto multiply = [offsets = graph_.all.offsets + graph_.first,
                           columns = graph_.all.columns, weights = weights_, z = scaled_.data(),
                           first = int64_t{graph_.first}, result = out.data()](int64_t u) {
      double sums[4] = {};  // four chains, so that the adds overlap
      Offset slot = offsets[u];
      const Offset end = offsets[u + 1];
      for (; slot + 4 <= end; slot += 4) {
        for (int i = 0; i < 4; ++i) sums[i] += weights[slot + i] * z[columns[slot + i] - first];
      }
      for (int i = 0; i < 3 && slot + i < end; ++i)
        sums[i] += weights[slot + i] * z[columns[slot + i] - first];
      result[u] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    };
    if (graph_.num_slots() > 1 << 16) {
      loops_.for_each(graph_.size, multiply, 1 + (int64_t{graph_.size} << 14) / graph_.num_slots());
    } else {
      for (Id u = 0; u < graph_.size; ++u) multiply(u);
      pacer_.step(graph_.num_slots());
    }
    for (const Step& step : graph_.steps) {
      out[step.added.u] += scaled_[step.added.v], out[step.added.v] += scaled_[step.added.u];
    }
    for (Id u = 0; u < graph_.size; ++u) out[u] *= inverse_root_[u];
  }

  // Projects out √d, the first eigenvector.
  void deflate(Vector& x) const {
    const double share = dot(x, root_) / volume_;
    for (Id u = 0; u < graph_.size; ++u) x[u] -= share * root_[u];
  }

  // Leaves the random start in x.
  double second_eigenvalue(Lanczos& lanczos, Vector& x, Random& random, int64_t max_steps) {
    x.resize(graph_.size);
    for (double& value : x) value = random.uniform() - 0.5;
    return lanczos.solve(*this, x, max_steps);
  }

 private:
  void raise_degree(Id u, double amount) {
    volume_ += amount;
    root_[u] = std::sqrt(degree[u] += amount);
    inverse_root_[u] = degree[u] > 0 ? 1 / root_[u] : 0;
  }

  const GrownGraph& graph_;
  const double* weights_;
  const Loops& loops_;
  Vector root_, inverse_root_, scaled_;
  double volume_ = 0;
  Pacer pacer_;
};

class Fosr {
 public:
  template <class Loops>
  void run(GrownGraph& graph, const double* weights, int64_t budget, Random& random,
           const Loops& loops) {
    graph.join_components(budget);
    const auto is_done = [&] { return std::ssize(graph.steps) >= budget || graph.is_complete(); };
    if (is_done()) return;
    NormalisedAdjacency matrix(graph, weights, loops);
    // Any slowly mixing vector guides the choice, so the start need not converge at all costs.
    const int64_t affordable = larger<int64_t>(
        300, int64_t{4'000'000'000} / (graph.num_slots() + 8 * int64_t{graph.size}));
    matrix.second_eigenvalue(lanczos_, x_, random, smaller(affordable, 4 * int64_t{graph.size}));
    lanczos_.find_vector(matrix, x_);
    y_.resize(graph.size), damping_.resize(graph.size);
    const auto damp = [&](Id u) { damping_[u] = 1 / std::sqrt(1 + matrix.degree[u]); };
    for (Id u = 0; u < graph.size; ++u) damp(u);
    for (;;) {
      for (Id u = 0; u < graph.size; ++u) y_[u] = x_[u] * damping_[u];
      const Pair pair = best_free_pair(graph);
      if (!pair) return;
      graph.add(pair), matrix.note(pair), damp(pair.u), damp(pair.v);
      if (is_done()) return;
      matrix.apply(x_, y_);
      for (Id u = 0; u < graph.size; ++u) x_[u] += y_[u];
      matrix.deflate(x_);
      normalise(x_);
    }
  }

 private:
  Pair best_free_pair(const GrownGraph& graph) {
    double least = INFINITY, most = -INFINITY;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (Id u = 0; u < graph.size; ++u) least = smaller(least, y_[u]), most = larger(most, y_[u]);
    const Id low = static_cast<Id>(std::ranges::find(y_, least) - y_.begin());
    const Id high = static_cast<Id>(std::ranges::find(y_, most) - y_.begin());
    if (larger(low, high) == graph.size) return {};  // weights so extreme that they overflowed
    if (least < 0 && most > 0 && graph.is_free(low, high)) return Pair::of(low, high);

    Pair best;
    double product = INFINITY;
    const auto offer = [&](Id u, Id v) {
      const double own = y_[u] * y_[v];
      if (own > product) return true;
      if (!graph.is_free(u, v)) return false;
      if (own < product || Pair::of(u, v) < best) best = Pair::of(u, v), product = own;
      return true;
    };
    for (Id v = 0; v < graph.size; ++v) offer(low, v), offer(high, v);
    // Whoever can still do better is a neighbour of one extreme, so few are left to sort.
    rivals_.clear();
    for (Id u = 0; u < graph.size; ++u) {
      if (y_[u] * (y_[u] < 0 ? most : least) < product) rivals_.push_back(u);
    }
    std::ranges::sort(rivals_, {}, [&](Id u) { return std::pair(y_[u], u); });
    for (const Id u : rivals_) {
      const int64_t count = std::ssize(rivals_);
      for (int64_t i = 0; i < count && !offer(u, rivals_[y_[u] < 0 ? count - 1 - i : i]);) ++i;
    }
    return best;
  }

  Lanczos lanczos_;
  Vector x_, y_, damping_;
  std::vector<Id> rivals_;
};

}  // namespace relcore
