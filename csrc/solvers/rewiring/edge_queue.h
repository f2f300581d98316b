// The edge of least key, with ties going to the lowest pair.
//
// One step changes thousands of keys and asks for one minimum. So a change only marks its block of
// edges, and a tournament over the blocks catches up when asked.
#pragma once

#include "solvers/rewiring/editable_graph.h"

namespace relcore {

class EdgeQueue {
 public:
  explicit EdgeQueue(const std::vector<Pair>& ends) : ends_(ends) {}

  void reset() {
    keys_.clear(), is_asleep_.clear(), is_dirty_.clear(), dirty_.clear(), winners_.clear();
  }

  void push(double key) {
    if (keys_.size() % kBlock == 0) is_dirty_.push_back(false);
    keys_.push_back(key), is_asleep_.push_back(false);
    touch(static_cast<Id>(keys_.size() - 1));
  }

  double key(Id edge) const { return keys_[edge]; }
  void set(Id edge, double key) { keys_[edge] = key, touch(edge); }
  void add(Id edge, double amount) { set(edge, keys_[edge] + amount); }

  // A sleeping edge keeps its key up to date but never comes first.
  void set_asleep(Id edge, bool asleep) { is_asleep_[edge] = asleep, touch(edge); }

  // -1 when every edge sleeps.
  Id least() {
    if (2 * is_dirty_.size() > winners_.size()) {
      winners_.assign(2 * std::bit_ceil(is_dirty_.size()), -1);
      for (size_t block = 0; block < is_dirty_.size(); ++block)
        touch(static_cast<Id>(block * kBlock));
    }
    for (const Id block : dirty_) {
      is_dirty_[block] = false;
      Id best = -1;
      for (Id edge = block * kBlock;
           edge < smaller<int64_t>((block + 1) * kBlock, std::ssize(keys_)); ++edge) {
        if (!is_asleep_[edge]) best = better(best, edge);
      }
      size_t node = winners_.size() / 2 + block;
      for (winners_[node] = best; node /= 2;)
        winners_[node] = better(winners_[2 * node], winners_[2 * node + 1]);
    }
    dirty_.clear();
    return winners_.empty() ? -1 : winners_[1];
  }

 private:
  static constexpr int kBlock = 32;

  void touch(Id edge) {
    if (!std::exchange(is_dirty_[edge / kBlock], true)) dirty_.push_back(edge / kBlock);
  }

  Id better(Id a, Id b) const {
    if (a < 0 || b < 0) return larger(a, b);
    return keys_[b] < keys_[a] || (keys_[b] == keys_[a] && ends_[b] < ends_[a]) ? b : a;
  }

  const std::vector<Pair>& ends_;
  std::vector<double> keys_;
  std::vector<uint8_t> is_asleep_, is_dirty_;
  std::vector<Id> dirty_, winners_;
};

}  // namespace relcore
