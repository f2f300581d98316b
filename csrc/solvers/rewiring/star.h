// Brings every aimed pair within reach through one centre, which all new pairs start from.
//
// The depth is split in two: the centre hears each sender within one part, and each receiver hears
// the centre within the other. The farthest vertex is served first, by the nearby partner that
// serves the most with it. That is the least for the centre on a tree, and takes about linear time.
#pragma once

#include "solvers/rewiring/reach.h"

namespace relcore {

class Star {
 public:
  Star(const Hearing& graph, const Reach& reach, int64_t depth)
      : graph_(graph), is_cut_off_(reach.is_cut_off), depth_(static_cast<Id>(depth)) {}

  // The fewest pairs over some centres and splits. Returns false if all need more than `most`.
  bool find(int64_t most, std::vector<Pair>& best) {
    for (const End end : kEnds) {
      needy_[end].clear();
      for (const Id v : graph_.aimed[end]) {
        if (is_cut_off_[end][v]) needy_[end].push_back(v);
      }
    }
    bool is_found = false;
    const auto attempt = [&](auto build) {
      pairs_.clear(), most_ = is_found ? std::ssize(best) - 1 : most;
      if (build()) best = pairs_, is_found = true;
    };
    const End few = needy_[kReceivers].size() < needy_[kSenders].size() ? kReceivers : kSenders;
    const bool is_lopsided = 2 * needy_[few].size() <= needy_[other(few)].size();
    if (depth_ == 1 || needy_[few].size() <= kCentres) attempt([&] { return from_each(few); });
    if (depth_ == 1) return is_found;
    std::vector<Id> centres = graph_.vertices;
    const int64_t count = std::clamp<int64_t>(200'000 / graph_.extent(), 1, kCentres);
    keep_least(centres, count, [&](Id v) { return std::pair(-graph_.degree(v), v); });
    if (is_lopsided) centres.push_back(needy_[few][0]);
    for (const Id centre : centres) {
      attempt([&] { return through(centre, few, depth_ / 2); });
      if (is_lopsided && depth_ > 3) attempt([&] { return through(centre, few, 1); });
    }
    return is_found;
  }

 private:
  static constexpr int64_t kCentres = 8, kPartners = 12, kNearby = 4096;
  static constexpr Id kFar = INT32_MAX;

  template <class Key>
  static void keep_least(std::vector<Id>& items, int64_t count, Key key) {
    count = smaller(count, std::ssize(items));
    std::ranges::partial_sort(items, items.begin() + count, {}, key);
    items.resize(count);
  }

  bool through(Id centre, End near, Id radius) {
    radius_[near] = radius, radius_[other(near)] = depth_ - radius;
    for (const End end : kEnds) measure(end, centre);
    return serve(near, centre, true) && serve(other(near), centre, true);
  }

  // Each vertex of one end is a centre of its own, with the whole depth.
  bool from_each(End end) {
    const End far = other(end);
    radius_[far] = depth_;
    for (const Id centre : needy_[end]) {
      measure(far, centre);
      if (!serve(far, centre, false)) return false;
      pacer_.step(graph_.size);
    }
    std::ranges::sort(pairs_);
    pairs_.erase(std::unique(pairs_.begin(), pairs_.end()), pairs_.end());
    return true;
  }

  // Lowers the distances from `start` on, up to `limit`, and notes each old one in queue_.
  void spread(End end, Id start, Id own, Id limit) {
    std::vector<Id>& distance = distance_[end];
    queue_.clear();
    if (own >= distance[start]) return;
    queue_.push_back({start, std::exchange(distance[start], own)});
    for (size_t i = 0; i < queue_.size(); ++i) {
      const Id u = queue_[i].entity, next = distance[u] + 1;
      if (next > limit) break;
      for (const auto [v, _] : graph_.links(end, u)) {
        if (next < distance[v]) queue_.push_back({v, std::exchange(distance[v], next)});
      }
      pacer_.step(graph_.links(end, u).size());
    }
  }

  // Also lists the entities from near to far. Each part that the centre is not joined to follows,
  // measured from an entity of its own, at a distance that no radius comes up to.
  void measure(End end, Id centre) {
    distance_[end].assign(graph_.size, kFar), order_[end].clear();
    for (Id start = -1, apart = kFar / 2; start < graph_.size; ++start) {
      if (start >= 0 && distance_[end][start] < kFar) continue;
      spread(end, start < 0 ? centre : start, start < 0 ? 0 : apart, kFar);
      for (const Visit& visit : queue_) order_[end].push_back(visit.entity);
      if (start >= 0) apart += static_cast<Id>(queue_.size());  // so none is listed twice
    }
  }

  bool serve(End end, Id centre, bool is_two_way) {
    const Id radius = radius_[end];
    for (auto v = order_[end].rbegin(); v != order_[end].rend(); ++v) {
      if (!is_cut_off_[end][*v] || distance_[end][*v] <= radius) continue;
      const Id partner = radius == 1 ? *v : best_partner(end, *v);
      if (!is_two_way && partner < centre && depth_ == 1 && is_served(end, centre, partner))
        continue;
      if (std::ssize(pairs_) >= most_) return false;
      pairs_.push_back(Pair::of(centre, partner));
      spread(end, partner, 1, radius);
      if (is_two_way) spread(other(end), partner, 1, radius_[other(end)]);
    }
    return true;
  }

  // At depth 1: whether the partner, as an earlier centre, has added this pair already.
  bool is_served(End end, Id centre, Id partner) const {
    const auto links = graph_.links(end, partner);
    return is_cut_off_[other(end)][partner] && is_cut_off_[end][centre] &&
           !std::ranges::binary_search(links, centre, {}, &Hearing::Link::entity);
  }

  Id best_partner(End end, Id needy) {
    std::vector<Id>& distance = distance_[end];
    is_listed_.resize(graph_.size), partners_.assign(1, needy), is_listed_[needy] = true;
    for (size_t level = 1, i = 0; level < size_t(radius_[end]); ++level) {
      for (const size_t last = partners_.size(); i < last && partners_.size() < kNearby; ++i) {
        for (const auto [v, _] : graph_.links(other(end), partners_[i])) {
          if (!std::exchange(is_listed_[v], true)) partners_.push_back(v);
        }
      }
    }
    for (const Id v : partners_) is_listed_[v] = false;
    std::erase_if(partners_, [&](Id v) { return !graph_.is_vertex(v); });
    keep_least(partners_, kPartners,
               [&](Id v) { return std::tuple(-graph_.degree(v), distance[v], v); });
    std::tuple<int64_t, Id> most{-1, 0};  // served, and nearness to the centre
    Id best = needy;
    for (const Id partner : partners_) {
      spread(end, partner, 1, radius_[end]);
      int64_t served = 0;
      for (const auto [v, old] : queue_)
        served += is_cut_off_[end][v] && old > radius_[end], distance[v] = old;
      if (const std::tuple own(served, -distance[partner]); own > most) most = own, best = partner;
    }
    return best;
  }

  struct Visit {
    Id entity, old_distance;
  };

  const Hearing& graph_;
  const std::vector<uint8_t>* is_cut_off_;
  const Id depth_;
  Id radius_[2] = {};
  int64_t most_ = 0;
  std::vector<Id> needy_[2], distance_[2], order_[2], partners_;
  std::vector<uint8_t> is_listed_;
  std::vector<Visit> queue_;
  std::vector<Pair> pairs_;
  Pacer pacer_;
};

}  // namespace relcore
