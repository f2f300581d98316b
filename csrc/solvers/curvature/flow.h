// Maximum flow from rows to columns through a bit matrix of unbounded arcs.
//
// Each row in turn searches, breadth first, for a column with room. What a failed search reached
// can never lead to room again, so it is skipped from then on, and ends up as the minimum cut.
// The matrix may be changed between runs while the flow stays.
#pragma once

#include "solvers/curvature/neighbourhood.h"

namespace relcore {

class BitFlow {
 public:
  struct Shipment {
    Id row, column, next;  // next: another shipment into the same column, or -1
    double amount;
  };

  std::vector<double> supply, room;
  std::vector<Word> arcs, open;  // open: the columns with room
  std::vector<Word> cut_columns;
  std::vector<char> cut_rows;
  std::vector<Shipment> shipments;

  // Call once supply and room are filled.
  void start(int64_t words) {
    words_ = words;
    arcs.resize(supply.size() * words);
    open.assign(words, 0);
    for (size_t column = 0; column < room.size(); ++column)
      open[column / 64] |= Word{room[column] > 0} << column % 64;
    first_into_.assign(room.size(), -1);
    shipments.clear();
    steps_.resize(supply.size());
  }

  Word* arcs_of(int64_t row) { return &arcs[row * words_]; }

  // Returns the flow that it added.
  double run(Pacer& pacer) {
    cut_columns.assign(words_, 0);
    cut_rows.assign(supply.size(), false);
    double total = 0;
    // Rows with few arcs choose first, which leaves little for the searches to undo.
    for (const bool is_narrow_turn : {true, false}) {
      for (Id row = 0; row < std::ssize(supply); ++row) {
        if (supply[row] <= 0 || (is_narrow_turn && count_open(row) > kNarrow)) continue;
        for (Id column = 0; supply[row] > 0 && (column = open_column(row, column)) >= 0;) {
          total += deliver(row, row, column, smaller(supply[row], room[column]));
        }
      }
      if (supply.size() <= kNarrow && room.size() <= kNarrow) break;
    }
    for (Id row = 0; row < std::ssize(supply); ++row) {
      while (supply[row] > 0 && !cut_rows[row]) {
        total += augment(row);
        pacer.step(std::ssize(queue_) * words_);
      }
    }
    return total;
  }

 private:
  static constexpr int kNarrow = 8;

  // How a search came to a row: from `parent`, against a shipment that the row then gives up.
  struct Step {
    Id parent, shipment;
  };

  int count_open(Id row) {
    int count = 0;
    for (int64_t w = 0; w < words_; ++w) count += std::popcount(arcs_of(row)[w] & open[w]);
    return count;
  }

  Id open_column(Id row, Id from = 0) {
    for (int64_t w = from / 64; w < words_; ++w) {
      if (const Word free = arcs_of(row)[w] & open[w])
        return static_cast<Id>(64 * w + std::countr_zero(free));
    }
    return -1;
  }

  void ship(Id row, Id column, double amount) {
    for (Id s = first_into_[column]; s >= 0; s = shipments[s].next) {
      if (shipments[s].row == row) return void(shipments[s].amount += amount);
    }
    shipments.push_back({row, column, first_into_[column], amount});
    first_into_[column] = static_cast<Id>(shipments.size() - 1);
  }

  double deliver(Id source, Id last, Id column, double amount) {
    ship(last, column, amount);
    supply[source] -= amount;
    if ((room[column] -= amount) <= 0) clear_bit(open.data(), column);
    return amount;
  }

  double augment(Id source) {
    seen_ = cut_columns;
    queue_.assign(1, source);
    cut_rows[source] = true;
    Id last = source, column = open_column(source);
    for (size_t i = 0; column < 0 && i < queue_.size(); ++i) {
      const Id row = queue_[i];
      for (int64_t w = 0; column < 0 && w < words_; ++w) {
        Word fresh = arcs_of(row)[w] & ~seen_[w];
        for (seen_[w] |= fresh; fresh && column < 0; fresh &= fresh - 1) {
          for (Id s = first_into_[64 * w + std::countr_zero(fresh)]; s >= 0 && column < 0;
               s = shipments[s].next) {
            const Id next = shipments[s].row;
            if (cut_rows[next] || shipments[s].amount <= 0) continue;
            cut_rows[next] = true, steps_[next] = {row, s};
            queue_.push_back(last = next);
            column = open_column(next);
          }
        }
      }
    }
    if (column < 0) {
      cut_columns.swap(seen_);
      return 0;
    }
    for (const Id row : queue_) cut_rows[row] = false;
    double amount = smaller(supply[source], room[column]);
    for (Id row = last; row != source; row = steps_[row].parent) {
      amount = smaller(amount, shipments[steps_[row].shipment].amount);
    }
    for (Id row = last; row != source; row = steps_[row].parent) {
      shipments[steps_[row].shipment].amount -= amount;
      ship(steps_[row].parent, shipments[steps_[row].shipment].column, amount);
    }
    return deliver(source, last, column, amount);
  }

  int64_t words_ = 1;
  std::vector<Id> first_into_, queue_;
  std::vector<Step> steps_;
  std::vector<Word> seen_;
};

}  // namespace relcore
