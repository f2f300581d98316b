// Whether each aimed receiver hears each aimed sender within some depth: exact, with one bit for
// each of 256 searches at a time.
#pragma once

#include <bit>

#include "core/interrupt.h"
#include "solvers/rewiring/hearing.h"

namespace relcore {

class Reach {
 public:
  std::vector<uint8_t> is_cut_off[2];  // after `find_cut_off`: from some vertex at the other end

  Reach(const Hearing& graph, int64_t depth) : graph_(graph), depth_(depth) {}

  double cost_of_check() const {
    return 1.0 * divide_up(std::ssize(graph_.aimed[fewer()]), kSearches) * graph_.extent() * depth_;
  }

  bool is_complete(Span<const Pair> added) {
    const End end = fewer();
    const std::vector<Id>& starts = graph_.aimed[end];
    for (int64_t i = 0; i < std::ssize(starts); i += kSearches) {
      const Bits all = search(end, &starts[i], smaller(kSearches, std::ssize(starts) - i), added);
      for (const Id v : graph_.aimed[other(end)]) {
        if (all.without(now_[v]).any()) return false;
      }
    }
    return true;
  }

  // Returns whether any is. A search from one end also marks the other, and those from the most
  // remote vertices mark nearly all, which spares most searches.
  bool find_cut_off() {
    for (const End end : kEnds) is_cut_off[end].assign(graph_.size, false);
    size_t next[2] = {};
    bool has_skipped[2] = {}, is_any = false;
    for (End end = fewer();; end = is_any ? other(end) : end) {
      const std::vector<Id>& aimed = graph_.aimed[end];
      Id starts[kSearches];
      int64_t count = 0;
      for (; next[end] < aimed.size() && count < kSearches; ++next[end]) {
        const bool is_known = is_cut_off[end][aimed[next[end]]];
        has_skipped[end] |= is_known;
        if (!is_known) starts[count++] = aimed[next[end]];
      }
      if (count > 0 && mark(end, starts, count) && !std::exchange(is_any, true) &&
          next[end] < aimed.size()) {
        for (const End from : {other(end), end}) {
          const std::vector<Id> remote = remote_;
          mark(from, remote.data(), std::ssize(remote));
        }
      }
      const bool is_other_done = next[other(end)] == graph_.aimed[other(end)].size();
      if (next[end] == aimed.size() && (!has_skipped[end] || is_other_done)) return is_any;
    }
  }

  // Drops the pairs that the others make needless, the oldest first, as far as that is affordable.
  void thin(std::vector<Pair>& added) {
    double work = 0;
    for (size_t i = 0; i < added.size() && (work += cost_of_check()) < kAffordable;) {
      const Pair pair = std::exchange(added[i], Pair{0, 0});
      if (is_complete({added.data(), added.data() + added.size()})) {
        added.erase(added.begin() + i);
      } else {
        added[i++] = pair;
      }
    }
  }

  static constexpr double kAffordable = 5e8;  // visits of an entity or a link

 private:
  static constexpr int64_t kSearches = 256;

  struct Bits {
    uint64_t words[kSearches / 64] = {};

    void set(int64_t i) { words[i / 64] |= uint64_t{1} << i % 64; }
    bool has(int64_t i) const { return words[i / 64] >> i % 64 & 1; }
    bool any() const { return words[0] | words[1] | words[2] | words[3]; }
    int count() const {
      int sum = 0;
      for (const uint64_t word : words) sum += std::popcount(word);
      return sum;
    }
    void operator|=(const Bits more) {
      RELCORE_SIMD
      for (int i = 0; i < 4; ++i) words[i] |= more.words[i];
    }
    Bits without(const Bits& some) const {
      Bits rest;
      for (int i = 0; i < 4; ++i) rest.words[i] = words[i] & ~some.words[i];
      return rest;
    }
  };

  End fewer() const {
    return graph_.aimed[kReceivers].size() < graph_.aimed[kSenders].size() ? kReceivers : kSenders;
  }

  // Leaves in now_ which of the starts each entity is joined to, and returns all their bits.
  Bits search(End end, const Id* starts, int64_t count, Span<const Pair> added) {
    Bits all;
    now_.assign(graph_.size, {}), next_.resize(graph_.size);
    for (int64_t i = 0; i < count; ++i) now_[starts[i]].set(i), all.set(i);
    for (int64_t step = 0; step < depth_; ++step, now_.swap(next_)) {
      for (Id u = 0; u < graph_.size; ++u) {
        Bits own = now_[u];
        for (const auto& link : graph_.links(end, u)) own |= now_[link.entity];
        next_[u] = own;
      }
      for (const auto [a, b] : added) next_[a] |= now_[b], next_[b] |= now_[a];
      pacer_.step(graph_.extent());
    }
    return all;
  }

  bool mark(End end, const Id* starts, int64_t count) {
    const Bits all = search(end, starts, count, {});
    Bits missed;
    const std::vector<Id>& aimed = graph_.aimed[other(end)];
    int most[kSearches] = {};
    remote_.assign(aimed.begin(), aimed.begin() + smaller(kSearches, std::ssize(aimed)));
    for (size_t i = 0; i < aimed.size(); ++i) {
      const Bits own = all.without(now_[aimed[i]]);
      missed |= own, is_cut_off[other(end)][aimed[i]] |= own.any();
      if (own.count() > most[i % kSearches])
        most[i % kSearches] = own.count(), remote_[i % kSearches] = aimed[i];
    }
    for (int64_t i = 0; i < count; ++i) is_cut_off[end][starts[i]] |= missed.has(i);
    return missed.any();
  }

  const Hearing& graph_;
  const int64_t depth_;
  std::vector<Bits> now_, next_;
  std::vector<Id> remote_;  // of the other end, some that the last search missed the most
  Pacer pacer_;
};

}  // namespace relcore
