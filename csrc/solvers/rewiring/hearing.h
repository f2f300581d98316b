// Who hears whom in one graph of a data set, numbered from 0, and which pairs of vertices matter.
#pragma once

#include <numeric>

#include "kernels/influence/power.h"
#include "solvers/rewiring/editable_graph.h"

namespace relcore {

// The two ends of a message. What spreads from the senders goes along it, and the rest against it.
enum End : int { kSenders, kReceivers };
constexpr End kEnds[] = {kSenders, kReceivers};
constexpr End other(End end) { return end == kSenders ? kReceivers : kSenders; }

enum Role : int8_t { kIsVertex = 1, kSends = 2, kReceives = 4 };

class Hearing {
 public:
  struct Link {
    Id entity;
    float weight;
  };

  Id size = 0;
  float unit = 0;  // the weight of a relation's whole row
  float stay = 0;  // what each entity keeps, beside its links
  std::vector<Id> vertices, aimed[2];

  // The weights are those of B / 2γ off its lazy half, with room in γ for one more relation.
  void load(const SparseMatrix& matrix, const int8_t* roles, Id first, Id last) {
    matrix_ = matrix, roles_ = roles + first, first_ = first, size = last - first;
    vertices.clear();
    for (const End end : kEnds) aimed[end].clear(), offsets_[end].assign(size + 2, 0);
    double gamma = 0;
    for (Id u = 0; u < size; ++u) {
      if (is_vertex(u)) vertices.push_back(u);
      if (is_vertex(u) && roles_[u] & kSends) aimed[kSenders].push_back(u);
      if (is_vertex(u) && roles_[u] & kReceives) aimed[kReceivers].push_back(u);
      gamma = larger(gamma, row_sum(first + u));
    }
    unit = static_cast<float>(0.5 / (gamma + 1)), stay = matrix.values ? 0.5f : 0.5f + unit;
    for_each_entry(
        [&](Id u, Id v, float) { ++offsets_[kSenders][u + 2], ++offsets_[kReceivers][v + 2]; });
    for (const End end : kEnds) {
      std::partial_sum(offsets_[end].begin(), offsets_[end].end(), offsets_[end].begin());
      links_[end].resize(offsets_[end].back());
    }
    for_each_entry([&](Id u, Id v, float weight) {
      links_[kSenders][offsets_[kSenders][u + 1]++] = {v, weight};
      links_[kReceivers][offsets_[kReceivers][v + 1]++] = {u, weight};
    });
  }

  // The senders that u hears, or the receivers that hear u.
  Span<const Link> links(End end, Id u) const {
    return {links_[end].data() + offsets_[end][u], links_[end].data() + offsets_[end][u + 1]};
  }
  int64_t degree(Id u) const { return links(kSenders, u).size() + links(kReceivers, u).size(); }
  int64_t extent() const { return size + std::ssize(links_[kSenders]); }
  bool is_vertex(Id u) const { return roles_[u] & kIsVertex; }
  bool are_apart(Id u, Id v) const {
    return u != v && !matrix_.contains(first_ + u, first_ + v) &&
           !matrix_.contains(first_ + v, first_ + u);
  }

 private:
  double row_sum(Id row) const {
    const double* values = matrix_.values;
    return values ? std::accumulate(values + matrix_.begin(row), values + matrix_.end(row), 0.0)
                  : 2;
  }

  template <class F>
  void for_each_entry(F f) const {
    for (Id u = 0, row = first_; u < size; ++u, ++row) {
      const double share = 1.0 / larger<int64_t>(matrix_.size(row), 1);
      for (Offset slot = matrix_.begin(row); slot < matrix_.end(row); ++slot) {
        const double value = matrix_.values ? matrix_.values[slot] : share;
        if (value > 0) f(u, matrix_.columns[slot] - first_, static_cast<float>(unit * value));
      }
    }
  }

  SparseMatrix matrix_;
  const int8_t* roles_ = nullptr;
  Id first_ = 0;
  std::vector<Offset> offsets_[2];
  std::vector<Link> links_[2];
};

}  // namespace relcore
