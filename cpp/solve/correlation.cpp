#include "solve/correlation.hpp"

#include <algorithm>

#include "solve/cholesky.hpp"

namespace fastreg {

Correlations correlations(Moments moments) {
  moments.centre();
  const RoundingFloor floor(moments);
  const std::size_t count = moments.width() - 1;
  Correlations result{std::vector(count * count, kNaN), std::vector(count * count, kNaN)};
  const auto varies = [&](int j) {
    return moments.sums.row(j)[j].hi > 4 * moments.columns[j].noise;
  };
  for (int i = 1; i < moments.width(); ++i) {
    for (int j = 1; j <= i; ++j) {
      if (!varies(i) || !varies(j)) continue;
      const DD product = moments.sums.row(i)[j], square = moments.sums.row(i)[i];
      const DD slope = product / moments.sums.row(j)[j], explained = slope * product;
      const double left = std::max((square - explained).hi, 0.0);
      const double r = std::copysign(std::sqrt(std::min((explained / square).hi, 1.0)), product.hi);
      const double rounding = 2 * (floor.of_column(i) + slope.hi * slope.hi * floor.of_column(j));
      const bool perfect = std::abs(r) == 1 && left <= rounding;
      for (const std::size_t at : {(i - 1) * count + (j - 1), (j - 1) * count + (i - 1)}) {
        result.r[at] = r;
        result.unexplained[at] = perfect ? 0 : left / square.hi;
      }
    }
  }
  return result;
}

std::vector<double> cross_products(Moments moments, bool centred) {
  centred ? moments.centre() : moments.normalise(false);
  const std::size_t width = moments.width();
  std::vector<double> products(width * width);
  for (int i = 0; i < moments.width(); ++i) {
    for (int j = 0; j <= i; ++j) {
      const int exponent = moments.columns[i].exponent + moments.columns[j].exponent;
      products[i * width + j] = products[j * width + i] =
          std::ldexp(moments.sums.row(i)[j].hi, exponent);
    }
  }
  return products;
}

}  // namespace fastreg
