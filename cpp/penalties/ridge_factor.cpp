#include "penalties/ridge_factor.hpp"

#include "kernels/linear_algebra.hpp"

namespace fastreg {

RidgeFactor::RidgeFactor(const double* products, const std::vector<double>& ridge, Team& team)
    : rows_(ridge.size()), beside_(ridge.size()) {
  const std::size_t size = ridge.size();
  for (std::size_t i = 0; i < size; ++i) {
    roots_.push_back(std::sqrt(ridge[i]));
    rows_[i].resize(i + 1);
    for (std::size_t j = 0; j <= i; ++j)
      rows_[i][j] = products[i * size + j] / roots_[i] / roots_[j];
  }
  for (int row = static_cast<int>(size) - 1; row > 0; --row) reduce(row), team.checkpoint();
}

void RidgeFactor::reduce(int row) {
  double* const v = rows_[row].data();
  const double length = std::copysign(std::sqrt(plain_dot(v, v, row)), v[row - 1]);
  if (length == 0) return;
  beside_[row] = -length, v[row - 1] += length;
  const double norm = std::sqrt(length * v[row - 1]);
  for (int j = 0; j < row; ++j) v[j] /= norm;

  // With w = Av - v (v'Av) / 2, the reflected matrix is A - vw' - wv'.
  std::vector<double> storage(row);
  double* const w = storage.data();
  for (int i = 0; i < row; ++i) {
    const double *const entries = rows_[i].data(), part = v[i];
    w[i] = plain_dot(entries, v, i + 1);
    for (int j = 0; j < i; ++j) w[j] += entries[j] * part;
  }
  const double half = plain_dot(v, w, row) / 2;
  for (int i = 0; i < row; ++i) {
    double* const entries = rows_[i].data();
    const double left = v[i], right = w[i] -= half * left;
    for (int j = 0; j <= i; ++j) entries[j] -= left * w[j] + right * v[j];
  }
}

void RidgeFactor::reflect(int row, std::vector<double>& values) const {
  const double *const v = rows_[row].data(), part = plain_dot(v, values.data(), row);
  for (int j = 0; j < row; ++j) values[j] -= part * v[j];
}

void RidgeFactor::solve(std::vector<double>& values) const {
  const int size = static_cast<int>(values.size());
  for (int i = 0; i < size; ++i) values[i] /= roots_[i];
  for (int row = size - 1; row > 0; --row) reflect(row, values);
  std::vector<double> pivots(size, rows_[0][0] + multiple_);
  for (int i = 1; i < size; ++i) {
    const double ratio = beside_[i] / pivots[i - 1];
    pivots[i] = rows_[i][i] + multiple_ - ratio * beside_[i];
    values[i] -= ratio * values[i - 1];
  }
  for (int i = size - 1; i >= 0; --i) {
    values[i] = (values[i] - (i + 1 < size ? beside_[i + 1] * values[i + 1] : 0)) / pivots[i];
  }
  for (int row = 1; row < size; ++row) reflect(row, values);
  for (int i = 0; i < size; ++i) values[i] /= roots_[i];
}

}  // namespace fastreg
