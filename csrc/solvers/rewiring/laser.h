// LASER (Barbero et al. 2024): at each distance, the share of a vertex's orbit that the fewest
// walks lead to, by the entries of (A + I)⁸.
//
// Sixteen nearby sources are the lanes of one walk. It covers only the vertices from which it can
// still end within the radius.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "core/interrupt.h"
#include "core/rows.h"

namespace relcore {

class Laser {
 public:
  static constexpr int kStarts = 16, kWalk = 8;
  using Block = Lanes<double, kStarts>;
  static constexpr int kBytesPerVertex = 2 * sizeof(Block) + 64;

  Laser(const Rows& graph, int64_t largest, int64_t radius, double rho)
      : graph_(graph), radius_(radius), rho_(rho), seen_(largest), fresh_(largest) {}

  int64_t share_of(int64_t orbit) const {
    return orbit ? larger<int64_t>(1, static_cast<int64_t>(std::nearbyint(rho_ * orbit))) : 0;
  }

  // Calls found(source, distance, pairs) for each distance from 2 on at which there are any.
  template <class Found>
  void count(Id first, const Id* sources, int count, Found found) {
    search(first, sources, count, radius_);
    for (int64_t r = 2; r <= radius_ && r + 1 < std::ssize(orbit_starts_); ++r) {
      int64_t sizes[kStarts] = {};
      for (const Arrival& arrival : orbit(r)) {
        for (unsigned lanes = arrival.lanes; lanes; lanes &= lanes - 1)
          ++sizes[std::countr_zero(lanes)];
      }
      for (int i = 0; i < count; ++i) found(sources[i], r, share_of(sizes[i]));
    }
  }

  // Writes each source's partners at each distance from place(source, distance) on.
  template <class Place>
  void choose(Id first, const Id* sources, int count, Place place) {
    search(first, sources, count, larger(radius_, (radius_ + kWalk) / 2));
    count_walks(sources, count);
    const double* walks = reinterpret_cast<const double*>(now_.data());
    for (int64_t r = 2; r <= radius_ && r + 1 < std::ssize(orbit_starts_); ++r) {
      const Span<Arrival> arrivals = orbit(r);
      std::ranges::sort(arrivals, {}, &Arrival::vertex);
      for (auto& own : orbits_) own.clear();
      for (const auto [v, all] : arrivals) {
        for (unsigned lanes = all; lanes; lanes &= lanes - 1) {
          const int i = std::countr_zero(lanes);
          orbits_[i].push_back({first + v, walks[int64_t{v} * kStarts + i]});
        }
      }
      for (int i = 0; i < count; ++i) {
        if (!orbits_[i].empty()) write_least(orbits_[i], place(sources[i], r));
      }
    }
  }

 private:
  struct Arrival {
    Id vertex;
    uint16_t lanes;
  };
  struct Member {
    Id vertex;
    double walks;
  };

  Span<Arrival> orbit(int64_t r) {
    return {arrivals_.data() + orbit_starts_[r], arrivals_.data() + orbit_starts_[r + 1]};
  }

  // Lists which lanes arrive at which vertex at each distance, and the vertices by first arrival.
  void search(Id first, const Id* sources, int count, int64_t steps) {
    for (const Id v : reached_) seen_[v] = 0;
    first_ = first, reached_.clear(), arrivals_.clear();
    for (int i = 0; i < count; ++i) {
      const Id v = sources[i] - first;
      reached_.push_back(v), arrivals_.push_back({v, seen_[v] = uint16_t(1 << i)});
    }
    orbit_starts_.assign({0, arrivals_.size()}), within_.assign(1, reached_.size());
    for (int64_t r = 0; r < steps && orbit_starts_[r] < orbit_starts_[r + 1]; ++r) {
      for (size_t i = orbit_starts_[r]; i < orbit_starts_[r + 1]; ++i) {
        const auto [v, lanes] = arrivals_[i];
        for (const Id neighbour : graph_[first + v]) {
          const Id u = neighbour - first;
          const uint16_t more = lanes & ~seen_[u];
          if (!more) continue;
          if (!seen_[u]) reached_.push_back(u);
          if (!fresh_[u]) arrivals_.push_back({u, 0});
          seen_[u] |= more, fresh_[u] |= more;
        }
        pacer_.step(graph_.size(first + v));
      }
      orbit_starts_.push_back(arrivals_.size()), within_.push_back(reached_.size());
      for (Arrival& arrival : orbit(r + 1))
        arrival.lanes = std::exchange(fresh_[arrival.vertex], 0);
    }
  }

  void count_walks(const Id* sources, int count) {
    for (auto* blocks : {&now_, &next_}) {
      blocks->resize(seen_.size(), Block::all(0));
      for (const Id v : written_) (*blocks)[v] = Block::all(0);
    }
    written_ = reached_;
    for (int i = 0; i < count; ++i) reinterpret_cast<double*>(&now_[sources[i] - first_])[i] = 1;
    for (int64_t step = 1; step <= kWalk; ++step, now_.swap(next_)) {
      const int64_t farthest =
          smaller(smaller(step, radius_ + kWalk - step), std::ssize(within_) - 1);
      for (size_t i = 0; i < within_[farthest]; ++i) {
        const Id v = reached_[i];
        Block sum = now_[v];
        for (const Id u : graph_[first_ + v]) sum += now_[u - first_];
        next_[v] = sum;
      }
      pacer_.step(16 * within_[farthest]);
    }
  }

  // Ties go to the lowest vertex.
  void write_least(const std::vector<Member>& members, Id* out) {
    const int64_t wanted = share_of(std::ssize(members));
    ranked_.clear();
    for (const Member& member : members) ranked_.push_back(member.walks);
    std::ranges::nth_element(ranked_, ranked_.begin() + wanted - 1);
    const double bound = ranked_[wanted - 1];
    int64_t ties = wanted - std::ranges::count_if(ranked_, [=](double x) { return x < bound; });
    for (const auto [v, walks] : members) {
      if (walks < bound || (walks == bound && ties-- > 0)) *out++ = v;
    }
  }

  const Rows graph_;
  const int64_t radius_;
  const double rho_;
  Id first_ = 0;
  std::vector<uint16_t> seen_, fresh_;
  std::vector<Id> reached_, written_;
  std::vector<Arrival> arrivals_;
  std::vector<size_t> orbit_starts_, within_;
  std::vector<Block> now_, next_;
  std::vector<Member> orbits_[kStarts];
  std::vector<double> ranked_;
  Pacer pacer_;
};

}  // namespace relcore
