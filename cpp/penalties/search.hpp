// The minimum of b'Hb/2 - c'b + sum of (l1_j |b_j| + l2_j b_j^2 / 2), by an active set.
//
// On a support with fixed signs the optimality conditions are linear. A Newton step solves them,
// or stops where a coefficient reaches 0 and leaves. Columns that break their condition then enter.
// Steps come from a factor in doubles and are refined against double-double gradients; where that
// stalls, the factor is made in double-double too.
#pragma once

#include <exception>
#include <optional>

#include "core/team.hpp"
#include "penalties/ridge_factor.hpp"
#include "penalties/support_factor.hpp"

namespace fastreg {

// In units that bring H's diagonal and the response's square to about 1, or below.
struct Quadratic {
  int size = 0;
  DDArray products;  // H, whole and by rows
  DDArray targets;   // c
  double response_square = 0;

  ConstDDSpan row(int j) const { return products.data() + std::size_t(j) * size; }
};

struct NotConverged : std::exception {
  const char* what() const noexcept override { return "the search did not converge"; }
};

// Each minimum is the start for the next.
class Search {
 public:
  Search(Quadratic problem, bool positive);

  const Quadratic& problem() const { return problem_; }

  // An infinite l1 holds a column at 0. Throws NotConverged rather than give anything else.
  const std::vector<DD>& minimum(std::vector<double> l1, std::vector<double> l2, Team& team);

 private:
  bool converges_as_ridge(Team& team);
  template <class Real>
  bool converges_afresh(SupportFactor<Real>& factor, Team& team);
  // If not, the coefficients are as they were.
  template <class Factor>
  bool converges(Factor& factor, Team& team);
  template <class Factor>
  bool iterate(Factor& factor, Team& team);
  template <class Real>
  bool append(SupportFactor<Real>& factor, std::size_t place, bool needed) const;
  template <class Real>
  bool admit(SupportFactor<Real>& factor, Team& team);
  bool admit(RidgeFactor&, Team&) { return false; }
  template <class Factor>
  bool advance(Factor& factor, const std::vector<typename Factor::Real>& step);

  void find_gradient(bool exactly);
  double drift() const;
  // What a column of the support lacks of its condition; for any other, its part of c - Hb.
  DD shortfall(int j) const;

  Quadratic problem_;
  bool positive_;
  std::vector<double> l1_, l2_;
  std::vector<DD> coefficients_;
  std::vector<int> support_;
  std::vector<double> signs_;  // 0 outside the support

  // c - Hb is known exactly at the anchor, and in doubles for the way from there.
  std::vector<DD> anchor_;
  DDArray anchor_gradient_;
  std::vector<double> gradient_change_;

  SupportFactor<double> plain_factor_;
  bool factor_is_current_ = false;
  std::optional<RidgeFactor> ridge_factor_;
  int ridges_ = 0;  // so far; or -1 once that factor has failed
};

}  // namespace fastreg
