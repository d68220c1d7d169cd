#include "rows/model_rows.hpp"

#include <stdexcept>

namespace fastreg {

ModelRows::ModelRows(const Solution& solution, const MatrixView& matrix, std::vector<int> given,
                     std::span<const int> unseen, std::optional<Absorption> effects,
                     std::vector<Stage> firsts)
    : solution(solution),
      matrix(matrix),
      sources(std::move(given)),
      absorption(std::move(effects)),
      stages(std::move(firsts)),
      column_of_cell(matrix.width()) {
  const auto require = [](bool holds) {
    if (!holds) throw std::invalid_argument("the columns do not suit the solution");
  };
  const int first_cell = matrix.dense_width(), width = matrix.width();
  require(std::ssize(sources) == solution.width() && sources[0] == 0);
  std::vector<bool> is_endogenous(predictors());
  for (const Stage& stage : stages) {
    require(stage.column > 0 && stage.column < predictors());
    is_endogenous[stage.column] = true;
  }
  for (int j = 0; j < solution.width(); ++j) {
    require(j == 0 || sources[j] == kAbsent || (sources[j] > 0 && sources[j] < width));
    require(sources[j] < first_cell || shift_of(j).hi == 0);
    if (j == predictors()) break;
    if (is_endogenous[j] || (absorption && absorption->columns[j] >= 0) ||
        (sources[j] != kAbsent && sources[j] < first_cell)) {
      dense.push_back(j);
    } else if (sources[j] != kAbsent) {
      column_of_cell[sources[j]] = j;
    }
  }
  for (const int cell : unseen) {
    require(cell >= first_cell && cell < width);
    column_of_cell[cell] = kUnseen;
  }
}

}  // namespace fastreg
