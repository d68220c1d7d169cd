// The sweep operator in double-double: the fit of the last column on a changing set of the others.
#pragma once

#include <memory>
#include <vector>

#include "solve/slopes.hpp"

namespace fastreg {

// Columns to bring into a model, and to take out of it.
struct Change {
  std::vector<int> added, dropped;
};

// What a change would make of a model. Squares are in the units of the sums.
struct Trial {
  int rank = 0;
  double ss_residual = 0;  // 0 after an exact fit
  double gain = 0;         // how far that fell; negative if it rose
  // Of the last column to move: the share of it that the rest leave, and its coefficient's sign.
  double tolerance = 0, sign = 0;
};

// Immutable. Redundant columns and exact fits are decided as the solver decides them.
class Sweep {
 public:
  // The model of the intercept alone, or of nothing.
  Sweep(Moments moments, bool intercept);

  Sweep changed(const Change& change, Team& team) const;
  std::vector<Trial> trials(const std::vector<Change>& changes, Team& team) const;

  int response() const { return origin_->moments.width() - 1; }
  int rank() const { return static_cast<int>(swept_.size()); }
  double ss_residual() const { return exact_ ? 0 : entry(response(), response()).hi; }
  // A square as a share of the response's own, and the fit of a model that leaves such a share.
  double share(double square) const { return square ? square / origin_->squares.back() : 0; }
  Goodness goodness(int rank, double share_left) const;
  bool has(int column) const { return roles_[column] != Role::kOut; }
  bool is_swept(int column) const { return roles_[column] == Role::kSwept; }

  // Among swept columns, minus the inverse of X'X; between them and others, coefficients.
  DD entry(int i, int j) const { return matrix_.symmetric(i, j); }
  // Each column's length about its mean, or without an intercept about 0, in the user's units.
  std::vector<double> lengths() const;
  Slopes slopes() const;

 private:
  enum class Role : char { kOut, kSwept, kRedundant };
  struct Origin {
    Moments moments;
    RoundingFloor floor;
    bool intercept;
    std::vector<double> squares;  // what the intercept leaves of each column
  };

  explicit Sweep(std::shared_ptr<const Origin> origin);
  static std::shared_ptr<const Origin> origin_of(Moments moments, bool intercept);

  Sweep restarted(const Change& change, Team& team) const;
  void enter(const std::vector<int>& columns, Team& team);
  Trial trial(const Change& change, Team& team) const;
  std::vector<double> combination(int column) const;
  bool is_real(int column, DD square, const std::vector<double>& combination, int rank) const;
  bool is_explained(int column) const;

  std::shared_ptr<const Origin> origin_;
  Triangle matrix_;
  std::vector<Role> roles_;
  std::vector<int> swept_, redundant_;
  bool exact_ = false;
  // Reverse sweeps have magnified rounding by about this much. Once it is above 0, the matrix
  // can no longer tell a small pivot from a zero one.
  double wear_ = 0;
};

}  // namespace fastreg
