// Exact Ollivier curvature, on hop distances, of an edge from the centre u to v.
//
// Mass that both measures put on a vertex stays there. The rest moves 1, 2 or 3 steps, so the
// primal-dual method ends after two maximum flows: one over pairs at distance 1, and one over the
// pairs that its minimum cut makes tight. Each unit of the first saves 2 steps; of the second, 1.
// Masses are scaled by d_u · d_v, which makes them integers when α is 0.
#pragma once

#include "solvers/curvature/flow.h"

namespace relcore {

class Ollivier {
 public:
  explicit Ollivier(double alpha = 0) : alpha_(alpha) {}

  template <class Around>
  double operator()(Around& around, Id v) {
    const double scale = 1.0 * around.degree() * around.graph.size(v);
    const double moved = place_masses(around, v);
    const int64_t words = around.words();
    flow_.start(words);
    for (size_t row = 0; row < rows_.size(); ++row)
      std::copy_n(around.beside(rows_[row]), words, flow_.arcs_of(row));
    // Columns that never had room are no part of the problem.
    usable_ = flow_.open;
    keep_usable(words);
    const double near = flow_.run(around.pacer);

    for (size_t row = 0; row < rows_.size(); ++row) {
      Word* arcs = flow_.arcs_of(row);
      const Word* cut = flow_.cut_columns.data();
      if (flow_.cut_rows[row]) {
        const Word* far = around.two_steps_from(rows_[row]);
        for (int64_t w = 0; w < words; ++w) arcs[w] |= far[w] & usable_[w] & ~cut[w];
      } else {
        for (int64_t w = 0; w < words; ++w) arcs[w] &= ~cut[w];
      }
    }
    const double farther = flow_.run(around.pacer);
    return (scale - (3 * moved - 2 * near - farther)) / scale;
  }

  // With a leaf at one end, all mass moves along a tree.
  double with_leaf(int64_t degree) const {
    const double spread = 1 - alpha_;
    return (degree - spread * (degree - 1) - std::abs(alpha_ * degree - spread)) / degree;
  }

  // Jost and Liu's lower bound at α = 0.
  static double lowest(int64_t degree_u, int64_t degree_v, int64_t triangles) {
    const double high = larger(degree_u, degree_v), low = smaller(degree_u, degree_v);
    const auto shortfall = [&](double side) {
      return larger(high * low - high - low - triangles * side, 0.0);
    };
    return (triangles * low - shortfall(high) - shortfall(low)) / (high * low);
  }

  // f(p, q, mass × distance) over an optimal plan for the last edge, with p beside the centre.
  template <class Around, class F>
  void plan(Around& around, F f) {
    // A column that stands for many vertices speaks for one of them.
    const auto report = [&](int64_t column, int64_t row, double amount, int distance) {
      if (amount > 0)
        f(around.vertex(column), rows_[row], smaller(amount, column_mass_) * distance);
    };
    for (const BitFlow::Shipment& shipment : flow_.shipments) {
      const int distance = has_bit(around.beside(rows_[shipment.row]), shipment.column) ? 1 : 2;
      report(shipment.column, shipment.row, shipment.amount, distance);
    }
    for (size_t row = 0, column = 0; row < rows_.size() && column < flow_.room.size();) {
      const double amount = smaller(flow_.supply[row], flow_.room[column]);
      report(column, row, amount, 3);
      flow_.room[column] -= amount;
      (flow_.supply[row] -= amount) <= 0 ? ++row : ++column;
    }
  }

 private:
  // Rows hold v's surplus and columns u's. Returns the mass that has to move.
  template <class Around>
  double place_masses(const Around& around, Id v) {
    const double degree_u = around.degree(), degree_v = around.graph.size(v);
    const double idle = alpha_ * degree_u * degree_v;
    const int64_t listed = around.num_listed();
    column_mass_ = (1 - alpha_) * degree_v;
    flow_.room.assign(listed + 1, column_mass_);
    flow_.room[listed - 1] *= around.degree() - listed + 1;
    flow_.room.back() = idle;
    flow_.supply.clear();
    rows_.clear();
    double moved = 0;
    const auto put = [&](Id y, double mass) {
      if (const Id bit = around.bit_of(y); bit >= 0) {
        const double staying = smaller(mass, flow_.room[bit]);
        flow_.room[bit] -= staying, mass -= staying;
      }
      if (mass > 0) rows_.push_back(y), flow_.supply.push_back(mass), moved += mass;
    };
    for (const Id y : around.graph[v]) put(y, (1 - alpha_) * degree_u);
    put(v, idle);
    return moved;
  }

  void keep_usable(int64_t words) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (int64_t w = 0; w < words; ++w) flow_.arcs_of(row)[w] &= usable_[w];
    }
  }

  double alpha_, column_mass_ = 0;
  BitFlow flow_;
  std::vector<Id> rows_;
  std::vector<Word> usable_;
};

}  // namespace relcore
