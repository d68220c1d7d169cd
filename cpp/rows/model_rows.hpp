// A matrix whose columns are matched with a solution's.
#pragma once

#include "effects/absorb.hpp"
#include "solve/cholesky.hpp"
#include "sums/placing.hpp"

namespace fastreg {

struct ModelRows;

// The fixed effects of some rows.
struct Absorption {
  const Effects& effects;
  std::vector<int> columns;                // the table's for each of the solution's, or -1
  std::vector<const std::int32_t*> codes;  // by effect; negative where a row's level has none
};

// An endogenous column of the solution, and its first stage on the same rows.
struct Stage {
  int column;
  const ModelRows* rows;
};

// All that it refers to must outlive it.
struct ModelRows {
  static constexpr int kAbsent = -1, kUnseen = -1;

  // `sources` has the matrix's column for each of the solution's. `unseen` lists the cells that
  // the fit never saw. Throws std::invalid_argument if they do not suit the two.
  ModelRows(const Solution& solution, const MatrixView& matrix, std::vector<int> sources,
            std::span<const int> unseen, std::optional<Absorption> absorption = {},
            std::vector<Stage> stages = {});

  int predictors() const { return solution.width() - 1; }  // the constant too
  int terms() const { return static_cast<int>(matrix.cells.size()); }
  // A first stage's response may be a cell that these rows lack, so the matrix has the last word.
  bool has_response() const { return sources.back() != kAbsent || matrix.responses > 0; }
  // Whether the predictors differ from the matrix's own columns.
  bool is_adjusted() const { return absorption || !stages.empty(); }
  int place_of(int column) const { return int(std::ranges::find(dense, column) - dense.begin()); }
  DD shift_of(int column) const {
    if (!absorption || absorption->columns[column] < 0) return solution.frame[column].shift;
    return absorption->effects.frame.shifts[absorption->columns[column]];
  }

  const Solution& solution;
  const MatrixView& matrix;
  std::vector<int> sources;
  std::optional<Absorption> absorption;
  std::vector<Stage> stages;
  // The predictors that every row has, the constant first. Once adjusted, a cell is one of them.
  std::vector<int> dense;
  // By the matrix's column: the solution's, 0 for none or a dense one, or kUnseen.
  std::vector<int> column_of_cell;
};

}  // namespace fastreg
