// What lies around one centre vertex, as bit sets over its neighbours.
//
// Balanced and Ollivier curvature, and SDRF's gains, all ask which of one end's neighbours lie
// next to, or two steps from, a neighbour of the other end. The answers are shared by all of the
// centre's edges. Bit i is the centre's i-th neighbour, and the last bit is the centre itself.
#pragma once

#include <bit>
#include <vector>

#include "core/interrupt.h"
#include "core/memory.h"
#include "core/rows.h"

namespace relcore {

using Word = uint64_t;

inline bool has_bit(const Word* set, int64_t i) { return set[i >> 6] >> (i & 63) & 1; }
inline void set_bit(Word* set, int64_t i) { set[i >> 6] |= Word{1} << (i & 63); }
inline void clear_bit(Word* set, int64_t i) { set[i >> 6] &= ~(Word{1} << (i & 63)); }

// f(i) for each bit of the w-th word of a set.
template <class F>
void for_bits(Word word, int64_t w, F f) {
  for (; word; word &= word - 1) f(static_cast<Id>(64 * w + std::countr_zero(word)));
}

// Adjacency is anything with size(v) and a sorted operator[](v).
template <class Adjacency>
class Neighbourhood {
 public:
  Neighbourhood(const Adjacency& graph, int64_t num_vertices)
      : graph(graph), notes_(num_vertices) {}

  const Adjacency& graph;

  // Whether the sets around this vertex stay small enough to be worth sharing among its edges.
  bool is_affordable(Id centre) const {
    return graph.size(centre) < 1024 || bytes_around(centre) < (128 << 20);
  }

  // Forgets the centre, as an edit of the graph requires.
  void reset(int64_t num_vertices) {
    for (const Id v : noted_) notes_[v] = {};
    noted_.clear();
    notes_.resize(num_vertices);
    centre_ = -1;
  }

  void focus(Id centre) {
    reset(std::ssize(notes_));
    centre_ = centre;
    around_ = graph[centre];
    words_ = around_.size() / 64 + 1;
    if (!is_affordable(centre))
      MemoryLimit().require_room(2.0 * bytes_around(centre), "Use af3 or af4",
                                 "An edge between two hubs");
    sets_.assign(words_, 0);  // set 0 is empty
    far_sets_.assign(words_, 0);
    int64_t work = 0;
    for (int64_t i = 0; i <= around_.size(); ++i) {
      const Id x = vertex(i);
      note(x).bit = static_cast<Id>(i);
      for (const Id z : graph[x]) {
        Note& of_z = note(z);
        set_bit(&sets_[of_z.set * words_], i);
      }
      work += graph.size(x);
    }
    pacer.step(work);
  }

  Id centre() const { return centre_; }
  int64_t degree() const { return around_.size(); }
  // How many neighbours have a bit. In an EdgeView, the last stands for those that have none.
  int64_t num_listed() const { return degree(); }
  int64_t words() const { return words_; }
  Id vertex(int64_t bit) const { return bit < around_.size() ? around_[bit] : centre_; }
  Id bit_of(Id v) const { return notes_[v].bit; }  // -1 outside the closed neighbourhood

  // The members adjacent to z.
  const Word* beside(Id z) const { return &sets_[notes_[z].set * words_]; }

  // The members that share a neighbour with z, which must be noted. Valid until the next call.
  const Word* two_steps_from(Id z) {
    if (notes_[z].far_set == 0) {
      notes_[z].far_set = static_cast<Id>(far_sets_.size() / words_);
      far_sets_.resize(far_sets_.size() + words_);
      Word* __restrict far = &far_sets_[notes_[z].far_set * words_];
      if (words_ == 1) {
        for (const Id between : graph[z]) *far |= sets_[notes_[between].set];
      } else {
        for (const Id between : graph[z]) {
          const Word* near = beside(between);
          for (int64_t w = 0; w < words_; ++w) far[w] |= near[w];
        }
      }
      pacer.step(graph.size(z) * words_);
    }
    return &far_sets_[notes_[z].far_set * words_];
  }

  Pacer pacer;

 private:
  struct Note {
    Id set = 0, far_set = 0, bit = -1;
  };

  int64_t bytes_around(Id centre) const {
    int64_t reach = 0;
    for (const Id x : graph[centre]) reach += graph.size(x);
    return smaller(reach, std::ssize(notes_)) * (graph.size(centre) / 8);
  }

  Note& note(Id v) {
    if (notes_[v].set == 0) {
      noted_.push_back(v);
      notes_[v].set = static_cast<Id>(noted_.size());
      for (int64_t w = 0; w < words_; ++w) sets_.push_back(0);
    }
    return notes_[v];
  }

  Id centre_ = -1;
  Span<const Id> around_;
  int64_t words_ = 1;
  std::vector<Note> notes_;
  std::vector<Id> noted_;
  std::vector<Word> sets_, far_sets_;
};

}  // namespace relcore
