// Colour refinement by hashing. A multiset is the sum of its members' hashes, so order is free.
#pragma once

#include <bit>
#include <vector>

#include "core/random.h"
#include "core/rows.h"

namespace relcore {

// The hash of a pair, in order.
inline uint64_t hash_pair(uint64_t first, uint64_t second) {
  return scramble(first * 0x9e3779b97f4a7c15ULL + second + 1);
}

// Words are hashed apart and summed, which vectorises where a chain of hashes would not.
inline uint64_t hash_bytes(const char* bytes, int64_t count) {
  const auto hash_word = [](uint64_t word, uint64_t place) {
    return scramble(word ^ scramble(place + 1));
  };
  uint64_t sum = 0, word = 0;
  const int64_t words = count / 8;
  for (int64_t i = 0; i < words; ++i) {
    memcpy(&word, bytes + 8 * i, 8);
    sum += hash_word(word, i);
  }
  word = 0;
  for (int64_t i = 8 * words; i < count; ++i) word = word << 8 | static_cast<uint8_t>(bytes[i]);
  return sum + hash_word(word, words);
}

// Hashes the multisets of colours that rows hear, one relation after another.
class Listener {
 public:
  // hashes[row] takes in the colours at the row's columns.
  void hear(uint64_t* hashes, const Rows& rows, const Id* colours) {
    tag(colours, rows.num_columns);
    const auto heard = row_sums(rows, tags_.data());
    for (int64_t row = 0; row < rows.num_rows; ++row)
      hashes[row] = hash_pair(hashes[row], heard(row));
  }

  // The same for the pairs (τ, δ) of a factored relation. A pair's hash is a product of two tags,
  // so the members of each δ are summed once.
  void hear(uint64_t* hashes, const Rows& rows, const Rows& members, const Id* colours) {
    const int64_t n = rows.num_rows;
    tag(colours, n);
    of_shared_.resize(n), of_groups_.resize(n), own_.resize(n);
    const auto in_group = row_sums(members, tags_.data());
    for (int64_t i = 0; i < n; ++i)
      of_shared_[i] = scramble(tags_[i]) | 1, of_groups_[i] = of_shared_[i] * in_group(i);
    const auto shared = row_sums(rows, of_shared_.data());
    for (int64_t i = 0; i < n; ++i) own_[i] = tags_[i] * shared(i);
    const auto all = row_sums(rows, of_groups_.data());
    for (int64_t i = 0; i < n; ++i) hashes[i] = hash_pair(hashes[i], all(i) - own_[i]);
  }

 private:
  struct RowSums {
    const uint64_t* running;
    const Offset* offsets;
    uint64_t operator()(int64_t row) const {
      return running[offsets[row + 1]] - running[offsets[row]];
    }
  };

  // A running sum has no branch at each short row's end. It lasts until the next one.
  RowSums row_sums(const Rows& rows, const uint64_t* values) {
    if (std::ssize(running_) <= rows.num_slots) running_.resize(rows.num_slots + 1);
    uint64_t total = 0, *running = running_.data();
    const Id* columns = rows.columns;
    for (Offset slot = 0, slots = rows.num_slots; slot < slots; ++slot)
      running[slot + 1] = total += values[columns[slot]];
    return {running, rows.offsets};
  }

  void tag(const Id* colours, int64_t count) {
    if (colours == tagged_ && count == std::ssize(tags_)) return;
    tagged_ = colours, tags_.resize(count);
    for (int64_t i = 0; i < count; ++i) tags_[i] = hash_pair(1, colours[i]);
  }

  const Id* tagged_ = nullptr;
  std::vector<uint64_t> tags_, running_, of_shared_, of_groups_, own_;
};

// Numbers the distinct hashes in order of appearance, and returns where each first appears.
inline std::vector<Id> number_hashes(const uint64_t* hashes, int64_t count, Id* numbers) {
  const uint64_t mask = std::bit_ceil<uint64_t>(2 * count + 1) - 1;
  std::vector<Id> table(mask + 1, -1), firsts;
  for (int64_t i = 0; i < count; ++i) {
    uint64_t place = hashes[i] & mask;
    while (table[place] >= 0 && hashes[table[place]] != hashes[i]) place = (place + 1) & mask;
    if (table[place] < 0) {
      table[place] = static_cast<Id>(i), numbers[i] = static_cast<Id>(firsts.size());
      firsts.push_back(static_cast<Id>(i));
    }
    numbers[i] = numbers[table[place]];
  }
  return firsts;
}

}  // namespace relcore
