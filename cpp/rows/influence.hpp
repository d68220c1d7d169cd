// The measures of a row that follow from two numbers: its standardised residual z, and the odds
// h / (1 - h) of its leverage, which keep every digit of both h and 1 - h.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/team.hpp"
#include "state/moments.hpp"

namespace fastreg {

enum class Derived { kRstandard, kRstudent, kLeverage, kCooksDistance, kDffits, kCount };

// The odds are infinite at leverage 1, where only the leverage itself is defined.
inline double inflation(double odds) { return odds == kInfinity ? kNaN : 1 + odds; }
inline double leverage(double odds) { return odds == kInfinity ? 1 : odds / (1 + odds); }
inline double squared_rstandard(double z, double odds) { return z * z * inflation(odds); }

// Cook's distance times the rank, and infinite at leverage 1.
inline double influence(double z, double odds) {
  return odds == kInfinity ? odds : squared_rstandard(z, odds) * odds;
}

// The size of the externally studentised residual, from the square of the internal one.
inline double rstudent_size(double square, double df) {
  const double left = df - square;  // 0 if the other rows fit exactly
  return df > 1 ? std::sqrt(square * (df - 1) / (left < 1e-14 * df ? 0 : left)) : kNaN;
}

struct StandardisedRows {
  const double *z, *odds;
  std::int64_t count;
  double df;
  int rank;
};

void derive(Derived measure, const StandardisedRows& rows, double* out, Team& team);

}  // namespace fastreg
